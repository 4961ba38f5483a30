"""The append-only log under the audit trail. Each entry holds the hash of the one before it."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from hitl.domain.values import canonical
from hitl.store import lookups
from hitl.store.columns import now
from hitl.store.tables import chain

START = "0" * 64
_LAST = sa.select(chain.c.number, chain.c.hash).order_by(chain.c.number.desc()).limit(1)
RECORDED = ("decision", "outcome", "start")  # the events that an audit record also holds


def append(tx: sa.Connection, event: str, **facts: Any) -> None:
    """Append an entry, in the transaction of the change that it describes."""
    number, previous = tx.execute(_LAST).first() or (0, START)
    entry = {"number": number + 1, "previous": previous, "event": event, "time": now().isoformat()}
    body = canonical({**facts, **entry})
    row = {"number": number + 1, "body": body, "hash": digest(body)}
    lookups.add(tx, chain, {**row, "recorded": event in RECORDED})


def digest(body: str) -> str:
    """Return the hash of an entry's body."""
    return hashlib.sha256(body.encode("utf-8", "replace")).hexdigest()


def rows(tx: sa.Connection) -> Iterator[tuple[int, str, str, bool]]:
    """Yield each entry's number, body, hash and `recorded` flag, in order."""
    query = chain.select().order_by(chain.c.number).execution_options(yield_per=1000)
    yield from ((row.number, str(row.body), row.hash, row.recorded) for row in tx.execute(query))


def changes(tx: sa.Connection, limit: int) -> list[dict[str, Any]]:
    """Return the newest entries that belong to no audit record, such as changes of rules."""
    query = sa.select(chain.c.body).filter_by(recorded=False).order_by(chain.c.number.desc())
    return [json.loads(body) for body in tx.scalars(query.limit(limit))]
