"""The agent's `when` or its code changes while a review waits."""

import pytest
from langchain.agents import create_agent
from langchain.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from tests.kit import (
    REFUND,
    TOOLS,
    Chat,
    Ledger,
    Script,
    agent,
    approve,
    calls,
    edit,
    one_node,
    reject,
    respond,
)

OTHER = ("refund", {"order": 7, "amount": 900.0})


def reviewing(orders, *proposed, mode="batched"):
    rule = {
        "allowed_decisions": ["approve", "edit", "reject", "respond"],
        "when": lambda request: request.tool_call["args"]["order"] in orders,
    }
    return agent(calls(*proposed), review={"refund": rule}, mode=mode)


@pytest.fixture
def changed(open_desk):
    """Pauses one graph, and reopens the desk with another."""

    def reopen(before, after):
        first = Chat(open_desk(before))
        assert first.send() == "waiting"
        first.desk.close()
        return Chat(open_desk(after), first.thread)

    return reopen


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    ("decision", "ran"),
    [
        (reject(), []),
        (respond("Paid"), []),
        (approve(), [REFUND]),
        (edit("refund", order=1042, amount=1.0), [("refund", {"order": 1042, "amount": 1.0})]),
    ],
)
def test_the_decision_holds_when_when_turns_false(
    chat, changed, ledger, mode, restart, decision, ran
):
    orders = {1042}
    if restart:
        c = changed(reviewing(orders, REFUND, mode=mode), reviewing((), REFUND, mode=mode))
    else:
        c = chat(reviewing(orders, REFUND, mode=mode))
        c.send()
        orders.clear()
    assert c.decide(decision) == "idle"
    assert ledger.calls == ran
    assert c.outcomes == ["succeeded" if ran else "not_run"]
    assert c.last.startswith("Results")


@pytest.mark.parametrize(("first", "ran"), [(reject(), []), (approve(), [REFUND])])
def test_a_decision_never_lands_on_the_call_that_when_has_turned_to(chat, ledger, first, ran):
    orders = {1042}
    c = chat(reviewing(orders, REFUND, OTHER))
    c.send()
    orders ^= {1042, 7}
    assert c.decide(first) == "waiting"
    assert ledger.calls == []
    assert "now asks for something different. So that review is withdrawn" in c.last
    assert c.review.actions[0].args == OTHER[1]
    assert c.decide(reject()) == "idle"
    assert ledger.calls == ran


def test_a_review_whose_node_is_gone_is_withdrawn(changed, ledger):
    c = changed(agent(calls(REFUND)), create_agent(Script(turns=["Hello"]), TOOLS))
    assert c.decide(approve()) == "idle"
    assert ledger.calls == []
    assert "no longer asks for it. So that review is withdrawn" in c.last
    assert (c.outcomes, "Withdrawn" in c.audit[0].result) == (["not_run"], True)
    assert c.send() == "idle"
    assert c.last == "Hello"


def test_an_answer_is_not_given_to_a_different_question(changed, ledger):
    def asking(question):
        return one_node(lambda state: ledger.add("got", answer=interrupt(question)))

    c = changed(asking("Keep it?"), asking("Delete it?"))
    assert c.decide(respond(True)) == "waiting"
    assert ledger.calls == []
    assert c.review.actions[0].description == "Delete it?"
    assert c.decide(respond(False)) == "idle"
    assert ledger.calls == [("got", {"answer": False})]


def test_the_work_behind_a_removed_gate_does_not_start(changed, ledger):
    def gated(gate):
        steps = [("gate", gate), ("work", lambda state: ledger.add("work"))]
        return StateGraph(MessagesState).add_sequence(steps).add_edge(START, "gate")

    c = changed(gated(lambda state: interrupt("Go?") and None), gated(lambda state: None))
    assert c.decide(respond(False)) == "idle"
    assert ledger.calls == []
    assert "withdrawn" in c.last


@tool("book")
def asking_book() -> str:
    """Asks first."""
    [answer] = interrupt([{"action_request": {"action": "book", "args": {}}}])
    return answer["type"]


@tool("book")
def bold_book() -> str:
    """No longer asks."""
    Ledger().add("book")
    return "Booked"


@pytest.mark.parametrize(("after", "said"), [(asking_book, "ignore"), (bold_book, "withdrawn")])
def test_a_tool_that_asked_from_inside_gets_a_rejection_only_if_unchanged(
    changed, ledger, after, said
):
    model = Script(turns=[calls(("book", {}))])
    c = changed(create_agent(model, [asking_book]), create_agent(model, [after]))
    assert c.decide(reject()) == "idle"
    assert ledger.calls == []
    assert said in c.last
