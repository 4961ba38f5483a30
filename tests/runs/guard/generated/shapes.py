"""The graphs. Each is built twice: with its pauses for the desk, and without for comparison."""

import asyncio
import json
import random
import time
from dataclasses import dataclass
from functools import cache, partial

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ToolRetryMiddleware,
)
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import RetryPolicy, Send

from .nodes import ASYNC, Job, async_node, sync_node, tidied
from .world import WORLDS, Model, as_tool, ask, paying, speak, tools, world_of

RETRY = RetryPolicy(initial_interval=0, jitter=False, retry_on=ConnectionError, max_attempts=5)


@dataclass(frozen=True)
class Shape:
    """A kind of graph. `review` says who asks, and "added" stands for `--review`."""

    build: object
    review: str
    retry: str | None = None
    tidies: bool = False
    only_pays: bool = False  # its model has one turn, and proposes nothing but payments
    mode: str = "batched"


@dataclass(frozen=True)
class Build:
    """All that one graph depends on. The rest of a case is looked up as the graph runs."""

    shape: Shape
    is_async: bool
    async_node: bool
    retry: str | None
    plain: bool

    @classmethod
    def of(cls, case, plain):
        retry = None if case.retry == "loop" else case.retry
        return cls(case.shape, case.is_async, case.calling in ASYNC, retry, plain)

    def pauses(self, review):
        return self.shape.review == review and not self.plain

    def tools(self):
        return tools(self.is_async, asks=self.pauses("tool"))

    def breakpoints(self):
        return ["tools"] if self.pauses("breakpoint") else None


@cache
def graph(build):
    return build.shape.build(build)


class Tidying(AgentMiddleware):
    def wrap_tool_call(self, request, handler):
        case = world_of(request.state["messages"]).case
        return handler(request.override(tool_call=tidied(case, request.tool_call)))

    async def awrap_tool_call(self, request, handler):
        return await self.wrap_tool_call(request, handler)


def agent(build, speaks=speak):
    middleware = [Tidying()] if build.shape.tidies else []
    if build.pauses("middleware"):
        review = HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=build.shape.mode)
        middleware.insert(0, review)
    if build.retry == "middleware":
        middleware.append(ToolRetryMiddleware(max_retries=2, initial_delay=0))
    return create_agent(
        Model(speaks=speaks),
        build.tools(),
        middleware=middleware,
        interrupt_before=build.breakpoints(),
    )


def by_hand(build, node, speaks=speak):
    """No model writes this graph's messages, so their call ids reach the tools as they are."""

    def onward(state):
        return END if state["messages"][-1].text == "Finished" else "tools"

    builder = StateGraph(MessagesState)
    builder.add_node("tools", node, retry_policy=RETRY if build.retry == "policy" else None)
    builder.add_node("model", lambda state: {"messages": [speaks(state["messages"])]})
    builder.add_edge(START, "model").add_conditional_edges("model", onward, ["tools", END])
    return builder.add_edge("tools", "model").compile(interrupt_before=build.breakpoints())


def tool_node(build):
    return by_hand(build, ToolNode(build.tools()))


def own_node(build):
    return by_hand(build, (async_node if build.async_node else sync_node)(build.tools()))


def one_node(build):
    """The model's whole loop is in one node, and its calls get new ids whenever it runs again."""
    model, own = Model(speaks=partial(speak, fresh_ids=True)), build.tools()

    async def node(state):
        messages = list(state["messages"])
        case = world_of(messages).case
        while (reply := await model.ainvoke(messages)).tool_calls:
            messages += [reply, *[await Job(case, call, own).arun() for call in reply.tool_calls]]
        return {"messages": [reply]}

    return StateGraph(MessagesState).add_node("work", node).add_edge(START, "work").compile()


def wrapped(build):
    def decided(request):
        call = request.tool_call
        args = ask(call["args"]) if call["name"] == "pay" else call["args"]
        return args and request.override(tool_call={**call, "args": args})

    def kept(request):
        return ToolMessage("Kept", tool_call_id=request.tool_call["id"])

    def wrap(request, handler):
        time.sleep(random.random() / 200)
        return handler(go) if (go := decided(request)) else kept(request)

    async def awrap(request, handler):
        await asyncio.sleep(random.random() / 200)
        return await handler(go) if (go := decided(request)) else kept(request)

    wrapper = {"awrap_tool_call": awrap} if build.is_async else {"wrap_tool_call": wrap}
    return by_hand(build, ToolNode(build.tools(), **wrapper))


def sent(build):
    pay = paying(build.is_async)

    async def impatiently(args):
        begun = []
        for seconds in (0.002, 0.01, 30):
            # A request that has left the machine goes on after its time-out.
            begun.append(asyncio.ensure_future(pay.ainvoke(args)))
            if (await asyncio.wait(begun[-1:], timeout=seconds))[0]:
                break
        return " ".join(map(str, await asyncio.gather(*begun, return_exceptions=True)))

    async def branch(args):
        make = impatiently if build.retry and not build.plain else pay.ainvoke
        go = ask(args) if build.shape.review == "node" else args
        return {"messages": [AIMessage(await make(go) if go else "Kept")]}

    def fan_out(state):
        return [Send("branch", call["args"]) for call in world_of(state["messages"]).turns[0]]

    def report(state):
        messages = state["messages"]
        world_of(messages).told = [(None, "success", m.text) for m in messages[1:]]

    builder = StateGraph(MessagesState).add_node("branch", branch).add_node("report", report)
    return builder.add_conditional_edges(START, fan_out).add_edge("branch", "report").compile()


def entrypoints(build):
    pay = paying(build.is_async)

    @task
    async def settle(args):
        return await pay.ainvoke(go) if (go := ask(args)) else "Kept"

    @entrypoint()
    async def inner(args):
        return await settle(args)

    @entrypoint()
    async def outer(given):
        world = WORLDS[given["case"]]
        world.told = [(None, "success", await inner.ainvoke(c["args"])) for c in world.turns[0]]

    return outer


def delegate(build):
    """A tool that hands one payment to a subagent."""

    def speaks(messages):
        call = {"name": "pay", "args": json.loads(messages[0].text), "id": "call_0"}
        return AIMessage("Finished") if messages[1:] else AIMessage("", tool_calls=[call])

    subagent = agent(build, speaks)

    def brief(**args):
        return {"messages": [json.dumps(args)]}

    def sync(case: int, amount: int, to: str) -> str:
        return subagent.invoke(brief(case=case, amount=amount, to=to))["messages"][-2].text

    async def awaited(case: int, amount: int, to: str) -> str:
        return (await subagent.ainvoke(brief(case=case, amount=amount, to=to)))["messages"][-2].text

    return as_tool("delegate", sync, awaited, build.is_async)


def subagents(build):
    return create_agent(Model(speaks=partial(speak, rename="delegate")), [delegate(build)])


def subagents_by_hand(build):
    return by_hand(build, ToolNode([delegate(build)]), partial(speak, rename="delegate"))


SHAPES = {
    "batched": Shape(agent, "middleware"),
    "per call": Shape(agent, "middleware", mode="per_call"),
    "tidying middleware": Shape(agent, "middleware", tidies=True),
    "retry middleware": Shape(agent, "middleware", "middleware"),
    "tool asks": Shape(agent, "tool"),
    "tool asks in a tool node": Shape(tool_node, "tool"),
    "wrapper asks in a tool node": Shape(wrapped, "node"),
    "own node asks": Shape(own_node, "node", tidies=True),
    "send": Shape(sent, "node", only_pays=True),
    "send, time-out and retry": Shape(sent, "node", "time-out", only_pays=True),
    "nested entrypoints": Shape(entrypoints, "node", only_pays=True),
    "subagents": Shape(subagents, "middleware", only_pays=True),
    "subagents in a tool node": Shape(subagents_by_hand, "middleware", only_pays=True),
    "breakpoint": Shape(agent, "breakpoint"),
    "breakpoint, tool node": Shape(tool_node, "breakpoint"),
    "breakpoint, retried tool node": Shape(tool_node, "breakpoint", "policy"),
    "breakpoint, own node": Shape(own_node, "breakpoint", tidies=True),
    "added": Shape(agent, "added"),
    "added, retry middleware": Shape(agent, "added", "middleware"),
    "added, retried tool node": Shape(tool_node, "added", "policy"),
    "added, own node": Shape(own_node, "added", tidies=True),
    "added, loop in one node": Shape(one_node, "added", tidies=True),
    "added, send": Shape(sent, "added", only_pays=True),
    "added, subagents": Shape(subagents, "added", only_pays=True),
}
# A hand-written node has the most variants, so it comes up five times as often.
ROTATION = [*SHAPES, *[name for name, shape in SHAPES.items() if shape.build is own_node] * 4]
