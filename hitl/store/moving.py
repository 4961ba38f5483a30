"""Copies a whole desk into an empty PostgreSQL database."""

import sqlalchemy as sa

from hitl.errors import DeskError
from hitl.store import graph_tables, tables


def copy(source: sa.Connection, target: sa.Connection) -> int:
    """Copy every row, and return how many there were."""
    target.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    if any(target.execute(t.select().limit(1)).first() for t in (tables.threads, tables.chain)):
        raise DeskError("The PostgreSQL database holds a desk already. Name an empty one.")
    count = 0
    for table in (*tables.metadata.sorted_tables, *graph_tables.metadata.sorted_tables):
        if not sa.inspect(source).has_table(table.name):
            continue  # no agent has ever run on this desk
        for rows in source.execute(table.select().execution_options(yield_per=200)).partitions():
            target.execute(table.insert(), [row._asdict() for row in rows])
            count += len(rows)
        if (serial := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
            target.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    return count
