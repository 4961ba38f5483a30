"""Approval Desk: people approve, edit, reject or answer what a LangGraph agent proposes."""

from importlib import import_module
from typing import TYPE_CHECKING

from hitl.errors import (
    AlreadyDecided,
    DeskError,
    InvalidDecision,
    NotAllowed,
    NotFound,
    ThreadBusy,
    importing,
)

# These names load on first use, so that a command which needs no agent starts without LangChain.
_MODULES = {
    "Action": "hitl.domain.public",
    "Desk": "hitl.desk",
    "Review": "hitl.domain.public",
    "gate": "hitl.gates",
    "require_approval": "hitl.runs.guard.approval",
}

if TYPE_CHECKING:
    from hitl.desk import Desk
    from hitl.domain.public import Action, Review
    from hitl.gates import gate
    from hitl.runs.guard.approval import require_approval
else:

    def __getattr__(name: str) -> object:
        if name == "ui":
            return import_module("hitl.ui")
        if name not in _MODULES:
            raise AttributeError(f"module 'hitl' has no attribute {name!r}")
        with importing():
            return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})


__all__ = [
    "Action",
    "AlreadyDecided",
    "Desk",
    "DeskError",
    "InvalidDecision",
    "NotAllowed",
    "NotFound",
    "Review",
    "ThreadBusy",
    "gate",
    "require_approval",
]
