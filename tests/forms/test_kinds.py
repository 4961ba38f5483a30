"""Maps, unions, empty values, folded options and times."""

import json

import pytest

from hitl.forms import BLANK, FormValue
from hitl.forms.kinds import Items, LongText


def pet(kind, **properties):
    return {"properties": {"kind": {"const": kind}, **properties}, "required": [*properties]}


def test_a_renamed_key_keeps_its_place_and_a_removed_one_goes():
    draft = FormValue({"type": "object"}, {"a": 1, "b": 2, "c": 3})
    first, second, _ = draft.root.members
    draft.root.rename(first)
    first.name.entry = "c"
    assert draft.messages() == {first.name.id: "This name is used twice."}
    first.name.entry = "z"
    draft.root.remove(second)
    assert json.dumps(draft.read().value) == '{"z": 1, "c": 3}'


def test_a_new_key_needs_a_name_and_a_value_of_the_maps_type():
    draft = FormValue({"type": "object", "additionalProperties": {"type": "integer"}}, {})
    draft.root.add()
    [member] = draft.root.members
    assert draft.messages() == {member.name.id: "Give it a name."}
    member.name.entry = "n"
    assert draft.messages() == {member.field.id: "This is required."}
    member.field.entry = "4"
    assert draft.read().value == {"n": 4}


def test_switching_a_branch_sets_its_tag_and_switching_back_loses_nothing():
    schema = {
        "oneOf": [pet("cat", lives={"type": "integer"}), pet("dog", breed={"type": "string"})]
    }
    draft = FormValue(schema, {"kind": "cat", "lives": 9})
    draft.root.choose("Dog")
    draft.root.active.fields["breed"].entry = "pug"
    assert (draft.read().value, draft.read().problems) == ({"kind": "dog", "breed": "pug"}, [])
    draft.root.choose("Cat")
    assert draft.read().value == {"kind": "cat", "lives": 9}


@pytest.mark.parametrize("value", ["text", [1], {"a": 1}, True])
def test_nothing_and_left_out_are_different_answers(value):
    draft = FormValue({"properties": {"x": {"nullable": True}}}, {"x": value})
    actions = draft.root.fields["x"].actions()
    actions["Set to nothing"]()
    assert draft.read().value == {"x": None}
    actions["Leave out"]()
    assert draft.read().value == {}


def test_a_folded_field_stays_in_view_once_it_has_an_entry():
    group = FormValue({"properties": {"a": {}, "b": {"type": "string"}}}, {"a": 1}).root
    assert group.more({}) == []
    group.fields["b"].entry = "x"
    assert [member.key for member in group.more({})] == ["b"]


def test_a_new_step_has_room_for_as_much_text_as_the_others():
    steps = FormValue(None, [{"title": "Read", "how": "Slowly. " * 20}]).root
    steps.add()
    assert type(steps.items[1].fields["how"]) is LongText


def test_a_list_that_repeats_an_option_is_not_squeezed_into_a_multi_choice():
    assert type(FormValue({"items": {"enum": ["a"]}}, ["a", "a"]).root) is Items


def test_a_recursive_schema_grows_as_deep_as_a_person_asks():
    draft = FormValue(
        {"properties": {"kids": {"items": {"$ref": "#"}}}, "required": ["kids"]}, BLANK
    )
    node = draft.root
    for _ in range(4):
        node.fields["kids"].add()
        [node] = node.fields["kids"].items
    assert json.dumps(draft.read().value) == '{"kids": [' * 5 + "]}" * 5


@pytest.mark.parametrize(
    ("form", "proposed", "entry", "sent"),
    [
        ("date-time", "2032-05-04T09:00:00+08:00", "2032-05-05 10:30", "2032-05-05T10:30:00+08:00"),
        ("date-time", "2032-05-04T09:00:00Z", "5 May 2032 at 3pm", "2032-05-05T15:00:00Z"),
        ("date-time", "2032-05-04T09:00:00", "2032年5月5日下午3点", "2032-05-05T15:00:00"),
        ("date-time", "2032-05-04T09:00Z", "2032-07-01 9:00 Europe/Oslo", "2032-07-01T09:00+02:00"),
        ("date-time", BLANK, "2032-05-04T09:00:00.123456789Z", "2032-05-04T09:00:00.123456789Z"),
        ("time", "09:00:00-05:00", "12:15 am", "00:15:00-05:00"),
        ("time", "09:00:00Z", "９:３０ UTC+5:30", "09:30:00+05:30"),
        ("time", "09:00:00Z", "9:30 CST", "Give the time zone like +02:00 or UTC."),
        ("time", "09:00:00Z", "25:00", "There is no such time."),
        (
            "date-time",
            BLANK,
            "2032-10-31 2:30 Europe/Oslo",
            "The clocks change then. Do you mean +02:00 or +01:00?",
        ),
    ],
)
def test_a_time_keeps_its_zone_unless_another_is_typed(form, proposed, entry, sent):
    draft = FormValue({"type": "string", "format": form}, proposed)
    draft.root.entry = entry
    reading = draft.read()
    assert (reading.problems[0].message if reading.problems else reading.value) == sent


def test_a_change_of_zone_is_said():
    field = FormValue(None, "2032-05-04T09:00:00+08:00").root
    field.entry = "2032-05-04 09:00 UTC"
    assert field.remark == "Tuesday 4 May 2032, 09:00, UTC (was UTC+08:00)"
