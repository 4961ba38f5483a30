from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from hitl import AlreadyDecided, DeskError, InvalidDecision, NotFound, ThreadBusy
from tests.kit import REFUND, Chat, agent, approve, calls, edit, reject, respond


@pytest.fixture
def waiting(chat, mode):
    c = chat(agent(calls(REFUND, text="I will refund it."), mode=mode))
    assert c.send("Refund order 1042") == "waiting"
    return c


def test_a_review_shows_the_call_with_the_tools_own_sentence_and_schema(waiting, ledger):
    [action] = waiting.review.actions
    assert (action.kind, action.name, action.args) == ("tool", *REFUND)
    assert action.description == "Refunds an order."
    assert action.schema["properties"]["order"]["type"] == "integer"
    assert action.allowed == ["approve", "edit", "reject", "respond"]
    assert ledger.calls == []


def test_approve_runs_the_shown_call_and_is_on_the_record(waiting, ledger):
    assert waiting.decide(approve()) == "idle"
    assert ledger.calls == [REFUND]
    assert [(entry.role, entry.text) for entry in waiting.transcript] == [
        ("user", "Refund order 1042"),
        ("assistant", "I will refund it."),
        ("decision", "ben approved “Refund”."),
        ("tool", "Refunded 80.0 on 1042"),
        ("assistant", "Results | Refunded 80.0 on 1042"),
    ]
    [record] = waiting.audit
    assert (record.by, record.name, record.decision) == ("ben", "refund", "approve")
    assert (record.args, record.edited_args, record.message) == (REFUND[1], None, None)
    assert (record.outcome, record.result) == ("succeeded", "Refunded 80.0 on 1042")
    assert record.at.utcoffset() == timedelta(0)
    assert record.at <= datetime.now(UTC)


def test_edit_runs_the_edited_call_and_shows_the_tools_own_result(waiting, ledger):
    waiting.decide(edit("refund", order=9007199254740993, amount=0.00125))
    edited = {"order": 9007199254740993, "amount": 0.00125}
    assert ledger.calls == [("refund", edited)]
    [record] = waiting.audit
    assert (record.args, record.edited_args) == (REFUND[1], edited)
    assert record.result == waiting.transcript[-2].text == "Refunded 0.00125 on 9007199254740993"


@pytest.mark.parametrize(
    ("decision", "told"),
    [(reject("Too much"), "Too much"), (reject(""), "rejected"), (respond("Paid"), "| Paid")],
)
def test_a_rejected_or_answered_call_never_runs(waiting, ledger, decision, told):
    assert waiting.decide(decision) == "idle"
    assert ledger.calls == []
    assert told in waiting.last
    assert waiting.outcomes == ["not_run"]
    assert "tool" not in [entry.role for entry in waiting.transcript]


@pytest.mark.parametrize(
    ("decisions", "cause"),
    [
        ([], "needs 1 decision"),
        ([approve(), approve()], "but 2 came"),
        (approve(), "as a list"),
        (["approve"], "without a type"),
        ([{"type": "accept"}], "not “accept”"),
        ([{"type": ["approve"]}], "without a type"),
        ([{**approve(), "edited_action": {}}], "does not take edited_action"),
        ([{"type": "edit"}], "needs edited_action"),
        ([edit("note", text="x")], "keep the action's name"),
        ([edit("refund", order=1042, amount="lots")], "Amount"),
        ([edit("refund", order=1042)], "Amount"),
        ([edit("refund", order=1042, amount=1, tip=2)], "Tip"),
        ([edit("refund", order=1042, amount=float("nan"))], "not JSON"),
        ([edit("refund", order=10**30, amount=1)], "19 digits"),
        ([respond(" ")], "write an answer"),
        ([reject(5)], "must be text"),
    ],
)
def test_a_refused_decision_changes_nothing(chat, ledger, decisions, cause):
    c = chat(agent(calls(REFUND)))
    c.send()
    review = c.review
    with pytest.raises(InvalidDecision, match=cause):
        c.desk.decide(review.id, decisions, by="ben")
    assert (c.review, c.audit) == (review, [])
    assert c.decide(approve()) == "idle"
    assert ledger.calls == [REFUND]


def test_several_calls_take_their_decisions_in_order(chat, ledger, mode):
    refunds = [("refund", {"order": n, "amount": 60.0}) for n in (1, 2, 3)]
    c = chat(agent(calls(*refunds, ("note", {"text": "x"})), mode=mode))
    c.send()
    assert [action.args["order"] for action in c.review.actions] == [1, 2, 3]
    assert c.review.unreviewed == (["note"] if mode == "batched" else [])
    c.decide(edit("refund", order=1, amount=5.0), reject(), approve())
    ran = [args for name, args in ledger.calls if name == "refund"]
    assert sorted(ran, key=str) == [{"order": 1, "amount": 5.0}, {"order": 3, "amount": 60.0}]
    assert ledger.calls.count(("note", {"text": "x"})) == 1
    assert c.outcomes == ["succeeded", "not_run", "succeeded"]


def test_identical_calls_are_decided_each_on_its_own(chat, ledger, mode):
    c = chat(agent(calls(REFUND, REFUND, REFUND), mode=mode))
    c.send()
    c.decide(approve(), reject(), approve())
    assert ledger.calls == [REFUND, REFUND]
    assert c.outcomes == ["succeeded", "not_run", "succeeded"]


def test_when_and_allowed_decisions_are_the_agents_own(chat, ledger, mode):
    small = ("refund", {"order": 1, "amount": 5.0})
    rule = {
        "allowed_decisions": ["approve", "reject"],
        "when": lambda request: request.tool_call["args"]["amount"] > 50,
    }
    c = chat(agent(calls(small, REFUND), review={"refund": rule}, mode=mode))
    c.send()
    [action] = c.review.actions
    assert (action.args, action.allowed) == (REFUND[1], ["approve", "reject"])
    with pytest.raises(InvalidDecision, match="allows approve, reject"):
        c.decide(respond("No"))
    c.decide(reject())
    assert ledger.calls == [small]


def test_a_late_decision_names_the_first_and_never_lands_on_the_next_review(chat, ledger, mode):
    c = chat(agent(calls(REFUND), calls(REFUND), mode=mode))
    c.send()
    first = c.review
    assert c.decide(reject("No")) == "waiting"
    with pytest.raises(AlreadyDecided, match="ben already rejected"):
        c.desk.decide(first.id, [approve()], by="cy")
    with pytest.raises(AlreadyDecided, match="ben"):
        c.desk.stop(c.thread, by="cy", review_id=first.id)
    assert ledger.calls == []
    assert c.review.actions[0].rejected_by == "ben"
    c.decide(approve())  # the model used the same call id again
    assert ledger.calls == [REFUND]


@pytest.mark.both_databases
def test_of_many_reviewers_at_once_exactly_one_decides(waiting, ledger):
    review = waiting.review

    def attempt(name):
        try:
            waiting.desk.decide(review.id, [approve()], by=name)
        except AlreadyDecided:
            return None
        return name

    with ThreadPoolExecutor(8) as pool:
        winners = [name for name in pool.map(attempt, "abcdefgh") if name]
    waiting.wait()
    assert [record.by for record in waiting.audit] == winners
    assert len(winners) == 1
    assert ledger.calls == [REFUND]


def test_a_message_during_a_review_is_refused(waiting):
    with pytest.raises(ThreadBusy, match="waiting for a decision"):
        waiting.send("Never mind")
    assert waiting.decide(approve()) == "idle"


def test_a_review_waits_across_a_restart(waiting, open_desk, ledger, mode):
    review = waiting.review
    waiting.desk.close()
    later = Chat(open_desk(agent(calls(REFUND), mode=mode)), waiting.thread)
    assert later.review == review
    assert later.decide(approve()) == "idle"
    assert ledger.calls == [REFUND]


def test_pending_lists_every_threads_review_oldest_first(waiting):
    other = Chat(waiting.desk)
    other.send()
    assert [review.thread_id for review in other.desk.pending()] == [waiting.thread, other.thread]


def test_unknown_names_and_missing_people_are_refused(waiting):
    desk = waiting.desk
    for lookup in (desk.wait, desk.pending, desk.transcript, desk.audit):
        with pytest.raises(NotFound):
            lookup("nothing")
    with pytest.raises(NotFound):
        desk.decide("nothing", [approve()], by="ben")
    with pytest.raises(NotFound, match="The agents are: agent"):
        desk.start("nothing", by="ana")
    with pytest.raises(DeskError, match="needs a name"):
        desk.decide(waiting.review.id, [approve()], by=" ")
