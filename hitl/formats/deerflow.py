"""DeerFlow 1.x's plan gate: a fixed sentence, with the plan in the state. It has no rejection."""

from typing import Any

from hitl.formats.base import Pause
from hitl.review import Action, Decision
from hitl.values import plain, structured


def actions(pause: Pause) -> list[Action] | None:
    """The plan."""
    if not isinstance(pause.value, str) or pause.value != "Please Review the Plan.":
        return None
    plan = plain(pause.state.get("current_plan"))
    if isinstance(plan, str):
        plan = structured(plan.strip().removeprefix("```json").strip("`")) or plan
    args = plan if isinstance(plan, dict) else {"plan": plan}
    return [Action("plan", "plan", args=args, allowed=["approve", "respond"])]


def answer(pause: Pause, decisions: list[Decision]) -> Any:
    """The prefix that the gate looks for, and the feedback."""
    [decision] = decisions
    return "[ACCEPTED]" if decision["type"] == "approve" else f"[EDIT_PLAN] {decision['message']}"
