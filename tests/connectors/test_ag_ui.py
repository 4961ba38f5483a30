"""The desk before a real Pydantic AI agent."""

import pytest

from hitl import InvalidDecision
from tests.kit import Chat, approve, edit, reject, respond, until
from tests.remote.servers import Proxy, unique

pytestmark = pytest.mark.slow


@pytest.fixture
def proxy(ag_ui_agent):
    with Proxy(ag_ui_agent) as proxy:
        yield proxy


@pytest.fixture
def clerk(chat, proxy):
    return chat(proxy.spec)


def test_each_decision_that_the_schema_carries_reaches_its_own_call(clerk, ag_ui_agent):
    a, b, c, d = (unique() for _ in range(4))
    assert clerk.send(f"{a}+{b} {c}") == "waiting"
    [first, _] = clerk.review.actions
    assert (first.name, first.description) == ("refund", "")
    assert (first.args, first.allowed) == (
        {"order": a, "amount": 80.0},
        ["approve", "edit", "reject"],
    )
    with pytest.raises(InvalidDecision):
        clerk.decide(approve(), respond("Paid"))
    assert clerk.decide(approve(), edit("refund", order=b, amount=5.5)) == "waiting"
    assert clerk.decide(reject("Too late")) == "idle"
    assert clerk.last.endswith("| Too late")

    clerk.send(d)
    assert clerk.decide(approve()) == "idle"
    assert [ag_ui_agent.amounts(order) for order in (a, b, c, d)] == [[80.0], [5.5], [], [80.0]]
    assert clerk.outcomes == ["succeeded", "succeeded", "not_run", "succeeded"]
    assert clerk.audit[1].result == f"Refunded 5.5 on {b}"


def test_a_reply_streams_and_can_be_stopped(clerk):
    clerk.desk.send(clerk.thread, unique("talk"), by="ana")
    until(lambda: clerk.desk.view.thread(clerk.thread).partial_reply == "The first half, ")
    clerk.desk.stop(clerk.thread, by="ana")
    assert clerk.wait() == "idle"
    assert clerk.send(unique()) == "waiting"


def test_a_message_after_a_stopped_review_does_not_run_its_call(clerk, ag_ui_agent):
    first, second = unique(), unique()
    clerk.send(first)
    clerk.desk.stop(clerk.thread, by="ana")
    assert clerk.send(second) == "waiting"
    assert clerk.decide(approve()) == "idle"
    assert (ag_ui_agent.amounts(first), ag_ui_agent.amounts(second)) == ([], [80.0])


def test_a_call_that_raised_has_failed_and_try_again_does_not_repeat_it(clerk, proxy, ag_ui_agent):
    clerk.send(order := unique("broken"))
    assert clerk.decide(approve()) == "failed"
    assert clerk.outcomes == ["failed"]
    assert clerk.retry() == "idle"
    assert (len(proxy.resumes), ag_ui_agent.amounts(order)) == (1, [80.0])


def test_an_edit_that_the_tool_refuses_is_not_recorded_as_a_success(clerk, ag_ui_agent):
    clerk.send(order := unique())
    clerk.decide(edit("refund", order=order, amount=80.0, colour="red"))
    assert (clerk.outcomes, ag_ui_agent.amounts(order)) == (["failed"], [])


@pytest.mark.parametrize(
    ("choice", "starts", "outcome"),
    [(approve(), 2, "succeeded"), (respond("Paid"), 1, "succeeded"), (reject(), 1, "unknown")],
)
def test_a_person_decides_about_a_call_in_which_the_desk_went_down(
    open_desk, proxy, ag_ui_agent, choice, starts, outcome
):
    chat, order = Chat(open_desk(proxy.spec)), unique("slow")
    chat.send(order)
    chat.desk.decide(chat.review.id, [approve()], by="ben")
    until(lambda: ag_ui_agent.amounts(order))
    chat.desk.close()
    ag_ui_agent.signal(order)

    chat = Chat(open_desk(proxy.spec), chat.thread)
    assert chat.wait() == "waiting"
    assert [(a.kind, a.args["order"]) for a in chat.review.actions] == [("uncertain", order)]
    assert (len(proxy.resumes), chat.outcomes) == (1, ["unknown"])
    assert chat.decide(choice) == "idle"
    assert (len(ag_ui_agent.amounts(order)), chat.outcomes[0]) == (starts, outcome)


def test_a_call_with_its_result_is_not_asked_about_when_the_desk_goes_down(
    open_desk, proxy, ag_ui_agent
):
    chat, order = Chat(open_desk(proxy.spec)), unique("late")
    chat.send(order)
    chat.desk.decide(chat.review.id, [approve()], by="ben")
    until(lambda: chat.outcomes == ["succeeded"])
    chat.desk.close()
    ag_ui_agent.signal(order)

    chat = Chat(open_desk(proxy.spec), chat.thread)
    assert (chat.wait(), chat.retry()) == ("failed", "idle")
    assert chat.last == f"Results | Refunded 80.0 on {order}"
    assert (len(proxy.resumes), ag_ui_agent.amounts(order)) == (1, [80.0])


@pytest.mark.parametrize(("choice", "sent"), [(approve(), 2), (reject(), 1)])
def test_a_rejection_too_is_sent_again_only_if_a_person_says_so(clerk, proxy, choice, sent):
    clerk.send(unique())
    proxy.cut_once(0)
    assert clerk.decide(reject()) == "waiting"
    assert [action.title for action in clerk.review.actions] == ["Send decision"]
    assert clerk.decide(choice) == "idle"
    assert len(proxy.resumes) == sent
    assert clerk.send(unique()) == "waiting"
