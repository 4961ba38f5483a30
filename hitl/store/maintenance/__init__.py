"""Deletes old threads. Their audit records and the chain stay as they are."""

from collections.abc import Iterator
from datetime import datetime

import sqlalchemy as sa

from hitl.store import chain, tables
from hitl.store.database import Database
from hitl.store.graph import graph_tables
from hitl.store.tables import paused_writes, records, reviews, threads

# Each batch is a transaction of its own, so that reviewers wait for none of them long.
_BATCH = 20
_OWNED = [
    table
    for table in (*graph_tables.metadata.sorted_tables, *reversed(tables.metadata.sorted_tables))
    if "thread_id" in table.c and table is not records
]


def deletable(tx: sa.Connection, before: datetime) -> list[str]:
    """The threads that `prune` would delete, each branch before the thread that it came from."""
    query = sa.select(threads.c.id, threads.c.parent_id, _at_rest(before).label("old"))
    rows = tx.execute(query).all()
    parents = {row.id: row.parent_id for row in rows}

    def line(thread_id: str | None) -> Iterator[str]:
        while thread_id:
            yield thread_id
            thread_id = parents.get(thread_id)

    # A branch reads its earlier messages and results from the threads before it.
    kept = {earlier for row in rows if not row.old for earlier in line(row.id)}
    return sorted(parents.keys() - kept, key=lambda thread_id: -len(list(line(thread_id))))


def prune(database: Database, before: datetime, by: str) -> int:
    """Delete the threads in which nothing has happened since then, and return how many."""
    with database.read() as tx:
        found = deletable(tx, before)
    count = 0
    for start in range(0, len(found), _BATCH):
        with database.write() as tx:
            gone = [one for one in found[start : start + _BATCH] if _delete(tx, one, before)]
            if gone:
                chain.append(tx, "deletion", by=by, conversations=gone)
        count += len(gone)
    return count


def _at_rest(before: datetime) -> sa.ColumnElement[bool]:
    abandoned = (threads.c.status == "waiting") & threads.c.rehearsal.is_not(None)
    return (threads.c.updated_at < before) & (threads.c.status.in_(["idle", "failed"]) | abandoned)


def _delete(tx: sa.Connection, thread_id: str, before: datetime) -> bool:
    """False if someone has written in the thread or branched from it meanwhile."""
    this = threads.c.id == thread_id
    branched = tx.scalar(sa.select(threads.c.id).filter_by(parent_id=thread_id).limit(1))
    if branched or not tx.scalar(sa.select(threads.c.id).where(this, _at_rest(before))):
        return False
    pauses = sa.select(reviews.c.pause).filter_by(thread_id=thread_id)
    tx.execute(paused_writes.delete().where(paused_writes.c.pause.in_(pauses)))
    tx.execute(records.delete().filter_by(thread_id=thread_id, rehearsal=True))
    for table in _OWNED:
        tx.execute(table.delete().filter_by(thread_id=thread_id))
    tx.execute(threads.delete().where(this))
    return True
