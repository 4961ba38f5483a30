"""Keeps each message of a thread once, however many checkpoints hold it.

A checkpoint would repeat the whole history, so storage would grow with the square of the turns.
Here each message is a row that points to the one before it, and a checkpoint names only the last.
"""

import hashlib
import sqlite3
from typing import Any

import sqlalchemy as sa
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from hitl.store.database import Database
from hitl.store.tables import messages

Row = tuple[str, bytes, bytes | None, str, bytes]  # as the columns of `messages`

_MARK = "__hitl_history__"

_last = messages.select().where(
    messages.c.thread_id == sa.bindparam("thread"), messages.c.digest == sa.bindparam("digest")
)
_walk = _last.add_columns(sa.literal(0).label("back")).cte(recursive=True)
_before = (messages.c.thread_id == _walk.c.thread_id) & (messages.c.digest == _walk.c.previous)
_walk = _walk.union_all(sa.select(messages, _walk.c.back + 1).where(_before))
_HISTORY = sa.select(_walk.c.type, _walk.c.body).order_by(_walk.c.back.desc())


class Histories(JsonPlusSerializer):
    """LangGraph's serializer, which puts the messages back into each checkpoint that it loads."""

    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database

    def split(self, thread_id: str, checkpoint: Checkpoint) -> tuple[Checkpoint, list[list[Row]]]:
        """The checkpoint with a mark in place of each list of messages, and those lists' rows."""
        values, histories = dict(checkpoint["channel_values"]), []
        for name, value in values.items():
            if type(value) is list and value and all(isinstance(m, BaseMessage) for m in value):
                histories.append(rows := self._rows(thread_id, value))
                values[name] = {_MARK: [thread_id, rows[-1][1]]}
        return {**checkpoint, "channel_values": values}, histories

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        loaded = super().loads_typed(data)
        values = loaded.get("channel_values") if isinstance(loaded, dict) else None
        for name, value in values.items() if isinstance(values, dict) else ():
            if isinstance(value, dict) and _MARK in value:
                loaded["channel_values"][name] = self._history(*value[_MARK])
        return loaded

    def _rows(self, thread_id: str, history: list[BaseMessage]) -> list[Row]:
        rows: list[Row] = []
        previous = None
        for message in history:
            kind, body = self.dumps_typed(message)
            digest = hashlib.sha256((previous or b"") + body).digest()[:16]
            rows.append((thread_id, digest, previous, kind, body))
            previous = digest
        return rows

    def _history(self, thread_id: str, digest: bytes) -> list[Any]:
        with self._database.read() as tx:
            rows = tx.execute(_HISTORY, {"thread": thread_id, "digest": digest}).all()
        if not rows:
            raise LookupError("The messages of this checkpoint are missing from the database.")
        load = super().loads_typed
        return [load((kind, body)) for kind, body in rows]


def keep(cursor: sqlite3.Cursor, rows: list[Row]) -> None:
    """Add the messages that are new. Once one is there, so are all before it."""
    for row in reversed(rows):
        if not cursor.execute(
            "INSERT OR IGNORE INTO hitl_messages VALUES (?,?,?,?,?)", row
        ).rowcount:
            return
