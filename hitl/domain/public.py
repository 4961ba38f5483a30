"""Reviews and actions as programs see them. `hitl` exports these two classes."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from hitl.domain.decisions import DECISION_TYPES
from hitl.domain.values import Schema, title_of

Kind = Literal["tool", "question", "plan", "delivery", "uncertain"]


@dataclass(frozen=True)
class Action:
    """One thing to decide. For a question, `schema` describes the answer."""

    kind: Kind
    name: str
    description: str = ""
    args: dict[str, Any] = field(default_factory=dict)
    schema: Schema | None = None
    allowed: list[str] = field(default_factory=lambda: list(DECISION_TYPES))
    # The running tool that paused for this action. Its code will run again from the top.
    reenters: str | None = None

    @property
    def title(self) -> str:
        """The name in plain words, such as "Send email"."""
        return title_of(self.name)


@dataclass(frozen=True)
class Review:
    """One pause: every interrupt open on a thread, as one ordered list of actions."""

    id: str
    thread_id: str
    actions: list[Action]
    agent: str
    opened_at: datetime
    approved_by: list[str]  # so far, where several people must approve
    escalated_to: list[str]  # the roles that a rule has passed the review on to
