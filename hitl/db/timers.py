"""Queries on timers: the reminders, escalations and deadlines of open reviews."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from hitl.db import lookups
from hitl.db.columns import now
from hitl.db.tables import timers

Kind = Literal["remind", "escalate", "expire"]

_DUE = timers.select().where(timers.c.due_at <= sa.bindparam("now"))
_DUE = _DUE.order_by(timers.c.due_at).limit(100)
_DUE_IN = _DUE.where(timers.c.thread_id == sa.bindparam("thread"))


@dataclass(frozen=True)
class Timer:
    """A timer of a thread's open review."""

    id: int
    thread_id: str
    kind: Kind
    due_at: datetime
    rule: str  # its id
    role: str | None


def add(
    tx: sa.Connection, thread_id: str, kind: Kind, due_at: datetime, rule: str, role: str | None
) -> None:
    """Set a timer on the thread's open review."""
    row = {"thread_id": thread_id, "kind": kind, "due_at": due_at, "rule": rule, "role": role}
    lookups.add(tx, timers, row)


def due(tx: sa.Connection, thread_id: str | None = None) -> list[Timer]:
    """Return the timers that are due, earliest first."""
    rows = tx.execute(_DUE_IN if thread_id else _DUE, {"now": now(), "thread": thread_id})
    return [Timer(**row._mapping) for row in rows]


def every(tx: sa.Connection) -> list[Timer]:
    """Return the timers of all open reviews."""
    return [Timer(**row._mapping) for row in tx.execute(timers.select())]


def expiry(tx: sa.Connection, thread_id: str) -> datetime | None:
    """Return the deadline of the thread's open review, if it has one."""
    query = sa.select(timers.c.due_at).filter_by(thread_id=thread_id, kind="expire")
    due_at: datetime | None = tx.scalar(query.order_by(timers.c.due_at).limit(1))
    return due_at


def take(tx: sa.Connection, timer: Timer) -> bool:
    """Delete the timer, and return whether it was still there. Only one caller gets True."""
    this = timers.delete().filter_by(id=timer.id, thread_id=timer.thread_id, due_at=timer.due_at)
    return bool(tx.execute(this).rowcount)


def clear(tx: sa.Connection, thread_id: str) -> None:
    """Remove the thread's timers."""
    lookups.remove(tx, timers, thread_id=thread_id)
