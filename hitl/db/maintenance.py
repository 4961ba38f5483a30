"""An operator's work on a whole database: backing it up, moving it, and deleting old threads."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa

from hitl.db import chain, graph_state, lookups, store_items, tables
from hitl.db.database import Database
from hitl.db.sqlite import Sqlite
from hitl.db.tables import paused_writes, records, reviews, threads
from hitl.domain.events import Text
from hitl.errors import DeskError

# Threads are deleted in short transactions of this many, so that no reviewer waits long.
_BATCH = 20
_PER_THREAD = [
    table
    for table in (*graph_state.metadata.sorted_tables, *reversed(tables.metadata.sorted_tables))
    if "thread_id" in table.c and table is not records
]


def back_up(database: Sqlite, target: Path) -> None:
    """Write a consistent copy to a new file, while the desk is in use. Leave no partial file."""
    if target.exists():
        raise DeskError(f"{target} exists already. Name a new file.")
    partial = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(0o600)
        with closing(database.connect()) as source, closing(sqlite3.connect(partial)) as duplicate:
            source.backup(duplicate)
            duplicate.execute("PRAGMA journal_mode=DELETE")  # so that the copy is one file
        partial.rename(target)
    except (OSError, sqlite3.Error) as error:
        if partial.exists():
            partial.unlink()
        raise DeskError(f"Cannot write the backup {target}: {error}") from error


def copy_to_postgres(source: sa.Connection, target: sa.Connection) -> int:
    """Copy every row into an empty PostgreSQL database, and return how many there were."""
    target.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    checked = (tables.threads, tables.chain, sa.table("store", sa.column("key")))
    if any(target.execute(table.select().limit(1)).first() for table in checked):
        raise DeskError("The PostgreSQL database holds a desk already. Name an empty one.")
    count = store_items.copy_to_postgres(source, target)
    for table in (*tables.metadata.sorted_tables, *graph_state.metadata.sorted_tables):
        for rows in source.execute(table.select().execution_options(yield_per=200)).partitions():
            target.execute(table.insert(), [row._asdict() for row in rows])
            count += len(rows)
        if (serial := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
            target.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    return count


def deletable(tx: sa.Connection, before: datetime) -> list[str]:
    """Return the threads that `prune` would delete, with each branch before its parent."""
    query = sa.select(threads.c.id, threads.c.parent_id, _inactive(before).label("old"))
    rows = tx.execute(query).all()
    parents = {row.id: row.parent_id for row in rows}

    def ancestry(thread_id: str | None) -> Iterator[str]:
        while thread_id:
            yield thread_id
            thread_id = parents.get(thread_id)

    # A branch reads its earlier messages and results from the threads before it.
    kept = {earlier for row in rows if not row.old for earlier in ancestry(row.id)}
    return sorted(parents.keys() - kept, key=lambda thread_id: -len(list(ancestry(thread_id))))


def prune(database: Database, before: datetime, by: Text) -> int:
    """Delete the threads that were last active before that time, and return how many.

    Their audit records and the hash chain stay.
    """
    with database.read() as tx:
        found = deletable(tx, before)
    count = 0
    for start in range(0, len(found), _BATCH):
        with database.write() as tx:
            gone = [one for one in found[start : start + _BATCH] if delete_thread(tx, one, before)]
            if gone:
                chain.append(tx, "deletion", by=by, conversations=gone)
        count += len(gone)
    with database.write() as tx:
        tx.execute(tables.batches.delete().where(tables.batches.c.at < before))
    return count


def _inactive(before: datetime) -> sa.ColumnElement[bool]:
    abandoned = (threads.c.status == "waiting") & threads.c.rehearsal.is_not(None)
    return (threads.c.updated_at < before) & (threads.c.status.in_(["idle", "failed"]) | abandoned)


def delete_thread(tx: sa.Connection, thread_id: str, before: datetime) -> bool:
    """Delete a thread, or return False if it has been used or branched since it was listed."""
    this = threads.c.id == thread_id
    branched = tx.scalar(sa.select(threads.c.id).filter_by(parent_id=thread_id).limit(1))
    if branched or not tx.scalar(sa.select(threads.c.id).where(this, _inactive(before))):
        return False
    pauses = sa.select(reviews.c.pause).filter_by(thread_id=thread_id)
    tx.execute(paused_writes.delete().where(paused_writes.c.pause.in_(pauses)))
    lookups.remove(tx, records, thread_id=thread_id, rehearsal=True)
    for table in _PER_THREAD:
        lookups.remove(tx, table, thread_id=thread_id)
    tx.execute(threads.delete().where(this))
    return True
