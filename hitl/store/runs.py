"""Runs: the queue of work, and who holds each piece."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from hitl.store import threads
from hitl.store.columns import now
from hitl.store.tables import runs


@dataclass(frozen=True)
class Run:
    """A run's row. `attempt` counts its starts, and fences off a worker that lost it."""

    id: str
    thread_id: str
    agent: str
    message: Any
    review_id: str | None
    state: str
    worker: str | None
    attempt: int
    resumed: bool
    stopped_by: str | None
    queued_at: datetime
    checkpoint_id: str | None = None


def enqueue(
    tx: sa.Connection, thread: threads.Thread, *, message: Any = None, review_id: str | None = None
) -> Run:
    """Queue a run, and mark its thread as running."""
    run_id = str(uuid.uuid4())
    run = Run(
        run_id, thread.id, thread.agent, message, review_id, "queued", None, 0, False, None, now()
    )
    tx.execute(runs.insert(), vars(run))
    threads.touch(tx, thread.id, status="running")
    return run


def requeue(tx: sa.Connection, run: Run) -> None:
    """Have a run that ended go on from where it was."""
    change(tx, run.id, state="queued", worker=None)
    threads.touch(tx, run.thread_id, status="running")


def change(tx: sa.Connection, run_id: str, **changes: Any) -> None:
    """Set columns of a run."""
    tx.execute(runs.update().where(runs.c.id == run_id).values(**changes))


def get(tx: sa.Connection, run_id: str) -> Run:
    """The run with this id."""
    return Run(**tx.execute(runs.select().where(runs.c.id == run_id)).one()._mapping)


def last(tx: sa.Connection, thread_id: str) -> Run:
    """The newest run of a thread that has one. An unfinished one counts as newest."""
    query = runs.select().where(runs.c.thread_id == thread_id)
    query = query.order_by(runs.c.state == "done", runs.c.queued_at.desc()).limit(1)
    return Run(**tx.execute(query).one()._mapping)


def unfinished(tx: sa.Connection, agents: Collection[str]) -> list[Run]:
    """The queued and running runs of these agents, oldest first."""
    query = runs.select().where(runs.c.state.in_(["queued", "running"]), runs.c.agent.in_(agents))
    return [Run(**row._mapping) for row in tx.execute(query.order_by(runs.c.queued_at))]


def claim(tx: sa.Connection, run: Run, worker: str) -> Run | None:
    """Take the run, if nobody has taken or ended it since it was read."""
    unchanged = (runs.c.id == run.id) & (runs.c.attempt == run.attempt) & (runs.c.state != "done")
    update = runs.update().values(state="running", worker=worker, attempt=run.attempt + 1)
    return get(tx, run.id) if tx.execute(update.where(unchanged)).rowcount else None


def held(tx: sa.Connection, run: Run) -> Run | None:
    """Lock the run's thread, and return the run as it is now, if this attempt still holds it."""
    threads.get(tx, run.thread_id, lock=True)
    current = get(tx, run.id)
    return current if (current.state, current.attempt) == ("running", run.attempt) else None
