"""Guidance, rules on records and check functions: what they put on a card and on the record."""

import threading
import tomllib
from pathlib import Path

import pytest

from hitl.agents import office
from hitl.cli import main
from hitl.errors import DeskError, InvalidDecision, NotAllowed, SetupError
from hitl.settings import Settings
from hitl.team.rules.draft import RuleDraft, sentence
from hitl.team.rules.rule import Rule
from tests.explain.scenes import codes, explained, scene, tool
from tests.kit import Chat, agent, approve, calls, edit

BOOKINGS = [
    {"booking_id": "BK-100", "cabin": "basic", "legs": [{"price": 90}]},
    {"booking_id": "BK-200", "cabin": "business", "legs": [{"price": 400}]},
    {"booking_id": "BK-300", "cabin": "business", "legs": [{"price": 700}]},
]
BASIC = '[[rules]]\nname = "Basic"\ntool = "cancel"\nrecord.booking_id.cabin.equals = "basic"\n'


def cancelling(open_desk, booking, settings=""):
    Path("hitl.toml").write_text(settings)
    call = ("cancel", {"booking_id": booking})
    return scene(open_desk, f"Cancel {booking}", call, ("list_bookings", {}, BOOKINGS))


def said(chat, **edited):
    [found] = chat.desk.view.explain(chat.review, {0: edited} if edited else None)
    return [warning.text for warning in found.warnings if warning.code == "check"]


def with_metadata(open_desk, **about):
    pay = tool("pay", metadata={"approval_desk": about})
    chat = Chat(open_desk(agent(calls(("pay", {"amount": 5})), "Done.", tools=[pay])))
    assert chat.send() == "waiting"
    return chat


def test_a_rule_warns_of_a_record_follows_edits_and_goes_on_the_record(open_desk):
    chat = cancelling(open_desk, "BK-100", BASIC + 'warn = "No refund."')
    assert said(chat) == ["No refund. (Team check)"]
    assert said(chat, booking_id="BK-200") == []
    assert "could not tell" in said(chat, booking_id="BK-999")[0]
    chat.decide(approve())
    assert chat.audit[0].warnings == ["check"]


def test_a_warning_keeps_a_rule_from_approving(open_desk):
    approving = '\n[[rules]]\nname = "All"\ntool = "cancel"\ndecide = "approve"'
    chat = cancelling(open_desk, "BK-100", BASIC + 'warn = "No refund."' + approving)
    assert chat.review.actions[0].held


def test_an_edit_is_held_to_the_record_that_it_brings_in(open_desk):
    chat = cancelling(open_desk, "BK-200", BASIC + 'decide = "reject"')
    for booking, refusal in [("BK-100", "does not allow"), ("BK-999", "cannot tell")]:
        with pytest.raises(NotAllowed, match=refusal):
            chat.decide(edit("cancel", booking_id=booking))
    chat.decide(edit("cancel", booking_id="BK-300"))
    assert chat.outcomes == ["succeeded"]


@pytest.mark.parametrize(
    ("decide", "record", "matches"),
    [
        ("approve", BOOKINGS[0], True),
        ("approve", {"legs": [{"price": 90}, {"price": 400}]}, False),
        ("approve", None, False),
        ("reject", {"legs": [{"price": 90}, {"price": 400}]}, True),
        ("reject", BOOKINGS[1], False),
        ("reject", None, None),
    ],
)
def test_a_record_is_read_as_an_argument_is(decide, record, matches):
    written = tomllib.loads("record.trips.id.legs.price.below = 100")
    rule = Rule.read({"name": "Cheap", "tool": "t", "decide": decide, **written})
    records = {"trips.id=A": record} if record else {}
    args = {"trips": [{"id": "A"}], "@record": {"trips": [{"id": BOOKINGS[0]}]}}
    assert rule.matches("agent", "t", args, records=records) is matches


def test_the_builder_offers_the_fields_of_records_that_the_desk_has_seen(open_desk):
    admin = cancelling(open_desk, "BK-100", BASIC + 'warn = "No refund."').desk.admin(None)
    [(rule, _source)], catalog = admin.rules(), admin.catalog()
    labels = [argument.label for argument in catalog.arguments(None, "cancel").values()]
    assert any(label.startswith("Cabin (in the record of Booking") for label in labels)
    assert "is “basic”, gets the warning “No refund.”" in sentence(rule, catalog)
    assert RuleDraft.of(rule).rule() == rule


def test_the_builder_says_which_calls_a_rule_never_sees(open_desk):
    catalog = open_desk(office.build(Settings())).admin(None).catalog()

    def unseen(tool):
        return catalog.blind_spot(Rule(name="No", tool=tool, decide="reject"))

    assert "never sees the calls of “Refund order”" in unseen("refund_order")
    assert "“Find orders”" in unseen(None)
    assert unseen("send_email") == ""


def test_a_renamed_rule_keeps_its_id_and_shares_it_with_no_other(open_desk):
    admin = open_desk(agent("Hello")).admin(None)
    admin.save_rule(first := Rule(name="A", deadline="1d"))
    draft = RuleDraft.of(first)
    draft.keys["name"] = "B"
    admin.save_rule(draft.rule(), first)
    admin.save_rule(Rule(name="A", deadline="2d"))
    ids = {rule.name: rule.id for rule, _source in admin.rules()}
    assert ids["B"] == first.id != ids["A"]


def test_a_function_in_the_settings_gets_the_calls_and_follows_edits(open_desk):
    Path("policy.py").write_text(
        "def cheap(args, calls):\n"
        "    [booking] = [b for b in calls[0].result if b['booking_id'] == args['booking_id']]\n"
        "    if booking['legs'][0]['price'] > 100:\n"
        "        return [f'Too dear, says {calls[0].name}.']\n"
    )
    chat = cancelling(open_desk, "BK-100", '[tools.cancel]\ncheck = "policy.py:cheap"')
    assert said(chat) == []
    assert said(chat, booking_id="BK-200") == ["Too dear, says list_bookings. (Team check)"]
    dearer = [edit("cancel", booking_id="BK-300")]
    with pytest.raises(InvalidDecision, match="Too dear"):
        chat.desk.decide(chat.review.id, dearer, by="ben", shown=[[]])
    chat.desk.decide(chat.review.id, dearer, by="ben", shown=[["check"]])
    assert chat.audit[0].warnings == ["check"]


@pytest.mark.parametrize("name", ["missing.py:check", "json:nothing", "policy.py"])
def test_a_function_that_cannot_be_loaded_is_refused_at_the_start(open_desk, capsys, name):
    Path("hitl.toml").write_text(f'[tools.pay]\ncheck = "{name}"')
    with pytest.raises(SetupError, match=r"tools\.pay\.check cannot be loaded"):
        open_desk(agent("Hello"))
    assert main(["check", "office"]) == 2
    assert "tools.pay.check cannot be loaded" in capsys.readouterr().err


@pytest.mark.parametrize("check", [lambda args, calls: 1 / 0, lambda args, calls: False, "text"])
def test_a_function_that_fails_counts_as_a_warning(open_desk, check):
    assert "check failed" in said(with_metadata(open_desk, check=check))[0]


def test_a_function_that_hangs_counts_as_a_warning_and_is_started_once(open_desk, monkeypatch):
    monkeypatch.setattr("hitl.explain.checks.WAIT_SECONDS", 0.2)
    end, started = threading.Event(), []
    chat = with_metadata(open_desk, check=lambda *given: started.append(given) or end.wait(60))
    assert "has not finished" in said(chat)[0]
    chat.decide(approve())
    end.set()
    assert (chat.audit[0].warnings, len(started)) == (["check"], 1)


def test_guidance_comes_from_the_tool_the_settings_and_an_admin(open_desk):
    Path("hitl.toml").write_text('[tools.pay]\nguidance = "Is it **due**?"')
    chat = with_metadata(open_desk, guidance="Is it ours?")
    admin = chat.desk.admin(None)
    admin.save_guidance("pay", "Ask Kim.", "")
    with pytest.raises(DeskError, match="Someone else"):
        admin.save_guidance("pay", "Ask Sam.", "")
    assert explained(chat).guidance == "Is it ours?\n\nIs it **due**?\n\nAsk Kim."
    assert codes(explained(chat)) == []
