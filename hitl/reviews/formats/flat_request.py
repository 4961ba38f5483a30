"""The request of LangGraph's SQL tutorial: `action`, `args` and `description`, side by side.

It is a flattened Agent Inbox request and takes the same responses, except that a single request
gets its response without a list around it, and that no response means a rejection.
"""

from collections.abc import Mapping
from typing import Any

from hitl.domain.decisions import Decision, Reject
from hitl.domain.review import StoredAction
from hitl.reviews.formats import agent_inbox
from hitl.reviews.formats.base import UNANSWERABLE, RaisedInterrupt

_KEYS = {"action", "args", "description", "config"}
_ALLOW_ALL = dict.fromkeys(agent_inbox.SWITCHES.values(), True)


def actions(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return one tool action for each request."""
    # A bare `action` with `args` is also a common way to ask for a plain yes or no.
    if isinstance(interrupt.value, Mapping) and "description" not in interrupt.value:
        return None
    if not all(map(_fits, agent_inbox.requests(interrupt))):
        return None
    return agent_inbox.actions(_nested(interrupt))


def answer(interrupt: RaisedInterrupt, decisions: list[Decision]) -> Any:
    """Return the responses. Code that meets an unknown one may carry on, so none is invented."""
    if any(isinstance(decision, Reject) for decision in decisions):
        return UNANSWERABLE
    responses = agent_inbox.answer(_nested(interrupt), decisions)
    return responses[0] if len(responses) == 1 else responses


def _fits(request: Any) -> bool:
    return (
        isinstance(request, Mapping)
        and request.keys() <= _KEYS
        and isinstance(request.get("args"), Mapping)
        and isinstance(request.get("action"), str)
        and len(request["action"].split()) == 1
    )


def _nested(interrupt: RaisedInterrupt) -> RaisedInterrupt:
    """Return the same requests in Agent Inbox's shape."""
    flat = agent_inbox.requests(interrupt)
    return RaisedInterrupt([{"config": _ALLOW_ALL, **one, "action_request": one} for one in flat])
