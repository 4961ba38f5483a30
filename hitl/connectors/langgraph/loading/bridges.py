"""Lets the sync-only and the async-only parts of an agent call each other.

The desk runs every graph asynchronously, while a sync node or tool may call a subagent
synchronously. LangChain refuses a part that was written for the other way. During a run, sync code
gets a thread and async code gets the agents' loop, and both keep their context variables. Outside
a run nothing changes.
"""

import asyncio
import concurrent.futures
import contextvars
import functools
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.runnables.config import run_in_executor
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langgraph.prebuilt import ToolNode

from hitl.connectors.langgraph import patches
from hitl.connectors.langgraph.patches import FunctionNode, wrappers_of
from hitl.connectors.langgraph.persistence.saver import current_run
from hitl.runs import loop


@functools.cache
def install() -> None:
    """Put the bridges in place, once for the process."""
    for hook in ("wrap_model_call", "wrap_tool_call"):
        _bridge_hooks(hook)
    patches.around_invokes(_awaiting(_is_async_tool), _awaiting(_is_async_node), _off_the_loop)


async def _off_the_loop(ainvoke: Any, node: FunctionNode, /, *args: Any, **kwargs: Any) -> Any:
    if current_run.get() and _would_block_loop(node):
        return await _in_own_thread(functools.partial(node.invoke, *args, **kwargs))
    return await ainvoke(node, *args, **kwargs)


def _is_async_tool(tool: BaseTool) -> bool:
    return isinstance(tool, StructuredTool | Tool) and not tool.func and bool(tool.coroutine)


def _is_async_node(node: FunctionNode) -> bool:
    if isinstance(node, ToolNode):  # called synchronously, it would skip its async wrapper
        wrap, awrap = wrappers_of(node)
        return bool(awrap and not wrap)
    return node.func is None


def _would_block_loop(node: FunctionNode) -> bool:
    """Return whether LangGraph would run this node's sync hook on the loop itself."""
    if isinstance(node, ToolNode):
        wrap, awrap = wrappers_of(node)
        return bool(wrap and not awrap)
    return not node.afunc and isinstance(getattr(node.func, "__self__", None), AgentMiddleware)


def _awaiting(is_async_only: Callable[[Any], bool]) -> patches.Wrapper:
    """Return a wrapper of `invoke` that runs an async-only part on the agent's loop."""

    def bridged(invoke: Any, runnable: Any, /, *args: Any, **kwargs: Any) -> Any:
        if current_run.get() and is_async_only(runnable) and loop.can_wait():
            return loop.call(runnable.ainvoke(*args, **kwargs))
        return invoke(runnable, *args, **kwargs)

    return bridged


def _bridge_hooks(name: str) -> None:
    """Let middleware that defines only the sync or the async form of this hook run both ways."""
    default, adefault = getattr(AgentMiddleware, name), getattr(AgentMiddleware, f"a{name}")

    def call(refuse: Any, middleware: Any, request: Any, handler: Callable[[Any], Any]) -> Any:
        hook = getattr(middleware, f"a{name}")
        if (
            not (current_run.get() and loop.can_wait())
            or getattr(hook, "__func__", None) is adefault
        ):
            return refuse(middleware, request, handler)

        async def ahandler(request: Any) -> Any:
            return await _in_own_thread(functools.partial(handler, request))

        return loop.call(hook(request, ahandler))

    async def acall(
        arefuse: Any, middleware: Any, request: Any, handler: Callable[[Any], Any]
    ) -> Any:
        hook = getattr(middleware, name)
        if not current_run.get() or getattr(hook, "__func__", None) is default:
            return await arefuse(middleware, request, handler)
        return await _run_sync_hook(hook, request, handler)

    patches.around_missing_hooks(name, call, acall)


async def _run_sync_hook(
    hook: Callable[..., Any], request: Any, handler: Callable[[Any], Awaitable[Any]]
) -> Any:
    """Run a sync hook in a thread, with a sync `handler` that does its work on this loop."""
    here, outer = asyncio.get_running_loop(), contextvars.copy_context()
    tasks: list[asyncio.Task[Any] | None] = []
    ended = False

    async def handle(request: Any) -> Any:
        if ended:
            raise asyncio.CancelledError
        tasks.append(asyncio.current_task())
        return await handler(request)

    def sync_handler(request: Any) -> Any:
        # A hook may call this from a thread of its own, which lacks the run's context and guard.
        context = outer.copy()
        for variable, value in contextvars.copy_context().items():
            context.run(variable.set, value)
        try:
            return context.run(asyncio.run_coroutine_threadsafe, handle(request), here).result()
        except concurrent.futures.CancelledError:  # which a retry's `except Exception` would catch
            raise asyncio.CancelledError from None

    try:
        return await _in_own_thread(functools.partial(hook, request, sync_handler))
    finally:
        ended = True
        if unfinished := [task for task in tasks if task and task.cancel()]:
            await asyncio.wait(unfinished)


async def _in_own_thread(work: Callable[[], Any]) -> Any:
    """Run the work outside the loop's thread pool, since a hook waits for work that needs it."""
    thread = concurrent.futures.ThreadPoolExecutor(1, thread_name_prefix="hitl-hook")
    try:
        return await run_in_executor(thread, contextvars.copy_context().run, work)
    finally:
        thread.shutdown(wait=False)
