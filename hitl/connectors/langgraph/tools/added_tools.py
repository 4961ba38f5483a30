"""Looks into an agent's objects, without running them, for the tools that middleware adds.

`isinstance`, `getattr`, `vars` and iteration can all run a property or wake a lazy proxy, which
may open a connection or raise. These functions read only what an object already holds.

No tool node holds an added tool. If the middleware holds it or names it, it is found in the
middleware's code, so also after a restart. If the middleware builds it for each request, it is
seen as it is handed to `ModelRequest.override`, and remembered for that thread alone, since it
may describe one person's data.
"""

import gc
import inspect
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, TypeGuard, TypeVar

from langchain.agents.middleware import AgentMiddleware
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.config import get_config

from hitl.connectors.langgraph import patches

_T = TypeVar("_T")


def is_a(thing: object, cls: type[_T]) -> TypeGuard[_T]:
    """Return whether the object's real class is this one, whatever the object claims to be."""
    return cls in type(thing).__mro__


def attributes(thing: object) -> list[Any]:
    """Return the values of the object's own attributes."""
    if is_a(thing, type):
        return list(vars(type)["__dict__"].__get__(thing).values())
    if not type(thing).__dictoffset__:
        return []
    # The collector lists either the object's dictionary, or the values that would be in it.
    held = [part for part in gc.get_referents(thing) if part is not type(thing)]
    return [value for part in held for value in _values(part)]


def items(thing: object) -> list[tuple[Any, Any]]:
    """Return the items of a dict, or of the dicts inside another mapping. Otherwise nothing."""
    if is_a(thing, dict):
        return list(dict.items(thing))
    if type(thing) is MappingProxyType or is_a(thing, Mapping):  # type: ignore[type-abstract]
        held = gc.get_referents(thing)
        held += [value for part in held if type(part) is dict for value in _values(part)]
        return [item for part in held if is_a(part, dict) for item in dict.items(part)]
    return []


def elements(thing: object) -> list[Any]:
    """Return the elements of a list, a tuple or a set. Otherwise nothing."""
    kinds: tuple[Any, ...] = (list, tuple, set, frozenset)
    return next((list(kind.__iter__(thing)) for kind in kinds if is_a(thing, kind)), [])


def closed_over(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each variable that the function closes over."""
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that is not assigned yet
            yield name, cell.cell_contents


def named(function: FunctionType, module: ModuleType | None = None) -> dict[str, Any]:
    """Return the globals that the function names: those of its own module, or of this one."""
    known = function.__globals__ if module is None else object.__getattribute__(module, "__dict__")
    return {name: known[name] for name in _names(function.__code__) if name in known}


def _values(part: Any) -> list[Any]:
    return list(part.values()) if type(part) is dict else [part]


def _names(code: CodeType) -> list[str]:
    """Return the names that code uses, in its comprehensions too."""
    inner = (const for const in code.co_consts if isinstance(const, CodeType))
    return [*code.co_names, *(name for const in inner for name in _names(const))]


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
        yield from (value for _name, value in closed_over(thing))


def _references(thing: Any) -> Iterator[Any]:
    """Yield what a piece of middleware holds or names. Graphs, models and tools are not opened."""
    if issubclass(type(thing), Runnable | ModuleType):
        return
    yield from _enclosed(thing)
    if is_a(thing, MethodType):
        yield thing.__func__
    elif is_a(thing, FunctionType):
        for value in named(thing).values():
            if is_a(value, ModuleType):  # as in `plugins.give_leave`
                yield from named(thing, value).values()
            elif _is_tool(value) or not callable(value) or _package(value) == _package(thing):
                yield value  # the package keeps the search out of libraries
    else:
        yield from (value for _key, value in items(thing))
        yield from elements(thing)
        yield from attributes(thing)
        if is_a(thing, AgentMiddleware):
            yield from type(thing).__mro__[: type(thing).__mro__.index(AgentMiddleware)]


def _is_tool(thing: Any) -> bool:
    return issubclass(type(thing), BaseTool)


def _package(thing: Any) -> str:
    """Return the top package in which a function, a class or an object's class was written."""
    written = thing if issubclass(type(thing), FunctionType | type) else type(thing)
    return str(written.__module__).partition(".")[0]
