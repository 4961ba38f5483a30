"""Which agents a desk serves, and under which names."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import PurePath
from typing import Any

from hitl.errors import SetupError
from hitl.runtime.loading import split
from hitl.settings import Settings

_PLAIN_NAMES = ("agent", "graph", "app", "builder", "make_agent", "make_graph", "")


def sources(specs: Iterable[str], settings: Settings) -> dict[str, Any]:
    """Each agent that `specs` names, or else the built-in ones."""
    found: dict[str, Any] = {}
    for spec in list(specs) or _BUILT_IN:
        name = _name(spec)
        if name in found:
            raise SetupError(f"Two agents would both be called “{name}”. Rename one of them.")
        found[name] = partial(_BUILT_IN[spec], settings) if spec in _BUILT_IN else spec
    return found


def _name(spec: str) -> str:
    """Threads are stored under this name, so it does not depend on which others are served."""
    where, attribute = split(spec)
    if attribute not in _PLAIN_NAMES:
        return attribute
    return PurePath(where).name.removesuffix(".py")


def _office(settings: Settings) -> Any:
    from hitl.agents import office

    return office.build(settings)


_BUILT_IN: dict[str, Callable[[Settings], Any]] = {"office": _office}
