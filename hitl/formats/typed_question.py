"""A question with a `response_schema`."""

from dataclasses import replace

from hitl.domain.review import Action
from hitl.formats import question
from hitl.formats.base import Pause

answer = question.answer


def actions(pause: Pause) -> list[Action] | None:
    """The question, with the schema of its answer."""
    if not isinstance(pause.response_schema, dict) or not pause.response_schema:
        return None
    return [replace(action, schema=pause.response_schema) for action in question.actions(pause)]
