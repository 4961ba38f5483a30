"""MCP elicitation, as `langchain.mcp` raises it: a server asks for a form, or for a visit."""

from collections.abc import Mapping
from typing import Any

from hitl.domain.decisions import Approve, Decision, Respond
from hitl.domain.review import StoredAction
from hitl.domain.values import plain
from hitl.reviews.formats.base import RaisedInterrupt


def actions(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return one question for each request."""
    value = interrupt.value
    if not isinstance(value, Mapping) or value.get("type") != "mcp_elicitation":
        return None
    requests = value.get("requests")
    if not isinstance(requests, list) or not all(
        isinstance(request, Mapping) and "key" in request for request in requests
    ):
        return None
    return [_action(str(value.get("tool_name")), plain(request)) for request in requests]


def answer(interrupt: RaisedInterrupt, decisions: list[Decision]) -> Any:
    """Return one response under each request's key."""
    pairs = zip(interrupt.value["requests"], decisions, strict=True)
    return {"responses": {request["key"]: _response(decision) for request, decision in pairs}}


def _action(tool: str, request: dict[str, Any]) -> StoredAction:
    text = str(request.get("message") or "")
    if request.get("mode") == "url":
        details = {"address_to_visit": request.get("url")}
        return StoredAction("question", tool, text, details, allowed=["approve", "reject"])
    schema = request.get("requested_schema") or {"type": "object"}
    return StoredAction("question", tool, text, schema=schema, allowed=["reject", "respond"])


def _response(decision: Decision) -> dict[str, Any]:
    if isinstance(decision, Respond):
        return {"action": "accept", "content": decision.message}
    return {"action": "accept" if isinstance(decision, Approve) else "decline"}
