"""Stores the entries of transcripts."""

import uuid
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from hitl.db import lookups, secrets
from hitl.db.columns import now
from hitl.db.tables import entries
from hitl.domain import events
from hitl.domain.events import Event, Text
from hitl.domain.records import Record
from hitl.domain.review import StoredReview
from hitl.domain.thread import Entry, Role

# The role of a row that holds an entry's bulky content, and is no entry itself.
_ATTACHED = "attached"
_ENTRIES = entries.select().where(entries.c.role != _ATTACHED)
_KEY = ("thread_id", "key")
_WITH_PREFIX = _ENTRIES.where(
    entries.c.thread_id == sa.bindparam("thread"), entries.c.key.startswith(sa.bindparam("prefix"))
)
_NEWEST_FIRST = _ENTRIES.filter_by(thread_id=sa.bindparam("thread")).order_by(entries.c.id.desc())
_LATEST = _NEWEST_FIRST.limit(sa.bindparam("most"))


def add(
    tx: sa.Connection,
    thread_id: str,
    role: Role,
    text: Text,
    *,
    key: str | None = None,
    by: str | None = None,
    **details: Any,
) -> None:
    """Append an entry, unless one with this key is there."""
    lookups.put(tx, entries, _row(tx, thread_id, role, text, key, by, details), key=_KEY)


def add_decisions(
    tx: sa.Connection, review: StoredReview, decided: Iterable[tuple[Record, Event]]
) -> None:
    """Append the entry of each of a review's audit records, with its sentence."""
    rows = []
    for record, event in decided:
        details = {"review": review.id, "record": record.id}
        rows.append(_row(tx, review.thread_id, "decision", event, None, record.by, details))
    lookups.add(tx, entries, *rows)


def put(
    tx: sa.Connection, thread_id: str, role: Role, text: Text, *, key: str, **details: Any
) -> None:
    """Append an entry, or replace in its place the one that has this key."""
    row = _row(tx, thread_id, role, text, key, None, details)
    lookups.put(tx, entries, row, key=_KEY, replace=("text", "details"))


def attach(tx: sa.Connection, thread_id: str, key: str, **details: Any) -> None:
    """Store bulky content that only `details` reads. It is masked and pruned like an entry."""
    lookups.add(tx, entries, _row(tx, thread_id, _ATTACHED, "", key, None, details))


def remove(tx: sa.Connection, thread_id: str, key: str) -> None:
    """Delete the entry with this key, if there is one."""
    lookups.remove(tx, entries, thread_id=thread_id, key=key)


def amend(
    tx: sa.Connection, thread_id: str, key: str, text: Text | None = None, **details: Any
) -> None:
    """Add details to an entry, and replace its text if one is given."""
    if row := _find(tx, thread_id, key):
        text = (_entry(row).event or row.text) if text is None else text
        lookups.change(tx, entries, _content(tx, thread_id, text, row.details | details), id=row.id)


def details(tx: sa.Connection, thread_id: str, key: str) -> dict[str, Any]:
    """Return the details of the entry with this key, or an empty dict."""
    row = _find(tx, thread_id, key)
    return dict(row.details) if row else {}


def latest(tx: sa.Connection, thread_id: str, limit: int | None = None) -> list[Entry]:
    """Return the last `limit` entries, oldest first."""
    query = _NEWEST_FIRST if limit is None else _LATEST
    rows = tx.execute(query, {"thread": thread_id, "most": limit}).all()
    return [_entry(row) for row in reversed(rows)]


def turn(tx: sa.Connection, thread_id: str) -> list[Entry]:
    """Return the person's latest message and every entry since."""
    messages = sa.select(entries.c.id).filter_by(thread_id=thread_id, role="user")
    first = tx.scalar(messages.order_by(entries.c.id.desc()).limit(1)) or 0
    query = _ENTRIES.where(entries.c.thread_id == thread_id, entries.c.id >= first)
    return [_entry(row) for row in tx.execute(query.order_by(entries.c.id))]


def with_prefix(tx: sa.Connection, thread_id: str, prefix: str) -> list[Entry]:
    """Return the entries whose keys start with this prefix."""
    rows = tx.execute(_WITH_PREFIX, {"thread": thread_id, "prefix": prefix})
    return [_entry(row) for row in rows]


def find(tx: sa.Connection, thread_id: str, key: str) -> Entry | None:
    """Return the entry with this key."""
    row = _find(tx, thread_id, key)
    return _entry(row) if row else None


def last_turn(tx: sa.Connection, thread_id: str) -> list[Entry]:
    """Return the person's latest message, and the agent's last few entries since."""
    own = entries.select().where(entries.c.thread_id == thread_id).order_by(entries.c.id.desc())
    if (request := tx.execute(own.where(entries.c.role == "user").limit(1)).first()) is None:
        return []
    replies = own.where(
        entries.c.id > request.id, entries.c.role.in_(["assistant", "tool", "error"])
    )
    return [_entry(row) for row in [request, *reversed(tx.execute(replies.limit(5)).all())]]


def get(tx: sa.Connection, thread_id: str, entry_id: int) -> Entry | None:
    """Return the thread's entry with this id."""
    query = _ENTRIES.where(entries.c.thread_id == thread_id, entries.c.id == entry_id)
    row = tx.execute(query).first()
    return _entry(row) if row else None


def _row(
    tx: sa.Connection,
    thread_id: str,
    role: str,
    text: Text,
    key: str | None,
    by: str | None,
    details: dict[str, Any],
) -> dict[str, object]:
    row = {"thread_id": thread_id, "key": key or uuid.uuid4().hex, "role": role, "person": by}
    return {**row, **_content(tx, thread_id, text, details), "at": now()}


def _content(
    tx: sa.Connection, thread_id: str, text: Text, details: dict[str, Any]
) -> dict[str, object]:
    """Return the values of an entry's `text` and `details` columns, with secrets masked."""
    details = {name: value for name, value in details.items() if name != "event"}
    if isinstance(text, Event):
        details["event"] = events.to_json(text)
    return secrets.masked_entry(tx, thread_id, str(text), details)


def _find(tx: sa.Connection, thread_id: str, key: str) -> sa.Row[Any] | None:
    return next(iter(lookups.find(tx, entries, thread_id=thread_id, key=key)), None)


def _entry(row: sa.Row[Any]) -> Entry:
    return Entry(row.role, row.text, row.person, row.at, row.id, row.key, row.details)
