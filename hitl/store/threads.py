"""Threads: one conversation with one agent."""

import uuid
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from hitl.domain.thread import REQUESTER_KEYS, Rehearsal, Status
from hitl.domain.thread import Thread as Thread
from hitl.errors import NotFound
from hitl.i18n import N_
from hitl.store import lookups, secrets
from hitl.store.columns import now
from hitl.store.tables import entries, reviews, runs, threads

WHO_ASKS = REQUESTER_KEYS
MISSING = N_("There is no such conversation.")
_BATCH = 500
_TOUCH = threads.update().where(threads.c.id == sa.bindparam("thread"))
_TOUCH = _TOUCH.values(version=threads.c.version + 1)


def add(
    tx: sa.Connection,
    agent: str,
    by: str,
    rehearsal: Rehearsal | None = None,
    parent_id: str | None = None,
    *,
    context: dict[str, Any] | None = None,
    title: str | None = None,
    key: str | None = None,
) -> str:
    """Start a thread, and return its id. A branch takes the context of its parent."""
    if parent_id is not None:
        parent = get(tx, parent_id)
        # Someone else's branch must not reach what the graph keeps for the parent's requester.
        dropped = () if parent.started_by == by else WHO_ASKS
        context = {k: v for k, v in (parent.context or {}).items() if k not in dropped}
    thread_id = str(uuid.uuid4())
    thread = Thread(
        thread_id,
        agent,
        title,
        by,
        "idle",
        0,
        "",
        now(),
        rehearsal,
        parent_id,
        context or None,
        key,
    )
    lookups.add(tx, threads, vars(thread))
    return thread_id


def with_key(tx: sa.Connection, by: str, key: str) -> Thread | None:
    """Return the thread that this person started with this idempotency key, if there is one."""
    rows = lookups.find(tx, threads, started_by=by, start_key=key)
    return Thread(**rows[0]._mapping) if rows else None


def has_begun(tx: sa.Connection, thread_id: str) -> bool:
    """Return whether a message was sent in the thread."""
    sent = sa.exists().where(entries.c.thread_id == thread_id, entries.c.role == "user")
    return bool(tx.scalar(sa.select(sent)))


def get(tx: sa.Connection, thread_id: str) -> Thread:
    """The thread, or `NotFound`."""
    for row in lookups.find(tx, threads, id=str(thread_id)):
        return Thread(**row._mapping)
    raise NotFound(MISSING)


def touch(tx: sa.Connection, thread_id: str, **changes: Any) -> None:
    """Change the thread, and have every page that shows it redraw."""
    tx.execute(_TOUCH, {"thread": thread_id, "updated_at": now(), **changes})


def set_draft(tx: sa.Connection, thread_id: str, draft: str) -> None:
    """Save the reply so far. Pages poll for it, and redraw nothing else."""
    running = (threads.c.id == thread_id) & (threads.c.status == "running")
    tx.execute(threads.update().where(running).values(draft=secrets.masked(tx, thread_id, draft)))


def branches(tx: sa.Connection, thread_id: str) -> list[Thread]:
    """The threads that branched from this one, in the order that they were made."""
    first_run = sa.select(sa.func.min(runs.c.queued_at)).where(runs.c.thread_id == threads.c.id)
    query = threads.select().filter_by(parent_id=thread_id).order_by(first_run.scalar_subquery())
    return [Thread(**row._mapping) for row in tx.execute(query)]


def latest(tx: sa.Connection, started_by: str | None, search: str, limit: int) -> list[Thread]:
    """The newest threads that have begun, with `search` in their title or their messages."""
    query = threads.select().where(threads.c.title.is_not(None))
    if started_by is not None:
        query = query.where(threads.c.started_by == started_by)
    if search:
        said = sa.exists().where(
            entries.c.thread_id == threads.c.id, entries.c.text.icontains(search, autoescape=True)
        )
        query = query.where(threads.c.title.icontains(search, autoescape=True) | said)
    rows = tx.execute(query.order_by(threads.c.updated_at.desc()).limit(limit))
    return [Thread(**row._mapping) for row in rows]


def by_time(
    tx: sa.Connection,
    *,
    agent: str | None = None,
    status: Status | None = None,
    started_by: str | None = None,
    or_reviewed: bool = False,
    skip: int = 0,
) -> Iterator[Thread]:
    """Yield threads, the most recently changed first.

    With `started_by`, yield that person's, and with `or_reviewed` also any that has had a review.
    """
    wanted = {"agent": agent, "status": status}
    query = threads.select().filter_by(**{k: v for k, v in wanted.items() if v is not None})
    if started_by is not None:
        theirs = threads.c.started_by == started_by
        reviewed = sa.exists().where(reviews.c.thread_id == threads.c.id)
        query = query.where(theirs | reviewed if or_reviewed else theirs)
    query = query.order_by(threads.c.updated_at.desc(), threads.c.id).limit(_BATCH)
    while rows := tx.execute(query.offset(skip)).all():
        yield from (Thread(**row._mapping) for row in rows)
        skip += len(rows)
