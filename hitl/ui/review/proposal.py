"""The upper part of a card: who wants what, and its fields."""

import streamlit as st

from hitl import fields
from hitl.domain.review import Action
from hitl.domain.values import title_of
from hitl.i18n import _, stored
from hitl.ui import text, wording
from hitl.ui.form import draw_changes
from hitl.ui.review import gates
from hitl.ui.review.state import Choice


def draw(card: Choice, count: int, editable: bool = True) -> None:
    """Draw one of a review's `count` actions."""
    action = card.action
    place = ""
    if count > 1:
        place = " · " + _("{number} of {count}", number=card.position + 1, count=count)
    title, description = stored(action.title), card.description
    if action.kind == "question":
        title, description = (description, "") if _is_one_line(description) else ("", description)
    with st.container(gap="xxsmall"):
        if action.kind == "uncertain":
            text.write(_("This may already have happened") + place, "problem")
        else:
            text.write(_wish(action) + place, "quiet")
        text.write(title or _("Your answer is needed"), "heading")
        if description:
            text.description(description)
        if action.kind == "question" and not action.excess:
            _details(action)
        if action.reenters:
            text.write(wording.reentry(action.reenters), "quiet")
        if action.rejected_by:
            text.write(
                _("{name} rejected exactly this before.", name=stored(action.rejected_by)),
                "problem",
            )
    if action.proposed is not None:
        text.write(_("A colleague has changed what the assistant proposed:"), "strong")
        draw_changes(
            fields.changes(card.mask.hide(action.proposed), card.mask.shown, action.schema)
        )
    if action.excess:
        text.write(_("{excess} So it cannot be approved.", excess=stored(action.excess)), "problem")
    if action.kind != "question":
        if action.excess:
            return
        if gates.readable_as_gate(action) and not card.editing:
            gates.draw(action, card.mask.shown)
        else:
            card.form(editable=editable).draw()
    elif "respond" in action.allowed:
        if editable and not card.answer.yes_or_no_first:
            card.answer.draw_picker()
        card.form(editable=editable).draw()
        if editable and card.answer.yes_or_no_first:
            card.answer.draw_picker()


def _is_one_line(question: str) -> bool:
    return "\n" not in question.strip() and not text.is_markdown(question)


def _details(question: Action) -> None:
    """Draw what a question's payload holds besides the question itself."""
    if details := {k: v for k, v in question.args.items() if v != question.description}:
        text.write(fields.readable(details))


def _wish(action: Action) -> str:
    # A request that its agent offers no way to approve is a question in all but name.
    only_asks = action.kind == "tool" and not {"approve", "edit"} & {*action.allowed}
    kind = "question" if only_asks and not (action.excess or action.settled) else action.kind
    if not action.asker:
        return {
            "question": _("The assistant asks"),
            "plan": _("The assistant wants to follow this plan"),
            "delivery": _("The assistant wants to deliver this"),
        }.get(kind, _("The assistant wants to do this"))
    wish = {
        "question": _("The “{name}” subagent asks"),
        "plan": _("The “{name}” subagent wants to follow this plan"),
        "delivery": _("The “{name}” subagent wants to deliver this"),
    }.get(kind, _("The “{name}” subagent wants to do this"))
    return wish.format(name=stored(title_of(action.asker)))
