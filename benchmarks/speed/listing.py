"""Listing the waiting reviews, beside reading every thread's state from LangGraph."""

from collections.abc import Callable, Sized
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.speed import copying
from benchmarks.speed.conversations import (
    DESK_FILE,
    PLAIN_FILE,
    OnDesk,
    OnGraph,
    open_desk,
    open_plain,
)
from benchmarks.speed.sampling import by_turns, timed
from benchmarks.speed.table import Row, duration
from hitl.desk import Desk
from hitl.ui.inbox.waiting import PAGE

GOAL = 100


def measure(folder: Path, quick: bool) -> list[Row]:
    """Every thread waits. Without an index, even a count or one page takes reading them all."""
    threads, rounds = (20, 1) if quick else (1000, 5)
    with open_desk(folder) as desk, open_plain(folder) as graph:
        OnDesk(desk).ask()
        OnGraph(graph.invoke).ask()
        copying.multiply(folder / DESK_FILE, copying.WAITING, threads)
        copying.multiply(folder / PLAIN_FILE, copying.CHECKPOINTS, threads)
        samplers = [
            partial(timed, partial(_inbox, desk)),
            partial(_sample, partial(_interrupts, graph), threads),
        ]
        seconds, plain = by_turns(samplers, rounds)
    return [
        Row(
            f"Listing at {threads:,} waiting threads: the count and a page",
            duration(seconds),
            f"{duration(plain)}, `get_state` of each",
            f"{plain / seconds:.0f}× faster",
            f"at least {GOAL}× faster",
            plain / seconds >= GOAL,
        )
    ]


def _inbox(desk: Desk) -> object:
    return desk.view.inbox.count(), desk.view.inbox.waiting(limit=PAGE + 1)


def _interrupts(graph: Any) -> list[Any]:
    threads = graph.checkpointer.conn.execute("SELECT DISTINCT thread_id FROM checkpoints")
    configs = [{"configurable": {"thread_id": thread}} for (thread,) in threads]
    return [pause for config in configs for pause in graph.get_state(config).interrupts]


def _sample(way: Callable[[], Sized], expected: int) -> float:
    def list_all() -> None:
        if (found := len(way())) != expected:
            raise RuntimeError(f"{found} reviews were listed, and {expected} wait.")

    return timed(list_all)
