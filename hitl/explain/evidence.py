"""Gathers what people and tools have said in a thread."""

import ast
import html
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal
from urllib.parse import unquote

import sqlalchemy as sa

from hitl.db import precedents, secrets, workspace
from hitl.domain.review import StoredReview
from hitl.domain.thread import Thread
from hitl.domain.values import plain, structured
from hitl.explain.arguments import scalars, words_of
from hitl.explain.effects import named_effect
from hitl.explain.explanation import Effect
from hitl.explain.previews.files import EarlierCall
from hitl.forms import readable

_LONGEST_LITERAL = 100_000
_REFUSAL = re.compile(
    r"^\W*(error|invalid|unknown|failed|cannot|unable|sorry|could ?n.t)\b"
    r"|\b(status\W+([45]\d\d|error)|(not|\w+n.t) (be )?(found|find|locate|exist)"
    r"|no (\w+ )?(such|match\w*|results?|records?|found|with|for))\b"
    r"|错误|不存在|找不到|未找到|没有",
    re.IGNORECASE,
)
_DASHES = re.compile("[\u2010-\u2013\u2212]")


def parse(text: str) -> Any:
    """Return the data in a result that is JSON or a Python literal, or None."""
    if (data := structured(text)) is not None:
        return data
    if text.lstrip().startswith(("{", "[", "(")) and len(text) <= _LONGEST_LITERAL:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return plain(ast.literal_eval(text.strip()))
    return None


@dataclass(frozen=True)
class Statement:
    """Something that a person wrote, or that a tool returned for `args`.

    The reason for a rejection may doubt a value as well as give it, so it has its own origin.
    """

    origin: Literal["person", "tool", "rejection"]
    name: str  # of the person or the tool
    text: str
    args: dict[str, Any] = field(default_factory=dict)
    succeeded: bool = True
    artifact: Any = None  # the structured content that came with a result

    @cached_property
    def effect(self) -> Effect:
        """What the tool's name says that it does."""
        return named_effect(self.name)

    def looks_up(self, key: str) -> bool:
        """Return whether this call may have asked about its argument `key`, and got an answer."""
        if not self.succeeded or self.effect not in ("reads", "unknown"):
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
    def lowered(self) -> str:
        """The searchable text in lower case."""
        return self.searchable.lower()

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
        elif "name" in entry.details and entry.details.get("state") != "not_run":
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
    text = "\n".join(message + edited)
    return Statement("rejection" if record.decision == "reject" else "person", record.by, text)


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
