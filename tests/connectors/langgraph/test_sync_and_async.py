import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import pytest
from langchain.agents.middleware import before_model, wrap_model_call, wrap_tool_call
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

from tests.kit import REFUND, Ledger, agent, approve, calls, one_node, reject, respond, until

path = ContextVar("path", default="")


def sync_hook(request, handler):
    path.set(f"{path.get()}s")
    return handler(request)


async def async_hook(request, handler):
    path.set(f"{path.get()}a")
    return await handler(request)


def hooks(order):
    return [
        wrap(name=f"{wrap.__name__}{n}")(sync_hook if kind == "s" else async_hook)
        for wrap in (wrap_model_call, wrap_tool_call)
        for n, kind in enumerate(order)
    ]


@tool
def sync_send() -> str:
    """Sends."""
    Ledger().add("send", path=path.get())
    return "Sent"


@tool
async def async_send() -> str:
    """Sends."""
    Ledger().add("send", path=path.get())
    return "Sent"


def delegating(inner):
    @tool
    def delegate() -> str:
        """Asks a subagent."""
        return inner.invoke({"messages": [("human", "Go")]})["messages"][-1].text

    return agent(calls(("delegate", {})), tools=[delegate], review={})


@pytest.mark.parametrize(
    ("order", "send", "place"),
    list(itertools.product(["s", "a", "sas", "asa"], [sync_send, async_send], ["top", "subagent"])),
)
def test_any_mix_of_middleware_and_tools_runs_once_in_its_context(chat, ledger, order, send, place):
    graph = agent(calls((send.name, {})), tools=[send], middleware=hooks(order))
    c = chat(graph if place == "top" else delegating(graph))
    assert c.send() == "waiting"
    assert ledger.calls == []
    assert c.decide(approve()) == "idle"
    assert c.outcomes == ["succeeded"]
    [(_, sent)] = ledger.calls
    assert sent["path"].endswith(order)
    assert c.last.endswith("Sent")


@pytest.mark.parametrize("place", ["top", "subagent"])
def test_interrupts_pass_through_hooks_of_both_kinds(chat, place):
    @wrap_tool_call
    def asking(request, handler):
        interrupt("In the hook?")
        return handler(request)

    @tool
    async def ask() -> str:
        """Asks."""
        return interrupt("In the tool?")

    graph = agent(calls(("ask", {})), tools=[ask], review={}, middleware=[*hooks("as"), asking])
    c = chat(graph if place == "top" else delegating(graph))
    assert [c.send(), c.decide(respond("one")), c.decide(respond("two"))][-1] == "idle"
    assert c.last.endswith("two")


def test_a_hook_that_calls_twice_from_its_own_thread_still_meets_the_guard(chat, ledger):
    @wrap_tool_call
    def twice(request, handler):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(handler, request).result()
            return pool.submit(handler, request).result()

    c = chat(agent(calls(REFUND), middleware=[twice]))
    c.send()
    c.decide(approve())
    assert ledger.calls == [REFUND]


def test_a_rejected_call_does_not_run_behind_a_sync_hook(chat, ledger, mode):
    c = chat(agent(calls(REFUND), middleware=hooks("s"), mode=mode))
    c.send()
    assert c.decide(reject()) == "idle"
    assert ledger.calls == []
    assert c.outcomes == ["not_run"]


def test_stop_cancels_the_work_behind_a_sync_hook_which_cannot_start_it_again(chat, ledger):
    @wrap_model_call
    def retrying(request, handler):
        try:
            return handler(request)
        except BaseException:
            return handler(request)
        finally:
            ledger.signal("left")

    @wrap_model_call
    async def slow(request, handler):
        ledger.add("began")
        try:
            await asyncio.Event().wait()
        finally:
            ledger.add("cancelled")

    c = chat(agent("Never", middleware=[retrying, slow]))
    c.desk.send(c.thread, "Go", by="ana")
    until(lambda: ledger.calls)
    c.desk.stop(c.thread, by="ana")
    c.wait()
    until(lambda: ledger.signalled("left"))
    assert [name for name, _ in ledger.calls] == ["began", "cancelled"]


def test_a_sync_node_hook_may_run_a_loop_of_its_own(chat):
    @before_model
    def fetch(state, runtime):
        asyncio.run(asyncio.sleep(0))

    c = chat(agent("Fine", middleware=[fetch]))
    assert c.send() == "idle"
    assert c.last == "Fine"


def test_a_sync_node_calls_an_async_tool_and_an_async_subgraph(chat, ledger):
    async def ask(state):
        return {"messages": [("ai", interrupt("What?"))]}

    inner = one_node(ask)

    def node(state):
        answer = inner.invoke(state)["messages"][-1].text
        return {"messages": [("ai", f"{answer}: {async_send.invoke({})}")]}

    c = chat(one_node(node))
    assert c.send() == "waiting"
    assert c.decide(respond("This")) == "idle"
    assert c.last == "This: Sent"
    assert len(ledger.calls) == 1


@pytest.mark.parametrize(
    ("wrapper", "expected"),
    [({"wrap_tool_call": sync_hook}, "s"), ({"awrap_tool_call": async_hook}, "a")],
)
@pytest.mark.parametrize("called", [False, True])
def test_a_tool_node_uses_whichever_wrapper_it_has(chat, ledger, wrapper, expected, called):
    steps = [
        ("model", lambda state: {"messages": [calls(("async_send", {}))]}),
        ("tools", ToolNode([async_send], **wrapper)),
    ]
    graph = StateGraph(MessagesState).add_sequence(steps).add_edge(START, "model").compile()
    c = chat(one_node(lambda state: graph.invoke(state)) if called else graph)
    assert c.send() == "idle"
    assert ledger.calls == [("send", {"path": expected})]


def test_outside_a_run_langchain_refuses_as_before(chat):
    graph = agent("Fine", middleware=hooks("s"))
    assert chat(graph).send() == "idle"
    with pytest.raises(NotImplementedError, match="awrap_model_call"):
        asyncio.run(graph.ainvoke({"messages": [("human", "Go")]}))
    with pytest.raises(NotImplementedError, match="sync invocation"):
        async_send.invoke({})
