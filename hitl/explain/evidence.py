"""Gathers what people and tools have said in a thread. The model's own words are left out."""

import html
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal
from urllib.parse import unquote

import sqlalchemy as sa

from hitl.db import precedents, secrets, workspace
from hitl.domain.review import StoredReview
from hitl.domain.thread import Thread
from hitl.explain import results
from hitl.explain.arguments import scalars
from hitl.explain.previews.files import EarlierCall
from hitl.forms import readable

_DASHES = re.compile("[\u2010-\u2013\u2212]")


@dataclass(frozen=True)
class Statement:
    """Something that a person wrote, or that a tool returned for `args`."""

    origin: Literal["person", "tool"]
    name: str  # of the person or the tool
    text: str
    args: dict[str, Any] = field(default_factory=dict)
    succeeded: bool = True

    @cached_property
    def data(self) -> Any:
        """The result as data, or None if it is only text."""
        return results.parse(self.text) if self.origin == "tool" else None

    @cached_property
    def searchable(self) -> str:
        """The text, without the escapes that JSON may have put into it."""
        if "\\" in self.text and self.data is not None:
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
            statements.append(Statement("tool", name, entry.text, args, succeeded))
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
