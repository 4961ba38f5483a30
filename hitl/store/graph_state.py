"""The rows of LangGraph's checkpoints, of their tasks' writes, and of the messages in them."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from hitl.store import lookups
from hitl.store.graph_tables import checkpoints, writes
from hitl.store.tables import messages

Row = sa.Row[Any]
Values = Mapping[str, Any]

_OF_THREAD = checkpoints.select().filter_by(
    thread_id=sa.bindparam("thread_id"), checkpoint_ns=sa.bindparam("checkpoint_ns")
)
_LATEST = _OF_THREAD.order_by(checkpoints.c.checkpoint_id.desc()).limit(1)
_PARENTS = _OF_THREAD.with_only_columns(
    checkpoints.c.checkpoint_id, checkpoints.c.parent_checkpoint_id
)

_last = messages.select().filter_by(thread_id=sa.bindparam("thread"), digest=sa.bindparam("digest"))
_walk = _last.add_columns(sa.literal(0).label("back")).cte(recursive=True)
_before = (messages.c.thread_id == _walk.c.thread_id) & (messages.c.digest == _walk.c.previous)
_walk = _walk.union_all(sa.select(messages, _walk.c.back + 1).where(_before))
_HISTORY = sa.select(_walk.c.type, _walk.c.body).order_by(_walk.c.back.desc())


def place_of(row: Row) -> dict[str, Any]:
    """Return the three values that name a row's checkpoint."""
    return {name: getattr(row, name) for name in ("thread_id", "checkpoint_ns", "checkpoint_id")}


def checkpoint(tx: sa.Connection, place: Values) -> Row | None:
    """Return the checkpoint at this place, or the latest one if the place has no id."""
    if "checkpoint_id" in place:
        return next(iter(lookups.find(tx, checkpoints, **place)), None)
    return tx.execute(_LATEST, place).first()


def newest_first(
    tx: sa.Connection, place: Values, before: str | None = None, limit: int | None = None
) -> Sequence[Row]:
    """Return the checkpoints that have these values."""
    query = checkpoints.select().filter_by(**place)
    if before:
        query = query.where(checkpoints.c.checkpoint_id < before)
    return tx.execute(query.order_by(checkpoints.c.checkpoint_id.desc()).limit(limit)).all()


def ancestors(tx: sa.Connection, row: Row) -> list[str]:
    """Return the ids of the checkpoints that led to this one, its parent first."""
    thread = {"thread_id": row.thread_id, "checkpoint_ns": row.checkpoint_ns}
    parents = {one.checkpoint_id: one.parent_checkpoint_id for one in tx.execute(_PARENTS, thread)}
    found, current = [], parents.pop(row.checkpoint_id)
    while current in parents:
        found.append(current)
        current = parents.pop(current)
    return found


def by_ids(tx: sa.Connection, row: Row, ids: Sequence[str]) -> Sequence[Row]:
    """Return these checkpoints of the row's thread and namespace."""
    return tx.execute(_among(checkpoints, row, ids)).all()


def writes_to(
    tx: sa.Connection, row: Row, ids: Sequence[str], channels: Sequence[str]
) -> Sequence[Row]:
    """Return the writes to these channels at these checkpoints of the row's namespace."""
    return tx.execute(_among(writes, row, ids).where(writes.c.channel.in_(channels))).all()


def writes_of(tx: sa.Connection, row: Row) -> Sequence[Row]:
    """Return what tasks have written since this checkpoint."""
    return lookups.find(tx, writes, **place_of(row))


def history(tx: sa.Connection, thread_id: str, digest: bytes) -> Sequence[Row]:
    """Return the type and body of each message up to the one with this digest."""
    return tx.execute(_HISTORY, {"thread": thread_id, "digest": digest}).all()


def add(tx: sa.Connection, table: sa.Table, rows: Sequence[Values], replace: bool) -> None:
    """Add rows. One that is there already is replaced, or else it stays as it is."""
    tx.execute(_insert(tx.dialect.name, table, replace), rows)


def add_message(tx: sa.Connection, row: Values) -> bool:
    """Add a message, and return whether it was new."""
    return bool(tx.execute(_insert(tx.dialect.name, messages, False), row).rowcount)


def delete(tx: sa.Connection, place: Values) -> None:
    """Delete the checkpoints that have these values, with their writes."""
    for table in (checkpoints, writes):
        tx.execute(table.delete().filter_by(**place))


def delete_thread(tx: sa.Connection, thread_id: str) -> None:
    """Delete a thread's checkpoints, writes and messages."""
    delete(tx, {"thread_id": thread_id})
    tx.execute(messages.delete().filter_by(thread_id=thread_id))


def _among(table: sa.Table, row: Row, ids: Sequence[str]) -> sa.Select[Any]:
    query = table.select().filter_by(thread_id=row.thread_id, checkpoint_ns=row.checkpoint_ns)
    return query.where(table.c.checkpoint_id.in_(ids))


@functools.cache
def _insert(dialect: str, table: sa.Table, replace: bool) -> sa.Insert:
    new = postgresql.insert(table) if dialect == "postgresql" else sqlite.insert(table)
    if not replace:
        return new.on_conflict_do_nothing().execution_options(preserve_rowcount=True)
    others = {c.name: new.excluded[c.name] for c in table.c if not c.primary_key}
    return new.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)
