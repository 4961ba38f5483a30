"""Keeps the secrets in a thread's arguments out of its transcript and its records.

They are remembered because a tool's result, its error or the model's reply may repeat them.
"""

from collections.abc import Iterable
from typing import TypeVar

import sqlalchemy as sa

from hitl.db import lookups
from hitl.db.tables import entries, secrets, threads
from hitl.forms.masking import scrub

T = TypeVar("T")

# The details that hold identifiers or encoded data, which masking would break.
_STRUCTURE = ("name", "state", "review", "record", "files", "pictures", "base64")


def learn(tx: sa.Connection, thread_id: str, texts: Iterable[str]) -> None:
    """Remember these secrets, and mask them in the thread's earlier entries and its title."""
    if not (texts := set(texts)) or not (new := texts - set(known(tx, thread_id))):
        return
    lookups.add(tx, secrets, *[{"thread_id": thread_id, "text": text} for text in new])
    _read_in(tx).pop(thread_id)
    for row in tx.execute(entries.select().where(entries.c.thread_id == thread_id)).all():
        masked = {"text": scrub(row.text, new), "details": _details(row.details, new)}
        if masked != {"text": row.text, "details": row.details}:
            tx.execute(entries.update().where(entries.c.id == row.id).values(masked))
    this = threads.c.id == thread_id
    title = tx.scalar(sa.select(threads.c.title).where(this))
    tx.execute(threads.update().where(this).values(title=scrub(title, new)))


def known(tx: sa.Connection, thread_id: str) -> list[str]:
    """Return the thread's secrets."""
    if thread_id not in (read := _read_in(tx)):
        read[thread_id] = [row.text for row in lookups.find(tx, secrets, thread_id=thread_id)]
    return list(read[thread_id])


def masked(tx: sa.Connection, thread_id: str, value: T) -> T:
    """Return a JSON value with the thread's secrets masked."""
    found = known(tx, thread_id) if value else []
    return scrub(value, found) if found else value


def masked_entry(
    tx: sa.Connection, thread_id: str, text: str, details: dict[str, object]
) -> dict[str, object]:
    """Return the text and details of a transcript entry, with the thread's secrets masked."""
    if found := known(tx, thread_id):
        text, details = scrub(text, found), _details(details, found)
    return {"text": text, "details": details}


def _read_in(tx: sa.Connection) -> dict[str, list[str]]:
    """Return the secrets that this transaction has read so far, by thread."""
    if tx.info.get("secrets read in") is not tx.get_transaction():  # `info` outlives it
        tx.info.update({"secrets read in": tx.get_transaction(), "secrets": {}})
    read: dict[str, list[str]] = tx.info["secrets"]
    return read


def _details(details: dict[str, object], found: Iterable[str]) -> dict[str, object]:
    return {k: v if k in _STRUCTURE else scrub(v, found) for k, v in details.items()}
