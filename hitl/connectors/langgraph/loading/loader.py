"""Turns a graph, a factory or `"file.py:attr"` into an agent that the desk can run."""

import asyncio
import atexit
import inspect
import logging
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn, Self

from langchain_core.embeddings import Embeddings
from langchain_core.runnables import Runnable, RunnableBinding
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from hitl import settings
from hitl.connectors.langgraph import failures, patches
from hitl.connectors.langgraph.connector import GraphAgent
from hitl.connectors.langgraph.loading import hosting, imports
from hitl.connectors.langgraph.loading.context import Graph
from hitl.connectors.langgraph.persistence.store import DatabaseStore, Index
from hitl.db.database import Database
from hitl.errors import SetupError
from hitl.textfiles import path_of

_CLOSING_SECONDS = 5
# Objects of these classes may be callable too.
_NOT_FACTORIES = (Runnable, AbstractContextManager, AbstractAsyncContextManager)
_BY_ANNOTATION = {"RunnableConfig": "config", "ServerRuntime": "runtime", "BaseStore": "store"}
_BY_NAME = {
    "config": "config",
    "cfg": "config",
    "": "config",
    "runtime": "runtime",
    "store": "store",
}


@dataclass(frozen=True)
class FactoryRuntime:
    """What a factory gets for a `ServerRuntime`. Its graph serves every thread and every user."""

    store: BaseStore
    access_context: str = "threads.create_run"
    user: None = None
    context: None = None

    @property
    def execution_runtime(self) -> Self:
        """Return this runtime, since the graph that the factory makes is going to run."""
        return self

    def ensure_user(self) -> NoReturn:
        """Raise, as LangGraph's server does when nobody is signed in."""
        raise PermissionError("The desk calls a factory once for all users, so it has no user.")


async def call_if_factory(source: Any, store: BaseStore) -> Any:
    """Return what a factory makes. Anything else is returned as it is."""
    with patches.configured(patches.with_store(store)):
        return await _make(source, store)


async def _make(source: Any, store: BaseStore) -> Any:
    # Sync code runs in a thread, because it may call `asyncio.run` itself.
    if callable(source) and not isinstance(source, _NOT_FACTORIES):
        source = await asyncio.to_thread(_call, source, store)
    if inspect.isawaitable(source):
        source = await source
    if isinstance(source, AbstractAsyncContextManager):
        return await _enter(source)
    if isinstance(source, AbstractContextManager):
        made = await asyncio.to_thread(source.__enter__)
        atexit.register(source.__exit__, None, None, None)
        return made
    return source


def _call(factory: Callable[..., Any], store: BaseStore) -> Any:
    """Call the factory with what its parameters ask for, by their annotations or their names."""
    offered = {"config": {"configurable": {}}, "runtime": FactoryRuntime(store), "store": store}
    signature = inspect.signature(factory)
    call = signature.bind_partial()
    for name, given in signature.parameters.items():
        if given.kind in (given.VAR_POSITIONAL, given.VAR_KEYWORD):
            continue
        annotated = (kind for word, kind in _BY_ANNOTATION.items() if word in str(given.annotation))
        wanted = next(annotated, None)
        if given.default is given.empty:
            if not (wanted := wanted or _BY_NAME.get(name.strip("_"))):
                raise SetupError(
                    f"its function needs “{name}”, but can be given only “config”, “runtime” "
                    "and “store”."
                )
            call.arguments[name] = offered[wanted]
        elif wanted and given.default is None:
            call.arguments[name] = offered[wanted]
    return factory(*call.args, **call.kwargs)


async def _enter(context: AbstractAsyncContextManager[Any]) -> Any:
    """Enter the context now and leave it at exit, both in one task, as MCP sessions require."""
    made = asyncio.get_running_loop().create_future()
    ending = asyncio.Event()

    async def hold() -> None:
        async with context as value:
            made.set_result(value)
            await ending.wait()

    async def leave() -> None:
        ending.set()
        await holder

    def at_exit() -> None:
        with suppress(Exception):  # the process is ending, and nobody is left to tell
            asyncio.run_coroutine_threadsafe(leave(), holder.get_loop()).result(_CLOSING_SECONDS)

    holder = asyncio.create_task(hold())
    await asyncio.wait([made, holder], return_when=asyncio.FIRST_COMPLETED)
    if holder.done():
        holder.result()
    atexit.register(at_exit)
    return made.result()


log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reference:
    """A `"file.py:attr"` or `"module:attr"`, its base folder, and the folders it imports from."""

    spec: str
    base: Path = Path()
    dependencies: tuple[Path, ...] = ()
    store: Mapping[str, Any] = field(default_factory=dict)  # as its `langgraph.json` declares it


async def load(
    name: str,
    source: Any,
    database: Database | None,
    store: BaseStore | None = None,
    model_timeout: float = settings.MODEL_TIMEOUT,
) -> GraphAgent:
    """Return the agent, or raise a `SetupError` of one line. The source may itself be that error.

    Without a database, the agent can be inspected but not run.
    """
    with _as_setup_error(name):
        if store is None:
            store = await asyncio.to_thread(_default_store, name, source, database)
        graph = await hosting.hosted(await _graph(source, store), database, store)
        return GraphAgent(name, graph, model_timeout)


def split(spec: str) -> tuple[str, str]:
    """Return the file or module, and the attribute. A Windows drive letter has a colon too."""
    where, colon, attribute = spec.rpartition(":")
    if colon and all(part.isidentifier() for part in attribute.split(".")):
        return where, attribute
    return spec, ""


@contextmanager
def _as_setup_error(name: str) -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise SetupError(f"Cannot load the agent “{name}”: {error}") from error
    # A client that fails to connect may cancel the task that it was opened in.
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        cause = f"{failures.detail(error)}{_user_line(error)}"
        raise SetupError(f"Cannot load the agent “{name}”: {cause}") from error


def _default_store(name: str, source: Any, database: Database | None) -> BaseStore:
    """Return the desk's store, with the index and expiry that the agent's project declares."""
    declared = source.store if isinstance(source, Reference) else {}
    index = _index(name, source) if declared.get("index") else None
    return DatabaseStore(database, index, declared.get("ttl")) if database else InMemoryStore()


def _index(name: str, project: Reference) -> Index | None:
    declared = project.store["index"]
    try:
        if not (spec := declared.get("embed")):
            raise SetupError("“store.index” has no “embed”.")
        in_file = split(spec)[0].endswith(".py")
        embed = _resolve(replace(project, spec=spec)) if in_file else spec
        if in_file and not (callable(embed) or isinstance(embed, Embeddings)):
            raise SetupError(f"{spec} is neither a function nor an Embeddings object.")
        return Index(embed, declared.get("fields"))
    except (Exception, SystemExit) as error:
        log.warning(
            "The store of the agent “%s” cannot search by meaning. Its embedder did not load: %s",
            name,
            error if isinstance(error, SetupError) else failures.detail(error),
        )
        return None


async def _graph(source: Any, store: BaseStore) -> Graph:
    if isinstance(source, SetupError):
        raise source
    if isinstance(source, str):
        source = Reference(source)
    if isinstance(source, Reference):
        # In a thread, because a module may call `asyncio.run` itself.
        source = await asyncio.to_thread(_resolve, source)
    source = await call_if_factory(source, store)
    if isinstance(source, RunnableBinding) and isinstance(source.bound, Pregel):
        if source.kwargs or source.config_factories:
            raise SetupError("it is wrapped with bound arguments or listeners. Name the graph.")
        source = source.bound.with_config(source.config)
    if isinstance(source, StateGraph):
        source = source.compile()
    if not isinstance(source, Pregel):
        raise SetupError(
            f"it is a {type(source).__name__}, not a LangGraph graph or a function that makes one."
        )
    return source


def _resolve(reference: Reference) -> Any:
    where, attribute = split(reference.spec)
    if all(part.isidentifier() for part in where.split(".")) and not where.endswith(".py"):
        module = imports.module(where, reference.dependencies)
    else:
        module = imports.file(reference.base / path_of(where), reference.dependencies)
    # `isinstance` would wake any lazy proxy among the module's variables.
    graphs = [k for k, v in vars(module).items() if issubclass(type(v), Pregel | StateGraph)]
    hint = f" It has {', '.join(graphs)}." if graphs else ""
    if not attribute:
        raise SetupError(f"name the graph too, as in {where}:{graphs[-1] if graphs else 'agent'}")
    found: Any = module
    for part in attribute.split("."):
        if not hasattr(found, part):
            raise SetupError(f"{where} has nothing named “{attribute}”.{hint}")
        found = getattr(found, part)
    return found


def _user_line(error: BaseException) -> str:
    """Return the last line of the user's own code that the error passed through."""
    package = Path(__file__).parents[__name__.count(".") - 1]
    libraries = (sys.prefix, sys.base_prefix, f"{package}{os.sep}", "<")
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
