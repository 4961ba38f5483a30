"""Gathers what people and tools have said in a thread, and finds records in it."""

import ast
import html
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal
from urllib.parse import unquote

import sqlalchemy as sa

from hitl.db import precedents, secrets, workspace
from hitl.domain.review import StoredReview
from hitl.domain.thread import Thread
from hitl.domain.values import plain, structured, title_of
from hitl.explain.arguments import scalars, word_set, words_of
from hitl.explain.effects import named_effect
from hitl.explain.previews.files import EarlierCall
from hitl.forms import readable
from hitl.forms.wording import exact_text
from hitl.i18n import _

_LONGEST_LITERAL = 100_000
_REFUSAL = re.compile(
    r"\b(error|invalid|unknown|failed|cannot|unable|sorry|status\W+[45]\d\d|could ?n.t"
    r"|(not|\w+n.t) (be )?(found|find|locate|exist)|no (\w+ )?(such"
    r"|match\w*|results?|records?|found|with|for))\b|错误|不存在|找不到|未找到|没有",
    re.IGNORECASE,
)
_MOST_FIELDS = 4
_FIELD_LENGTH = 60
_NAMES = word_set("name title subject summary description item")
_ID_KEYS = word_set("id uuid key number")


@dataclass(frozen=True)
class Mention:
    """A place where a result holds a value: an object, a table's row, or a list of ids."""

    holder: Any
    key: str  # the value's own key
    heading: str  # the key above the holder
    is_own: bool  # whether the value is the holder's own id, and not one that it refers to


def parse(text: str) -> Any:
    """Return the data in a result that is JSON or a Python literal, or None."""
    if (data := structured(text)) is not None:
        return data
    if text.lstrip().startswith(("{", "[", "(")) and len(text) <= _LONGEST_LITERAL:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return plain(ast.literal_eval(text.strip()))
    return None


def mentions(data: Any, matches: Callable[[Any], bool], key: str = "") -> Iterator[Mention]:
    """Yield each place in the data whose key or whole value `matches`."""
    if isinstance(data, dict):
        for position, (name, item) in enumerate(data.items()):
            if matches(name):
                yield Mention(item if isinstance(item, dict) else {key: item}, "id", key, True)
            if isinstance(item, dict | list):
                yield from mentions(item, matches, name)
            elif matches(item):
                # A record begins with its id. A mere pair is rather an entry about that id.
                is_first = position == 0 and (len(data) > 2 or not key)
                is_named = name.lower() in _ID_KEYS or f"{name.rpartition('_')[0]}s" == key
                yield Mention(data, name, key, is_first or is_named)
    elif isinstance(data, list):
        for item in data:
            if isinstance(item, dict | list):
                yield from mentions(item, matches, key if isinstance(item, dict) else "")
            elif matches(item):
                yield Mention(data, key, key, False)


def describe(mention: Mention, matches: Callable[[Any], bool], chosen: Collection[str]) -> str:
    """Return the holder's most telling fields. `chosen` has the action's own values.

    Of a nested object, such as prices by class, only the part that the action chose is shown.
    """
    if isinstance(mention.holder, list):
        if mention.heading:
            return _("Listed under “{heading}”", heading=title_of(mention.heading))
        return ", ".join(_short(cell) for cell in mention.holder[:6] if _is_scalar(cell))
    fields = {
        title_of(name).lower(): item
        for name, item in mention.holder.items()
        if item not in (None, "", [], {}) and not matches(item)
    }
    parts = list(_phrases(fields))
    nested = [
        f"{title_of(name)}, {title_of(part).lower()}: {_short(item[part])}"
        for name, item in fields.items()
        if isinstance(item, dict)
        for part in item
        if part.lower() in chosen and _is_scalar(item[part])
    ]
    flat = [(name, item) for name, item in fields.items() if _is_scalar(item)]
    flat.sort(key=lambda field: field[0].rpartition(" ")[2] in _ID_KEYS)
    parts += [f"{title_of(name)}: {_short(item)}".removeprefix(": ") for name, item in flat]
    parts = parts[: _MOST_FIELDS - len(nested[-1:])] + nested[-1:]
    text = " · ".join(parts)
    if mention.is_own or not text or mention.key.lower() == "email":
        return text
    # These fields are another thing's, and must not pass for a description of the value.
    if mention.heading:
        return _("Listed under “{heading}”", heading=title_of(mention.heading)) + f" ({text})"
    return _("Named in this record: {fields}", fields=text)


def _phrases(fields: dict[str, Any]) -> Iterator[str]:
    """Yield the fields that read well without a label, and take them out of `fields`."""
    card = fields["card"] if isinstance(fields.get("card"), dict) else fields
    if "brand" in card and (last := card.get("last four") or card.get("last4")):
        yield _("{brand} ending {digits}", brand=_short(card["brand"]).title(), digits=_short(last))
        fields.clear()
    if {"first name", "last name"} <= fields.keys():
        yield f"{_short(fields.pop('first name'))} {_short(fields.pop('last name'))}"
    for name in [name for name in fields if name in _NAMES]:
        item = fields.pop(name)
        parts = item.values() if isinstance(item, dict) else [item]
        if text := " ".join(_short(part) for part in parts if _is_scalar(part)):
            yield _short(text)
    if _is_scalar(fields.get("origin")) and _is_scalar(fields.get("destination")):
        start, end = _short(fields.pop("origin")), _short(fields.pop("destination"))
        yield _("{origin} to {destination}", origin=start, destination=end)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _short(value: Any) -> str:
    text = _(exact_text(value)) if isinstance(value, bool) else " ".join(str(value)[:200].split())
    text = re.sub(r"^(\d\d:\d\d):00\b", r"\1", text)
    text = text.replace("_", " ") if re.fullmatch(r"[a-z_]+", text) else text
    return text if len(text) <= _FIELD_LENGTH else text[: _FIELD_LENGTH - 1] + "…"


_DASHES = re.compile("[\u2010-\u2013\u2212]")


@dataclass(frozen=True)
class Statement:
    """Something that a person wrote, or that a tool returned for `args`."""

    origin: Literal["person", "tool"]
    name: str  # of the person or the tool
    text: str
    args: dict[str, Any] = field(default_factory=dict)
    succeeded: bool = True
    artifact: Any = None  # the structured content that came with a result

    def looks_up(self, key: str) -> bool:
        """Return whether this call asked for the record of its argument `key`, and found one."""
        if not self.succeeded or named_effect(self.name) != "reads":
            return False
        if {"query", "q", "pattern", "text"}.intersection(words_of(key)):
            return False
        if self.data is None:
            return len(self.text.split()) > 3 and not _REFUSAL.search(self.text)
        asked = [value for _key, value in scalars(self.args)]
        news = [(k, v) for k, v in scalars(self.data) if v and v not in asked]
        return len(news) > 1 and not any(_REFUSAL.search(f"{k} {v}"[:200]) for k, v in news[:3])

    @cached_property
    def data(self) -> Any:
        """The result as data, or None if it is only text."""
        found = parse(self.text) if self.origin == "tool" else None
        return self.artifact if found is None else found

    @cached_property
    def searchable(self) -> str:
        """The text, without the escapes that JSON may have put into it."""
        if (self.artifact or "\\" in self.text) and self.data is not None:
            return "\n".join([*(str(value) for _key, value in scalars(self.data)), self.text])
        return self.text

    @cached_property
    def folded(self) -> str:
        """The searchable text in lower case, and again with odd spellings of characters undone."""
        text = plain = self.searchable
        if self.origin == "tool":
            plain = unquote(html.unescape(text))
        if not plain.isascii():
            plain = _DASHES.sub("-", unicodedata.normalize("NFKC", plain))
        return (text if plain == text else f"{text}\n{plain}").lower()

    @cached_property
    def asked(self) -> str:
        """What the model passed to the tool."""
        return "\n".join(str(value) for _key, value in scalars(self.args)).lower()


@dataclass(frozen=True)
class Evidence:
    """A thread as it stood when a review opened, with its secrets masked."""

    statements: list[Statement]  # the tools' in order, and the people's in order
    files: dict[str, str] | None  # the text files in the graph's state
    has_unread_attachments: bool  # such as a picture, which the model may have read

    @cached_property
    def calls(self) -> list[EarlierCall]:
        """The calls that succeeded, oldest first."""
        done = [one for one in self.statements if one.origin == "tool" and one.succeeded]
        return [EarlierCall(one.name, one.args, one.text) for one in done]


def gather(tx: sa.Connection, thread: Thread, review: StoredReview, context: Any) -> Evidence:
    """Read the evidence for a review. `context` is the thread's, already masked."""
    given = {"user_id": thread.started_by, **context}
    statements = [Statement("person", thread.started_by, readable(given))]
    has_files = has_unread = False
    for entry in precedents.messages_and_results(tx, review):
        if entry.role == "user":
            texts, unread = _attachments(tx, thread.id, entry)
            has_unread = has_unread or unread
            statements += [Statement("person", entry.by or "", t) for t in [*texts, entry.text]]
        elif "name" in entry.details:
            name, args = entry.details["name"], entry.details.get("args")
            succeeded = entry.details.get("state") == "succeeded"
            args = args if isinstance(args, dict) else {}
            statements.append(
                Statement("tool", name, entry.text, args, succeeded, entry.details.get("data"))
            )
        has_files = has_files or "download" in entry.details
    typed = [_typed(record) for record in precedents.with_typing(tx, review)]
    files = workspace.texts(tx, thread.id) if has_files else None
    return Evidence([*typed, *statements], files, has_unread)


def _typed(record: precedents.Typed) -> Statement:
    """Return a reviewer's answer or reason, and the values that their edit brought in."""
    proposed = {value for _key, value in scalars(record.args)}
    edited = [readable({k: v}) for k, v in scalars(record.edited_args) if v not in proposed]
    message = [] if record.message is None else [readable(record.message)]
    return Statement("person", record.by, "\n".join(message + edited))


def _attachments(
    tx: sa.Connection, thread_id: str, entry: precedents.Said
) -> tuple[list[str], bool]:
    """Return the texts that were sent with a message, and whether anything else was."""
    if not entry.details.get("attached"):
        return [], False
    content = precedents.sent_content(tx, entry.key)
    blocks = content.get("messages") if isinstance(content, dict) else content
    if not isinstance(blocks, list):
        return [], True
    texts = [block["text"] for block in blocks if "text" in block]
    return secrets.masked(tx, thread_id, texts), len(texts) < len(blocks)
