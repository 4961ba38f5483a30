"""The buttons of a review: those on each card, and those under all of them."""

import json
from functools import partial
from typing import Any

import streamlit as st

from hitl.domain import limits
from hitl.i18n import N_, _, stored
from hitl.ui import text, wording
from hitl.ui.app import visitor
from hitl.ui.form import draw_changes
from hitl.ui.review.state import WHICH, Choice, Choices

_BUTTONS = {"approve": "check", "edit": "edit", "reject": "close", "respond": "reply"}
_CHOSEN = {
    "approve": N_("Will be approved."),
    "edit": N_("Will run with these changes:"),
    "reject": N_("This will not run."),
    "respond": N_("This will not run. The assistant gets your text as its result."),
}
_CHOSEN_FOR = {
    ("question", "reject"): N_("You decline to answer. Press Reject again to answer after all."),
    ("uncertain", "approve"): N_(
        "It will run again. If it did happen, it will have happened twice."
    ),
    ("uncertain", "respond"): N_("It will not run again. The assistant is told that it happened."),
    ("uncertain", "reject"): N_("It will not run again. The assistant is told that nobody knows."),
    ("plan", "edit"): N_("The job will start with these changes:"),
    ("plan", "reject"): N_("The job ends here. No step will run."),
    ("delivery", "edit"): N_("It will be delivered with these changes:"),
    ("delivery", "reject"): N_("Nothing will be delivered."),
    ("delivery", "respond"): N_(
        "Say what to change. The assistant revises it, and asks you again."
    ),
    ("plan", "respond"): N_("Say what to change. The assistant plans again, and asks you again."),
}
_IN_DOUBT = {"approve": N_("Run it again"), "respond": N_("It happened"), "reject": N_("Give up")}


def draw(choices: Choices, card: Choice) -> None:
    """The decisions that this person may make on one action, and what the chosen one needs."""
    action = card.action
    is_question = action.kind == "question"
    allowed = choices.allowed(card)
    if action.settled:
        text.write(wording.stands(action.settled["by"], action.kind, action.allowed[0]), "strong")
    if rule := choices.standing and choices.standing.rejected_by_rule[card.position]:
        text.write(_("The rule “{rule}” does not allow this as it is.", rule=rule), "problem")
    if not allowed:
        return
    with st.container(horizontal=True, gap="xsmall", key=card.key("hitl-buttons")):
        for kind in [kind for kind in allowed if not (is_question and kind == "respond")]:
            leads = card.kind == kind or (
                card.kind is None and not card.editing and choices.at_once(kind)
            )
            st.button(
                _(_IN_DOUBT[kind]) if action.kind == "uncertain" else wording.decision(kind),
                key=card.key(kind),
                icon=None if action.kind == "uncertain" else f":material/{_BUTTONS[kind]}:",
                type="primary" if leads else "secondary",
                on_click=choices.pick,
                args=(card, kind),
            )
    with st.container(gap="xsmall"):
        if card.kind == WHICH:
            _which(choices, card)
        elif card.kind:
            text.write(_(_CHOSEN_FOR.get((action.kind, card.kind)) or _CHOSEN[card.kind]), "strong")
        if card.kind == "edit":
            draw_changes(card.changes())
        elif card.kind in ("reject", "respond"):
            _message(card, card.kind)
        if card.editing and card.kind is None:
            st.button(
                _("Show my changes"),
                card.key("show"),
                on_click=choices.pick,
                args=(card, "edit"),
                type="primary",
            )
        if card.doubted is not None:
            _typed_refusal(choices, card)
        elif choices.lone and (card.kind not in (None, WHICH) or is_question):
            _submit(choices)
        if card.hint:
            text.write(stored(card.hint), "problem")
        if card.hint and not is_question and card.changed():
            st.button(_("Undo my changes"), key=card.key("undo"), on_click=card.undo)


def _message(card: Choice, kind: str) -> None:
    answer = (
        _("What came of it (optional)") if card.action.kind == "uncertain" else _("Your answer")
    )
    key = card.key(f"{kind}-text")
    label = _("Reason (optional)") if kind == "reject" else answer
    st.text_area(label, key=key, height=80, persist_state="session")
    view = visitor.view()  # the owner of a rehearsal need not be a reviewer
    if kind == "reject" and view.person().decides and (reasons := view.inbox.recent_reasons()):
        with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
            st.caption(_("Recent reasons:"), width="content")
            for number, reason in enumerate(reasons):
                use = partial(st.session_state.update, {key: reason})
                st.button(
                    text.label(reason), card.key(f"reason{number}"), on_click=use, size="small"
                )


def _which(choices: Choices, card: Choice) -> None:
    text.write(_("You changed this. Which version should run?"), "strong")
    draw_changes(card.changes())
    with st.container(horizontal=True, gap="xsmall"):
        mine, theirs = card.key("use-changes"), card.key("use-original")
        st.button(
            _("Use my changes"), mine, on_click=choices.use_changes, args=(card,), type="primary"
        )
        st.button(_("Use the original"), theirs, on_click=choices.use_original, args=(card,))


def _typed_refusal(choices: Choices, card: Choice) -> None:
    if card.as_no is None:
        doubt = _(
            "Your answer reads as a refusal, but the assistant may take any text as a yes. "
            "Nothing has been sent. What should it get?"
        )
        text.write(doubt, "problem")
    else:
        chosen = _("It will get No.") if card.as_no else _("It will get your text.")
        text.write(chosen, "strong")
    with st.container(horizontal=True, gap="xsmall"):
        for as_no, label in ((True, _("Send No")), (False, _("Send my text"))):
            st.button(
                label,
                card.key(f"as-no-{as_no}"),
                on_click=choices.confirm_refusal,
                args=(card, as_no),
                type="primary" if as_no == (card.as_no is not False) else "secondary",
            )


def draw_footer(choices: Choices) -> None:
    """What applies to the whole review."""
    review, view = choices.review, visitor.view()
    if review.unreviewed:
        names = wording.counted(review.unreviewed)
        text.write(
            _("Needs no approval, and runs once you have decided: {names}.", names=names), "quiet"
        )
    repeated = any(action.rejected_by for action in review.actions)
    with st.container(horizontal=True, gap="xsmall"):
        if 1 < len(review.actions) <= limits.ACTIONS and any(map(choices.allowed, choices.cards)):
            _submit(choices)
            if any(c.approvable_in_bulk and "approve" in choices.allowed(c) for c in choices.cards):
                st.button(_("Approve the rest"), f"rest-{review.id}", on_click=choices.approve_rest)
        if choices.standing and choices.standing.cannot_decide:
            stoppable = view.person().owns(view.thread(review.thread_id))
        else:
            stoppable = repeated or not all("reject" in a.allowed for a in review.actions)
        if stoppable:
            st.button(
                _("Stop the assistant"),
                key=f"stop-{review.id}",
                help=_("Nothing here runs, and the assistant waits for your next message."),
                on_click=choices.stop,
            )
    if tool := choices.grantable:
        st.checkbox(
            text.label(_("Allow “{action}” for this conversation", action=wording.tool(tool))),
            key=choices.grant_key,
            help=_(
                "If you approve, later calls here run without asking. The sidebar takes it back."
            ),
        )
    if choices.refusal:
        text.write(stored(choices.refusal), "problem")
    with st.expander(
        _("Technical details"), type="compact", key=f"raw-{review.id}", on_change="rerun"
    ) as raw:
        if raw.open:
            raw_payload = [ask.payload for ask in review.asks] or [
                c.mask.shown for c in choices.cards
            ]
            text.code(_pretty(choices.masked(raw_payload)))


def _submit(choices: Choices) -> None:
    st.button(
        _("Submit"), key=f"submit-{choices.review.id}", type="primary", on_click=choices.submit
    )


def _pretty(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
