"""The form on a page: what it draws, what it reads, and what it remembers."""

import json

import pytest
from streamlit.testing.v1 import AppTest

from hitl.forms import BLANK
from hitl.forms.field import Entry
from hitl.forms.kinds import KINDS
from hitl.ui.form.widgets import WIDGETS

SCHEMA = {
    "properties": {
        "amount": {"type": "number", "maximum": 500, "description": "In *euros*"},
        "speed": {"enum": ["slow", "fast"]},
        "due": {"type": "string", "format": "date"},
        "currency": {"type": "string", "default": "EUR"},
    },
    "required": ["amount"],
}
ARGS = {
    "amount": 10.0,
    "speed": "slow",
    "due": "2033-01-31",
    "urgent": False,
    "letter": "Hello\r\n2*3*4",
    "copies": ["al", "bo"],
}


def page():
    import streamlit as st

    from hitl.forms import changes
    from hitl.ui.form import Form, draw_changes

    state = st.session_state
    form = Form("form", state.schema, state.proposed)
    if state.mode == "edit":
        form.draw()
    st.button("Read", key="read", on_click=lambda: state.update(reading=form.read()))
    st.button("Reset", key="reset", on_click=form.reset)
    st.button("Forget", key="forget", on_click=form.forget)
    if state.mode == "changes":
        draw_changes(changes(state.proposed, form.read().value))


def start(schema=SCHEMA, value=ARGS):
    app = AppTest.from_function(page, default_timeout=60)
    app.session_state.schema, app.session_state.proposed = schema, value
    return show(app, "edit")


def show(app, mode):
    app.session_state.mode = mode
    assert not app.run().exception
    return app


def labelled(widgets, label):
    [widget] = [widget for widget in widgets if widget.label == label]
    return widget


def read(app):
    assert not app.button(key="read").click().run().exception
    return app.session_state.reading


def shown(app):
    return "".join(element.proto.body for element in app.get("html"))


def test_every_kind_of_entry_has_a_widget():
    assert set(WIDGETS) == {kind for kind in KINDS if issubclass(kind, Entry)}


def test_an_untouched_form_shows_and_returns_the_exact_values():
    app = start()
    assert [box.value for box in app.text_input] == ["10", "2033-01-31", "al", "bo"]
    labelled(app.button, "More options *of the form*").click().run()
    assert labelled(app.text_input, "Currency").placeholder == "Not set (default: EUR)"
    assert json.dumps(read(app).value) == json.dumps(ARGS)


def test_a_callback_reads_what_arrived_with_its_click():
    app = start()
    labelled(app.text_input, "Amount").input("12")
    app.selectbox[0].select("fast")
    app.radio[0].set_value("Yes")
    app.text_area[0].input("Hello\nagain")
    changed = {"amount": 12.0, "speed": "fast", "urgent": True, "letter": "Hello\r\nagain"}
    assert json.dumps(read(app).value) == json.dumps(ARGS | changed)


def test_an_error_keeps_what_was_typed():
    app = start()
    labelled(app.text_input, "Amount").input("1,200").run()
    assert 'role="alert">Do you mean 1200 or 1.2?' in shown(app)
    assert labelled(app.text_input, "Amount").value == "1,200"
    assert [problem.label for problem in read(app).problems] == ["Amount"]


def test_what_was_typed_outlasts_runs_that_do_not_draw_the_form():
    app = start()
    labelled(app.text_input, "Amount").input("twelve")
    show(show(app, "hidden"), "hidden")
    assert not app.text_input
    assert labelled(show(app, "edit").text_input, "Amount").value == "twelve"


@pytest.mark.parametrize("button", ["reset", "forget"])
def test_starting_again_brings_back_the_proposed_value(button):
    app = start()
    labelled(app.text_input, "Amount").input("99")
    app.button(key=button).click().run()
    assert labelled(app.text_input, "Amount").value == "10"
    assert read(app).value == ARGS


def test_another_value_under_the_same_key_is_what_is_shown():
    app = start()
    app.session_state.proposed = {"amount": 3}
    assert labelled(app.run().text_input, "Amount").value == "3"


def test_list_items_carry_their_text_when_moved():
    app = start()
    labelled(app.button, "Add *to Copies*").click().run()
    labelled(app.text_input, "Copies item 3").input("cy")
    labelled(app.button, "Move up *item 3 of Copies*").click().run()
    labelled(app.button, "Remove *item 1 of Copies*").click().run()
    assert read(app).value["copies"] == ["cy", "bo"]


def test_a_blank_yes_or_no_is_unanswered_until_picked_and_raises_no_alarm():
    app = start({"type": "boolean"}, BLANK)
    assert "hitl-problem" not in shown(app)
    assert [problem.label for problem in read(app).problems] == ["Answer"]
    app.radio[0].set_value("No")
    assert read(app).value is False


def test_text_from_a_schema_or_a_value_is_inert():
    schema = {"properties": {"a": {"title": "![x](y)", "description": "*b*"}}}
    app = start(schema, {"a": "<img src=x>"})
    assert (app.text_input[0].label, app.text_input[0].help) == (r"!\[x\](y)", r"\*b\*")


def test_changes_are_marked_in_words():
    app = start()
    labelled(app.text_input, "Amount").input("12.5")
    html = shown(show(app, "changes"))
    assert 'Before: </span><del class="hitl-removed">10</del>' in html
    assert 'After: </span><ins class="hitl-added">12.5</ins>' in html


def pick(app, label, action):
    [menu] = [menu for menu in app.menu_button if menu.label.endswith(f"*options for {label}*")]
    assert not menu.click(action).run().exception


def test_a_structured_answer_is_built_without_json():
    app = start({"type": "object"}, BLANK)
    labelled(app.button, "Add a field *to the form*").click().run()
    labelled(app.text_input, "Name").input("sizes")
    pick(app, "Value", "List")
    labelled(app.button, "Add *to Value*").click().run()
    pick(app, "Item 1", "Number")
    labelled(app.text_input, "Value item 1").input("42")
    assert (read(app).value, read(app).problems) == ({"sizes": [42]}, [])


def test_an_optional_value_is_left_out_and_brought_back():
    app = start()
    pick(app, "Due", "Leave out")
    assert "due" not in read(app).value
    labelled(app.button, "Undo *clearing Due*").click().run()
    assert read(app).value == ARGS


def test_several_options_are_picked_in_one_widget():
    app = start({"items": {"enum": [1, 2, 3]}}, [3])
    app.multiselect[0].select("1")
    assert read(app).value == [3, 1]
    app.multiselect[0].set_value([])
    assert read(app).value == []


def test_a_long_list_says_what_is_not_shown_and_leads_to_a_problem_there():
    app = start(None, list(range(200)))
    assert len(app.text_input) == 20
    assert "180 more on other pages." in shown(app)
    app.text_input[2].input("x")
    labelled(app.button, "Next page *of Answer*").click().run()
    assert app.text_input[0].value == "20"
    labelled(app.button, "1 with a problem on other pages: go to Item 3").click().run()
    assert app.text_input[2].value == "x"


def test_hidden_characters_are_pointed_out_and_can_be_taken_out():
    app = start(None, {"file": "cv\u202efdp.exe"})
    assert "cv⟦right-to-left override⟧fdp.exe" in shown(app)
    labelled(app.button, "Take them out *of File*").click().run()
    assert read(app).value == {"file": "cvfdp.exe"}
    assert "⟦right-to-left override⟧fdp.exe</del>" in shown(show(app, "changes"))


def test_only_what_is_too_deep_is_json_and_under_technical_details():
    value = 1
    for _ in range(14):
        value = {"in": value}
    app = start(None, value)
    [details] = app.expander
    assert details.label == "Technical details"
    details.text_area[0].input('{"in": 2}')
    assert json.dumps(read(app).value) == json.dumps(value).replace("1", "2")
