"""The rows of LangGraph's checkpoints, of their tasks' writes, and of the messages in them."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from hitl.store import lookups
from hitl.store.graph.graph_tables import checkpoints, writes
from hitl.store.tables import messages

Row = sa.Row[Any]
Values = Mapping[str, Any]

# Building a statement costs more than running it, so those that every run needs are built once.
_THREAD = {name: sa.bindparam(name, type_=sa.Text) for name in ("thread_id", "checkpoint_ns")}
_ID, _IDS = checkpoints.c.checkpoint_id, sa.bindparam("ids", type_=sa.Text, expanding=True)
_LATEST = checkpoints.select().filter_by(**_THREAD).order_by(_ID.desc()).limit(1)
_PARENTS = sa.select(_ID, checkpoints.c.parent_checkpoint_id).filter_by(**_THREAD)
_BODIES = (
    sa.select(_ID, checkpoints.c.type, checkpoints.c.checkpoint)
    .filter_by(**_THREAD)
    .where(_ID.in_(_IDS))
)
_WRITES_TO = (
    sa.select(*(column for column in writes.c if column.name not in _THREAD))
    .filter_by(**_THREAD)
    .where(writes.c.checkpoint_id.in_(_IDS))
    .where(writes.c.channel.in_(sa.bindparam("channels", expanding=True)))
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
    parents = dict(tx.execute(_PARENTS, place_of(row)).all())
    found, current = [], parents.pop(row.checkpoint_id)
    while current in parents:
        found.append(current)
        current = parents.pop(current)
    return found


def bodies(tx: sa.Connection, row: Row, ids: Sequence[str]) -> dict[str, tuple[str, bytes]]:
    """Return the type and body of these checkpoints of the row's namespace, by id."""
    rows = tx.execute(_BODIES, {**place_of(row), "ids": ids}).all()
    return {checkpoint_id: (kind, body) for checkpoint_id, kind, body in rows}


def writes_to(
    tx: sa.Connection, row: Row, ids: Sequence[str], channels: Sequence[str]
) -> Sequence[Row]:
    """Return the writes to these channels at these checkpoints of the row's namespace."""
    return tx.execute(_WRITES_TO, {**place_of(row), "ids": ids, "channels": channels}).all()


def writes_of(tx: sa.Connection, row: Row) -> Sequence[Row]:
    """Return what tasks have written since this checkpoint."""
    return lookups.find(tx, writes, **place_of(row))


def history(tx: sa.Connection, thread_id: str, digest: bytes) -> Sequence[sa.Row[Any, Any]]:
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


@functools.cache
def _insert(dialect: str, table: sa.Table, replace: bool) -> sa.Insert:
    new = postgresql.insert(table) if dialect == "postgresql" else sqlite.insert(table)
    if not replace:
        return new.on_conflict_do_nothing().execution_options(preserve_rowcount=True)
    others = {c.name: new.excluded[c.name] for c in table.c if not c.primary_key}
    return new.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)
