"""A scenario as it is replayed: the messages to send, and the actions to expect."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from hitl.lab.leeway import Leeway

# The key that marks a file as a scenario. `hitl_pytest` looks for it too.
MARKER = "hitl_scenario"
# The key that names a step, for each kind of action.
KEYS = {"tool": "call", "question": "question", "plan": "plan", "delivery": "delivery"}


@dataclass(frozen=True, eq=False)
class Step:
    """One action to expect. A question's `name` is its wording. If `args` is None, any match."""

    line: int
    kind: str
    name: str
    args: dict[str, Any] | None = None
    partial: bool = False
    decision: str | None = None  # a decision's type, or "stop"; None where nobody is asked
    message: Any = None
    changes: dict[str, Any] = field(default_factory=dict)
    removes: list[str] = field(default_factory=list)
    result: str | None = None
    failed: bool = False
    output: dict[str, Any] = field(default_factory=dict)  # what the result holds beside its text
    may_vary: dict[str, Leeway] = field(default_factory=dict)


@dataclass
class Exchange:
    """A message and the steps that follow. Groups come in order, and steps within one in any."""

    line: int
    message: Any
    attachments: dict[str, bytes] = field(default_factory=dict)
    sent_on: date | None = None
    groups: list[list[Step]] = field(default_factory=list)
    replies: list[tuple[int, str]] = field(default_factory=list)  # a line and the text to find
    reply_like: tuple[int, str] | None = None
    forbidden: list[Step] = field(default_factory=list)
    stops: bool = False
    may_fail: bool = False  # the run may fail once every step has come


@dataclass(frozen=True)
class Scenario:
    """The contents of one scenario file."""

    path: Path
    title: str
    agent: str
    agent_line: int
    exchanges: list[Exchange]
    context: dict[str, Any] | None = None
