"""CopilotKit's `copilotkit_interrupt`: a question, or an action's name and arguments, in a wrapper.

The wrapper also holds a message that repeats the question under a new id each time.
"""

from collections.abc import Mapping
from dataclasses import replace

from hitl.domain.review import StoredAction
from hitl.domain.values import title_of
from hitl.reviews.formats import question
from hitl.reviews.formats.base import RaisedInterrupt

_VALUE = "__copilotkit_interrupt_value__"

answer = question.answer


def actions(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return the question inside the wrapper."""
    if not isinstance(interrupt.value, Mapping) or _VALUE not in interrupt.value:
        return None
    value = interrupt.value[_VALUE]
    named = isinstance(value, Mapping) and value.keys() == {"action", "args"}
    [action] = question.actions(RaisedInterrupt(value["args"] if named else value))
    if named and not action.description:
        action = replace(action, description=title_of(str(value["action"])))
    elif named:
        action = replace(action, args={"action": title_of(str(value["action"])), **action.args})
    return [replace(action, schema=interrupt.response_schema or None)]
