"""Copies a whole desk into an empty PostgreSQL database."""

import sqlalchemy as sa

from hitl.errors import DeskError
from hitl.store import tables
from hitl.store.graph import graph_tables


def copy(source: sa.Connection, target: sa.Connection) -> int:
    """Copy every row, and return how many there were."""
    target.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    telling = (tables.threads, tables.chain, tables.store_items)
    if any(target.execute(table.select().limit(1)).first() for table in telling):
        raise DeskError("The PostgreSQL database holds a desk already. Name an empty one.")
    count = 0
    for table in (*tables.metadata.sorted_tables, *graph_tables.metadata.sorted_tables):
        for rows in source.execute(table.select().execution_options(yield_per=200)).partitions():
            target.execute(table.insert(), [row._asdict() for row in rows])
            count += len(rows)
        if (serial := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
            target.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    return count
