"""A graph's tools are found however they are wrapped, and the search runs none of its code."""

from collections import UserDict
from types import MappingProxyType

import pytest
from langchain.agents.middleware import AgentMiddleware
from langchain_core.runnables import Runnable, RunnableBranch, RunnableLambda, RunnableParallel
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from hitl.cli import main
from hitl.connectors.langgraph.tools.discovery import Tools
from tests.kit import REFUND, Script, agent, calls, edit, note, one_node, refund

SAME = RunnableLambda(lambda state: state)
WRAPPINGS = {
    "fallbacks": lambda node: node.with_fallbacks([SAME], exception_key="error"),
    "as a fallback": lambda node: RunnableLambda(lambda state: 1 / 0).with_fallbacks([node]),
    "retry": lambda node: node.with_retry(),
    "sequence": lambda node: SAME | node | SAME,
    "branch": lambda node: RunnableBranch((lambda state: True, node), SAME),
    "parallel": lambda node: RunnableParallel(done=node) | (lambda state: state["done"]),
    "nested": lambda node: (SAME | node.with_retry()).with_fallbacks([SAME]).with_config(tags=[]),
}


def held(wrapping):
    model = Script(turns=[calls(REFUND)])
    graph = StateGraph(MessagesState).add_node("tools", WRAPPINGS[wrapping](ToolNode([refund])))
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition)
    return graph.add_edge("tools", "model").compile(interrupt_before=["tools"])


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_wrapped_tool_node_is_reviewed_with_its_tools_schema(chat, ledger, wrapping):
    c = chat(held(wrapping))
    assert c.send() == "waiting"
    [action] = c.desk.pending(c.thread)[0].actions
    assert action.schema["properties"]["amount"]["type"] == "number"
    assert c.decide(edit("refund", order=1042, amount=7.5)) == "idle"
    assert ledger.calls == [("refund", {"order": 1042, "amount": 7.5})]


def watched(touched, base=object):
    """Return an object that notes every way of looking at it."""

    class Watched(base):
        def __getattribute__(self, name):
            touched.append(name)
            return super().__getattribute__(name)

        def __iter__(self):
            touched.append("iteration")
            return iter(())

        def __len__(self):
            touched.append("length")
            return 0

        def __call__(self):
            touched.append("call")

        def invoke(self, input, config=None):
            return input

    return Watched()


@pytest.mark.parametrize("base", [object, dict, list, UserDict, Runnable])
def test_the_search_touches_none_of_the_agents_objects(base):
    touched = []
    lazy = watched(touched, base)
    registry = MappingProxyType({"lazy": lazy, "tools": UserDict(all=[lazy, refund])})

    class Holder(AgentMiddleware):
        def __init__(self):
            self.client, self.spare = lazy, {"any": [lazy, note]}

        def wrap_model_call(self, request, handler):
            return handler(request) if lazy else None

    graphs = one_node(lambda state: (lazy, registry)), agent(tools=[refund], middleware=[Holder()])
    touched.clear()  # LangGraph looks at them as it compiles
    by_hand, prebuilt = map(Tools, graphs)
    assert by_hand.find("refund", None).tool is refund
    assert prebuilt.find("note", None).tool is note
    assert touched == []


def test_loading_a_file_leaves_its_lazy_proxies_asleep(tmp_path, capsys):
    (tmp_path / "sleepy.py").write_text(
        f"from {__name__} import held, watched\n"
        "from pathlib import Path\n"
        "class Notes(list):\n"
        "    def append(self, name): Path('touched').write_text(name)\n"
        "client = watched(Notes())\n"
        "graph = held('fallbacks')\n"
    )
    assert main(["check", "sleepy.py:graph"]) == 0
    assert "at a breakpoint" in capsys.readouterr().out
    assert not (tmp_path / "touched").exists()
