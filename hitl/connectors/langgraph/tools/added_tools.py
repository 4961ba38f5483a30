"""Finds the tools that middleware gives a model while the agent runs.

No tool node holds such a tool. If the middleware holds it or names it, it is found in the
middleware's code, so also after a restart. If the middleware builds it for each request, it is
seen as it is handed to `ModelRequest.override`, and remembered for that thread alone, since it
may describe one person's data.
"""

import inspect
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from types import FunctionType, MethodType, ModuleType
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.config import get_config

from hitl.connectors.langgraph import patches
from hitl.connectors.langgraph.tools import looking
from hitl.connectors.langgraph.tools.looking import is_a

_MOST_OBJECTS = 5000
_MOST_THREADS = 256

_lock = threading.Lock()
# By thread, then by the tool's name, then by the name of the agent or subagent that was given it.
_offered: OrderedDict[str, dict[str, dict[str | None, BaseTool]]] = OrderedDict()


def watch() -> None:
    """Start noting the tools that middleware offers. Calling this again does nothing."""
    patches.on_tools_offered(_remember)


def offered(name: str, subagent: str | None, thread_id: str) -> BaseTool | None:
    """Return the tool of this name that middleware last offered on the thread, in this process."""
    with _lock:
        named = _offered.get(thread_id, {}).get(name, {})
        return named.get(subagent) or next(iter(named.values()), None)


def middleware_of(node: Any) -> list[AgentMiddleware[Any, Any]]:
    """Return the middleware whose hooks a node of `create_agent` calls."""
    hooks = [inspect.getattr_static(node, name, None) for name in ("func", "afunc")]
    return [thing for thing in _reachable(hooks, _enclosed) if is_a(thing, AgentMiddleware)]


def held(name: str, middleware: Iterable[AgentMiddleware[Any, Any]]) -> BaseTool | None:
    """Return the tool of this name that the middleware can reach, unless there are several."""
    tools = filter(_is_tool, _reachable(middleware, _references))
    named: list[BaseTool] = [tool for tool in tools if tool.name == name]
    return named[0] if len(named) == 1 else None


def _remember(tools: Iterable[Any]) -> None:
    try:
        config = get_config()
    except RuntimeError:  # no graph is running
        return
    if (thread_id := config.get("configurable", {}).get("thread_id")) is None:
        return
    agent_name = config.get("metadata", {}).get("lc_agent_name")
    with _lock:
        known = _offered[str(thread_id)] = _offered.pop(str(thread_id), {})
        for tool in tools:
            if isinstance(tool, BaseTool):
                known.setdefault(tool.name, {})[agent_name] = tool
        if len(_offered) > _MOST_THREADS:
            _offered.popitem(last=False)


def _reachable(roots: Iterable[Any], parts: Callable[[Any], Iterable[Any]]) -> Iterator[Any]:
    """Yield each object that `parts` leads to from the roots once, the nearest first."""
    seen: dict[int, Any] = {}
    waiting = deque(roots)
    while waiting and len(seen) < _MOST_OBJECTS:
        if id(thing := waiting.popleft()) not in seen:
            seen[id(thing)] = thing
            yield thing
            waiting.extend(islice(parts(thing), _MOST_OBJECTS))


def _enclosed(thing: Any) -> Iterator[Any]:
    """Yield what a function closes over, or the object of a method."""
    if is_a(thing, MethodType):
        yield thing.__self__
    elif is_a(thing, FunctionType):
        yield from (value for _name, value in looking.closed_over(thing))


def _references(thing: Any) -> Iterator[Any]:
    """Yield what a piece of middleware holds or names. Graphs, models and tools are not opened."""
    if issubclass(type(thing), Runnable | ModuleType):
        return
    yield from _enclosed(thing)
    if is_a(thing, MethodType):
        yield thing.__func__
    elif is_a(thing, FunctionType):
        for value in looking.named(thing).values():
            if is_a(value, ModuleType):  # as in `plugins.give_leave`
                yield from looking.named(thing, value).values()
            elif _is_tool(value) or not callable(value) or _package(value) == _package(thing):
                yield value  # the package keeps the search out of libraries
    else:
        yield from (value for _key, value in looking.items(thing))
        yield from looking.elements(thing)
        yield from looking.attributes(thing)
        if is_a(thing, AgentMiddleware):
            yield from type(thing).__mro__[: type(thing).__mro__.index(AgentMiddleware)]


def _is_tool(thing: Any) -> bool:
    return issubclass(type(thing), BaseTool)


def _package(thing: Any) -> str:
    """Return the top package in which a function, a class or an object's class was written."""
    written = thing if issubclass(type(thing), FunctionType | type) else type(thing)
    return str(written.__module__).partition(".")[0]
