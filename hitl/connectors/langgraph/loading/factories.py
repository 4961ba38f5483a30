"""Calls the functions that make graphs: once, or for each run if they take its settings."""

import asyncio
import atexit
import inspect
import uuid
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    contextmanager,
    suppress,
)
from dataclasses import dataclass, field, replace
from typing import Any, Self

from langchain_core.runnables import Runnable, RunnableBinding
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from hitl.connectors.langgraph import failures, patches
from hitl.connectors.langgraph.connector import GraphAgent, GraphConnector
from hitl.connectors.langgraph.loading import hosting
from hitl.connectors.langgraph.loading.context import Graph
from hitl.connectors.langgraph.running.streaming import GraphStream
from hitl.connectors.langgraph.tools.discovery import Tool, Tools
from hitl.db.database import Database
from hitl.db.reviews import Origin
from hitl.domain.review import StoredAction, StoredReview
from hitl.domain.thread import REQUESTER_KEYS
from hitl.errors import SetupError
from hitl.runs.connector import Connector, NotResumed, RunContext

_CLOSING_SECONDS = 5
_MOST_THREADS = 128  # whose own tools are remembered
_NOBODY = "approval-desk"  # the user for whom a factory is called at start
# Objects of these classes may be callable too.
_NOT_FACTORIES = (Runnable, AbstractContextManager, AbstractAsyncContextManager)
_BY_ANNOTATION = {"RunnableConfig": "config", "ServerRuntime": "runtime", "BaseStore": "store"}
_BY_NAME = {"config": "config", "cfg": "config", "runtime": "runtime", "store": "store"}
# The event loop keeps only weak references to its tasks.
_holders: set[asyncio.Task[None]] = set()


class User(dict[str, Any]):
    """A thread's requester, whose fields are both keys and attributes, as on LangGraph's server."""

    def __init__(self, name: str) -> None:
        super().__init__(identity=name, display_name=name, is_authenticated=True, permissions=[])
        vars(self).update(self)


@dataclass(frozen=True)
class FactoryRuntime:
    """What a factory gets for a `ServerRuntime`, and the `configurable` of its config."""

    store: BaseStore
    configurable: Mapping[str, Any] = field(default_factory=dict)
    context: Any = None
    access_context: str = "threads.create_run"

    @property
    def execution_runtime(self) -> Self | None:
        """This runtime, unless the graph is only going to be looked at."""
        return self if self.access_context == "threads.create_run" else None

    @property
    def user(self) -> User:
        """The person who started the thread."""
        return User(self.configurable.get("langgraph_auth_user_id", _NOBODY))

    def ensure_user(self) -> User:
        """Return the user. Unlike a server, the desk always has one."""
        return self.user


class Making:
    """One call of a factory. A context that it returns is entered and left in the same task.

    MCP sessions require that. A source that is no factory is its own result.
    """

    def __init__(self, source: Any, runtime: FactoryRuntime) -> None:
        self._made: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._ending = asyncio.Event()
        self._holder = asyncio.create_task(self._hold(source, runtime))
        _holders.add(self._holder)
        self._holder.add_done_callback(_holders.discard)

    async def result(self) -> Any:
        """Return what the factory made, or raise its error."""
        await asyncio.wait([self._made, self._holder], return_when=asyncio.FIRST_COMPLETED)
        if not self._made.done():
            self._holder.result()
        return self._made.result()

    def end(self) -> None:
        """Have the context left, without waiting for that."""
        self._ending.set()
        if not self._made.done():
            self._holder.cancel()

    async def leave(self) -> None:
        """Leave the context."""
        self.end()
        await self._holder

    def leave_at_exit(self) -> None:
        """Keep the context open for as long as the process runs."""

        def at_exit() -> None:
            with suppress(Exception):  # the process is ending, and nobody is left to tell
                leaving = asyncio.run_coroutine_threadsafe(self.leave(), self._holder.get_loop())
                leaving.result(_CLOSING_SECONDS)

        if not self._holder.done():
            atexit.register(at_exit)

    async def _hold(self, source: Any, runtime: FactoryRuntime) -> None:
        config = patches.with_store(runtime.store)
        config["configurable"] |= runtime.configurable
        async with AsyncExitStack() as stack:
            stack.enter_context(patches.configured(config))
            # Sync code runs in a thread, because it may call `asyncio.run` itself.
            if _is_factory(source):
                source = await asyncio.to_thread(_call, source, runtime)
            if inspect.isawaitable(source):
                source = await source
            if isinstance(source, AbstractAsyncContextManager):
                self._made.set_result(await stack.enter_async_context(source))
            elif isinstance(source, AbstractContextManager):
                self._made.set_result(await asyncio.to_thread(stack.enter_context, source))
            else:
                self._made.set_result(source)
                return
            await self._ending.wait()


async def make_once(source: Any, store: BaseStore) -> Any:
    """Return what a factory makes, for the life of the process."""
    making = Making(source, FactoryRuntime(store))
    made = await making.result()
    making.leave_at_exit()
    return made


async def agent_of(
    name: str, source: Any, database: Database | None, store: BaseStore, model_timeout: float
) -> GraphAgent:
    """Return the agent for a graph, or for a factory of graphs."""
    if not (_is_factory(source) and {"config", "runtime"} & {*_parameters(source).values()}):
        graph = _as_graph(await make_once(source, store))
        return GraphAgent(name, await hosting.hosted(graph, database, store), model_timeout)
    runtime = FactoryRuntime(store, _identity(name, str(uuid.UUID(int=0)), _NOBODY))
    try:
        graph = await _sample(source, runtime)
    except Exception:  # it may need a run's context, but only then find all of its tools
        try:
            graph = await _sample(source, replace(runtime, access_context="assistants.read"))
        except (KeyError, ValueError) as error:
            raise SetupError(
                f"{failures.detail(error)}. Its factory is first called with no settings, to find "
                "its tools, so each setting needs a default."
            ) from error
    agent = FactoryAgent(name, await hosting.hosted(graph, database, store), model_timeout)
    agent.factory, agent.store = source, store
    # A factory may bind its config to the graph, and these values were made up.
    preset = agent.context.preset.items()
    agent.context.preset = {k: v for k, v in preset if runtime.configurable.get(k, ...) != v}
    return agent


class _ThreadTools(Tools):
    """The tools of the graph that was last made for each thread, or else of the first graph."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.by_thread: OrderedDict[str, Tools] = OrderedDict()

    def find(self, name: str, subagent: str | None, thread_id: str | None = None) -> Tool | None:
        if own := self.by_thread.get(thread_id or ""):
            return own.find(name, subagent, thread_id)
        return super().find(name, subagent, thread_id)


class FactoryAgent(GraphAgent):
    """An agent that gets a new graph for each run. Its first graph only describes it."""

    factory: Callable[..., Any]
    store: BaseStore

    def __init__(self, name: str, graph: Graph, model_timeout: float) -> None:
        super().__init__(name, graph, model_timeout)
        self.tools = self._thread_tools = _ThreadTools(graph)

    def connector(self, context: RunContext) -> Connector:
        return _FactoryConnector(self, context)

    async def for_run(self, made: Any, thread_id: str) -> GraphAgent:
        """Return the agent for what the factory has made for a run of this thread."""
        graph = await hosting.hosted(_as_graph(made), self.saver.database, self.store)
        if type(graph.store) is type(self.graph.store) is InMemoryStore:
            graph.store = self.graph.store  # a new one for each run would remember nothing
        agent = GraphAgent(self.name, graph, self.model_timeout)
        agent.build = self.build
        agent.add_reviews(self._added_reviews)
        known = self._thread_tools.by_thread
        known[thread_id] = agent.tools
        known.move_to_end(thread_id)
        if len(known) > _MOST_THREADS:
            known.popitem(last=False)
        return agent


class _FactoryConnector(GraphConnector):
    """Has the run's own graph made before it first does anything."""

    def __init__(self, agent: FactoryAgent, context: RunContext) -> None:
        super().__init__(agent, context)
        self._served = agent
        self._making: Making | None = None

    @contextmanager
    def connected(self) -> Iterator[None]:
        try:
            with super().connected():
                yield
        finally:
            if self._making:
                self._making.end()

    async def uncertain_calls(self) -> list[StoredAction]:
        await self._make_graph()
        return await super().uncertain_calls()

    async def start_turn(self) -> None:
        await self._make_graph()
        await super().start_turn()

    async def resume(self, review: StoredReview, origin: Origin) -> NotResumed | None:
        await self._make_graph()
        return await super().resume(review, origin)

    async def _make_graph(self) -> None:
        if self._making:
            return
        served, thread = self._served, self.context.thread
        given = _identity(served.name, thread.id, thread.started_by)
        given |= served.context.configurable(thread)
        store = hosting.store_for(served, served.store, thread)
        runtime = FactoryRuntime(store, given, served.context.for_run(thread))
        self._making = Making(served.factory, runtime)
        self._agent = await served.for_run(await self._making.result(), thread.id)
        self._stream = GraphStream(self._agent, self.context)


def _identity(agent: str, thread_id: str, user: str) -> dict[str, Any]:
    names = {"graph_id": agent, "assistant_id": agent, "thread_id": thread_id}
    return {**dict.fromkeys(REQUESTER_KEYS, user), **names}


async def _sample(factory: Any, runtime: FactoryRuntime) -> Graph:
    making = Making(factory, runtime)
    made = await making.result()
    await making.leave()
    return _as_graph(made)


def _as_graph(made: Any) -> Graph:
    if isinstance(made, RunnableBinding) and isinstance(made.bound, Pregel):
        if made.kwargs or made.config_factories:
            raise SetupError("it is wrapped with bound arguments or listeners. Name the graph.")
        made = made.bound.with_config(made.config)
    if isinstance(made, StateGraph):
        made = made.compile()
    if not isinstance(made, Pregel):
        raise SetupError(
            f"it is a {type(made).__name__}, not a LangGraph graph or a function that makes one."
        )
    return made


def _is_factory(source: Any) -> bool:
    return callable(source) and not isinstance(source, _NOT_FACTORIES)


def _parameters(factory: Callable[..., Any]) -> dict[str, str]:
    """Return which of "config", "runtime" and "store" each parameter asks for."""
    every = inspect.signature(factory).parameters.values()
    named = [one for one in every if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    found = {}
    for one in named:
        annotation, is_required = str(one.annotation), one.default is one.empty
        is_plain = one.annotation is one.empty or any(
            word in annotation.lower() for word in ("dict", "mapping", "any")
        )
        wanted = next((kind for word, kind in _BY_ANNOTATION.items() if word in annotation), None)
        by_name = _BY_NAME.get(one.name.strip("_") or "config")
        if not wanted and (is_required or (is_plain and by_name == "config")):
            wanted = by_name
        if not wanted and is_required and is_plain and len(named) == 1:
            wanted = "config"  # as LangGraph's server has it, whatever its name
        if wanted and (is_required or one.default in (None, {})):
            found[one.name] = wanted
        elif is_required:
            raise SetupError(
                f"its function needs “{one.name}”, but can be given only “config”, “runtime” "
                "and “store”."
            )
    return found


def _call(factory: Callable[..., Any], runtime: FactoryRuntime) -> Any:
    config = {"configurable": dict(runtime.configurable), "metadata": {}}
    offered = {"config": config, "runtime": runtime, "store": runtime.store}
    call = inspect.signature(factory).bind_partial()
    call.arguments.update({name: offered[kind] for name, kind in _parameters(factory).items()})
    return factory(*call.args, **call.kwargs)
