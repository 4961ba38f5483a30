"""A thread, which is one conversation with one agent, with its transcript and its grants."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from hitl.domain import events
from hitl.domain.events import Event

Status = Literal["running", "waiting", "idle", "failed"]
# A "reusing" rehearsal repeats the result of a call that was made before. A "strict" one asks a
# person for every result.
Rehearsal = Literal["reusing", "strict"]
# The keys under which an agent learns who the requester is.
REQUESTER_KEYS = ("user_id", "langgraph_auth_user_id")
# The agent's name on the threads of programs that ask over HTTP, and of the gateway's callers.
PROGRAM, GATEWAY = "Another program", "MCP gateway"


@dataclass(frozen=True)
class Thread:
    """One conversation with one agent. `version` rises whenever a page has to redraw it."""

    id: str
    agent: str
    title: str | None
    started_by: str
    status: Status
    version: int
    partial_reply: str  # what the agent has written so far, while it runs
    updated_at: datetime
    rehearsal: Rehearsal | None
    parent_id: str | None
    context: dict[str, Any] | None = None
    start_key: str | None = None
    turn_id: str | None = None  # the id of the run that began its present turn
    requester: str | None = None  # whose message that was; None before the first
    requested_at: datetime | None = None

    @property
    def is_outside(self) -> bool:
        """Whether a program outside the desk comes here for approvals, so it takes no messages."""
        return self.agent in (PROGRAM, GATEWAY)

    @property
    def is_blank(self) -> bool:
        """Whether the thread has no message, title, context or key yet, and is not a branch."""
        return not (self.title or self.context or self.start_key or self.parent_id)


@dataclass(frozen=True)
class Grant:
    """A person's advance approval, for one thread, of its plans or of one tool's calls."""

    kind: str
    name: str
    by: str

    @classmethod
    def of(cls, tool: str | None, by: str) -> "Grant":
        """Return the grant for this tool, or for plans if no tool is named."""
        return cls("tool" if tool else "plan", tool or "", by)


Role = Literal["user", "assistant", "tool", "decision", "error"]


@dataclass(frozen=True)
class Entry:
    """One line of a transcript. Where the desk wrote it, `text` is in English."""

    role: Role
    text: str
    by: str | None
    at: datetime
    id: int
    key: str
    details: dict[str, Any]

    @property
    def event(self) -> Event | None:
        """The event behind `text`, if the desk wrote that."""
        event: Event | None = events.from_json(self.details.get("event"))
        return event

    def show(self) -> str:
        """Return a sentence of the desk's in the reader's language."""
        return events.show(self.event or self.text)
