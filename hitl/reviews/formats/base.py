"""What an interrupt format receives, and the functions that it must have."""

import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

from hitl.domain.decisions import Decision
from hitl.domain.review import StoredAction
from hitl.domain.values import Schema


class _Answer(enum.Enum):
    UNANSWERABLE = enum.auto()


UNANSWERABLE: Final = _Answer.UNANSWERABLE
"""What `Format.answer` returns when its protocol has no way to say the decision.

The code that asked must not be resumed. A tool that asked is not entered again, and its model is
told of the rejection. If a node asked, the turn ends.
"""


@dataclass(frozen=True)
class RaisedInterrupt:
    """One interrupt, with the state of the node that raised it."""

    value: Any
    response_schema: Schema | None = None
    state: Mapping[str, Any] = field(default_factory=dict)


class Format(NamedTuple):
    """The two functions of one interrupt protocol."""

    # Returns what there is to decide, or None if the interrupt is in another format. If the
    # payload gives a tool call's id, that is the action's `proposal`.
    actions: Callable[[RaisedInterrupt], list[StoredAction] | None]
    # Returns the resume value for one checked decision per action, or `UNANSWERABLE`.
    answer: Callable[[RaisedInterrupt, list[Decision]], Any]
