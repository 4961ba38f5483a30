"""Interrupt formats: each module turns a payload into actions, and decisions into its answer."""

from hitl.formats import middleware, question
from hitl.formats.base import Format, Pause
from hitl.review import Action

__all__ = ["FORMATS", "Pause", "read"]

# Tried in this order; the last takes anything. Stored reviews hold these names.
FORMATS: dict[str, Format] = {
    "middleware": middleware,
    "question": question,
}


def read(pause: Pause) -> tuple[str, list[Action]]:
    """The name of the pause's format, and its actions."""
    return next((name, found) for name, f in FORMATS.items() if (found := f.actions(pause)))
