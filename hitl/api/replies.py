"""The API's response bodies. These classes are also its OpenAPI schemas."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Self, TypeVar

from fastapi import Response

from hitl.desk import rows
from hitl.desk.rows import View
from hitl.domain import review as domain
from hitl.domain.public import Kind
from hitl.domain.records import Step
from hitl.domain.values import plain
from hitl.forms.masking import SecretMask

T = TypeVar("T")


def reply(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Return a JSON response. The standard encoder keeps `10.0`, big integers and any text."""
    headers = {"Cache-Control": "no-store", **(headers or {})}
    return Response(json.dumps(plain(body)), status, headers, "application/json")


@dataclass(frozen=True)
class Action:
    """One thing to decide. Secrets are masked. For a question, `schema` describes the answer.

    `reenters` names the running tool that paused for this action, and will be entered again.
    """

    kind: Kind
    name: str
    description: str
    args: dict[str, Any]
    schema: dict[str, Any] | None
    allowed: list[str]
    reenters: str | None

    @classmethod
    def of(cls, view: View, thread_id: str, action: domain.StoredAction) -> Self:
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
    """An open review, what the rules require of it, and whether it waits for the caller."""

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
    def of(cls, view: View, review: domain.StoredReview) -> Self:
        eligibility = view.eligibility(review)
        return cls(
            id=review.id,
            thread_id=review.thread_id,
            agent=review.agent,
            opened_at=review.opened_at,
            actions=[Action.of(view, review.thread_id, action) for action in review.actions],
            roles=eligibility.roles,
            approvals_needed=eligibility.approvals,
            approved_by=eligibility.approved_by,
            deadline=eligibility.deadline,
            for_me=eligibility.waits_for_them,
        )


@dataclass(frozen=True)
class ExplainedReview(Review):
    """A review, which may be closed, with one explanation for each action."""

    state: str
    explanations: list[rows.Explanation]

    @classmethod
    def of(cls, view: View, review: domain.StoredReview) -> Self:
        shown = vars(Review.of(view, review))
        return cls(**shown, state=review.state, explanations=view.explain_to_program(review))


@dataclass(frozen=True)
class Entry:
    """One line of a transcript."""

    role: rows.Role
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
    status: rows.Status
    updated_at: datetime
    rehearsal: bool

    @classmethod
    def of(cls, thread: rows.Thread) -> Self:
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
    status: rows.Status
    context: dict[str, Any]
    transcript: list[Entry]
    has_earlier: bool
    review: Review | None

    @classmethod
    def of(cls, view: View, thread_id: str, last: int) -> Self:
        conversation = view.conversation(thread_id, last)
        entries = [
            entry for line in conversation.lines for entry in (line.entry, line.call) if entry
        ]
        return cls(
            id=conversation.thread.id,
            agent=conversation.thread.agent,
            title=conversation.thread.title,
            started_by=conversation.thread.started_by,
            status=conversation.thread.status,
            context=view.context(conversation.thread),
            transcript=[
                Entry(e.role, e.text, e.by, e.at) for e in sorted(entries, key=lambda e: e.id)
            ],
            has_earlier=conversation.has_earlier,
            review=Review.of(view, conversation.review) if conversation.review else None,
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
    identity: rows.Identity
    approvers: list[str]
    at: datetime
    decision: str
    edited_args: dict[str, Any] | None
    message: Any
    outcome: rows.Outcome
    result: str | None
    starts: int | None
    asked_by: str | None
    edited_by: str | None
    warnings: list[str]
    steps: list[Step]

    @classmethod
    def of(cls, record: rows.Record) -> Self:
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
