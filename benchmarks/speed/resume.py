"""From `decide` to idle, beside a raw resume on the same saver and durability."""

import asyncio
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.speed import agent
from benchmarks.speed.conversations import Conversation, OnDesk, OnGraph, open_desk
from benchmarks.speed.sampling import by_turns
from benchmarks.speed.table import Row, times
from hitl.connectors.langgraph.persistence.saver import DatabaseSaver
from hitl.db import open_database


def measure(folder: Path, quick: bool) -> list[Row]:
    """On a fresh thread and on a long one, beside `ainvoke`, which is how the desk runs a graph."""
    messages, rounds = (20, 3) if quick else (200, 41)
    with (
        open_desk(folder) as desk,
        closing(open_database(folder / "raw.db")) as database,
        asyncio.Runner() as runner,
    ):
        graph = agent.build(DatabaseSaver(database))

        def ainvoke(given: Any, config: Any) -> Any:
            return runner.run(graph.ainvoke(given, config, durability="sync"))

        starts: list[Callable[[], Conversation]] = [
            partial(OnDesk, desk),
            partial(OnGraph, ainvoke),
        ]
        fresh = by_turns([lambda s=start: _sample(s()) for start in starts], rounds, warm_up=2)
        # Each sample adds a turn, so the middle one is made to fall on the length that is named.
        turns = messages // agent.MESSAGES_PER_TURN - rounds // 2 - 1
        grown = [start().grow(turns) for start in starts]
        long = by_turns([partial(_sample, thread) for thread in grown], rounds, warm_up=0)
    return [
        times(f"`decide` to idle, {thread}", ours, raw, "raw `ainvoke`", 1.5)
        for thread, (ours, raw) in {"fresh thread": fresh, f"{messages} messages": long}.items()
    ]


def _sample(thread: Conversation) -> float:
    thread.ask()
    time.sleep(0.02)  # what the last run left to tidy up is not this one's cost
    return thread.approve()
