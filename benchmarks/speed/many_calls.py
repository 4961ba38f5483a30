"""The processor time of 100 approved calls beside that of 10, here and on plain LangGraph."""

import asyncio
import gc
import time
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from benchmarks.speed import agent
from benchmarks.speed.conversations import DESK_FILE
from benchmarks.speed.sampling import by_turns
from benchmarks.speed.table import Row, times
from hitl.desk import Desk

APPROVE = {"type": "approve"}


class Batch(agent.Script):
    """Proposes as many refunds at once as the request says."""

    async def _agenerate(
        self, messages: list[BaseMessage], *args: Any, **options: Any
    ) -> ChatResult:
        count = int(messages[-1].text) if messages[-1].type == "human" else 0
        calls = [
            {"name": "refund", "args": {"order": order, "amount": 80.0}, "id": f"call_{order}"}
            for order in range(count)
        ]
        said = AIMessage("" if calls else "All are refunded.", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=said)])


def measure(folder: Path, quick: bool) -> list[Row]:
    """One review of many calls, from its approval to the reply."""
    few, many, rounds = (2, 4, 1) if quick else (10, 100, 5)
    with Desk.open({"clerk": _build()}, folder / DESK_FILE) as desk, asyncio.Runner() as runner:
        sides = [partial(_on_desk, desk), partial(_on_graph, runner, _build(InMemorySaver()))]
        samplers = [partial(side, count) for side in sides for count in (many, few)]
        ours_many, ours_few, plain_many, plain_few = by_turns(list(samplers), rounds)
    return [
        times(f"CPU time of {many} approved calls", ours_many, ours_few, f"{few} calls", 12),
        times("The same on plain LangGraph", plain_many, plain_few, f"{few} calls", None),
    ]


def _build(saver: InMemorySaver | None = None) -> Any:
    gate = HumanInTheLoopMiddleware({"refund": True})
    return create_agent(Batch(), [agent.refund], middleware=[gate], checkpointer=saver)


def _on_desk(desk: Desk, count: int) -> float:
    thread = desk.start("clerk", by="ana")
    desk.send(thread, str(count), by="ana")
    desk.wait(thread)
    [review] = desk.pending(thread)

    def approve() -> None:
        desk.decide(review.id, [APPROVE] * count, by="ben")
        desk.wait(thread, 300)

    return _processor_time(approve, count)


def _on_graph(runner: asyncio.Runner, graph: Any, count: int) -> float:
    def run(given: Any) -> None:
        runner.run(graph.ainvoke(given, config, durability="sync"))

    config = {"configurable": {"thread_id": uuid.uuid4().hex}}
    run({"messages": [("user", str(count))]})
    return _processor_time(partial(run, Command(resume={"decisions": [APPROVE] * count})), count)


def _processor_time(approve: Callable[[], None], count: int) -> float:
    gc.collect()  # an earlier sample's garbage is not this one's cost
    before, began = agent.refunds.total(), time.process_time()
    approve()
    seconds = time.process_time() - began
    if (made := agent.refunds.total() - before) != count:
        raise RuntimeError(f"{made} of {count} approved refunds were made.")
    return seconds
