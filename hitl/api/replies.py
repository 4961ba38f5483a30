"""What the API answers with. These classes are also its OpenAPI schemas."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Self, TypeVar

from fastapi import Response

from hitl.domain import review as desk
from hitl.domain.values import plain
from hitl.fields.masking import SecretMask
from hitl.queries.view import View
from hitl.store import entries, records, threads
from hitl.threads import contexts

T = TypeVar("T")


def reply(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Python's own JSON, which keeps `10.0` and big integers, and can spell any text."""
    headers = {"Cache-Control": "no-store", **(headers or {})}
    return Response(json.dumps(plain(body)), status, headers, "application/json")


@dataclass(frozen=True)
class Action:
    """One thing to decide. Secrets are masked. For a question, `schema` describes the answer.

    `reenters` names the running tool that paused for this action, and will be entered again.
    """

    kind: desk.Kind
    name: str
    description: str
    args: dict[str, Any]
    schema: dict[str, Any] | None
    allowed: list[str]
    reenters: str | None

    @classmethod
    def of(cls, view: View, thread_id: str, action: desk.Action) -> Self:
        if action.kind == "question":
            args = view.masked(thread_id, action.args)
        else:
            args = SecretMask(action.schema, action.args, view.secrets(thread_id)).shown
        description = view.masked(thread_id, action.description)
        return cls(
            action.kind,
            action.name,
            description,
            args,
            action.schema,
            action.allowed,
            action.reenters,
        )


@dataclass(frozen=True)
class Review:
    """An open review, and how it stands for the caller."""

    id: str
    thread_id: str
    agent: str
    opened_at: datetime
    actions: list[Action]
    roles: list[str]
    approvals_needed: int
    approved_by: list[str]
    deadline: datetime | None
    for_me: bool

    @classmethod
    def of(cls, view: View, review: desk.Review) -> Self:
        standing = view.standing(review)
        return cls(
            id=review.id,
            thread_id=review.thread_id,
            agent=review.agent,
            opened_at=review.opened_at,
            actions=[Action.of(view, review.thread_id, action) for action in review.actions],
            roles=standing.roles,
            approvals_needed=standing.approvals,
            approved_by=standing.approved_by,
            deadline=standing.deadline,
            for_me=standing.for_them,
        )


@dataclass(frozen=True)
class Entry:
    """One line of a transcript."""

    role: entries.Role
    text: str
    by: str | None
    at: datetime


@dataclass(frozen=True)
class ThreadSummary:
    """A thread, as a list shows it."""

    id: str
    agent: str
    title: str | None
    started_by: str
    status: threads.Status
    updated_at: datetime
    rehearsal: bool

    @classmethod
    def of(cls, thread: threads.Thread) -> Self:
        shown = {name: getattr(thread, name) for name in cls.__dataclass_fields__}
        shown["rehearsal"] = bool(thread.rehearsal)
        return cls(**shown)


@dataclass(frozen=True)
class Thread:
    """A thread, its context with secrets masked, the end of its transcript, and its open review."""

    id: str
    agent: str
    title: str | None
    started_by: str
    status: threads.Status
    context: dict[str, Any]
    transcript: list[Entry]
    has_earlier: bool
    review: Review | None

    @classmethod
    def of(cls, view: View, thread_id: str, last: int) -> Self:
        seen = view.conversation(thread_id, last)
        said = [entry for line in seen.lines for entry in (line.entry, line.call) if entry]
        return cls(
            id=seen.thread.id,
            agent=seen.thread.agent,
            title=seen.thread.title,
            started_by=seen.thread.started_by,
            status=seen.thread.status,
            context=contexts.shown(view, seen.thread),
            transcript=[
                Entry(e.role, e.text, e.by, e.at) for e in sorted(said, key=lambda e: e.id)
            ],
            has_earlier=seen.has_earlier,
            review=Review.of(view, seen.review) if seen.review else None,
        )


@dataclass(frozen=True)
class Accepted:
    """The thread that was started, or that the message was queued on."""

    thread_id: str


@dataclass(frozen=True)
class Decided:
    """Unless `settled`, `review` waits for another person. After an edit it has a new id."""

    thread_id: str
    settled: bool
    review: Review | None


@dataclass(frozen=True)
class Record:
    """One decided action, and what came of it."""

    id: int
    thread_id: str
    review_id: str
    agent: str
    kind: str
    name: str
    args: dict[str, Any]
    asked_at: datetime
    by: str
    identity: records.Identity
    approvers: list[str]
    at: datetime
    decision: str
    edited_args: dict[str, Any] | None
    message: Any
    outcome: records.Outcome
    result: str | None
    starts: int | None

    @classmethod
    def of(cls, record: records.Record) -> Self:
        return cls(**{name: getattr(record, name) for name in cls.__dataclass_fields__})


@dataclass(frozen=True)
class Page(Generic[T]):
    """`next_offset` is null on the last page."""

    items: list[T]
    next_offset: int | None


@dataclass(frozen=True)
class Health:
    """The desk is open, and its database answers."""

    status: str = "ok"
