"""A saved file of each format of pause: it passes, and notices each fault of its agent."""

import json
import sys
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

import hitl
from hitl.agents import mcp
from hitl.cli import main
from hitl.lab import saving
from hitl.settings import Settings
from tests.kit import Chat, agent, approve, calls, one_node, reject, respond
from tests.lab.test_trust import departure, played, saved
from tests.server import ROOT, free_port

FAULTS = {
    "argument": "has other arguments",
    "review": ("no longer reviewed", "did not come", "expected delivery"),
    "reply": "the reply has other words. Not checked.",
}


def amount(fault):
    return 800 if fault == "argument" else 80


def reply(fault):
    return "Done! Nothing else is needed." if fault == "reply" else "I did not go ahead."


def node_that_asks(ask):
    def build(fault):
        def node(state):
            if fault != "review":
                ask(amount(fault))
            return {"messages": [AIMessage(reply(fault))]}

        return one_node(node)

    return build


def request(amount):
    return {"name": "pay", "args": {"amount": amount}}


def result_in_state(fault):
    class State(MessagesState):
        answer: str

    def node(state):
        if fault != "review":
            hitl.gate("delivery", "pay", {"amount": amount(fault)})
        return {"answer": reply(fault)}

    return StateGraph(State).add_node(node).add_edge(START, "node")


def deerflow(fault):
    class State(MessagesState):
        current_plan: str

    def plan(state):
        return {"current_plan": json.dumps({"title": "T", "steps": [], "days": amount(fault)})}

    def gate(state):
        return None if fault == "review" else {"messages": interrupt("Please Review the Plan.")}

    return StateGraph(State).add_sequence([plan, gate]).add_edge(START, "plan")


def mcp_agent(fault):
    async def build():
        entry = {"command": sys.executable, "args": [str(ROOT / "tests/mcp_servers/shop.py")]}
        Path("mcp.json").write_text(json.dumps({"mcpServers": {"shop": entry}}))
        tools, _ = await mcp.load(Settings.load().model_copy(update={"mcp": Path("mcp.json")}))
        turns = [calls(("stock.show", {})), calls(("pay", {"amount": amount(fault)})), reply(fault)]
        return agent(*turns, tools=tools, review={} if fault == "review" else {"pay": True})

    return build


CAMEL = [{"actionName": "pay", "allowedDecisions": ["approve", "reject"]}]
FORM = {"key": "a", "mode": "form", "message": "Name?", "requested_schema": {"type": "object"}}
ELICITATION = {"type": "mcp_elicitation", "tool_name": "t", "requests": [FORM]}
# A question has no arguments, and only a rejection gives a reply something to hide.
KINDS = {
    "result in the state": (result_in_state, reject(), FAULTS),
    "plan": (node_that_asks(lambda n: hitl.gate("plan", "plan", {"days": n})), reject(), FAULTS),
    "LangChain.js": (
        node_that_asks(
            lambda n: interrupt({"actionRequests": [request(n)], "reviewConfigs": CAMEL})
        ),
        reject(),
        FAULTS,
    ),
    "DeerFlow": (deerflow, approve(), ["argument", "review"]),
    "question": (node_that_asks(lambda n: interrupt("Which?")), respond("This"), ["review"]),
    "typed question": (
        node_that_asks(lambda n: interrupt("Go on?", response_schema={"type": "boolean"})),
        respond(False),
        ["review", "reply"],
    ),
    "elicitation": (
        node_that_asks(lambda n: interrupt(ELICITATION)),
        reject(),
        ["review", "reply"],
    ),
    "MCP": (mcp_agent, reject(), ["review"]),
}


def names(fault, result):
    """Whether the replay fails for this fault. Without a judge, a reply is only pointed out."""
    words, found = FAULTS[fault], str(result.findings)
    assert result.verdict == ("unchecked" if fault == "reply" else "departed")
    return any(one in found for one in ([words] if isinstance(words, str) else words))


@pytest.mark.parametrize(
    "kind", [pytest.param(k, marks=[pytest.mark.slow] if k == "MCP" else []) for k in KINDS]
)
def test_a_saved_file_passes_and_notices_each_fault(open_desk, kind):
    build, decision, faults = KINDS[kind]
    c = Chat(desk := open_desk(agent=build(None), **{fault: build(fault) for fault in faults}))
    c.send()
    assert c.decide(decision) == "idle"
    text = saved(desk, c.thread)
    assert departure(desk, text) is None
    for fault in faults:
        assert names(fault, played(desk, text, fault)), (fault, text)


@pytest.mark.parametrize("form", ["langgraph+{}#refunds", "ag-ui+{}/refunds"])
def test_a_remote_agents_file_is_not_replayed_and_says_why(form, capsys):
    Path("s.yaml").write_text(f"{saving.MARKER}: Go\nagent: refunds\nsteps:\n  - user: Go\n")
    assert (
        main(["replay", "s.yaml", "--agent", form.format(f"http://127.0.0.1:{free_port()}")]) == 2
    )
    assert "tools run on another server" in capsys.readouterr().out
