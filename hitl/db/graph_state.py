"""LangGraph's checkpoints and their tasks' writes: the tables, and the queries on them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from hitl.db import lookups
from hitl.db.tables import messages

# The columns that identify a checkpoint.
KEY = ("thread_id", "checkpoint_ns", "checkpoint_id")

metadata = sa.MetaData()


checkpoints = sa.Table(
    "checkpoints",
    metadata,
    *(sa.Column(name, sa.Text, primary_key=True) for name in KEY),
    sa.Column("parent_checkpoint_id", sa.Text),
    sa.Column("type", sa.Text),
    sa.Column("checkpoint", sa.LargeBinary),
    sa.Column("metadata", sa.LargeBinary),
)

writes = sa.Table(
    "writes",
    metadata,
    *(sa.Column(name, sa.Text, primary_key=True) for name in KEY),
    sa.Column("task_id", sa.Text, primary_key=True),
    sa.Column("task_path", sa.Text, nullable=False),
    sa.Column("idx", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("channel", sa.Text, nullable=False),
    sa.Column("type", sa.Text),
    sa.Column("value", sa.LargeBinary),
)


Row = sa.Row[Any]
Values = Mapping[str, Any]

_ANCESTORS_PER_QUERY = 200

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


def key_of(row: Row) -> dict[str, Any]:
    """Return the values that identify a row's checkpoint."""
    return {name: getattr(row, name) for name in KEY}


def checkpoint(tx: sa.Connection, key: Values) -> Row | None:
    """Return the checkpoint with this key, or the latest one if the key has no checkpoint id."""
    if "checkpoint_id" in key:
        return next(iter(lookups.find(tx, checkpoints, **key)), None)
    return tx.execute(_LATEST, key).first()


def newest_first(
    tx: sa.Connection, where: Values, before: str | None = None, limit: int | None = None
) -> Sequence[Row]:
    """Return the checkpoints that have these values."""
    query = checkpoints.select().filter_by(**where)
    if before:
        query = query.where(checkpoints.c.checkpoint_id < before)
    return tx.execute(query.order_by(checkpoints.c.checkpoint_id.desc()).limit(limit)).all()


def ancestors(
    tx: sa.Connection, row: Row, channels: Sequence[str]
) -> Iterator[tuple[tuple[str, bytes], list[Row]]]:
    """Yield each ancestor's type and body, and its writes to these channels, parent first."""
    key = key_of(row)
    parents = dict(tx.execute(_PARENTS, key).all())
    lineage, current = [], parents.pop(row.checkpoint_id)
    while current in parents:
        lineage.append(current)
        current = parents.pop(current)
    for start in range(0, len(lineage), _ANCESTORS_PER_QUERY):
        ids = lineage[start : start + _ANCESTORS_PER_QUERY]
        written: dict[str, list[Row]] = {one: [] for one in ids}
        for write in tx.execute(_WRITES_TO, {**key, "ids": ids, "channels": channels}):
            written[write.checkpoint_id].append(write)
        bodies = {one: (kind, body) for one, kind, body in tx.execute(_BODIES, {**key, "ids": ids})}
        yield from ((bodies[one], written[one]) for one in ids)


def writes_of(tx: sa.Connection, row: Row) -> Sequence[Row]:
    """Return what tasks have written since this checkpoint."""
    return lookups.find(tx, writes, **key_of(row))


def history(tx: sa.Connection, thread_id: str, digest: bytes) -> Sequence[sa.Row[Any, Any]]:
    """Return the type and body of each message up to the one with this digest."""
    return tx.execute(_HISTORY, {"thread": thread_id, "digest": digest}).all()


def add(tx: sa.Connection, table: sa.Table, rows: Sequence[Values], replace: bool) -> None:
    """Add rows. One that is there already is replaced, or else it stays as it is."""
    others = tuple(column.name for column in table.c if replace and not column.primary_key)
    lookups.put(tx, table, *rows, replace=others)


def add_message(tx: sa.Connection, row: Values) -> bool:
    """Add a message, and return whether it was new."""
    return bool(lookups.put(tx, messages, row))


def delete(tx: sa.Connection, where: Values) -> None:
    """Delete the checkpoints that have these values, with their writes."""
    for table in (checkpoints, writes):
        lookups.remove(tx, table, **where)


def delete_after(tx: sa.Connection, where: Values, checkpoint_id: str) -> None:
    """Delete the checkpoints that have these values and follow this one, with their writes."""
    for table in (checkpoints, writes):
        tx.execute(table.delete().filter_by(**where).where(table.c.checkpoint_id > checkpoint_id))


def replace_results(tx: sa.Connection, key: Values, task_ids: Sequence[str], write: Values) -> None:
    """Put this one write in place of each task's results at a checkpoint."""
    # Interrupts and their answers have negative indexes, and stay.
    results = writes.c.task_id.in_(task_ids) & (writes.c.idx >= 0)
    found = tx.execute(writes.select().filter_by(**key).where(results))
    tasks = {row.task_id: {**row._asdict(), **write} for row in found}
    tx.execute(writes.delete().filter_by(**key).where(results))
    if tasks:
        add(tx, writes, list(tasks.values()), replace=True)


def delete_thread(tx: sa.Connection, thread_id: str) -> None:
    """Delete a thread's checkpoints, writes and messages."""
    delete(tx, {"thread_id": thread_id})
    lookups.remove(tx, messages, thread_id=thread_id)
