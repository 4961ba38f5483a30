"""Queries on runs, and on which worker has claimed each.

On PostgreSQL a run is also a job. That needs optional libraries, so such a database hands its
`jobs` module over in each transaction's `info`.
"""

import uuid
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from hitl.db import lookups, threads
from hitl.db.columns import now
from hitl.db.database import log_on_commit
from hitl.db.tables import runs
from hitl.domain.thread import Thread

_UNFINISHED = runs.select().where((runs.c.state == "queued") | (runs.c.state == "running"))
_UNFINISHED = _UNFINISHED.order_by(runs.c.queued_at)
_CLAIMED = (
    sa.select(runs.c.resumed, runs.c.stopped_by)
    .filter_by(id=sa.bindparam("run"), attempt=sa.bindparam("attempt"), state="running")
    .with_for_update()
)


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
    crashes: int = 0  # how often a worker has died while it had this run

    @property
    def ids(self) -> dict[str, str | None]:
        """The ids that the log names it by."""
        return {"thread_id": self.thread_id, "review_id": self.review_id, "run_id": self.id}


def enqueue(
    tx: sa.Connection, thread: Thread, *, message: Any = None, review_id: str | None = None
) -> Run:
    """Queue a run, and mark its thread as running."""
    run_id = str(uuid.uuid4())
    run = Run(
        run_id, thread.id, thread.agent, message, review_id, "queued", None, 0, False, None, now()
    )
    lookups.add(tx, runs, vars(run))
    _announce(tx, run)
    return run


def requeue(tx: sa.Connection, run: Run) -> None:
    """Queue a run again, to go on from where it was."""
    change(tx, run.id, state="queued", worker=None, queued_at=now(), crashes=0)
    _announce(tx, run)


def stop(tx: sa.Connection, run: Run, by: str) -> None:
    """Ask for an unfinished run to be stopped. A worker then ends it."""
    change(tx, run.id, stopped_by=run.stopped_by or by)
    if run.worker and (jobs := tx.info.get("jobs")):
        jobs.defer_stop(tx, run.id, run.worker)


def change(tx: sa.Connection, run_id: str, **changes: Any) -> None:
    """Set columns of a run."""
    lookups.change(tx, runs, changes, id=run_id)


def get(tx: sa.Connection, run_id: str) -> Run:
    """Return the run with this id."""
    return Run(**lookups.find(tx, runs, id=run_id)[0]._mapping)


def find(tx: sa.Connection, run_id: str) -> Run | None:
    """Return the run with this id, or None if there is none."""
    return next((Run(**row._mapping) for row in lookups.find(tx, runs, id=run_id)), None)


def last(tx: sa.Connection, thread_id: str) -> Run:
    """Return the newest run of a thread that has one. An unfinished one counts as newest."""
    query = runs.select().where(runs.c.thread_id == thread_id)
    query = query.order_by(runs.c.state == "done", runs.c.queued_at.desc()).limit(1)
    return Run(**tx.execute(query).one()._mapping)


def any_has_message(tx: sa.Connection, thread_id: str) -> bool:
    """Return whether anyone has sent the thread a message through this desk."""
    query = sa.select(runs.c.id).where(runs.c.thread_id == thread_id, runs.c.message.is_not(None))
    return tx.scalar(query.limit(1)) is not None


def unfinished(tx: sa.Connection, agents: Collection[str] | None = None) -> list[Run]:
    """Return the queued and running runs, of these agents or of all, oldest first."""
    rows = tx.execute(_UNFINISHED)
    return [Run(**row._mapping) for row in rows if agents is None or row.agent in agents]


def claim(tx: sa.Connection, run: Run, worker: str, crashes: int) -> Run:
    """Take a run that this transaction has read, and return it as the new attempt has it."""
    claimed = replace(run, state="running", worker=worker, attempt=run.attempt + 1, crashes=crashes)
    change(tx, run.id, state="running", worker=worker, attempt=claimed.attempt, crashes=crashes)
    log_on_commit(tx, "run started", **run.ids, agent=run.agent, attempt=claimed.attempt)
    return claimed


def release(tx: sa.Connection, run: Run, crashes: int) -> None:
    """Give up a claim, so that the next worker does not count it as a crash."""
    change(tx, run.id, state="queued", worker=None, crashes=crashes)


def if_claimed(tx: sa.Connection, run: Run) -> Run | None:
    """Return the run if this attempt still has it, which stays so until `tx` ends.

    Only `resumed` and `stopped_by` are read anew. Every write of a run asks this, and its message
    may hold large files.
    """
    row = tx.execute(_CLAIMED, {"run": run.id, "attempt": run.attempt}).first()
    return replace(run, resumed=row.resumed, stopped_by=row.stopped_by) if row else None


def _announce(tx: sa.Connection, run: Run) -> None:
    threads.touch(tx, run.thread_id, status="running")
    if jobs := tx.info.get("jobs"):
        jobs.defer_run(tx, run.id, run.thread_id, run.agent)
