"""Makes a large database from a small real one, by copying its rows under new ids."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

Tables = Mapping[str, Sequence[str]]  # each table, and the columns that must differ in a copy

_THREADS: Tables = {
    "hitl_threads": ["id"],
    "hitl_reviews": ["id", "thread_id", "run_id"],
    "hitl_actions": ["thread_id", "review_id", "call_key"],
}
WAITING: Tables = {**_THREADS, "hitl_runs": ["id", "thread_id"], "hitl_entries": ["thread_id"]}
DECIDED: Tables = {
    **_THREADS,
    "hitl_records": ["thread_id", "review_id", "call_key"],
    "hitl_chain": [],
}
HISTORY: Tables = {
    "hitl_entries": ["key"],
    "hitl_runs": ["id"],
    "hitl_reviews": ["id", "run_id"],
    "hitl_actions": ["review_id", "turn_id", "call_key", "proposal"],
    "hitl_records": ["review_id", "call_key", "proposal"],
}
CHECKPOINTS: Tables = {"checkpoints": ["thread_id"], "writes": ["thread_id"]}


def multiply(database: Path, tables: Tables, factor: int) -> None:
    """Leave each table with `factor` times its rows."""
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA synchronous=OFF")
        connection.execute("PRAGMA cache_size=-200000")
        with connection:
            for table, renamed in tables.items():
                connection.execute(_copy(connection, table, renamed), {"factor": factor})
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _copy(connection: sqlite3.Connection, table: str, renamed: Sequence[str]) -> str:
    columns = connection.execute("SELECT name, type, pk FROM pragma_table_info(?)", [table])
    described = columns.fetchall()
    keys = [(name, kind) for name, kind, key in described if key]
    # SQLite numbers the rows itself where the key is one integer.
    names = [name for name, _kind, _key in described if keys != [(name, "INTEGER")]]
    quoted = ", ".join(f'"{name}"' for name in names)
    values = ", ".join(f'"{n}"' + (" || '-' || copy" if n in renamed else "") for n in names)
    return (
        f"INSERT INTO {table} ({quoted}) WITH RECURSIVE copies(copy) AS "
        "(SELECT 1 WHERE :factor > 1 UNION ALL "
        "SELECT copy + 1 FROM copies WHERE copy + 1 < :factor) "
        f"SELECT {values} FROM copies CROSS JOIN {table}"
    )
