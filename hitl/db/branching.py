"""Copies a thread's past into a new thread, and leaves the original unchanged."""

from datetime import datetime

import sqlalchemy as sa

from hitl.db import secrets, tables
from hitl.db.graph_state import checkpoints, writes

_WRITE_COLUMNS = [column.name for column in writes.c if column.name != "thread_id"]
_THREAD = sa.bindparam("thread", type_=sa.Text)
_NEWEST = sa.select(sa.func.max(checkpoints.c.checkpoint_id)).where(
    checkpoints.c.thread_id == _THREAD, checkpoints.c.checkpoint_id >= sa.bindparam("checkpoint")
)
_REVIEWS = sa.select(sa.func.count()).where(tables.reviews.c.thread_id == _THREAD)
_PAUSE = sa.select(_REVIEWS.scalar_subquery(), _NEWEST.scalar_subquery())
_SAVE_WRITES = tables.paused_writes.insert().from_select(
    ["pause", *_WRITE_COLUMNS],
    sa.select(sa.bindparam("name", type_=sa.Text), *writes.c[*_WRITE_COLUMNS]).where(
        writes.c.thread_id == _THREAD,
        writes.c.checkpoint_id.in_(_NEWEST.group_by(checkpoints.c.checkpoint_ns)),
    ),
)


def save_paused_writes(tx: sa.Connection, thread_id: str, checkpoint_id: str) -> str:
    """Save a copy of a paused checkpoint's pending writes, and return the copy's name.

    Resuming replaces those writes, and a branch from this review needs them as they were.
    """
    ids = {"thread": thread_id, "checkpoint": checkpoint_id}
    count, newest = tx.execute(_PAUSE, ids).one()
    # One checkpoint can pause several times. Ids sort by time, so the newest bounds the copy.
    name = f"{thread_id}/{count}/{newest or checkpoint_id}"
    tx.execute(_SAVE_WRITES, {**ids, "name": name})
    return name


def copy_graph(
    tx: sa.Connection, source: str, target: str, root: str, pause: str | None, history: bool
) -> None:
    """Copy the graph's state at the checkpoint `root`, paused as it was if `pause` is given.

    Delta channels rebuild their values from all earlier checkpoints, so they need `history`.
    """
    newest = pause.rpartition("/")[2] if pause else root

    def wanted(table: sa.TableClause) -> sa.ColumnElement[bool]:
        of_step = table.c.checkpoint_id.between(root, newest)
        earlier = (table.c.checkpoint_id < root) & (table.c.checkpoint_ns == "")
        return (table.c.thread_id == source) & ((of_step | earlier) if history else of_step)

    _copy(tx, checkpoints, target, wanted(checkpoints))
    heads = sa.select(sa.func.max(checkpoints.c.checkpoint_id)).filter_by(thread_id=target)
    last = tx.scalars(heads.group_by(checkpoints.c.checkpoint_ns)).all()
    _copy(tx, writes, target, wanted(writes) & writes.c.checkpoint_id.not_in(last))
    if pause:
        kept = tables.paused_writes
        rows = sa.select(sa.literal(target), *(kept.c[column] for column in _WRITE_COLUMNS))
        tx.execute(writes.insert().from_select(list(writes.c), rows.where(kept.c.pause == pause)))


def copy_transcript(tx: sa.Connection, source: str, target: str, before: datetime) -> None:
    """Copy the transcript and the model turns up to that time, and the secrets to mask in them."""
    secrets.learn(tx, target, secrets.known(tx, source))
    for table, order in ((tables.entries, "id"), (tables.turns, "at")):
        _copy(tx, table, target, (table.c.thread_id == source) & (table.c.at < before), order)


def _copy(
    tx: sa.Connection,
    table: sa.TableClause,
    target: str,
    where: sa.ColumnElement[bool],
    order: str | None = None,
) -> None:
    columns = [column for column in table.c if column.name not in ("id", "thread_id")]
    rows = sa.select(sa.literal(target), *columns).where(where)
    rows = rows.order_by(table.c[order]) if order else rows
    tx.execute(table.insert().from_select(["thread_id", *(c.name for c in columns)], rows))
