"""A question with a `response_schema`."""

from dataclasses import replace

from hitl.domain.review import Action
from hitl.formats import question
from hitl.formats.base import Pause

answer = question.answer


def actions(interrupt: Pause) -> list[Action] | None:
    """Return the question, with the schema of its answer."""
    if not isinstance(interrupt.response_schema, dict) or not interrupt.response_schema:
        return None
    return [
        replace(action, schema=interrupt.response_schema) for action in question.actions(interrupt)
    ]
