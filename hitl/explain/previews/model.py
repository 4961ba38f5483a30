"""The previews as plain data. Their sentences are already in the reader's language."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from hitl.explain.findings import ActionWarning
from hitl.fields.shape import Path

Effect = Literal["reads", "changes", "deletes", "sends", "unknown"]
Kind = Literal["sql", "shell", "file", "email", "message", "markdown", "code", "table", "none"]
Mark = Literal["same", "added", "removed"]

# What cannot be told may do anything, so only a certain deletion is graver.
_GRAVITY: tuple[Effect, ...] = ("reads", "changes", "sends", "unknown", "deletes")


def gravest(effects: Iterable[Effect]) -> Effect:
    """Return the gravest of the effects, or `unknown` if there is none."""
    return max(effects, key=_GRAVITY.index, default="unknown")


@dataclass(frozen=True)
class EarlierCall:
    """A call of the same thread that has run without an error."""

    name: str
    args: Mapping[str, Any]
    result: str


@dataclass(frozen=True, kw_only=True)
class Preview:
    """What one argument will do. A bare `Preview` only says why nothing more can be shown.

    `effect` is `None` when the preview only draws a value, and tells nothing about the action.
    """

    path: Path
    effect: Effect | None = None
    summary: str = ""
    warnings: tuple[ActionWarning, ...] = ()


@dataclass(frozen=True)
class Step:
    """One thing that a statement or a command does, as a sentence."""

    effect: Effect
    text: str


@dataclass(frozen=True, kw_only=True)
class StepsPreview(Preview):
    """SQL or a shell command, in plain words."""

    language: Literal["sql", "shell"]
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class DiffLine:
    """One line of a diff, in pieces that mark the changed words. A `gap` stands for many lines."""

    mark: Mark | Literal["gap"]
    pieces: tuple[tuple[str, Mark], ...]


@dataclass(frozen=True, kw_only=True)
class FilePreview(Preview):
    """An edit or a write. `replaces` is `None` when nothing shows whether the file exists."""

    file: str
    replaces: bool | None
    diff: tuple[DiffLine, ...]


@dataclass(frozen=True, kw_only=True)
class MessagePreview(Preview):
    """An email or a message, as its recipient will see it.

    `html` is safe to draw: it fetches nothing, and each link is text followed by its address.
    """

    headers: tuple[tuple[str, str], ...]
    html: str


@dataclass(frozen=True, kw_only=True)
class MarkdownPreview(Preview):
    """A document. `html` is as safe to draw as that of a message."""

    html: str


@dataclass(frozen=True, kw_only=True)
class CodePreview(Preview):
    """Source code. `language` is a name such as `python`, or empty."""

    code: str
    language: str


@dataclass(frozen=True, kw_only=True)
class TablePreview(Preview):
    """The first rows of a table. The summary says how many there are in all."""

    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
