"""An explanation and its parts, as plain data whose sentences are in the reader's language.

A `path` holds the keys and indices that lead to a value. An empty one means the whole action.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from hitl.domain.review import StoredAction, StoredReview
from hitl.domain.values import title_of
from hitl.forms.shape import Path, infer
from hitl.i18n import _
from hitl.settings import ToolDisplay

Effect = Literal["reads", "changes", "deletes", "sends", "unknown"]
Kind = Literal["sql", "shell", "file", "email", "message", "markdown", "code", "table", "none"]
Mark = Literal["same", "added", "removed"]

# What cannot be told may do anything, so only a certain deletion is graver.
_GRAVITY: tuple[Effect, ...] = ("reads", "changes", "sends", "unknown", "deletes")


def gravest(effects: Iterable[Effect]) -> Effect:
    """Return the gravest of the effects, or `unknown` if there is none."""
    return max(effects, key=_GRAVITY.index, default="unknown")


@dataclass(frozen=True)
class ActionWarning:
    """Something that a reviewer should look at before approving.

    Among the codes are `check` (a team's rule or function), `from_content` (a recipient that only
    prose named), `destructive` (a command) and `opinion` (the judge model).
    """

    code: str
    path: Path
    text: str


def codes_of(warnings: Iterable[ActionWarning]) -> list[str]:
    """Return the warnings' codes, each of them once."""
    return list(dict.fromkeys(warning.code for warning in warnings))


@dataclass(frozen=True)
class Source:
    """Where a value came from: a person's words, or the record in a tool's result."""

    path: Path
    origin: Literal["person", "tool"]
    text: str
    name: str = ""  # the person's name, or the tool's title


@dataclass(frozen=True)
class Record:
    """What the tool `name` returned about the id at `path`: an object, or a look-up's result."""

    path: Path
    name: str
    data: Any
    id: str = ""
    title: str = ""  # the tool's
    asked: Mapping[str, Any] = field(default_factory=dict)  # the arguments of that call
    parent: dict[str, Any] | None = None  # the rest of the record that holds this one
    choices: Mapping[str, Any] = field(default_factory=dict)  # the records of its list, by id
    is_certain: bool = True  # False if it may be another thing that has the same id


@dataclass(frozen=True)
class Change:
    """An argument that differs from the field of the same name in a record."""

    path: Path
    before: Any
    after: Any


@dataclass(frozen=True)
class Note:
    """A value in plain words, such as a date with its weekday or an amount with its currency."""

    path: Path
    text: str


@dataclass(frozen=True, kw_only=True)
class Preview:
    """What one argument will do. A bare `Preview` only says why nothing more can be shown.

    `effect` is `None` when the preview only draws a value, and tells nothing about the action.
    `complete` is False when it leaves out a part that could change its meaning.
    """

    path: Path
    effect: Effect | None = None
    summary: str = ""
    warnings: tuple[ActionWarning, ...] = ()
    complete: bool = True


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
    `is_plain` says that the body is plain text, which looks the same in its field.
    """

    headers: tuple[tuple[str, str], ...]
    is_plain: bool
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


@dataclass(frozen=True)
class Explanation:
    """An action's effect, warnings and sources, in the reader's language with secrets masked."""

    title: str
    effect: Effect
    summary: str
    warnings: list[ActionWarning] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    previews: list[Preview] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    complete: bool = True  # False when the summary or a preview leaves out a part that matters
    guidance: str = ""  # the team's, in Markdown


Displays = Mapping[str, ToolDisplay]


def title(name: str, displays: Displays) -> str:
    """Return what a reviewer calls the tool or action of this name."""
    return (name in displays and displays[name].title) or _(title_of(name))


def labelled(review: StoredReview, displays: Displays) -> StoredReview:
    """Return the review for showing, with the operator's labels as titles in its schemas."""
    return replace(review, actions=[_action(action, displays) for action in review.actions])


def _action(action: StoredAction, displays: Displays) -> StoredAction:
    if action.kind == "question" or action.name not in displays:
        return action
    if not (labels := displays[action.name].labels):
        return action
    schema = action.schema or {}
    if not schema.get("properties") and not schema.keys() & {"$ref", "allOf", "anyOf", "oneOf"}:
        schema = {**schema, **infer([action.args])}
    return replace(action, schema=_titled(schema, labels))


def _titled(node: Any, labels: Mapping[str, str]) -> Any:
    if isinstance(node, list):
        return [_titled(item, labels) for item in node]
    if not isinstance(node, dict):
        return node
    copy = {key: _titled(item, labels) for key, item in node.items()}
    if isinstance(properties := copy.get("properties"), dict):
        for key in properties.keys() & labels.keys():
            if isinstance(properties[key], dict):
                properties[key]["title"] = labels[key]
    return copy
