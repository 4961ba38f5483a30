"""Approval Desk: people approve, edit, reject or answer what a LangGraph agent proposes."""

from hitl.desk import Desk
from hitl.domain.review import Action, Review
from hitl.errors import (
    AlreadyDecided,
    DeskError,
    InvalidDecision,
    NotAllowed,
    NotFound,
    ThreadBusy,
)
from hitl.gates import gate
from hitl.guard.approval import require_approval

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
