"""Calls an agent's factory, and keeps open what it opens."""

import asyncio
import atexit
import inspect
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, suppress
from typing import Any

from langchain_core.runnables import Runnable

from hitl.errors import SetupError
from hitl.runtime import loop

_CLOSING_SECONDS = 5
# These can be called too, but are not factories.
_MADE = (Runnable, AbstractContextManager, AbstractAsyncContextManager)


async def product(source: Any) -> Any:
    """What a factory makes. Anything else is returned as it is."""
    # Sync code runs beside the loop, because it may call `asyncio.run` itself.
    if callable(source) and not isinstance(source, _MADE):
        source = await asyncio.to_thread(_call, source)
    if inspect.isawaitable(source):
        source = await source
    if isinstance(source, AbstractAsyncContextManager):
        return await _enter(source)
    if isinstance(source, AbstractContextManager):
        made = await asyncio.to_thread(source.__enter__)
        atexit.register(source.__exit__, None, None, None)
        return made
    return source


def _call(factory: Callable[..., Any]) -> Any:
    signature = inspect.signature(factory)
    call = signature.bind_partial()
    for name, given in signature.parameters.items():
        gathers = given.kind in (given.VAR_POSITIONAL, given.VAR_KEYWORD)
        if given.default is given.empty and not gathers:
            is_config = name.strip("_") in ("config", "cfg", "")
            if not is_config and "RunnableConfig" not in str(given.annotation):
                raise SetupError(f"its function needs “{name}”, but can be given only “config”.")
            call.arguments[name] = {"configurable": {}}
    return factory(*call.args, **call.kwargs)


async def _enter(context: AbstractAsyncContextManager[Any]) -> Any:
    """Enter and leave in one lasting task: MCP sessions belong to the task that opened them."""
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
            asyncio.run_coroutine_threadsafe(leave(), loop.event_loop()).result(_CLOSING_SECONDS)

    holder = asyncio.create_task(hold())
    await asyncio.wait([made, holder], return_when=asyncio.FIRST_COMPLETED)
    if holder.done():
        holder.result()
    atexit.register(at_exit)
    return made.result()
