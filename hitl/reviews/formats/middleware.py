"""`HumanInTheLoopMiddleware`, batched and per call, also as LangChain.js and 0.x spell it."""

import re
from collections.abc import Mapping
from typing import Any

from hitl.domain.decisions import DECISION_TYPES, Decision, DecisionDict, Edit
from hitl.domain.review import StoredAction
from hitl.domain.values import Schema, plain, with_originals
from hitl.reviews.formats.base import RaisedInterrupt

_DEFAULT_PREFIX = "Tool execution requires approval"


def actions(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return one tool action for each request."""
    value = interrupt.value
    if not isinstance(value, Mapping):
        return None
    if value.get("type") == "tool_approval" and _is_request(value):
        allowed, schema = _per_call_rules(interrupt.response_schema or {})
        return [_action(value, allowed, schema)]
    requests = _get(value, "action_requests")
    if not isinstance(requests, list) or not all(map(_is_request, requests)):
        return None
    configs = [c for c in _get(value, "review_configs") or [] if isinstance(c, Mapping)]
    found = []
    for position, request in enumerate(requests):
        # Position first: two calls of one tool may be reviewed under different rules.
        candidates = [*configs[position : position + 1], *configs]
        config = next((c for c in candidates if _get(c, "action_name") == request["name"]), {})
        allowed, schema = _get(config, "allowed_decisions"), _get(config, "args_schema")
        found.append(_action(request, allowed, schema))
    return found


def answer(interrupt: RaisedInterrupt, decisions: list[Decision]) -> Any:
    """Return the decisions, with the same style of keys as the request."""
    if interrupt.value.get("type") == "tool_approval":
        return _in_request_style(decisions[0], interrupt.value, "edited_action")
    key = "edited_action" if "action_requests" in interrupt.value else "editedAction"
    pairs = zip(decisions, _get(interrupt.value, "action_requests"), strict=True)
    return {"decisions": [_in_request_style(decision, request, key) for decision, request in pairs]}


def _in_request_style(
    decision: Decision, request: Mapping[str, Any], edit_key: str
) -> DecisionDict:
    if not isinstance(decision, Edit):
        return decision.to_dict()
    key = _args_key(request)
    args = with_originals(decision.args, request.get(key))
    return {"type": "edit", edit_key: {"name": request["name"], key: args}}


def _get(mapping: Mapping[str, Any], name: str) -> Any:
    camel = re.sub(r"_(.)", lambda found: found[1].upper(), name)
    return mapping.get(name, mapping.get(camel))


def _args_key(request: Mapping[str, Any]) -> str:
    return "arguments" if "arguments" in request else "args"


def _is_request(request: Any) -> bool:
    return (
        isinstance(request, Mapping)
        and isinstance(request.get("name"), str)
        and isinstance(request.get(_args_key(request), {}), Mapping)
    )


def _action(request: Mapping[str, Any], allowed: Any, schema: Any) -> StoredAction:
    # The default description only repeats the call, in jargon.
    description = str(request.get("description") or "").split(f"\n\nTool: {request['name']}\n")[0]
    listed = [kind for kind in DECISION_TYPES if isinstance(allowed, list) and kind in allowed]
    return StoredAction(
        kind=request["kind"] if request.get("kind") in ("plan", "delivery") else "tool",
        name=request["name"],
        description=description.removeprefix(_DEFAULT_PREFIX).strip(),
        args=plain(request.get(_args_key(request), {})),
        schema=plain(schema) if isinstance(schema, Mapping) else None,
        allowed=listed or ["approve", "reject"],
        proposal=request.get("tool_call_id"),
    )


def _per_call_rules(schema: Schema) -> tuple[list[str], Schema | None]:
    """Return the allowed decisions and the tool's schema, from the schema of the answer."""
    definitions = schema.get("$defs", {})

    def part(node: Schema, *path: str) -> Schema:
        node = definitions.get(node.get("$ref", "").rpartition("/")[2], node)
        return part(node.get("properties", {}).get(path[0], {}), *path[1:]) if path else node

    allowed, args = [], None
    for branch in schema.get("oneOf") or schema.get("anyOf") or [schema]:
        allowed.append(part(branch, "type").get("const", ""))
        if found := part(branch, "edited_action", "args"):
            args = {**found, "$defs": {**definitions, **found.get("$defs", {})}}
    return allowed, args
