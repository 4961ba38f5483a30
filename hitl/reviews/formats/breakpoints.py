"""`interrupt_before` and `interrupt_after`. They have no payload, so the connector makes one.

They take no answer either: any resume goes on. Edits and rejections go into the graph's state.
"""

from dataclasses import dataclass
from typing import Any

from hitl.domain.decisions import Decision
from hitl.domain.events import Event
from hitl.domain.review import StoredAction
from hitl.reviews.formats.base import RaisedInterrupt


@dataclass(frozen=True)
class Breakpoint:
    """A graph that is paused before a node. `calls` are those that the guard will see."""

    node: str
    calls: list[dict[str, Any]]
    details: dict[str, Any]


def actions(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return one action for each call, or one for the whole step if it has no calls."""
    step = interrupt.value
    if not isinstance(step, Breakpoint):
        return None
    if step.calls:
        allowed = ["approve", "edit", "reject"]
        return [
            StoredAction(
                "tool", call["name"], args=call["args"], allowed=allowed, proposal=call["id"]
            )
            for call in step.calls
        ]
    event, allowed = Event("breakpoint"), ["approve", "reject"]
    return [
        StoredAction(
            "tool", step.node, str(event), step.details, None, allowed, description_event=event
        )
    ]


def answer(interrupt: RaisedInterrupt, decisions: list[Decision]) -> Any:
    """Return None, since a breakpoint takes no answer."""
    return None
