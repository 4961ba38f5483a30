import pytest
from langchain_core.messages import ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

from tests.kit import Ledger, Script, approve, calls, edit, one_node, refund, reject, respond

THREE = calls(*[("refund", {"order": n, "amount": 1.0}) for n in (1, 2, 3)])


def by_hand(state):
    made = state["messages"][-1].tool_calls
    return {"messages": [ToolMessage(refund.invoke(c["args"]), tool_call_id=c["id"]) for c in made]}


def plain_functions(state):
    made = state["messages"][-1].tool_calls
    for call in made:
        Ledger().add("plain", **call["args"])
    return {"messages": [ToolMessage("Done", tool_call_id=c["id"]) for c in made]}


def held_before(tools):
    model = Script(turns=[THREE])
    builder = StateGraph(MessagesState).add_node("tools", tools)
    builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition)
    return builder.add_edge("tools", "model").compile(interrupt_before=["tools"])


def called_from_a_function(graph):
    graphs = {"inner": graph}
    return one_node(lambda state: graphs["inner"].invoke(state))


@pytest.mark.parametrize("tools", [ToolNode([refund]), by_hand])
@pytest.mark.parametrize("nest", [lambda graph: graph, one_node, called_from_a_function])
def test_each_call_at_a_breakpoint_is_decided_on_its_own(chat, ledger, tools, nest):
    c = chat(nest(held_before(tools)))
    assert c.send() == "waiting"
    assert [action.allowed for action in c.review.actions] == [["approve", "edit", "reject"]] * 3
    assert c.decide(edit("refund", order=1, amount=9.0), reject("No"), approve()) == "idle"
    assert sorted((a["order"], a["amount"]) for _, a in ledger.calls) == [(1, 9.0), (3, 1.0)]
    assert c.outcomes == ["succeeded", "not_run", "succeeded"]
    assert c.audit[0].result == "Refunded 9.0 on 1"
    assert "with reason: No" in c.last


def test_calls_out_of_the_guards_sight_are_one_action(chat, ledger):
    c = chat(held_before(plain_functions))
    c.send()
    [action] = c.review.actions
    assert (action.name, len(action.args["calls"])) == ("tools", 3)
    assert c.decide(reject()) == "idle"
    assert ledger.calls == []
    c.send()
    assert c.decide(approve()) == "idle"
    assert len(ledger.calls) == 3


@pytest.mark.parametrize("where", [{"interrupt_before": ["ship"]}, {"interrupt_after": ["pack"]}])
def test_a_breakpoint_without_calls_asks_about_the_step(chat, ledger, where):
    steps = [("pack", lambda state: None), ("ship", lambda state: ledger.add("ship"))]
    c = chat(StateGraph(MessagesState).add_sequence(steps).add_edge(START, "pack").compile(**where))
    c.send()
    assert c.review.actions[0].name == "ship"
    assert c.decide(reject()) == "idle"
    assert ledger.calls == []
    c.send()
    assert c.decide(approve()) == "idle"
    assert ledger.calls == [("ship", {})]


def test_a_branchs_breakpoint_is_not_passed_by_answering_another_branch(chat, ledger):
    builder = StateGraph(MessagesState).add_node("held", held_before(ToolNode([refund])))
    builder.add_node("ask", lambda state: ledger.add("got", answer=interrupt("Well?")))
    c = chat(builder.add_edge(START, "held").add_edge(START, "ask"))
    c.send()
    assert [action.kind for action in c.review.actions] == ["question", "tool", "tool", "tool"]
    assert c.decide(respond("Yes"), reject(), reject(), reject()) == "idle"
    assert ledger.calls == [("got", {"answer": "Yes"})]
