import lzma
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from langgraph.types import interrupt

from hitl import AlreadyDecided, NotFound
from hitl.db import columns, open_database, reviews, timers
from hitl.team.rules.rule import Rule
from tests.kit import REFUND, Chat, agent, approve, calls, edit, one_node, until
from tests.server import ROOT

RULE = {"deadline": "2d", "escalate_after": "1d", "escalate_to": "finance"}


@pytest.fixture
def days_later(monkeypatch):
    return lambda days: monkeypatch.setattr(timers, "now", lambda: columns.now() + timedelta(days))


def test_an_expiry_across_a_restart_rejects_once(team, open_desk, ledger, days_later):
    c = team(agent(calls(REFUND)), RULE)
    c.send()
    c.desk.close()
    days_later(3)
    later, _ = (Chat(open_desk(agent(calls(REFUND))), c.thread) for _ in range(2))
    until(lambda: later.audit)
    assert later.wait() == "idle"
    assert ledger.calls == []
    assert "Nobody decided in time" in later.last
    assert [(r.by, r.decision) for r in later.audit] == [("Deadline of “R0”", "reject")]


def test_a_decision_after_the_deadline_is_too_late(team, days_later):
    c = team(agent(calls(REFUND)), RULE)
    c.send()
    review = c.review
    days_later(3)
    with pytest.raises(AlreadyDecided, match="Deadline"):
        c.desk.decide(review.id, [approve()], by="ben")


def test_escalation_lets_another_role_decide(team, ledger, days_later):
    c = team(agent(calls(REFUND)), RULE)
    c.send()
    with pytest.raises(NotFound):
        c.desk.decide(c.review.id, [approve()], by="cy")
    days_later(1.5)
    until(lambda: c.review.escalated_to)
    c.desk.decide(c.review.id, [approve()], by="cy")
    assert c.wait() == "idle"
    assert ledger.calls == [REFUND]


def test_a_decided_reviews_deadline_never_hits_the_next(team, days_later):
    c = team(agent(calls(REFUND), calls(("charge", {"cents": 1}))), {**RULE, "tool": "refund"})
    c.send()
    c.decide(approve())
    days_later(3)
    assert c.decide({"type": "respond", "message": "Later"}) == "idle"


def test_a_question_that_expires_ends_the_turn(team, days_later):
    c = team(one_node(lambda state: interrupt("Well?")), {"deadline": "1d"})
    c.send()
    days_later(2)
    until(lambda: c.audit)
    assert c.wait() == "idle"
    assert c.outcomes == ["not_run"]


def test_an_edit_starts_the_deadline_of_a_rule_that_it_brings_in(team, ledger, days_later):
    c = team(agent(calls(REFUND)), {"when": {"amount": {"above": 999}}, "approvals": 2, **RULE})
    c.send()
    assert c.decide(edit("refund", order=1, amount=5000.0)) == "waiting"
    days_later(3)
    until(lambda: c.audit)
    assert (c.wait(), c.audit[0].by, ledger.calls) == ("idle", "Deadline of “R0”", [])


def test_an_escalation_that_the_release_stored_keeps_its_rule(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as raw, raw:
        raw.executescript(
            lzma.decompress((ROOT / "tests/release/format1/sqlite.sql.xz").read_bytes()).decode()
        )
        raw.execute("UPDATE hitl_reviews SET state = 'open' WHERE escalated_to <> '[]'")
    with closing(open_database(tmp_path / "old.db")) as database, database.read() as tx:
        found = [review.escalations for review in reviews.recent(tx, 99) if review.escalations]
    assert found == [{"Urgent": "finance"}]


def test_a_renamed_rule_still_escalates_and_gives_access(team, ledger, days_later):
    c = team(agent(calls(REFUND)), RULE)
    c.send()
    admin, review = c.desk.admin(None), c.review
    [(rule, _)] = admin.rules()
    admin.save_rule(Rule.read({"name": "Slow refunds", **RULE}), rule)
    days_later(1.5)
    until(lambda: c.review.escalated_to)
    c.desk.decide(review.id, [approve()], by="cy")
    c.wait()
    assert ledger.calls == [REFUND]
    assert "Rule “Slow refunds” passed this on to finance." in [
        entry.text for entry in c.desk.transcript(c.thread)
    ]


@pytest.mark.parametrize("changed", [None, {"remind_after": "9d"}, {**RULE, "tool": "charge"}])
def test_a_deadline_ends_with_the_rule_that_asked_for_it(team, days_later, changed):
    c = team(agent(calls(REFUND)), RULE)
    c.send()
    admin = c.desk.admin(None)
    [(rule, _)] = admin.rules()
    assert admin.waiting_under() == {rule.id: 1}
    if changed:
        admin.save_rule(Rule.read({"name": rule.name, **changed}), rule)
    else:
        admin.remove_rule(rule.name)
    assert c.desk.view.eligibility(c.review).deadline is None
    days_later(3)
    assert c.decide(approve()) == "idle"
    assert [(r.by, r.decision) for r in c.audit] == [("ben", "approve")]
