"""`interrupt_before` and `interrupt_after`. They have no payload, so the runtime makes one.

Nor do they take an answer: any resume goes on. The guard applies each call's edit or rejection.
"""

from dataclasses import dataclass
from typing import Any

from hitl.domain.decisions import (
    Decision,
)
from hitl.domain.events import Event
from hitl.domain.review import Action
from hitl.formats.base import Pause


@dataclass(frozen=True)
class Breakpoint:
    """A graph held before a node. `calls` are those that the guard will see."""

    node: str
    calls: list[dict[str, Any]]
    details: dict[str, Any]


def actions(pause: Pause) -> list[Action] | None:
    """Each call on its own, or else the step as a whole."""
    held = pause.value
    if not isinstance(held, Breakpoint):
        return None
    each = ["approve", "edit", "reject"]
    whole = Event("breakpoint")
    return [
        Action("tool", call["name"], args=call["args"], allowed=each, proposal=call["id"])
        for call in held.calls
    ] or [
        Action(
            "tool",
            held.node,
            str(whole),
            held.details,
            allowed=["approve", "reject"],
            description_event=whole,
        )
    ]


def answer(pause: Pause, decisions: list[Decision]) -> Any:
    """There is none."""
    return None
