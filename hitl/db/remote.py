"""What a connector keeps about a thread whose agent runs on another server."""

from typing import Any

import sqlalchemy as sa

from hitl.db import lookups
from hitl.db.tables import remote_threads, threads


def load(tx: sa.Connection, thread_id: str) -> dict[str, Any]:
    """Return the thread's saved values."""
    rows = lookups.find(tx, remote_threads, thread_id=thread_id)
    return dict(rows[0].saved) if rows else {}


def save(tx: sa.Connection, thread_id: str, address: str, saved: dict[str, Any]) -> None:
    """Replace the thread's saved values, and note where its agent is."""
    row = {"thread_id": thread_id, "address": address, "saved": saved}
    lookups.put(tx, remote_threads, row, replace=("address", "saved"))


def agents_at(tx: sa.Connection, prefix: str) -> dict[str, str]:
    """Return the address of each agent that has threads, if it starts with this prefix."""
    query = sa.select(threads.c.agent, remote_threads.c.address).join(remote_threads).distinct()
    rows = tx.execute(query.where(remote_threads.c.address.startswith(prefix, autoescape=True)))
    return {row.agent: row.address for row in rows}
