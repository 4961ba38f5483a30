"""Interrupt formats. Each module turns a payload into actions, and decisions into its answer.

To add a format, write a module with the two functions of `base.Format` and list it in `FORMATS`.
"""

from hitl.domain.review import StoredAction
from hitl.reviews.formats import (
    agent_inbox,
    breakpoints,
    copilotkit,
    deerflow,
    elicitation,
    flat_request,
    middleware,
    question,
    typed_question,
)
from hitl.reviews.formats.base import UNANSWERABLE, Format, RaisedInterrupt

__all__ = ["FORMATS", "UNANSWERABLE", "RaisedInterrupt", "read"]

# Tried in this order; the last takes anything. Stored reviews hold these names.
FORMATS: dict[str, Format] = {
    "breakpoint": breakpoints,
    "middleware": middleware,
    "agent_inbox": agent_inbox,
    "elicitation": elicitation,
    "copilotkit": copilotkit,
    "typed_question": typed_question,
    "flat_request": flat_request,
    "deerflow": deerflow,
    "question": question,
}


def read(interrupt: RaisedInterrupt) -> tuple[str, list[StoredAction]]:
    """Return the name of the interrupt's format, and its actions."""
    return next((name, found) for name, f in FORMATS.items() if (found := f.actions(interrupt)))
