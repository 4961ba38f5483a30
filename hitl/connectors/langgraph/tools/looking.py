"""Looks into an agent's objects without running any of their code.

`isinstance`, `getattr`, `vars` and iteration can all run a property or wake a lazy proxy, which
may open a connection or raise. These functions read only what an object already holds.
"""

import gc
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, TypeGuard, TypeVar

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
