"""The parts of an explanation that concern one value: warnings, sources and notes.

A `path` holds the keys and indices that lead to the value. An empty one means the whole action.
"""

from dataclasses import dataclass
from typing import Literal

from hitl.fields.shape import Path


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
