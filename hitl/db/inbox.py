"""The Inbox's own queries: the order of open reviews, who asked, batches, and what went wrong."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from hitl.db import lookups
from hitl.db.columns import now
from hitl.db.tables import actions, batches, records, reviews, threads, timers
from hitl.domain.records import Record

Order = Literal["oldest", "newest", "deadline", "action", "requester"]

IS_WAITING = (reviews.c.state == "open") & (reviews.c.rehearsal == sa.false())
_ASKED_BY = (
    sa.select(actions.c.requester)
    .where(actions.c.review_id == reviews.c.id, actions.c.position == 0)
    .scalar_subquery()
)
_DEADLINE = (
    sa.select(sa.func.min(timers.c.due_at))
    .where(timers.c.thread_id == reviews.c.thread_id, timers.c.kind == "expire")
    .scalar_subquery()
)
_OLDEST = (reviews.c.opened_at, reviews.c.id)
ORDERS: dict[Order, tuple[sa.ColumnElement[Any], ...]] = {
    "oldest": _OLDEST,
    "newest": tuple(column.desc() for column in _OLDEST),
    "deadline": (_DEADLINE.nulls_last(), *_OLDEST),
    "action": (reviews.c.names, *_OLDEST),
    "requester": (sa.func.lower(_ASKED_BY), *_OLDEST),
}
_WRONG_CALL = {
    "outcome": ("failed", "unknown"),
    "decision": ("approve", "edit"),
    "kind": ("tool", "delivery", "uncertain"),
}


def requests(
    tx: sa.Connection, review_ids: Collection[str] | None = None
) -> dict[str, tuple[str, str]]:
    """Return who asked and the thread's title, by review, for these or for all that wait."""
    query = sa.select(reviews.c.id, _ASKED_BY, threads.c.title).join_from(reviews, threads)
    query = query.where(IS_WAITING if review_ids is None else reviews.c.id.in_(review_ids))
    return {review_id: (by or "", title or "") for review_id, by, title in tx.execute(query)}


def still_waiting(tx: sa.Connection, review_ids: Collection[str]) -> set[str]:
    """Return those of the reviews that are open."""
    query = sa.select(reviews.c.id, reviews.c.state).where(reviews.c.id.in_(review_ids))
    return {row.id for row in tx.execute(query) if row.state == "open"}


def escalations(tx: sa.Connection) -> dict[str, dict[str, str]]:
    """Return the escalations of each waiting review, by its id."""
    query = sa.select(reviews.c.id, reviews.c.escalations).where(IS_WAITING)
    return {row.id: row.escalations for row in tx.execute(query)}


def waiting_ids(tx: sa.Connection) -> dict[str, str]:
    """Return the id of each waiting review, by its thread."""
    query = sa.select(reviews.c.thread_id, reviews.c.id).where(IS_WAITING)
    return {row.thread_id: row.id for row in tx.execute(query)}


def last_opened(tx: sa.Connection) -> datetime | None:
    """Return when the newest waiting review was opened."""
    opened: datetime | None = tx.scalar(
        sa.select(sa.func.max(reviews.c.opened_at)).where(IS_WAITING)
    )
    return opened


def save_batch(tx: sa.Connection, batch_id: str, person: str, body: dict[str, Any]) -> None:
    """Store a batch, or its progress."""
    row = {"id": batch_id, "person": person, "at": now(), "body": body}
    lookups.put(tx, batches, row, replace=("body",))


def batch(tx: sa.Connection, batch_id: str) -> tuple[str, dict[str, Any]] | None:
    """Return who started a batch, and what was stored of it."""
    return next(((row.person, row.body) for row in lookups.find(tx, batches, id=batch_id)), None)


def went_wrong(record: Record) -> bool:
    """Return whether the record is of an approved call that failed or has an unknown result."""
    return all(getattr(record, name) in values for name, values in _WRONG_CALL.items())


def failures(tx: sa.Connection, since: datetime) -> Iterator[tuple[str, str | None, int | None]]:
    """Yield the failed runs and the records that `went_wrong`, newest first.

    Each is a thread's id, with the ids of the review and the record if it is about a call.
    """
    calls = sa.select(records.c.thread_id, records.c.review_id, records.c.id, records.c.at)
    calls = calls.join_from(records, threads, records.c.thread_id == threads.c.id).where(
        *(records.c[name].in_(values) for name, values in _WRONG_CALL.items()),
        records.c.at >= since,
        threads.c.rehearsal.is_(None),
    )
    runs = sa.select(threads.c.id, sa.null(), sa.null(), threads.c.updated_at).where(
        threads.c.status == "failed", threads.c.updated_at >= since, threads.c.rehearsal.is_(None)
    )
    for thread_id, review_id, record_id, _ in tx.execute(
        sa.union_all(calls, runs).order_by(sa.desc("at"))
    ).all():
        yield thread_id, review_id, record_id
