"""Interrupt formats. Each turns a payload into actions, and decisions into its answer."""

from hitl.domain.review import StoredAction
from hitl.reviews.formats import choices, questions, requests
from hitl.reviews.formats.base import UNANSWERABLE, Format, RaisedInterrupt

__all__ = ["FORMATS", "UNANSWERABLE", "RaisedInterrupt", "read"]

# Tried in this order; the last takes anything. Stored reviews hold these names.
FORMATS = {
    "breakpoint": Format(requests.read_breakpoint, lambda interrupt, decisions: None),
    "middleware": Format(requests.read_middleware, requests.answer_middleware),
    "agent_inbox": Format(requests.read_agent_inbox, requests.answer_agent_inbox),
    "headless": Format(requests.read_headless, questions.answer_question),
    "elicitation": Format(questions.read_elicitation, questions.answer_elicitation),
    "copilotkit": Format(questions.read_copilotkit, questions.answer_question),
    "typed_question": Format(questions.read_typed_question, questions.answer_question),
    "choices": Format(choices.read_choices, choices.answer_choices),
    "flat_request": Format(requests.read_flat_request, requests.answer_flat_request),
    "deerflow": Format(requests.read_deerflow, requests.answer_deerflow),
    "question": Format(questions.read_question, questions.answer_question),
}


def read(interrupt: RaisedInterrupt) -> tuple[str, list[StoredAction]]:
    """Return the name of the interrupt's format, and its actions."""
    return next((name, found) for name, f in FORMATS.items() if (found := f.actions(interrupt)))
