"""The legacy Agent Inbox protocol: one request or a list of them, always answered by a list."""

from collections.abc import Mapping
from typing import Any

from hitl.domain.decisions import Approve, Decision, Edit, Respond
from hitl.domain.review import StoredAction
from hitl.domain.values import plain, with_originals
from hitl.reviews.formats.base import RaisedInterrupt

SWITCHES = {
    "approve": "allow_accept",
    "edit": "allow_edit",
    "reject": "allow_ignore",
    "respond": "allow_respond",
}


def actions(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return one tool action for each request."""
    asked = requests(interrupt)
    return [_action(request) for request in asked] if all(map(_fits, asked)) else None


def answer(interrupt: RaisedInterrupt, decisions: list[Decision]) -> Any:
    """Return one response for each request. A rejection is `ignore`, and carries no reason."""
    pairs = zip(requests(interrupt), decisions, strict=True)
    return [_response(request["action_request"], decision) for request, decision in pairs]


def requests(interrupt: RaisedInterrupt) -> list[Any]:
    """Return the payload as a list of requests."""
    return list(interrupt.value) if isinstance(interrupt.value, list | tuple) else [interrupt.value]


def _fits(request: Any) -> bool:
    call = request.get("action_request") if isinstance(request, Mapping) else None
    return (
        isinstance(call, Mapping)
        and isinstance(call.get("action"), str)
        and isinstance(call.get("args") or {}, Mapping)
    )


def _action(request: Mapping[str, Any]) -> StoredAction:
    config = request.get("config")
    switches = config if isinstance(config, Mapping) else {}
    return StoredAction(
        kind="tool",
        name=request["action_request"]["action"],
        description=str(request.get("description") or ""),
        args=plain(request["action_request"].get("args") or {}),
        allowed=[kind for kind, name in SWITCHES.items() if switches.get(name)]
        or ["approve", "reject"],
    )


def _response(call: Mapping[str, Any], decision: Decision) -> dict[str, Any]:
    if isinstance(decision, Edit):
        args = with_originals(decision.args, call.get("args"))
        return {"type": "edit", "args": {"action": call["action"], "args": args}}
    if isinstance(decision, Respond):
        return {"type": "response", "args": decision.message}
    return {"type": "accept" if isinstance(decision, Approve) else "ignore", "args": None}
