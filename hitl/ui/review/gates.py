"""Draws plans and deliveries for reading. Their fields appear only after Edit."""

from typing import Any

import streamlit as st

from hitl import forms
from hitl.desk.rows import Entry
from hitl.domain.review import StoredAction
from hitl.forms.diff import Part, plan_of
from hitl.forms.hidden import reveal
from hitl.i18n import N_, _
from hitl.reviews.draft import delivery_text_key
from hitl.ui import text
from hitl.ui.form import draw_changes

_STEP_STATES = {
    "waiting": N_("○ Waiting"),
    "running": N_("◐ Working"),
    "done": N_("✓ Done"),
    "empty": N_("✓ Found nothing"),
    "failed": N_("✕ Failed"),
    "stopped": N_("✕ Stopped"),
    "not started": N_("○ Not started"),
}
_UNFINISHED = ("waiting", "running", "failed", "stopped", "not started")


def draw(action: StoredAction, args: dict[str, Any]) -> None:
    """Draw the plan or the delivery, with these arguments."""
    if action.kind == "plan":
        draw_plan(args, action.previous_args)
    else:
        _draw_delivery(action, args)


def draw_plan(args: dict[str, Any], previous: dict[str, Any] | None = None) -> None:
    """Draw the goal, the reasoning and the steps, and mark what changed since `previous`."""
    if (plan := plan_of(args, previous)) is None:
        return
    with st.container(gap="xsmall"):
        for part in plan.about:
            label = _("{label}: ", label=part.title)
            text.spans([(label, "strong"), (part.details, "plain"), *_mark(part)])
        for number, step in enumerate(plan.steps, 1):
            details: list[text.Span] = [(f"\n{step.details}", "quiet")] if step.details else []
            text.spans([(f"{number}. {step.title}", "strong"), *_mark(step), *details])
        for title in plan.removed:
            text.spans([(_("Removed: "), "quiet"), (title, "removed")])
        if previous == args:
            text.write(_("The plan's steps have not changed."), "problem")


def draw_progress(entry: Entry) -> None:
    """Draw a progress bar, and the state of each step of a running plan."""
    steps = entry.details["steps"].values()
    ended = sum(step["state"] not in _UNFINISHED for step in steps)
    st.progress(ended / len(steps), text.label(entry.show()))
    for step in steps:
        state = _(_STEP_STATES[step["state"]]) if step["state"] in _STEP_STATES else step["state"]
        text.spans([(f"{state} · ", "quiet"), (step["title"], "plain")])


def _mark(part: Part) -> list[text.Span]:
    return [(" ", "plain"), (_(part.mark), "added")] if part.mark else []


def _draw_delivery(action: StoredAction, args: dict[str, Any]) -> None:
    key = delivery_text_key(args) or ""
    if others := {k: v for k, v in args.items() if k != key and v not in (None, "", [])}:
        text.write(forms.readable(others, action.schema))
    with st.container(border=True):
        text.prose(reveal(args[key]))
    if action.previous_args is not None:
        with st.expander(_("What changed since the last version"), type="compact"):
            if changes := forms.changes(action.previous_args, args, action.schema):
                draw_changes(changes)
            else:
                text.write(_("Nothing."))
