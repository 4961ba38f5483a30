"""Kills at named points, made by wrapping functions in the child. The product has no hooks."""

import os
import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benchmarks.faults import agents, kills, people
from benchmarks.faults.processes import fork, kill_after
from benchmarks.faults.trial import PATIENCE_SECONDS, Trial
from benchmarks.faults.with_desk import WithDesk
from hitl import Desk
from hitl.connectors.langgraph.running.streaming import GraphStream
from hitl.db import reviews
from hitl.reviews import reviewer
from hitl.runs import runner
from hitl.runs.guard.guard import ToolGuard


@dataclass(frozen=True)
class Point:
    """A moment before or after a function, once the ledger holds the event `since`."""

    owner: Any
    name: str
    after: bool
    since: str = "submitted"


# A function that is given a transaction returns before that transaction commits.
POINTS = {
    "before the review commits": Point(reviews, "add", after=True, since="thread"),
    "before the decision commits": Point(reviewer, "decide", after=True),
    "after the decision commits": Point(Desk, "decide", after=True),
    "after the run is claimed": Point(runner.Runner, "__init__", after=False),
    "before the graph gets the answer": Point(GraphStream, "stream_until_pause", after=False),
    "before the start commits": Point(ToolGuard, "_judge", after=True),
    "before the body": Point(ToolGuard, "admit", after=True),
    "in the body": Point(agents, "await_answer", after=False),
    "before the result commits": Point(ToolGuard, "end", after=False),
    "after the result commits": Point(ToolGuard, "end", after=True),
    "before the run's end commits": Point(runner, "commit", after=True),
}


def kill_at(point: Point, database: str, trial: Trial) -> bool:
    """Kill the trial's process at this point, finish in another, and return whether it died."""
    kill_after(fork(_converse, point, database, trial), PATIENCE_SECONDS)
    kills.play(WithDesk, database, trial)
    return bool(trial.ledger.events("killed"))


def _converse(point: Point, database: str, trial: Trial) -> None:
    original: Callable[..., Any] = getattr(point.owner, point.name)

    def deadly(*args: Any, **options: Any) -> Any:
        # A subagent's `task` call passes the guard too, and is not the call in question.
        if not trial.ledger.events(point.since) or _is_about_a_task(args):
            return original(*args, **options)
        if point.after:
            original(*args, **options)
        trial.ledger.add("killed")
        return os.kill(os.getpid(), signal.SIGKILL)

    setattr(point.owner, point.name, deadly)
    people.converse(WithDesk(database), trial)


def _is_about_a_task(args: tuple[Any, ...]) -> bool:
    return any(getattr(getattr(arg, "request", arg), "name", None) == "task" for arg in args)
