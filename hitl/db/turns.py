"""The model turns of a thread, subagents' included, and the mark that a tester gave each."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from hitl.db import lookups, secrets
from hitl.db.tables import turns
from hitl.errors import NotFound
from hitl.i18n import _


@dataclass(frozen=True)
class ModelTurn:
    """One model turn. `key` is the id of its message, and `at` is when it ended."""

    thread_id: str
    key: str
    at: datetime
    seconds: float
    node: str
    subagent: str | None
    message: dict[str, Any]
    good: bool | None = None
    note: str | None = None
    marked_by: str | None = None


def add(tx: sa.Connection, turn: ModelTurn) -> None:
    """Add a model turn, unless it is there."""
    lookups.put(tx, turns, vars(turn))


def rewrite(tx: sa.Connection, thread_id: str, key: str, text: str) -> dict[str, Any]:
    """Give a model turn the text that the graph put in place of the model's.

    Return its message as it was, which is empty if there is no such turn.
    """
    found = lookups.find(tx, turns, thread_id=thread_id, key=key)
    if (was := dict(found[0].message) if found else {}) and was.get("text") != text:
        message = {**was, "text": text, "content": text, "additional_kwargs": {}}
        lookups.change(tx, turns, {"message": message}, thread_id=thread_id, key=key)
    return was


def of_thread(tx: sa.Connection, thread_id: str) -> list[ModelTurn]:
    """Return the thread's model turns in order, masked with the secrets that are known by now."""
    rows = tx.execute(turns.select().filter_by(thread_id=thread_id).order_by(turns.c.at)).all()
    messages = secrets.masked(tx, thread_id, [row.message for row in rows])
    return [ModelTurn(**{**r._asdict(), "message": m}) for r, m in zip(rows, messages, strict=True)]


def mark(tx: sa.Connection, thread_id: str, key: str, good: bool, note: str, by: str) -> None:
    """Mark a model turn as good or bad."""
    update = turns.update().filter_by(thread_id=thread_id, key=key)
    if not tx.execute(update.values(good=good, note=note, marked_by=by)).rowcount:
        raise NotFound(_("There is no such turn."))
