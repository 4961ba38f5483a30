"""A rule that cannot work says so, and one that can comes back from the builder unchanged."""

import tomllib
from pathlib import Path

import pytest

from hitl import Desk, gate
from hitl.cli import main
from hitl.forms import FormValue
from hitl.team.rules.draft import RuleDraft, sentence
from hitl.team.rules.rule import Rule
from tests.kit import REFUND, Chat, agent, calls, note, one_node
from tests.people import PEOPLE
from tests.server import ROOT


def refund(**when):
    return {"tool": "refund_order", "when": when, "approvals": 2}


FAULTY = [
    ({"tool": "refund_ordr", "approvals": 2}, "is known. Did you mean “refund_order”?"),
    ({"tool": "Refund order", "decide": "approve"}, "is known. Did you mean “refund_order”?"),
    ({"agent": "Office assistant", "approvals": 2}, "no agent here is named"),
    ({"tool": "look_up_order", "approvals": 2}, "rules apply only to reviews"),
    ({"tool": "send_email", "when": {"Copy to": {"contains": "x"}}, "approvals": 2}, "mean “cc”?"),
    ({"tool": "send_email", "when": {"to": {"domain": "*.x.com"}}, "approvals": 2}, "never true"),
    ({"tool": "send_email", "when": {"to": {"above": 1}}, "approvals": 2}, "To is above 1"),
    (refund(total={"above": 1}), "no field named “total”"),
    (refund(**{"amount.euros": {"above": 1}}), "no field named"),
    (refund(amount={"above": 100, "below": 50}), "Amount is above 100 and is below 50"),
    (refund(amount={"above": 1_000_000}), "never true"),
    (refund(amount={"contains": "9"}), "never true"),
    (refund(order={"above": 1, "below": 2}), "never true"),
    (refund(order={"equals": "7"}), "never true"),
    (refund(order={"one_of": []}), "never true"),
    (refund(reason={"one_of": ["Damaged", "Broken"]}), "Reason is one of “Broken”"),
    ({"role": "finanse"}, "no one who can open reviews has the finanse role"),
    ({"role": "admin"}, "no one who can open reviews has the admin role"),
    ({"role": "finance", "approvals": 4}, "needs 4 people, and only ana and cy and dee"),
    ({"escalate_after": "1d", "escalate_to": "manager"}, "Passing it on reaches nobody"),
]
SOUND = [
    {"tool": "Refund order", "when": {"Amount": {"at_least": 1000}}, "role": "finance"},
    {"tool": "refund_order", "when": {"reason": {"equals": "damaged"}}, "decide": "reject"},
    {"when": {"order": {"above": 1, "below": 3}}, "deadline": "1d"},
    {"when": {"cc": {"outside_domain": "@example.com"}}, "decide": "reject"},
]


def reported(desk, written):
    admin = desk.admin(None)
    [report] = admin.reports([Rule.read({"name": "Mine", **written})], admin.catalog())
    return report


def problems(desk, written):
    return " ".join(reported(desk, written).problems)


@pytest.fixture
def office():
    with Desk.open(["office"]) as desk:
        for name, roles in PEOPLE.items():
            desk.admin(None).add(name, None, roles)
        yield desk


def test_each_way_to_match_nothing_or_to_ask_nobody_is_named(office):
    for written, words in FAULTY:
        assert words in problems(office, written), written
    assert [problems(office, written) for written in SOUND] == [""] * len(SOUND)


def test_other_rules_and_disabled_accounts_count(office):
    admin, small = office.admin(None), {"tool": "refund_order", "decide": "approve"}
    admin.set_disabled("dee", True)
    assert reported(office, {"role": "finance"}).deciders == ["ana", "cy"]
    admin.save_rule(Rule.read({"name": "All", "role": "reviewer"}))
    assert "has the finance and reviewer role" in problems(office, {"role": "finance"})
    assert "“All” asks people about all of it" in problems(office, small)


def test_the_log_and_the_check_name_a_rule_whose_agent_has_changed(open_desk, caplog, capsys):
    Path("hitl.toml").write_text('[[rules]]\nname = "Two"\ntool = "refund"\napprovals = 2')
    chat = Chat(open_desk(agent(calls(REFUND))))
    chat.send()
    chat.desk.close()
    assert "Two" not in caplog.text
    open_desk(agent(tools=[note])).close()
    assert caplog.text.count("Rule “Two”: It matches nothing") == 1
    assert main(["check", "office"]) == 0
    assert "Warning: Rule “Two”: It matches nothing" in capsys.readouterr().out


def test_the_check_reads_the_pages_rules_and_the_accounts(office, capsys):
    office.admin(None).save_rule(Rule.read({"name": "Legal", "role": "legal"}))
    main(["check", "office"])
    assert "Rule “Legal”: Nobody can satisfy it: no one who" in capsys.readouterr().out


def test_a_gate_is_known_once_it_has_asked(open_desk):
    desk = open_desk(one_node(lambda state: gate("tool", "publish", {"pages": 3}) and None))
    rule = {"tool": "publish", "when": {"pages": {"above": 1}}, "approvals": 2}
    assert "matches nothing" in problems(desk, rule)
    Chat(desk).send()
    assert problems(desk, rule) == ""
    assert list(desk.admin(None).catalog().arguments(None, "publish")) == ["pages"]


def test_the_rules_of_the_docs_come_back_from_the_builder_unchanged(office):
    page = (ROOT / "docs/operators/rules.md").read_text(encoding="utf-8")
    rules = [Rule.read(r) for r in tomllib.loads(page.split("```toml")[1].split("```")[0])["rules"]]
    catalog = office.admin(None).catalog()
    for rule in rules:
        draft = RuleDraft.of(rule)
        for row in draft.conditions:
            shape = catalog.arguments(rule.agent, rule.tool)[row.path].shape
            assert row.test in row.tests(shape)
            row.value = FormValue(row.value_schema(shape), row.start_value()).read().value
        assert draft.rule() == rule
    assert sentence(rules[0], catalog) == (
        "“Refund order”, where Amount is above 0 and is below 100, is approved by itself, "
        "unless it has a warning other than “first time”."
    )


def test_the_builder_and_the_hints_use_the_operators_titles(open_desk):
    Path("hitl.toml").write_text('[tools.refund]\ntitle = "Pay back"\nlabels.amount = "Euros"')
    desk = open_desk(agent())
    catalog = desk.admin(None).catalog()
    assert catalog.action_titles(None)["refund"] == "Pay back"
    assert catalog.arguments(None, "refund")["amount"].label == "Euros"
    rule = {"name": "R", "tool": "refund", "when": {"amount": {"above": 9}}, "approvals": 2}
    assert sentence(Rule.read(rule), catalog).startswith("“Pay back”, where Euros is")
    assert "Did you mean “refund”?" in problems(desk, {**rule, "tool": "Pay back"})
    assert "Did you mean “amount”?" in problems(desk, {**rule, "when": {"Euros": {"above": 9}}})
