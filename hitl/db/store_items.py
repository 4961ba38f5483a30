"""The items of the graphs' store: those that rehearsals wrote, and moving the real ones.

The real items are in the tables `store` and `store_vectors`, which LangGraph's stores query.
"""

import json
from array import array
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from hitl.db import lookups
from hitl.db.columns import now
from hitl.db.tables import rehearsal_items


def rehearsed(tx: sa.Connection, thread_id: str) -> list[sa.Row[Any]]:
    """Return what a rehearsal has put or deleted, oldest first."""
    query = rehearsal_items.select().filter_by(thread_id=thread_id)
    return list(tx.execute(query.order_by(rehearsal_items.c.updated_at)))


def rehearse(
    tx: sa.Connection,
    thread_id: str,
    place: tuple[tuple[str, ...], str],
    value: dict[str, Any] | None,
    index: list[str] | bool | None,
    ttl_minutes: float | None,
) -> None:
    """Note that a rehearsal put a value under a namespace and key, or deleted it with `None`."""
    at = now()
    expires_at = None if ttl_minutes is None else at + timedelta(minutes=ttl_minutes)
    where = {"thread_id": thread_id, "namespace": ".".join(place[0]), "key": place[1]}
    values = {"value": value, "indexed": index, "updated_at": at, "expires_at": expires_at}
    if not lookups.change(tx, rehearsal_items, values, **where):
        lookups.add(tx, rehearsal_items, {**where, **values, "created_at": at})


def copy_to_postgres(source: sa.Connection, target: sa.Connection) -> int:
    """Copy the real items and their vectors from SQLite, and return the number of rows."""
    count = 0
    for name in ("store", "store_vectors"):
        for rows in source.exec_driver_sql(f"SELECT * FROM {name}").mappings().partitions(200):
            columns = list(map(str, rows[0]))
            target.exec_driver_sql(
                f"INSERT INTO {name} ({', '.join(columns)}) "
                f"VALUES ({', '.join(['%s'] * len(columns))})",
                [tuple(_for_postgres(*cell) for cell in row.items()) for row in rows],
            )
            count += len(rows)
    return count


def _for_postgres(column: str, value: Any) -> Any:
    if column == "value":
        return json.dumps(json.loads(value))
    if column == "embedding":
        return array("f", value).tolist()
    if column.endswith("_at") and value:
        return datetime.fromisoformat(value).replace(tzinfo=UTC)
    return value
