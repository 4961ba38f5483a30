"""A question with a `response_schema`."""

from dataclasses import replace

from hitl.domain.review import StoredAction
from hitl.reviews.formats import question
from hitl.reviews.formats.base import RaisedInterrupt

answer = question.answer


def actions(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return the question, with the schema of its answer."""
    if not isinstance(interrupt.response_schema, dict) or not interrupt.response_schema:
        return None
    return [
        replace(action, schema=interrupt.response_schema) for action in question.actions(interrupt)
    ]
