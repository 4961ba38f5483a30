"""Lets a rehearsal read every LangGraph store, and change none.

What a rehearsal writes is kept with its thread, and laid over the store when it reads. The graph is
given such a view, but a node may also use a store that its module holds, or call a subgraph that
has its own. So the methods of all stores are wrapped too. Outside a rehearsal they work as before.
"""

import copy
import functools
import inspect
import math
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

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
    validate_op_namespace,
)
from langgraph.store.memory import InMemoryStore

from hitl.connectors.langgraph.persistence.saver import current_run
from hitl.connectors.langgraph.persistence.store import (
    DatabaseStore,
    Index,
    ThreadedStore,
    pack,
    search_among,
    unpack,
)
from hitl.db import store_items
from hitl.db.columns import now
from hitl.db.database import Database

Place = tuple[tuple[str, ...], str]  # a namespace and a key

_METHODS = ("batch", "get", "search", "put", "delete", "list_namespaces")
_ALL = 2**31 - 1

# The view that each running rehearsal was given, by its thread's id.
_rehearsing: "WeakValueDictionary[str, RehearsalStore]" = WeakValueDictionary()
# Set while a view itself uses the stores under it.
_in_view: ContextVar[bool] = ContextVar("hitl_in_store_view", default=False)


class RehearsalStore(ThreadedStore):
    """One rehearsal's view of a store."""

    def __init__(self, real: BaseStore, database: Database, thread_id: str) -> None:
        self.supports_ttl, self.ttl_config = real.supports_ttl, real.ttl_config
        self._real, self._database, self._thread_id = real, database, thread_id

    def over(self, real: BaseStore) -> "RehearsalStore":
        """Return the same rehearsal's view of another store."""
        return self if real is self._real else RehearsalStore(real, self._database, self._thread_id)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        for op in ops:
            validate_op_namespace(op)
        token = _in_view.set(True)
        try:
            results = [self._read(op) for op in ops]
            if puts := [op for op in ops if isinstance(op, PutOp)]:
                self._write(puts)
        finally:
            _in_view.reset(token)
        # A store in memory hands out the very values that it holds.
        return copy.deepcopy(results)

    def _write(self, puts: list[PutOp]) -> None:
        with self._database.write("store") as tx:
            for put in puts:
                value = None if put.value is None else pack(put.value)
                store_items.rehearse(tx, self._thread_id, _place(put), value, put.index, put.ttl)

    def _changes(self) -> dict[Place, Any]:
        """Return the row of each item that the rehearsal put, and `None` for each that is gone."""
        with self._database.read() as tx:
            rows = store_items.rehearsed(tx, self._thread_id)
        return {
            (tuple(row.namespace.split(".")), row.key): (
                None if row.value is None or (row.expires_at and row.expires_at <= now()) else row
            )
            for row in rows
        }

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            return self._get(op)
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, ListNamespacesOp):
            return self._list_namespaces(op)
        return None

    def _get(self, op: GetOp) -> Item | None:
        changes = self._changes()
        if _place(op) not in changes:
            return self._real.get(op.namespace, op.key, refresh_ttl=False)
        if (row := changes[_place(op)]) is None:
            return None
        times = {"created_at": row.created_at, "updated_at": row.updated_at}
        return Item(namespace=op.namespace, key=op.key, value=unpack(row.value), **times)

    def _search(self, op: SearchOp) -> list[SearchItem]:
        prefix, end = op.namespace_prefix, op.offset + op.limit
        changes = {at: row for at, row in self._changes().items() if at[0][: len(prefix)] == prefix}
        wide = op._replace(offset=0, limit=end + len(changes), refresh_ttl=False)
        real: Any = self._real.batch([wide])[0]
        puts = [PutOp(*at, unpack(row.value), row.indexed) for at, row in changes.items() if row]
        found = search_among(puts, wide, _index_of(self._real)) if puts else []
        found += [item for item in real if _place(item) not in changes]
        found.sort(key=lambda item: math.inf if item.score is None else -item.score)
        return list(found[op.offset : end])

    def _list_namespaces(self, op: ListNamespacesOp) -> Result:
        changes = self._changes()
        found = set(self._real.list_namespaces(limit=_ALL))
        for namespace in {at[0] for at, row in changes.items() if not row}:
            below = self._real.search(namespace, limit=_ALL, refresh_ttl=False)
            if all(_place(item) in changes for item in below if item.namespace == namespace):
                found.discard(namespace)
        found |= {at[0] for at, row in changes.items() if row}
        listing = InMemoryStore()
        listing.batch([PutOp(namespace, "", {}) for namespace in found])
        return listing.batch([op])[0]


def begin(store: BaseStore, database: Database, thread_id: str) -> RehearsalStore:
    """Return a rehearsal's view of its store. While the view exists, its runs change no store."""
    _wrap_methods(BaseStore)
    view = _rehearsing.get(thread_id)
    if view is None or view._database is not database:
        view = _rehearsing[thread_id] = RehearsalStore(store, database, thread_id)
    return view


def _wrap_methods(kind: type[object]) -> None:
    for name in (*_METHODS, *(f"a{name}" for name in _METHODS)):
        method = vars(kind).get(name)
        if inspect.isfunction(method) and not hasattr(method, "rehearsed"):
            setattr(kind, name, _through_view(name, method))
    for subclass in kind.__subclasses__():
        _wrap_methods(subclass)


def _through_view(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    def call(store: BaseStore, /, *args: Any, **kwargs: Any) -> Any:
        run = current_run.get()
        view = _rehearsing.get(run.thread_id) if run else None
        if view is None or _in_view.get() or isinstance(store, RehearsalStore):
            return method(store, *args, **kwargs)
        return getattr(view.over(store), name)(*args, **kwargs)

    async def acall(store: BaseStore, /, *args: Any, **kwargs: Any) -> Any:
        return await call(store, *args, **kwargs)

    wrapper = functools.wraps(method)(acall if inspect.iscoroutinefunction(method) else call)
    wrapper.rehearsed = True  # type: ignore[attr-defined]
    return wrapper


def _index_of(store: BaseStore) -> Index | None:
    if isinstance(store, DatabaseStore):
        return store.index
    declared = getattr(store, "index_config", None)  # as LangGraph's own stores call it
    return Index(declared["embed"], declared.get("fields")) if declared else None


def _place(item: Item | GetOp | PutOp) -> Place:
    return item.namespace, item.key
