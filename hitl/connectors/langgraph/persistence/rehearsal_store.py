"""Lets a rehearsal read every LangGraph store, and change none.

What a rehearsal writes is kept with its thread, and laid over the store when it reads. The graph is
given such a view, but a node may also use a store that its module holds, or call a subgraph that
has its own. So the methods of all stores are wrapped too. Outside a rehearsal they work as before.
"""

import copy
import functools
import inspect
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
)

from hitl.connectors.langgraph.persistence import store_search
from hitl.connectors.langgraph.persistence.saver import current_run
from hitl.connectors.langgraph.persistence.store import DatabaseStore, ThreadedStore
from hitl.connectors.langgraph.persistence.store_search import Index
from hitl.store.database import Database
from hitl.store.graph.store_items import Namespace

_METHODS = ("batch", "get", "search", "put", "delete", "list_namespaces")
_DELETED = {"__hitl_deleted__": True}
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
        self._own = DatabaseStore(database, _index_of(real), thread_id=thread_id)

    def over(self, real: BaseStore) -> "RehearsalStore":
        """Return the same rehearsal's view of another store."""
        return self if real is self._real else RehearsalStore(real, self._database, self._thread_id)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        token = _in_view.set(True)
        try:
            results = [self._read(op) for op in ops]
            self._own.batch(
                op._replace(value=_DELETED, index=False) if op.value is None else op
                for op in ops
                if isinstance(op, PutOp)
            )
        finally:
            _in_view.reset(token)
        # A store in memory hands out the very values that it holds.
        return copy.deepcopy(results)

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            if own := self._own.get(op.namespace, op.key):
                return None if own.value == _DELETED else own
            return self._real.get(op.namespace, op.key, refresh_ttl=False)
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, ListNamespacesOp):
            return store_search.list_namespaces(self._namespaces(), op)
        return None

    def _search(self, op: SearchOp) -> list[SearchItem]:
        changed = {_key(item) for item in self._own.search(op.namespace_prefix, limit=_ALL)}
        end = op.offset + op.limit
        wide: Any = [op._replace(offset=0, limit=end + len(changed), refresh_ttl=False)]
        real: Any = self._real.batch(wide)[0]
        own: Any = self._own.batch(wide)[0] if changed else []
        found = [item for item in real if _key(item) not in changed]
        found += [item for item in own if item.value != _DELETED]
        return sorted(found, key=lambda item: store_search.best_first(item.score))[op.offset : end]

    def _namespaces(self) -> set[Namespace]:
        changes = self._own.search((), limit=_ALL)
        deleted = {_key(item) for item in changes if item.value == _DELETED}
        found = set(self._real.list_namespaces(limit=_ALL))
        for namespace in {namespace for namespace, _ in deleted}:
            below = self._real.search(namespace, limit=_ALL, refresh_ttl=False)
            if all(_key(item) in deleted for item in below if item.namespace == namespace):
                found.discard(namespace)
        return found | {item.namespace for item in changes if item.value != _DELETED}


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
    return Index("rehearsal", declared["embed"], declared.get("fields")) if declared else None


def _key(item: Item) -> tuple[Namespace, str]:
    return item.namespace, item.key
