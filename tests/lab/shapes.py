"""Agents of many shapes, and a seeded conversation with each, to save as scenarios."""

import asyncio
import json
import random
import time
from collections import defaultdict
from dataclasses import dataclass, field

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import RetryPolicy, Send, interrupt

EFFECTS = defaultdict(list)  # by case: ("start" or "end", amount)
IDS = {"distinct": "call_{}".format, "equal": lambda n: "call_0", "empty": lambda n: ""}
SWITCHES = ("allow_accept", "allow_edit", "allow_ignore", "allow_respond")


def plan_of(messages):
    """The calls to make are spelled out in the person's message."""
    return json.loads(next(m for m in messages if m.type == "human").text)


def turn(messages, name="pay"):
    if messages[-1].type != "human":
        return AIMessage("Finished")
    plan = plan_of(messages)
    made = [
        {"name": name, "args": args, "id": IDS[plan["ids"]](n)}
        for n, args in enumerate(plan["calls"])
    ]
    return AIMessage("", tool_calls=made)


class Model(BaseChatModel):
    tool: str = "pay"

    @property
    def _llm_type(self):
        return "planned"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=turn(messages, self.tool))])


def ask(args):
    """Ask about a payment, and return the arguments that may run, if any."""
    request = {"action": "pay", "args": args}
    [answer] = interrupt([{"action_request": request, "config": dict.fromkeys(SWITCHES, True)}])
    if answer["type"] == "edit":
        return answer["args"]["args"]
    return args if answer["type"] == "accept" else None


def as_tool(name, sync, awaited, is_async):
    body = {"coroutine": awaited} if is_async else {"func": sync}
    return StructuredTool.from_function(name=name, description="Pays.", **body)


def paying(is_async, asks=False, fails=False):
    """A tool whose smaller payments take longer, so that an unordered run ends out of order."""

    def begin(case, amount):
        args = ask({"case": case, "amount": amount}) if asks else {"amount": amount}
        if args:
            EFFECTS[case].append(("start", args["amount"]))
        return args and args["amount"]

    def end(case, amount):
        if amount is None:
            return "Kept"
        EFFECTS[case].append(("end", amount))
        if fails:
            raise ConnectionError(f"Paid {amount}.")
        return f"Paid {amount}."

    def sync(case: int, amount: int) -> str:
        paid = begin(case, amount)
        time.sleep(0.02 / amount)
        return end(case, paid)

    async def awaited(case: int, amount: int) -> str:
        paid = begin(case, amount)
        await asyncio.sleep(0.02 / amount)
        return end(case, paid)

    return as_tool("pay", sync, awaited, is_async)


def reviewed(pay, mode="batched", *more):
    review = HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=mode)
    return create_agent(Model(), [pay], middleware=[review, *more])


def by_hand(tools, name="pay", retry_policy=None, **options):
    """No model writes this graph's messages, so their call ids reach the tools as they are."""
    builder = StateGraph(MessagesState).add_node("tools", tools, retry_policy=retry_policy)
    builder.add_node("model", lambda state: {"messages": [turn(state["messages"], name)]})
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition)
    return builder.add_edge("tools", "model").compile(**options)


def wrapped(is_async):
    def decided(request):
        call = request.tool_call
        args = ask(call["args"])
        return args and request.override(tool_call={**call, "args": args})

    def kept(request):
        return ToolMessage("Kept", tool_call_id=request.tool_call["id"])

    def wrap(request, handler):
        time.sleep(random.random() / 200)
        return handler(go) if (go := decided(request)) else kept(request)

    async def awrap(request, handler):
        await asyncio.sleep(random.random() / 200)
        return await handler(go) if (go := decided(request)) else kept(request)

    wrapper = {"awrap_tool_call": awrap} if is_async else {"wrap_tool_call": wrap}
    return by_hand(ToolNode([paying(is_async)], **wrapper))


def asking_node(is_async, fails=False):
    pay = paying(is_async, fails=fails)

    async def node(state):
        results = []
        for call in state["messages"][-1].tool_calls:
            result = "Kept"
            for _ in range(3 if (args := ask(call["args"])) else 0):
                try:
                    result = await pay.ainvoke(args)
                    break
                except Exception as error:
                    result = str(error)
            results.append(ToolMessage(result, tool_call_id=call["id"]))
        return {"messages": results}

    return by_hand(node)


def sent(is_async):
    pay = paying(is_async)

    async def branch(args):
        if args := ask(args):
            await pay.ainvoke(args)

    def fan_out(state):
        return [Send("branch", args) for args in plan_of(state["messages"])["calls"]]

    builder = StateGraph(MessagesState).add_node("branch", branch)
    return builder.add_conditional_edges(START, fan_out).compile()


def entrypoints(is_async):
    pay = paying(is_async)

    @task
    async def settle(args):
        return (args := ask(args)) and await pay.ainvoke(args)

    @entrypoint()
    async def inner(args):
        return await settle(args)

    @entrypoint()
    async def outer(plan):
        return [await inner.ainvoke(args) for args in plan["calls"]]

    return outer


def delegating(is_async):
    subagent = reviewed(paying(is_async))

    def brief(case, amount):
        plan = {"ids": "distinct", "calls": [{"case": case, "amount": amount}]}
        return {"messages": [json.dumps(plan)]}

    def sync(case: int, amount: int) -> str:
        return subagent.invoke(brief(case, amount))["messages"][-2].text

    async def awaited(case: int, amount: int) -> str:
        return (await subagent.ainvoke(brief(case, amount)))["messages"][-2].text

    return as_tool("delegate", sync, awaited, is_async)


RETRY = RetryPolicy(initial_interval=0, jitter=False, retry_on=ConnectionError, max_attempts=5)
SHAPES = {
    "batched": lambda a: reviewed(paying(a)),
    "per call": lambda a: reviewed(paying(a), "per_call"),
    "tool asks": lambda a: create_agent(Model(), [paying(a, asks=True)]),
    "tool asks in a tool node": lambda a: by_hand(ToolNode([paying(a, asks=True)])),
    "wrapper asks in a tool node": wrapped,
    "node asks": asking_node,
    "send": sent,
    "breakpoint": lambda a: create_agent(Model(), [paying(a)], interrupt_before=["tools"]),
    "breakpoint by hand": lambda a: by_hand(ToolNode([paying(a)]), interrupt_before=["tools"]),
    "nested entrypoints": entrypoints,
    "subagents": lambda a: create_agent(Model(tool="delegate"), [delegating(a)]),
    "subagents in a tool node": lambda a: by_hand(ToolNode([delegating(a)]), "delegate"),
    "failing, retry middleware": lambda a: reviewed(
        paying(a, fails=True), "batched", ToolRetryMiddleware(max_retries=2, initial_delay=0)
    ),
    "failing, retried node": lambda a: by_hand(
        ToolNode([paying(a, fails=True)]), retry_policy=RETRY, interrupt_before=["tools"]
    ),
    "failing, retry loop": lambda a: asking_node(a, fails=True),
}


@dataclass
class Case:
    """One conversation, and what its reviewer decided."""

    seed: int
    thread: str = ""
    restarts: int = 0
    decided: list = field(default_factory=list)  # (the amount shown, the amount approved or None)

    def __post_init__(self):
        self.dice = dice = random.Random(self.seed)
        self.shape = list(SHAPES)[self.seed % len(SHAPES)]
        self.is_async, self.ids = dice.random() < 0.5, dice.choice(list(IDS))
        self.amounts = [dice.randint(1, 4) for _ in range(dice.randint(1, 3))]  # some are twins

    def __str__(self):
        kind = "async" if self.is_async else "sync"
        return f"seed {self.seed} ({self.shape}, {kind}, {self.ids} ids, {self.restarts} restarts)"

    def start(self, desk):
        EFFECTS.pop(self.seed, None)
        plan = {"ids": self.ids, "calls": [{"case": self.seed, "amount": n} for n in self.amounts]}
        self.thread = desk.start(f"{self.shape} {self.is_async}", by="ana")
        desk.send(self.thread, plan if "entry" in self.shape else json.dumps(plan), by="ana")

    def decide(self, action):
        kind = self.dice.choice(["approve", *action.allowed])
        shown = action.args.get("amount")
        edited = {**action.args, "amount": 10 + len(self.decided)}
        self.decided.append((shown, {"approve": shown, "edit": edited["amount"]}.get(kind)))
        return {
            "edit": {"type": kind, "edited_action": {"name": action.name, "args": edited}},
            "respond": {"type": kind, "message": "Paid by hand"},
        }.get(kind, {"type": kind})


def decide_all(desk, case):
    [review] = desk.pending(case.thread)
    desk.decide(review.id, [case.decide(action) for action in review.actions], by="ben")
