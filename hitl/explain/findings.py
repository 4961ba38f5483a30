"""The parts of an explanation: effects, warnings, sources and notes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

# The keys and indices that lead to a value in an action's arguments. () is the whole action.
Path = tuple[str | int, ...]
Effect = Literal["reads", "changes", "deletes", "sends", "unknown"]

# An unknown part may do anything, so it outranks a read. A known change is still worth naming.
_BY_GRAVITY: tuple[Effect, ...] = ("reads", "unknown", "changes", "sends", "deletes")


@dataclass(frozen=True)
class ActionWarning:
    """Something that a reviewer should look at before approving."""

    code: str
    path: Path
    text: str


@dataclass(frozen=True)
class Source:
    """Where a value came from: a person's words, or the record in a tool's result."""

    path: Path
    origin: Literal["person", "tool"]
    text: str
    name: str = ""  # the person's name, or the tool's title


@dataclass(frozen=True)
class Note:
    """A value in plain words, such as a date with its weekday or an amount with its currency."""

    path: Path
    text: str


def gravest(effects: Iterable[Effect]) -> Effect:
    """Return the gravest of these effects, or "unknown" if there are none."""
    return max(effects, key=_BY_GRAVITY.index, default="unknown")
