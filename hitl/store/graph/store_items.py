"""Queries on the items of the LangGraph store that the desk gives to graphs.

A `thread_id` selects the items that one rehearsal has written. `SHARED` selects the real ones.
"""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from hitl.store import lookups
from hitl.store.columns import now
from hitl.store.tables import store_items as items

Namespace = tuple[str, ...]

SHARED = ""


def get(tx: sa.Connection, thread_id: str, namespace: Namespace, key: str) -> sa.Row[Any] | None:
    """Return the item, unless it is missing or has expired."""
    rows = lookups.find(tx, items, thread_id=thread_id, namespace=_joined(namespace), key=key)
    return next((row for row in rows if not row.expires_at or row.expires_at > now()), None)


def under(tx: sa.Connection, thread_id: str, prefix: Namespace, vectors: bool) -> sa.Result[Any]:
    """Return the items below a prefix, namespace by namespace, oldest first."""
    columns = [column for column in items.c if vectors or column.name != "vectors"]
    query = sa.select(*columns).where(_present(thread_id))
    if start := _joined(prefix):
        # The slash is the character that follows the full stop.
        query = query.where(items.c.namespace >= start, items.c.namespace < f"{start[:-1]}/")
    first = sa.func.min(items.c.id).over(partition_by=items.c.namespace)
    return tx.execute(query.order_by(first, items.c.id))


def namespaces(tx: sa.Connection, thread_id: str) -> list[Namespace]:
    """Return the namespaces that hold an item."""
    query = sa.select(items.c.namespace).where(_present(thread_id)).distinct()
    return [labels(joined) for joined in tx.scalars(query)]


def put(
    tx: sa.Connection,
    thread_id: str,
    namespace: Namespace,
    key: str,
    content: Mapping[str, Any],
    ttl_minutes: float | None,
) -> None:
    """Add or replace an item. `content` has its type, value, embedder and vectors."""
    place = {"thread_id": thread_id, "namespace": _joined(namespace), "key": key}
    at = now()
    expires_at = None if ttl_minutes is None else at + timedelta(minutes=ttl_minutes)
    values = {**content, "updated_at": at, "ttl_minutes": ttl_minutes, "expires_at": expires_at}
    if not lookups.change(tx, items, values, **place):
        lookups.add(tx, items, {**place, **values, "created_at": at})


def delete(tx: sa.Connection, thread_id: str, namespace: Namespace, key: str) -> None:
    """Delete an item, if it is there."""
    lookups.remove(tx, items, thread_id=thread_id, namespace=_joined(namespace), key=key)


def delete_expired(tx: sa.Connection) -> None:
    """Delete the items that have expired. Reads leave them out already."""
    tx.execute(items.delete().where(items.c.expires_at <= now()))


def refresh(tx: sa.Connection, rows: Iterable[sa.Row[Any]]) -> None:
    """Restart the time to live of these items, unless they were replaced meanwhile."""
    for row in rows:
        later = {"expires_at": now() + timedelta(minutes=row.ttl_minutes)}
        lookups.change(tx, items, later, id=row.id, updated_at=row.updated_at)


def labels(joined: str) -> Namespace:
    """Return the namespace that is stored as this text."""
    return tuple(joined.split(".")[:-1])


def _joined(namespace: Namespace) -> str:
    return "".join(f"{label}." for label in namespace)


def _present(thread_id: str) -> sa.ColumnElement[bool]:
    unexpired = items.c.expires_at.is_(None) | (items.c.expires_at > now())
    return (items.c.thread_id == thread_id) & unexpired
