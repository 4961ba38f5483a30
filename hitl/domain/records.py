"""Audit records: one for each decided action, with what came of it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from hitl.domain import events
from hitl.domain.events import Event, Text
from hitl.domain.public import Kind

Outcome = Literal["queued", "started", "succeeded", "failed", "not_run", "unknown"]
Identity = Literal["verified", "self-declared", "rule"]
TextField = Literal["by", "description", "message", "result"]

# The fields that the hash chain covers, beside the two times. A change would break old chains.
_FACTS = (
    *("id", "by", "agent", "kind", "name", "description", "decision", "args", "edited_args"),
    *("message", "outcome", "result", "thread_id", "review_id", "position"),
    *("identity", "approvers"),
)


@dataclass(frozen=True)
class Decider:
    """Who made a decision. `approvers` names everyone who approved, if it was an approval."""

    by: Text
    identity: Identity
    approvers: list[str] = field(default_factory=list)
    reason: Event | None = None  # the event behind a rejection's message, if the desk wrote that


@dataclass(frozen=True)
class Record:
    """Who decided what, when, and with what outcome. Secrets are masked."""

    by: str
    at: datetime
    name: str
    decision: str
    args: dict[str, Any]
    edited_args: dict[str, Any] | None
    message: Any
    outcome: Outcome
    result: str | None
    identity: Identity
    approvers: list[str]
    id: int
    thread_id: str
    review_id: str
    position: int
    agent: str
    kind: Kind
    description: str
    asked_at: datetime
    proposal: str | None
    call_key: str | None
    rehearsal: bool
    starts: int | None = None  # how often its call was entered, if that was more than once
    events: dict[str, Any] | None = None  # as JSON, by field; read them with `stored`

    @property
    def people(self) -> str:
        """Everyone who decided, in English."""
        return " and ".join(self.approvers) or self.by

    @property
    def goes_on(self) -> bool:
        """Whether the decision lets something happen."""
        return lets_proceed(self.kind, self.decision)

    @property
    def was_taken_back(self) -> bool:
        """Whether the agent refused this decision, or no longer asked for it."""
        return bool(self.result) and (self.outcome == "not_run" or not self.call_key)

    @property
    def approved_args(self) -> dict[str, Any] | None:
        """The arguments that may run, or None if nothing may."""
        return {"approve": self.args, "edit": self.edited_args}.get(self.decision)

    def stored(self, name: TextField) -> Text:
        """Return a text field's event if the desk wrote that field, or else its text."""
        event: Event | None = events.from_json((self.events or {}).get(name))
        return event or getattr(self, name) or ""

    def show(self, name: TextField) -> str:
        """Return a text field, in the reader's language if the desk wrote it."""
        return events.show(self.stored(name))

    def facts(self) -> dict[str, Any]:
        """Return the record as JSON, for the hash chain and for exports."""
        times = {"at": self.at.isoformat(), "asked_at": self.asked_at.isoformat()}
        return {**{name: getattr(self, name) for name in _FACTS}, **times}


@dataclass(frozen=True)
class Filter:
    """Which records a reader wants. A field that is None matches every record."""

    thread_id: str | None = None
    person: str | None = None
    name: str | None = None
    decision: str | None = None
    outcome: str | None = None
    since: datetime | None = None
    until: datetime | None = None


def lets_proceed(kind: str, decision_type: str) -> bool:
    """Return whether such a decision lets an action of this kind happen."""
    return decision_type in ("approve", "edit") or (kind, decision_type) == ("question", "respond")
