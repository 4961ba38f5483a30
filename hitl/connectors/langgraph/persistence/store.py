"""The store that the desk gives to graphs: LangGraph's own, opened on the desk's database."""

import asyncio
import base64
import inspect
import logging
import math
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from datetime import UTC
from typing import Any, cast

import numpy as np
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    Op,
    PutOp,
    Result,
    SearchOp,
    TTLConfig,
    ensure_embeddings,
)
from langgraph.store.sqlite import SqliteStore

from hitl.connectors.langgraph import failures
from hitl.db.columns import storable
from hitl.db.database import Database
from hitl.runs import loop

log = logging.getLogger(__name__)

_SERDE = JsonPlusSerializer()
# The field that holds the whole of a value that JSON cannot hold.
_PACKED = "__hitl_packed__"


class _EmbedderFailed(Exception):
    """Tells the embedder's errors from the database's."""


class Index:
    """An embedder, and the fields of an item that it embeds."""

    def __init__(self, embed: Any, fields: Sequence[str] | None) -> None:
        is_async = inspect.iscoroutinefunction(embed) or inspect.iscoroutinefunction(
            type(embed).__call__
        )
        self._embeddings = ensure_embeddings(
            (lambda texts: loop.call(embed(texts))) if is_async else embed
        )
        # LangGraph's stores read the fields under different names.
        self.config: Any = {"embed": self._embed, "fields": fields, "text_fields": fields}

    def _embed(self, texts: list[str]) -> list[list[float]]:
        try:
            return [list(map(float, row)) for row in self._embeddings.embed_documents(texts)]
        except Exception as error:
            raise _EmbedderFailed(failures.detail(error)) from error


class ThreadedStore(BaseStore):
    """A store whose sync `batch` also serves async code."""

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))


class DatabaseStore(ThreadedStore):
    """The store of graphs that bring none. All agents of a desk share its items.

    Each batch has a connection of its own, so a slow embedder holds up nobody else.
    """

    supports_ttl = True

    def __init__(
        self, database: Database, index: Index | None = None, ttl: TTLConfig | None = None
    ) -> None:
        self.index = index
        self.ttl_config = ttl
        self._database = database

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        if not (ops := list(ops)):
            return []
        if self.index and any(isinstance(op, SearchOp) and op.query for op in ops):
            self._database.enable_vectors()
        with self._database.own_connection() as connection:
            return _answer(connection, self.index, ops)


def _opened(connection: Any, index: Index | None) -> BaseStore:
    config = index.config if index else None
    store: Any
    if isinstance(connection, sqlite3.Connection):
        # With an index, `setup` loads an extension, which many builds of Python cannot do. The
        # store needs only one function of it.
        SqliteStore(connection).setup()
        connection.create_function("vec_distance_cosine", 2, _cosine_distance, deterministic=True)
        # Each read says for itself whether it renews an item, but this store must be allowed to.
        store = SqliteStore(connection, index=config, ttl={"refresh_on_read": True})
        store.is_setup = True
    else:
        from langgraph.store.postgres import PostgresStore  # its libraries are optional

        store = PostgresStore(connection, index=config)
        store.setup()
    store.sweep_ttl()  # or it would return items that have expired
    return cast(BaseStore, store)


def _cosine_distance(one: bytes, other: bytes) -> float | None:
    if len(one) != len(other):
        return None
    a, b = np.frombuffer(one, np.float32), np.frombuffer(other, np.float32)
    return float(1 - a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1))


def _answer(connection: Any, index: Index | None, ops: list[Op]) -> list[Result]:
    store = _opened(connection, index)
    try:
        # Reads and writes go apart: SQLite does not wait for a lock once a transaction has read.
        found = iter([_read(store, op) for op in ops if not isinstance(op, PutOp)])
        if puts := [op for op in ops if isinstance(op, PutOp)]:
            store.batch(map(_packed, puts))
    except _EmbedderFailed as error:
        log.warning("The store's embedder failed, so the store went on without it: %s", error)
        return _answer(connection, None, ops)
    return [None if isinstance(op, PutOp) else next(found) for op in ops]


def _read(store: Any, op: Op) -> Any:
    if isinstance(op, GetOp):
        item = store.batch([op._replace(key=storable(op.key))])[0]
        return item and _unpacked(item)
    if not isinstance(op, SearchOp):
        return store.batch([op])[0]
    # A search by meaning ranks too few items to fill any page but the first.
    skipped = op.offset if op.query else 0
    wide = op._replace(offset=op.offset - skipped, limit=op.limit + skipped, refresh_ttl=False)
    items = store.batch([wide])[0][skipped:]
    if op.refresh_ttl and items:  # SQLite's search renews nothing while another connection writes
        store.batch([GetOp(item.namespace, item.key, refresh_ttl=True) for item in items])
    return [_unpacked(item) for item in items]


def search_among(puts: Iterable[PutOp], op: SearchOp, index: Index | None) -> Any:
    """Return what the search would find in a store that held only these items."""
    index = index if op.query else None
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.executescript("".join(SqliteStore.VECTOR_MIGRATIONS))
        _answer(connection, index, list(puts))
        return _answer(connection, index, [op])[0]


def _packed(put: PutOp) -> PutOp:
    return put._replace(key=storable(put.key), value=None if put.value is None else pack(put.value))


def _unpacked(item: Item) -> Item:
    item.value = unpack(item.value)
    item.created_at = item.created_at.replace(tzinfo=item.created_at.tzinfo or UTC)
    item.updated_at = item.updated_at.replace(tzinfo=item.updated_at.tzinfo or UTC)
    return item


def pack(value: Any) -> dict[str, Any]:
    """Return any value as a JSON object, which is all that LangGraph's stores hold.

    A JSON object stays as it is. Any other value is serialized whole, and those of its fields that
    are JSON stand beside it, for filters and the embedder.
    """
    if isinstance(value, Mapping):
        value = dict(value)
        fields = {k: v for k, v in value.items() if k != _PACKED and _is_json({k: v})}
        if len(fields) == len(value):
            return fields
    else:
        fields = {"value": value} if _is_json(value) else {}
    kind, body = _SERDE.dumps_typed(value)
    return {**fields, _PACKED: [kind, base64.b64encode(body).decode()]}


def unpack(stored: dict[str, Any]) -> Any:
    """Return the value that `pack` was given."""
    if _PACKED not in stored:
        return stored
    kind, body = stored[_PACKED]
    return _SERDE.loads_typed((kind, base64.b64decode(body)))


def _is_json(value: Any) -> bool:
    if type(value) is dict:
        return all(type(k) is str and _is_json(k) and _is_json(v) for k, v in value.items())
    if type(value) is list:
        return all(map(_is_json, value))
    if type(value) is str:
        return storable(value) == value
    if type(value) is float:
        return math.isfinite(value)
    return value is None or (type(value) in (bool, int) and abs(value) < 2**63)
