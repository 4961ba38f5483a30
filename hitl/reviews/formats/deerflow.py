"""DeerFlow 1.x's plan gate: a fixed sentence, with the plan in the state. It has no rejection."""

from typing import Any

import json_repair

from hitl.domain.decisions import Decision, Respond
from hitl.domain.review import StoredAction
from hitl.domain.values import plain
from hitl.reviews.formats.base import RaisedInterrupt


def actions(interrupt: RaisedInterrupt) -> list[StoredAction] | None:
    """Return the plan as one action."""
    if not isinstance(interrupt.value, str) or interrupt.value != "Please Review the Plan.":
        return None
    plan = _plan(plain(interrupt.state.get("current_plan")))
    return [StoredAction("plan", "plan", args=plan, allowed=["approve", "respond"])]


def answer(interrupt: RaisedInterrupt, decisions: list[Decision]) -> Any:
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
