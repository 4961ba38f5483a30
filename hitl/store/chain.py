"""The append-only log under the audit trail. Each entry holds the hash of the one before it."""

import hashlib
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from hitl.store.columns import now
from hitl.store.tables import chain
from hitl.values import canonical

START = "0" * 64


def append(tx: sa.Connection, event: str, **facts: Any) -> None:
    """Add an entry, in the transaction of the change that it tells of."""
    last = tx.execute(
        sa.select(chain.c.number, chain.c.hash).order_by(chain.c.number.desc()).limit(1)
    )
    number, previous = last.first() or (0, START)
    entry = {"number": number + 1, "previous": previous, "event": event, "time": now().isoformat()}
    body = canonical({**facts, **entry})
    tx.execute(chain.insert(), {"number": number + 1, "body": body, "hash": digest(body)})


def digest(body: str) -> str:
    """An entry's hash."""
    return hashlib.sha256(body.encode("utf-8", "replace")).hexdigest()


def rows(tx: sa.Connection) -> Iterator[tuple[int, str, str]]:
    """Each entry's number, body and hash, in order."""
    query = chain.select().order_by(chain.c.number).execution_options(yield_per=1000)
    yield from ((row.number, str(row.body), row.hash) for row in tx.execute(query))
