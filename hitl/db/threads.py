"""Queries on threads, and on the grants that people have given for them."""

import uuid
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from hitl.db import chain, clock, lookups, secrets
from hitl.db.columns import now
from hitl.db.tables import entries, grants, reviews, runs, threads
from hitl.domain.thread import REQUESTER_KEYS, Grant, Rehearsal, Status, Thread
from hitl.errors import NotFound
from hitl.i18n import N_

MISSING = N_("There is no such conversation.")
_BATCH = 500
_TOUCH = threads.update().where(threads.c.id == sa.bindparam("thread"))
_TOUCH = _TOUCH.values(version=threads.c.version + 1)
_LAST_ASKED = (
    threads.select()
    .filter_by(agent=sa.bindparam("agent"), started_by=sa.bindparam("by"))
    .where(threads.c.updated_at > sa.bindparam("since"))
    .order_by(threads.c.requested_at.desc())
    .limit(1)
)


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
    thread_id: str | None = None,
) -> str:
    """Start a thread, and return its id. A branch takes the context of its parent."""
    if parent_id is not None:
        parent = get(tx, parent_id)
        # Someone else's branch must not reach what the graph keeps for the parent's requester.
        dropped = () if parent.started_by == by else REQUESTER_KEYS
        context = {k: v for k, v in (parent.context or {}).items() if k not in dropped}
    thread_id = thread_id or str(uuid.uuid4())
    row = {
        "id": thread_id,
        "agent": agent,
        "title": title,
        "started_by": by,
        "status": "idle",
        "version": 0,
        "draft": "",
        "updated_at": now(),
        "rehearsal": rehearsal,
        "parent_id": parent_id,
        "context": context or None,
        "start_key": key,
        "turn_id": thread_id,
    }
    lookups.add(tx, threads, row)
    return thread_id


def with_key(tx: sa.Connection, by: str, key: str) -> Thread | None:
    """Return the thread that this person started with this idempotency key, if there is one."""
    rows = lookups.find(tx, threads, started_by=by, start_key=key)
    return _thread(rows[0]) if rows else None


def last_asked(tx: sa.Connection, agent: str, by: str, since: datetime) -> Thread | None:
    """Return the person's thread whose turn began last, among those changed since that time."""
    row = tx.execute(_LAST_ASKED, {"agent": agent, "by": by, "since": since}).first()
    return _thread(row) if row else None


def begin_turn(tx: sa.Connection, thread_id: str, turn_id: str, requester: str | None) -> None:
    """Begin a new turn, to which no earlier decision applies."""
    turn = {"turn_id": turn_id, "requester": requester, "requested_at": now()}
    lookups.change(tx, threads, turn, id=thread_id)


def get(tx: sa.Connection, thread_id: str) -> Thread:
    """Return the thread, or raise `NotFound`."""
    for row in lookups.find(tx, threads, id=str(thread_id)):
        clock.continue_from(row.updated_at)  # so that what is written next in it sorts last
        return _thread(row)
    raise NotFound(MISSING)


def touch(tx: sa.Connection, thread_id: str, **changes: Any) -> None:
    """Change the thread and raise its version, so that every page that shows it redraws."""
    tx.execute(_TOUCH, {"thread": thread_id, "updated_at": now(), **changes})


def set_partial_reply(tx: sa.Connection, thread_id: str, text: str) -> None:
    """Save the reply so far. The version stays the same, so pages redraw only the reply."""
    running = (threads.c.id == thread_id) & (threads.c.status == "running")
    tx.execute(threads.update().where(running).values(draft=secrets.masked(tx, thread_id, text)))


def lineage(tx: sa.Connection, thread_id: str) -> list[Thread]:
    """Return the thread, the one that it branched from, and so on, as far as they still exist."""
    found = [get(tx, thread_id)]
    while found[-1].parent_id and (rows := lookups.find(tx, threads, id=found[-1].parent_id)):
        found.append(_thread(rows[0]))
    return found


def branches(tx: sa.Connection, thread_id: str) -> list[Thread]:
    """Return the threads that branched from this one, oldest first."""
    first_run = sa.select(sa.func.min(runs.c.queued_at)).where(runs.c.thread_id == threads.c.id)
    query = threads.select().filter_by(parent_id=thread_id).order_by(first_run.scalar_subquery())
    return [_thread(row) for row in tx.execute(query)]


def search_recent(
    tx: sa.Connection, started_by: str | None, search: str, limit: int
) -> list[Thread]:
    """Return the newest titled threads that have `search` in their title or their transcript.

    Branches and the replays of scenarios belong to the Lab, and are left out.
    """
    query = threads.select().where(threads.c.title.is_not(None), threads.c.parent_id.is_(None))
    query = query.where(threads.c.rehearsal.is_distinct_from("strict"))
    if started_by is not None:
        query = query.where(threads.c.started_by == started_by)
    if search:
        said = sa.exists().where(
            entries.c.thread_id == threads.c.id, entries.c.text.icontains(search, autoescape=True)
        )
        query = query.where(threads.c.title.icontains(search, autoescape=True) | said)
    rows = tx.execute(query.order_by(threads.c.updated_at.desc()).limit(limit))
    return [_thread(row) for row in rows]


def by_update_time(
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
        yield from (_thread(row) for row in rows)
        skip += len(rows)


def list_grants(tx: sa.Connection, thread_id: str) -> list[Grant]:
    """Return the thread's grants."""
    rows = lookups.find(tx, grants, thread_id=thread_id)
    return [Grant(row.kind, row.name, row.person) for row in rows]


def set_grant(tx: sa.Connection, thread_id: str, grant: Grant, on: bool) -> bool:
    """Add or remove a grant, and record that in the audit trail. Return whether it changed."""
    key = {"thread_id": thread_id, "kind": grant.kind, "name": grant.name}
    if on == bool(tx.execute(grants.select().filter_by(**key)).first()):
        return False
    if on:
        lookups.add(tx, grants, {**key, "person": grant.by})
    else:
        lookups.remove(tx, grants, **key)
    if not get(tx, thread_id).rehearsal:
        chain.append(tx, "grant", **key, by=grant.by, on=on)
    return True


def _thread(row: sa.Row[Any]) -> Thread:
    values = row._asdict()
    return Thread(partial_reply=values.pop("draft"), **values)
