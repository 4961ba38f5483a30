"""A LangGraph store in the desk's own database, which needs no database extension."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import islice
from typing import Any

import sqlalchemy as sa
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    validate_op_namespace,
)

from hitl.connectors.langgraph.persistence import store_search
from hitl.connectors.langgraph.persistence.store_search import Index
from hitl.store.database import Database
from hitl.store.graph import store_items

_SERDE = JsonPlusSerializer()


class ThreadedStore(BaseStore):
    """A store whose sync `batch` also serves async code."""

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))


class DatabaseStore(ThreadedStore):
    """The store of graphs that bring none. All agents of a desk share its items."""

    supports_ttl = True

    def __init__(
        self,
        database: Database,
        index: Index | None = None,
        ttl: TTLConfig | None = None,
        thread_id: str = store_items.SHARED,
    ) -> None:
        self.index = index
        self.ttl_config = ttl
        self._database = database
        self._thread_id = thread_id

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Answer the reads, and then make all the writes in one transaction."""
        ops = list(ops)
        for op in ops:
            validate_op_namespace(op)
        results = [self._read(op) for op in ops]
        if puts := [op for op in ops if isinstance(op, PutOp)]:
            self._write(puts)
        return results

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            return self._get(op)
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, ListNamespacesOp):
            with self._database.read() as tx:
                return store_search.list_namespaces(store_items.namespaces(tx, self._thread_id), op)
        return None

    def _get(self, op: GetOp) -> Item | None:
        with self._database.read() as tx:
            row = store_items.get(tx, self._thread_id, op.namespace, op.key)
        if row and op.refresh_ttl:
            self._refresh([row])
        return Item(**_fields(row)) if row else None

    def _search(self, op: SearchOp) -> list[SearchItem]:
        query = self.index.embed_query(op.query) if self.index and op.query else None
        by_meaning, end = query is not None, op.offset + op.limit

        def score(row: sa.Row[Any]) -> float | None:
            if query is not None and self.index and row.embedder == self.index.embedder:
                return store_search.similarity(query, row.vectors)
            return None

        with (
            self._database.read() as tx,
            closing(
                store_items.under(tx, self._thread_id, op.namespace_prefix, by_meaning)
            ) as rows,
        ):
            matching = (
                r for r in rows if not op.filter or store_search.matches(_value(r), op.filter)
            )
            found = [(row, score(row)) for row in islice(matching, None if by_meaning else end)]
        page = sorted(found, key=lambda pair: store_search.best_first(pair[1]))[op.offset : end]
        if op.refresh_ttl:
            self._refresh([row for row, _ in page])
        return [SearchItem(**_fields(row), score=score) for row, score in page]

    def _refresh(self, rows: list[sa.Row[Any]]) -> None:
        if expiring := [row for row in rows if row.ttl_minutes is not None]:
            with self._database.write("store") as tx:
                store_items.refresh(tx, expiring)

    def _write(self, puts: list[PutOp]) -> None:
        # The embedder may be slow, so it is asked before the transaction begins.
        contents = [None if put.value is None else self._content(put) for put in puts]
        with self._database.write("store") as tx:
            store_items.delete_expired(tx)
            for put, content in zip(puts, contents, strict=True):
                if content is None:
                    store_items.delete(tx, self._thread_id, put.namespace, put.key)
                else:
                    store_items.put(tx, self._thread_id, put.namespace, put.key, content, put.ttl)

    def _content(self, put: PutOp) -> dict[str, Any]:
        # Some of LangChain's own examples store plain text, which its SQL stores accept too.
        value = dict(put.value) if isinstance(put.value, Mapping) else put.value
        kind, body = _SERDE.dumps_typed(value)
        vectors = self.index.embed_item(put) if self.index else None
        embedder = self.index.embedder if self.index and vectors else None
        return {"type": kind, "value": body, "embedder": embedder, "vectors": vectors}


def _value(row: sa.Row[Any]) -> Any:
    return _SERDE.loads_typed((row.type, row.value))


def _fields(row: sa.Row[Any]) -> dict[str, Any]:
    return {
        "namespace": store_items.labels(row.namespace),
        "key": row.key,
        "value": _value(row),
        "created_at": row.created_at,
        "updated_at": row.updated_at,
    }
