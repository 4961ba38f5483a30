"""`HumanInTheLoopMiddleware`, batched and per call."""

from collections.abc import Mapping
from typing import Any

from hitl.formats.base import Pause
from hitl.review import DECISION_TYPES, Action, Decision
from hitl.values import Schema, plain

_DEFAULT_PREFIX = "Tool execution requires approval"


def actions(pause: Pause) -> list[Action] | None:
    """One tool action for each request."""
    value = pause.value
    if not isinstance(value, Mapping):
        return None
    if value.get("type") == "tool_approval" and _is_request(value):
        allowed, schema = _per_call_rules(pause.response_schema or {})
        return [_action(value, allowed, schema)]
    requests = value.get("action_requests")
    if not isinstance(requests, list) or not all(map(_is_request, requests)):
        return None
    configs = [c for c in value.get("review_configs") or [] if isinstance(c, Mapping)]
    found = []
    for position, request in enumerate(requests):
        # Position first: two calls of one tool may be reviewed under different rules.
        candidates = [*configs[position : position + 1], *configs]
        config = next((c for c in candidates if c.get("action_name") == request["name"]), {})
        found.append(_action(request, config.get("allowed_decisions"), config.get("args_schema")))
    return found


def answer(pause: Pause, decisions: list[Decision]) -> Any:
    """The decisions as they are: ours are LangChain's."""
    if pause.value.get("type") == "tool_approval":
        return decisions[0]
    return {"decisions": decisions}


def _is_request(request: Any) -> bool:
    return (
        isinstance(request, Mapping)
        and isinstance(request.get("name"), str)
        and isinstance(request.get("args", {}), Mapping)
    )


def _action(request: Mapping[str, Any], allowed: Any, schema: Any) -> Action:
    # The default description only repeats the call, in jargon.
    description = str(request.get("description") or "").split(f"\n\nTool: {request['name']}\n")[0]
    listed = [kind for kind in DECISION_TYPES if isinstance(allowed, list) and kind in allowed]
    return Action(
        kind="tool",
        name=request["name"],
        description=description.removeprefix(_DEFAULT_PREFIX).strip(),
        args=plain(request.get("args", {})),
        schema=plain(schema) if isinstance(schema, Mapping) else None,
        allowed=listed or ["approve", "reject"],
        proposal=request.get("tool_call_id"),
    )


def _per_call_rules(schema: Schema) -> tuple[list[str], Schema | None]:
    """The allowed decisions and the tool's schema, which are told only by the answer's schema."""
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
