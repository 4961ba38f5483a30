"""Gives a loaded graph what LangGraph's server would give it, and prepares it for one thread."""

import copy
import logging
import os
from collections.abc import Iterable
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.store.base import BaseStore, Op, Result

from hitl.connectors.langgraph.loading import bridges
from hitl.connectors.langgraph.loading.agent import LoadedGraph
from hitl.connectors.langgraph.loading.context import Graph
from hitl.connectors.langgraph.persistence import rehearsal_store
from hitl.connectors.langgraph.persistence.saver import DatabaseSaver
from hitl.connectors.langgraph.persistence.store import ThreadedStore
from hitl.db.database import Database
from hitl.domain.thread import Thread

log = logging.getLogger(__name__)

_STRICT = "LANGGRAPH_STRICT_MSGPACK"


async def hosted(graph: Graph, database: Database | None, store: BaseStore) -> Graph:
    """Return a copy of the graph with the desk's checkpointer, and this store if it has none."""
    bridges.install()
    # The graph's own `copy` would forget which classes strict deserialization may restore.
    graph = copy.copy(graph)
    graph.checkpointer = _saver(graph, database) if database else None
    graph.store = await _with_async(store if graph.store is None else graph.store)
    return graph


def graph_for(agent: LoadedGraph, thread: Thread) -> Graph:
    """Return the graph on which this thread runs. Keep a reference to it for the whole run."""
    if not thread.rehearsal or agent.graph.store is None:
        return agent.graph
    graph = copy.copy(agent.graph)
    graph.store = store_for(agent, agent.graph.store, thread)
    return graph


def store_for(agent: LoadedGraph, store: BaseStore, thread: Thread) -> BaseStore:
    """Return the store as this thread sees it. A rehearsal changes none of its items."""
    if not thread.rehearsal:
        return store
    view = rehearsal_store.begin(store, agent.saver.database, thread.id)
    return view if view is store else view.over(store)


def _saver(graph: Graph, database: Database) -> Any:
    serde = (
        graph.checkpointer.serde if isinstance(graph.checkpointer, BaseCheckpointSaver) else None
    )
    saver = DatabaseSaver(database, serde)
    is_strict = saver.with_allowlist([(__name__, "probe")]) is not saver
    if is_strict and isinstance(graph, CompiledStateGraph):
        # Compiling is the public way to have the classes of the graph's state allowed.
        return graph.builder.compile(saver).checkpointer
    if not (is_strict or serde) and os.environ.get(_STRICT, "").lower() in ("1", "true", "yes"):
        log.warning("%s has no effect: set it before the desk starts, not in an env file.", _STRICT)
    return saver


async def _with_async(store: BaseStore) -> BaseStore:
    """Return the store, with async methods added if it refuses them as `SqliteStore` does."""
    try:
        await store.abatch([])
    except NotImplementedError:
        return _SyncStore(store)
    except Exception as error:  # its server may be back before a run needs it
        log.warning("The store %s does not answer: %s", type(store).__name__, error)
    return store


class _SyncStore(ThreadedStore):
    def __init__(self, store: BaseStore) -> None:
        self.supports_ttl, self.ttl_config = store.supports_ttl, store.ttl_config
        self._store = store

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._store.batch(ops)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)
