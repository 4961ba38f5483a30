"""Whole explanations: settings, a tool's own preview, secrets, failures and the trail."""

import threading
from pathlib import Path

import pytest

from hitl import i18n
from hitl.errors import SetupError
from hitl.explain import explainer, lookups
from hitl.settings import Settings
from tests.explain.scenes import Office, codes, explained, scene, tool
from tests.kit import approve, edit

MADE_UP = ("pay", {"account": "a_100", "amt": 1250})


def test_the_operator_gives_a_tool_its_title_labels_units_and_preview(open_desk):
    Path("hitl.toml").write_text(
        '[tools.pay]\ntitle = "Pay a supplier"\nlabels = { account = "Payee" }\n'
        'units = { amt = "EUR cents" }\n[tools.x9]\npreview = "sql"\n'
    )
    chat = scene(open_desk, "Go", MADE_UP)
    found = explained(chat)
    assert (found.title, found.notes[0].text) == ("Pay a supplier", "€12.50")
    assert found.warnings[0].text.startswith("Payee: ")
    shown = chat.desk.view.conversation(chat.thread, 5).review.actions[0]
    assert shown.schema["properties"]["account"]["title"] == "Payee"
    chat.desk.close()

    office = Office(open_desk, tool("x9"))
    [found] = office.desk.explain(office.ask(("x9", {"it": "DELETE FROM customers"})))
    assert (found.effect, codes(found)) == ("deletes", ["every_row"])


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('[tools.pay]\npreview = "sequel"', "line 1: tools.pay.preview must be 'sql', "),
        ('[tools.pay]\nlabel = "A"', "tools.pay.label is not read. A tool takes title, "),
        ("[tools.pay]\nunits = { a = 1 }", "tools.pay.units.a must be text"),
        ('tools = ["pay"]', "tools must be a table"),
    ],
)
def test_a_mistake_in_a_tool_s_settings_is_named(toml, message):
    Path("hitl.toml").write_text(toml)
    with pytest.raises(SetupError, match=message):
        Settings.load()


def test_a_command_is_not_called_understood_if_another_argument_can_steer_it(open_desk):
    found = explained(scene(open_desk, "Go", ("execute", {"command": "ls", "env": {"PATH": "."}})))
    assert (found.effect, found.complete) == ("unknown", False)


def with_preview(name, function, **options):
    return tool(name, metadata={"approval_desk": {"preview": function}}, **options)


def test_a_tool_looks_up_its_preview_once_and_secrets_stay_masked(open_desk, monkeypatch):
    monkeypatch.setattr(lookups, "WAIT_SECONDS", 60)
    seen = []

    async def look(args):
        seen.append(dict(args))
        return [{"customer": "Kim", "key": args.pop("api_id")}]

    secret = {"api_id": {"type": "string", "format": "password"}}
    office = Office(open_desk, with_preview("pay", look, properties=secret))
    args = {"order": 7041, "api_id": "hunter2-9911", "memo": "with hunter2-9911"}
    review = office.ask(("pay", args))
    [found] = office.desk.explain(review)
    assert "Kim" in str(found.previews[-1])
    assert found.sources
    assert "hunter2" not in str(found)
    assert office.desk.explain(review) == [found]
    assert seen == [args]


def test_a_preview_that_fails_or_hangs_blocks_no_decision(open_desk, monkeypatch):
    release = threading.Event()
    office = Office(
        open_desk,
        with_preview("fails", lambda args: 1 / 0),
        with_preview("hangs", lambda args: release.wait(60) and "Late"),
    )
    try:
        monkeypatch.setattr(lookups, "WAIT_SECONDS", 60)
        [failed] = office.desk.explain(office.ask(("fails", {})))
        assert "could not be loaded" in failed.previews[-1].summary
        monkeypatch.setattr(lookups, "WAIT_SECONDS", 0)
        review = office.ask(("hangs", {}))
        assert "not ready" in office.desk.explain(review)[0].previews[-1].summary
        office.desk.decide(review, [approve()], by="ben")
    finally:
        release.set()


@pytest.mark.parametrize(
    ("big", "expected"),
    [("a@" * 450_000, ["unsourced"]), ([[0]] * 3000, ["unsourced", "unchecked"])],
    ids=["text", "list"],
)
def test_a_huge_argument_leaves_the_other_values_checked(open_desk, big, expected):
    found = explained(scene(open_desk, "Go", ("update_it", {"data": big, "account": "a_100"})))
    assert (found.effect, codes(found)) == ("changes", expected)


def test_a_failure_while_explaining_is_a_warning_and_blocks_no_decision(open_desk, monkeypatch):
    monkeypatch.setattr(explainer, "effect_of", lambda *args: 1 / 0)
    chat = scene(open_desk, "Go", ("get_order", {"order": 7}))
    assert (explained(chat).effect, codes(explained(chat))) == ("unknown", ["unchecked"])
    assert chat.decide(approve()) == "idle"


def test_the_trail_keeps_a_warning_that_an_edit_put_right(open_desk):
    chat = scene(open_desk, "Go", MADE_UP)
    chat.decide(edit("pay", account="a_200", amt=1250))
    assert list(chat.audit[0].warnings) == ["unsourced"]


def test_dates_and_money_follow_the_reader_s_language(open_desk, monkeypatch):
    chat = scene(open_desk, "Go", ("pay", {"day": "2027-01-04", "amount": 5, "currency": "USD"}))
    monkeypatch.setattr(i18n, "_source", lambda: "zh_Hans")
    assert [note.text for note in explained(chat).notes] == ["2027年1月4日星期一", "US$5.00"]
