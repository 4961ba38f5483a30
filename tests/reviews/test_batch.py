import threading

import pytest

from hitl import i18n
from hitl.reviews.batch import Batch, Result, obstacle
from hitl.reviews.reviewer import Reviewer
from tests.explain.scenes import Office, tool
from tests.kit import Chat, agent, calls, reject

refunds = agent(lambda said: calls(("refund", {"order": 7, "amount": float(said[-1].text)})))


def asking(desk, *amounts):
    chats = [Chat(desk) for _ in amounts]
    for chat, amount in zip(chats, amounts, strict=True):
        chat.send(str(amount))
    return chats


def start(batch, desk, by, reason=""):
    batch.start(desk.reviewer(by), desk.drafts(by), reason)


def results(batch):
    assert batch.wait(60)
    return [batch.results[review_id] for review_id in batch.review_ids]


def at_least(amount):
    return {"tool": "refund", "when": {"amount": {"above": amount - 1}}}


def test_each_review_passes_the_checks_of_a_single_decision_and_gets_a_result(team, ledger):
    desk = team(
        refunds, {**at_least(100), "approvals": 2}, {**at_least(900), "role": "finance"}
    ).desk
    chats = plain, edited, taken, two, reserved, last = asking(desk, 1, 2, 3, 100, 900, 4)
    batch = Batch([*(chat.review.id for chat in chats), "gone"], "approve")
    drafts = desk.drafts("ben")
    drafts.save(edited.review.id, {"typed": 20}, edited=True)  # after the batch was shown
    taken.decide(reject())
    start(batch, desk, "ben")

    found = results(batch)
    states = ["decided", "not_decided", "not_decided", "needs_others", "not_decided", "decided"]
    assert [result.state for result in found] == [*states, "not_decided"]
    assert "not submitted" in found[1].problem
    assert "ben already rejected" in found[2].problem
    assert "finance" in found[4].problem
    assert [chat.wait() for chat in (plain, edited, two, last)] == [
        "idle",
        *["waiting"] * 2,
        "idle",
    ]
    assert sorted(args["amount"] for _, args in ledger.calls) == [1, 4]

    def why(chat, kind):
        return obstacle(chat.review, kind, desk.view.of("ben").eligibility(chat.review), False)

    assert "You have approved this" in why(two, "approve")
    assert why(two, "reject") is None
    assert "finance" in why(reserved, "reject")


def test_a_batch_approves_no_deletion_and_no_command_that_is_not_understood(open_desk):
    office = Office(open_desk, tool("execute"))
    commands = ["rm a", "tidy --all", "mkdir a", "jq . a"]
    waiting = [office.ask(("execute", {"command": one})) for one in commands]
    start(batch := Batch(waiting, "approve"), office.desk, "ben")
    assert [one.state for one in results(batch)] == [*["not_decided"] * 2, *["decided"] * 2]
    start(batch := Batch(waiting[:2], "reject"), office.desk, "ben")
    assert [one.state for one in results(batch)] == ["decided"] * 2


def test_a_second_start_does_nothing_and_a_fault_in_one_review_stops_no_other(
    open_desk, ledger, monkeypatch
):
    chats = asking(desk := open_desk(refunds), 1, 2, 3)
    batch = Batch([chat.review.id for chat in chats], "reject")
    decide, go_on, tried = Reviewer.decide, threading.Event(), []

    def held(reviewer, review_id, decisions, shown):
        tried.append((review_id, i18n.language()))
        go_on.wait(60)
        if review_id == batch.review_ids[1]:
            raise RuntimeError("A fault")
        decide(reviewer, review_id, decisions)

    monkeypatch.setattr(Reviewer, "decide", held)
    with i18n.using("zh_Hans"):
        start(batch, desk, "ben", " Not ours ")
    start(batch, desk, "cy")
    assert batch.started and not batch.wait(0)
    go_on.set()

    assert [result.state for result in results(batch)] == ["decided", "not_decided", "decided"]
    assert tried == [(review_id, "zh_Hans") for review_id in batch.review_ids]
    assert [(r.by, r.decision, r.message) for r in desk.audit()] == [
        ("ben", "reject", "Not ours")
    ] * 2
    assert ledger.calls == []


@pytest.mark.parametrize(("kind", "allowed"), [("approve", "reject"), ("reject", "approve")])
def test_a_review_that_does_not_allow_the_decision_is_left_to_its_card(chat, kind, allowed):
    review = {"note": {"allowed_decisions": [allowed, "respond"]}}
    c = chat(agent(calls(("note", {"text": "x"})), review=review))
    c.send()
    start(batch := Batch([c.review.id], kind), c.desk, "ben")
    problem = "This must be decided on its own card. Open it to decide."
    assert results(batch) == [Result("not_decided", problem)]
