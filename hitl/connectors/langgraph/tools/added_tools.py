"""Finds the tools that middleware gives a model while the agent runs.

No tool node holds such a tool. If the middleware holds it or names it, it is found in the
middleware's code, so also after a restart. If the middleware builds it for each request, it is
seen as it is handed to `ModelRequest.override`, and remembered for that thread alone, since it
may describe one person's data.
"""

import functools
import inspect
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from types import CodeType, FunctionType
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.config import get_config

_MOST_OBJECTS = 5000
_MOST_THREADS = 256

_lock = threading.Lock()
# By thread, then by the tool's name, then by the name of the agent or subagent that was given it.
_offered: OrderedDict[str, dict[str, dict[str | None, BaseTool]]] = OrderedDict()


def watch() -> None:
    """Start noting the tools that middleware offers. Calling this again does nothing."""
    override = ModelRequest.override
    if getattr(override, "notes_tools", False):
        return

    @functools.wraps(override)
    def noting(request: ModelRequest[Any], **overrides: Any) -> ModelRequest[Any]:
        changed = override(request, **overrides)
        if "tools" in overrides:
            _remember(changed.tools)
        return changed

    noting.notes_tools = True  # type: ignore[attr-defined]
    ModelRequest.override = noting  # type: ignore[method-assign,assignment]


def offered(name: str, subagent: str | None, thread_id: str) -> BaseTool | None:
    """Return the tool of this name that middleware last offered on the thread, in this process."""
    with _lock:
        named = _offered.get(thread_id, {}).get(name, {})
        return named.get(subagent) or next(iter(named.values()), None)


def middleware_of(node: Any) -> list[AgentMiddleware[Any, Any]]:
    """Return the middleware whose hooks a node of `create_agent` calls."""
    hooks = [getattr(node, name, None) for name in ("func", "afunc")]
    return [thing for thing in _reachable(hooks, _enclosed) if isinstance(thing, AgentMiddleware)]


def held(name: str, middleware: Iterable[AgentMiddleware[Any, Any]]) -> BaseTool | None:
    """Return the tool of this name that the middleware can reach, unless there are several."""
    tools = (thing for thing in _reachable(middleware, _references) if isinstance(thing, BaseTool))
    named = [tool for tool in tools if tool.name == name]
    return named[0] if len(named) == 1 else None


def global_names(code: CodeType) -> list[str]:
    """Return the global names that code uses, in its comprehensions too."""
    inner = (const for const in code.co_consts if isinstance(const, CodeType))
    return [*code.co_names, *(name for const in inner for name in global_names(const))]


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
            with suppress(Exception):  # other people's objects may change or refuse to be read
                waiting.extend(islice(parts(thing), _MOST_OBJECTS))


def _enclosed(thing: Any) -> Iterator[Any]:
    """Yield what a function closes over, or the object of a method."""
    if inspect.ismethod(thing):
        yield thing.__self__
    elif inspect.isfunction(thing):
        yield from _closed_over(thing)


def _references(thing: Any) -> Iterator[Any]:
    """Yield what a piece of middleware holds or names. Graphs, models and tools are not opened."""
    if isinstance(thing, Runnable | str | bytes) or inspect.ismodule(thing):
        return
    if isinstance(thing, dict):
        yield from thing.values()
    elif isinstance(thing, list | tuple | set | frozenset):
        yield from thing
    elif inspect.ismethod(thing):
        yield from (thing.__self__, thing.__func__)
    elif inspect.isfunction(thing):
        yield from _closed_over(thing)
        names = global_names(thing.__code__)
        for value in (thing.__globals__.get(name) for name in names):
            if inspect.ismodule(value):  # as in `plugins.give_leave`
                yield from (vars(value).get(name) for name in names)
            elif (
                not callable(value) or isinstance(value, BaseTool) or _in_same_package(value, thing)
            ):
                yield value
    else:
        yield from getattr(thing, "__dict__", {}).values()
        if isinstance(thing, AgentMiddleware):
            yield from type(thing).__mro__[: type(thing).__mro__.index(AgentMiddleware)]


def _closed_over(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that is not assigned yet
            yield cell.cell_contents


def _in_same_package(helper: Any, function: FunctionType) -> bool:
    """Return whether both come from one package, which keeps the search out of libraries."""
    package = str(getattr(helper, "__module__", "")).partition(".")[0]
    return package == str(function.__module__).partition(".")[0]
