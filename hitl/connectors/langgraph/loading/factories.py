"""Calls an agent's factory, and keeps open what it opens."""

import asyncio
import atexit
import inspect
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any, NoReturn, Self

from langchain_core.runnables import Runnable
from langgraph.store.base import BaseStore

from hitl.connectors.langgraph import patches
from hitl.errors import SetupError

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
