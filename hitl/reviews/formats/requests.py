"""The formats that ask about calls or a plan: middleware, Agent Inbox, breakpoints and others.

A breakpoint has no payload and takes no answer: its decisions go into the graph's state. A flat
request takes Agent Inbox's responses, but a single one without a list around it, and has no way to
say a rejection.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import json_repair

from hitl.domain.decisions import (
    DECISION_TYPES,
    Approve,
    Decision,
    DecisionDict,
    Edit,
    Reject,
    Respond,
)
from hitl.domain.events import Event
from hitl.domain.review import StoredAction
from hitl.domain.values import Schema, plain, with_originals
from hitl.reviews.formats.base import UNANSWERABLE, RaisedInterrupt

SWITCHES = {
    "approve": "allow_accept",
    "edit": "allow_edit",
    "reject": "allow_ignore",
    "respond": "allow_respond",
}


def read_agent_inbox(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return one tool action for each request."""
    asked = requests(interrupt)
    return [_inbox_action(request) for request in asked] if all(map(_fits, asked)) else None


def answer_agent_inbox(interrupt: RaisedInterrupt, decisions: list[Decision]) -> Any:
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


def _inbox_action(request: Mapping[str, Any]) -> StoredAction:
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


@dataclass(frozen=True)
class Breakpoint:
    """A graph that is paused before a node. `calls` are those that the guard will see."""

    node: str
    calls: list[dict[str, Any]]
    details: dict[str, Any]
    schema: Schema | None = None  # of the details, if they are a state that can be edited
    reason: str | None = None  # what the node said, if it has paused itself
    why_fixed: Event | None = None  # why its state cannot be edited


def read_breakpoint(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return one action for each call, or one for the whole step if it has no calls."""
    step = interrupt.value
    if not isinstance(step, Breakpoint):
        return None
    if step.calls:
        allowed = ["approve", "edit", "reject"]
        return [
            StoredAction(
                "tool", call["name"], args=call["args"], allowed=allowed, proposal=call["id"]
            )
            for call in step.calls
        ]
    event, allowed = step.why_fixed or Event("breakpoint"), ["approve", "reject"]
    if step.schema:
        event, allowed = Event("breakpoint_with_state"), ["approve", "edit", "reject"]
    if step.reason:
        event = Event("step_paused_itself", reason=step.reason, sentence=event)
    shown = step.node, str(event), step.details, step.schema, allowed
    return [StoredAction("tool", *shown, description_event=event)]


def read_headless(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return the call of a tool that has no body. The person's answer is its result."""
    value = interrupt.value
    is_tool = isinstance(value, Mapping) and value.get("type") == "tool"
    if not (is_tool and _is_request(call := value.get("tool_call"))):
        return None
    event, args = Event("left_call"), plain(call.get("args", {}))
    shown = call["name"], str(event), args, None, ["reject", "respond"]
    return [StoredAction("tool", *shown, proposal=call.get("id"), description_event=event)]


def read_deerflow(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return the plan as one action."""
    if not isinstance(interrupt.value, str) or interrupt.value != "Please Review the Plan.":
        return None
    plan = _plan(plain(interrupt.state.get("current_plan")))
    return [StoredAction("plan", "plan", args=plan, allowed=["approve", "respond"])]


def answer_deerflow(interrupt: RaisedInterrupt, decisions: list[Decision]) -> Any:
    """Return the prefix that the gate looks for, followed by any feedback."""
    [decision] = decisions
    return f"[EDIT_PLAN] {decision.message}" if isinstance(decision, Respond) else "[ACCEPTED]"


def _plan(kept: Any) -> dict[str, Any]:
    """Read the plan as DeerFlow will once it is accepted.

    The planner keeps its model's reply, or that whole message dumped as JSON. The reply may be
    fenced, slightly broken, or only the list of steps.
    """
    plan = _parsed(kept)
    if isinstance(plan, dict) and "content" in plan:
        plan = _parsed(_first_text(plan["content"]))
    if isinstance(plan, dict):
        return plan
    return {"steps": plan} if isinstance(plan, list) else {"plan": plan}


def _parsed(value: Any) -> Any:
    """Return the object, or the list of objects, that a text spells. Anything else is unchanged."""
    if not isinstance(value, str):
        return value
    try:
        found = plain(json_repair.loads(value))  # the library that DeerFlow reads it with
    except (ValueError, RecursionError):
        return value
    parts = found if isinstance(found, list) else [found]
    return found if found and all(isinstance(part, dict) for part in parts) else value


def _first_text(content: Any) -> Any:
    """Return the first text among a message's content blocks, or the content if it has none."""
    for block in content if isinstance(content, list) else []:
        if isinstance(block, dict):
            block = block.get("text" if block.get("type") == "text" else "content")
        if isinstance(block, str) and block.strip():
            return block
    return content


_DEFAULT_PREFIX = "Tool execution requires approval"


def read_middleware(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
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


def answer_middleware(interrupt: RaisedInterrupt, decisions: list[Decision]) -> Any:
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


_KEYS = {"action", "args", "description", "config"}
_ALLOW_ALL = dict.fromkeys(SWITCHES.values(), True)


def read_flat_request(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return one tool action for each request."""
    # A bare `action` with `args` is also a common way to ask for a plain yes or no.
    if isinstance(interrupt.value, Mapping) and "description" not in interrupt.value:
        return None
    if not all(map(_is_flat, requests(interrupt))):
        return None
    return read_agent_inbox(_nested(interrupt))


def answer_flat_request(interrupt: RaisedInterrupt, decisions: list[Decision]) -> Any:
    """Return the responses. Code that meets an unknown one may carry on, so none is invented."""
    if any(isinstance(decision, Reject) for decision in decisions):
        return UNANSWERABLE
    responses = answer_agent_inbox(_nested(interrupt), decisions)
    return responses[0] if len(responses) == 1 else responses


def _is_flat(request: Any) -> bool:
    return (
        isinstance(request, Mapping)
        and request.keys() <= _KEYS
        and isinstance(request.get("args"), Mapping)
        and isinstance(request.get("action"), str)
        and len(request["action"].split()) == 1
    )


def _nested(interrupt: RaisedInterrupt) -> RaisedInterrupt:
    """Return the same requests in Agent Inbox's shape."""
    flat = requests(interrupt)
    return RaisedInterrupt([{"config": _ALLOW_ALL, **one, "action_request": one} for one in flat])
