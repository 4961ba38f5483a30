"""What every interrupt format is given, and what it must offer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from hitl.review import Action, Decision
from hitl.values import Schema


@dataclass(frozen=True)
class Pause:
    """One interrupt, with the state of the node that raised it."""

    value: Any
    response_schema: Schema | None = None
    state: Mapping[str, Any] = field(default_factory=dict)


class Format(Protocol):
    """A module that speaks one interrupt protocol."""

    def actions(self, pause: Pause) -> list[Action] | None:
        """What there is to decide, or None if the pause is in another format.

        Where the payload tells a tool call's id, that is the action's `proposal`.
        """

    def answer(self, pause: Pause, decisions: list[Decision]) -> Any:
        """The resume value for checked decisions, one for each action."""
