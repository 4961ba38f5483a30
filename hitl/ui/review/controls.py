"""The buttons of a review: those on each card, and those under all of them."""

import json
from functools import partial

import streamlit as st

from hitl import forms
from hitl.desk.rows import Eligibility
from hitl.domain import limits
from hitl.domain.review import StoredReview
from hitl.explain.explanation import codes_of
from hitl.i18n import N_, _, ngettext
from hitl.reviews.draft import WHICH_VERSION, Card
from hitl.ui import text, wording
from hitl.ui.form import draw_changes
from hitl.ui.form.controls import in_order
from hitl.ui.review.proposal import draw_warnings
from hitl.ui.review.state import ReviewState, form, key

_ICONS = {"approve": "check", "edit": "edit", "reject": "close", "respond": "reply"}
_EFFECTS = {
    "approve": N_("Will be approved."),
    "edit": N_("Will run with these changes:"),
    "reject": N_("This will not run."),
    "respond": N_("This will not run. The assistant gets your text as its result."),
}
_EFFECTS_BY_KIND = {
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
_UNCERTAIN_LABELS = {
    "approve": N_("Run it again"),
    "respond": N_("It happened"),
    "reject": N_("Give up"),
}
_HINTS = {
    "choose": N_("Choose what to do here."),
    "choose_again": N_("A field has changed since you chose. Choose again."),
    "choose_yourself": N_("You changed this one, so choose for it yourself."),
    "warned": N_("This one has a warning, so choose for it yourself."),
    "deletes": N_("This one can delete something, so choose for it yourself."),
    "not_understood": N_("This one is not fully explained, so choose for it yourself."),
    "edit_or_respond": N_(
        "You also changed the fields, and Respond sends only your text. Which do you mean? "
        "Press Edit to use your changes, or undo them and describe them in your text."
    ),
    "change_a_field": N_("Change a field above first, then press Edit."),
    "fix_a_field": N_("Put the marked field right first, or undo your changes."),
    "write_response": N_("Write your answer first."),
    "give_answer": N_("Give your answer first."),
}


def draw(state: ReviewState, card: Card) -> None:
    """Draw the decisions that this person may make on one action, and what the chosen one needs."""
    action, draft, cards = card.action, card.draft, state.cards
    if action.final:
        final = wording.final_decision(action.final, action.kind)
        text.write(final, "strong")
    if rule := cards.eligibility.rejected_by_rule[card.position]:
        text.write(_("The rule “{rule}” does not allow this as it is.", rule=rule), "problem")
    if not cards.offered(card):
        return
    _draw_choices(state, card)
    awaits_answer = card.is_question and cards.is_editable(card)
    with st.container(gap="xsmall"):
        if draft.choice == WHICH_VERSION:
            _ask_which_version(state, card)
        elif draft.choice:
            effect = _EFFECTS_BY_KIND.get((action.kind, draft.choice)) or _EFFECTS[draft.choice]
            text.write(_(effect), "strong")
        if draft.choice == "edit":
            draw_changes(card.changes())
        elif draft.choice in ("reject", "respond"):
            _draw_message_field(state, card)
        if draft.editing and draft.choice is None:
            edit = partial(state.press, cards.choose, card, "edit")
            st.button(_("Show my changes"), type="primary", **in_order(key(card, "show"), edit))
        if draft.refusal_text is not None:
            _ask_how_to_refuse(state, card)
        elif cards.is_single and (draft.choice not in (None, WHICH_VERSION) or awaits_answer):
            _draw_submit(state)
        if draft.hint == "fix_answer":
            text.write(forms.summarize(form(card).read().problems), "problem")
        elif draft.hint:
            text.write(_(_HINTS[draft.hint]), "problem")
        if draft.hint and card.is_changed and not card.is_question:
            undo = partial(state.undo, card)
            st.button(_("Undo my changes"), **in_order(key(card, "undo"), undo))


def _draw_choices(state: ReviewState, card: Card) -> None:
    cards, draft, uncertain = state.cards, card.draft, card.action.kind == "uncertain"
    suggests = draft.choice is None and not draft.editing and not card.warned
    with st.container(horizontal=True, gap="xsmall", key=key(card, "hitl-buttons")):
        for choice in cards.offered(card):
            if card.is_question and choice == "respond":  # Submit sends the answer
                continue
            press = partial(state.press, cards.choose, card, choice)
            primary = draft.choice == choice or (suggests and cards.submits_at_once(choice))
            st.button(
                _(_UNCERTAIN_LABELS[choice]) if uncertain else wording.decision(choice),
                icon=None if uncertain else f":material/{_ICONS[choice]}:",
                type="primary" if primary else "secondary",
                **in_order(key(card, choice), press, last=cards.submits_at_once(choice)),
            )


def _draw_message_field(state: ReviewState, card: Card) -> None:
    rejecting, field = card.draft.choice == "reject", key(card, f"{card.draft.choice}-text")
    label = _("What came of it (optional)") if card.action.kind == "uncertain" else _("Your answer")
    label = _("Reason (optional)") if rejecting else label
    st.text_area(label, key=field, height=80, persist_state="session")
    view = state.view  # the owner of a rehearsal need not be a reviewer
    if rejecting and view.person().may_review and (reasons := view.inbox.recent_reasons()):
        with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
            st.caption(_("Recent reasons:"), width="content")
            for number, reason in enumerate(reasons):
                use = partial(st.session_state.update, {field: reason})
                button = in_order(key(card, f"reason{number}"), use)
                st.button(text.label(reason), size="small", **button)


def _ask_which_version(state: ReviewState, card: Card) -> None:
    text.write(_("You changed this. Which version should run?"), "strong")
    draw_changes(card.changes())
    # The warnings at the top of the card are those of the changed version.
    warnings = state.view.warnings(card.review)[card.position]
    card.show_original(codes_of(warnings))
    if warnings:
        text.write(_("About the original:"), "quiet")
        draw_warnings(warnings)
    changes = in_order(
        key(card, "use-changes"), partial(state.press, state.cards.use_changes, card)
    )
    original = in_order(key(card, "use-original"), partial(state.use_original, card))
    with st.container(horizontal=True, gap="xsmall"):
        st.button(_("Use my changes"), type="primary", **changes)
        st.button(_("Use the original"), **original)


def _ask_how_to_refuse(state: ReviewState, card: Card) -> None:
    chosen = card.draft.refusal_as_no
    if chosen is None:
        question = _(
            "Your answer reads as a refusal, but the assistant may take any text as a yes. "
            "Nothing has been sent. What should it get?"
        )
        text.write(question, "problem")
    else:
        text.write(_("It will get No.") if chosen else _("It will get your text."), "strong")
    with st.container(horizontal=True, gap="xsmall"):
        for as_no, label in ((True, _("Send No")), (False, _("Send my text"))):
            press = partial(state.press, state.cards.confirm_refusal, card, as_no)
            st.button(
                label,
                type="primary" if as_no == (chosen is not False) else "secondary",
                **in_order(key(card, f"as-no-{as_no}"), press),
            )


def draw_requirements(review: StoredReview, eligibility: Eligibility) -> None:
    """Say why a review needs this person and who else it waits for, where that is not plain."""
    sentences = []
    roles = wording.all_of(map(wording.role, eligibility.roles))
    if len(eligibility.roles) > 1:
        sentences.append(
            ngettext(
                "This needs one person who has all of the roles {roles}.",
                "This needs {count} different people who each have all of the roles {roles}.",
                eligibility.approvals,
                roles=roles,
            )
        )
    elif eligibility.roles:
        sentences.append(
            ngettext(
                "This needs one person with the {roles} role.",
                "This needs {count} different people with the {roles} role.",
                eligibility.approvals,
                roles=roles,
            )
        )
    elif eligibility.approvals > 1:
        sentences.append(_("This needs {count} different people.", count=eligibility.approvals))
    if eligibility.approved_by:
        names = wording.all_of(map(wording.person, eligibility.approved_by))
        sentences.append(_("Approved so far by {names}.", names=names))
    if review.escalated_to:
        roles = wording.all_of(map(wording.role, review.escalated_to))
        sentences.append(_("It has been passed on to {roles} as well.", roles=roles))
    if eligibility.deadline:
        when = wording.when(eligibility.deadline)
        sentences.append(_("It is rejected {when} if nobody has decided.", when=when))
    if eligibility.because:
        sentences.append(_("Rule: {names}.", names="; ".join(eligibility.because)))
    if eligibility.cannot_decide:
        sentences.append(
            _("You cannot decide it.") if eligibility.roles else _("It waits for a reviewer.")
        )
    elif eligibility.cannot_approve:
        sentences.append(eligibility.cannot_approve)
    if sentences:
        st.info(text.label(" ".join(sentences)), icon=":material/group:")
    if eligibility.shortage:
        advice = _("Ask an admin.")
        if len(review.actions) > 1:
            advice = _("Ask an admin, or stop the assistant and ask for one thing at a time.")
        st.warning(text.label(f"{eligibility.shortage} {advice}"), icon=":material/warning:")


def draw_footer(state: ReviewState) -> None:
    """Draw the controls that apply to the whole review."""
    cards, review = state.cards, state.cards.review
    if review.unreviewed:
        names = wording.counted(review.unreviewed)
        note = _("Needs no approval, and runs once you have decided: {names}.", names=names)
        text.write(note, "quiet")
    with st.container(horizontal=True, gap="xsmall"):
        if 1 < len(review.actions) <= limits.ACTIONS and any(map(cards.offered, cards.cards)):
            _draw_submit(state)
            if cards.quick_to_approve:
                approve = partial(_approve_rest, state)
                st.button(_("Approve the rest"), **in_order(f"rest-{review.id}", approve))
        if _offers_stop(state):
            tip = _("Nothing here runs, and the assistant waits for your next message.")
            stop = in_order(f"stop-{review.id}", state.stop)
            st.button(_("Stop the assistant"), help=tip, **stop)
    if tool := cards.allowable_tool:
        label = _("Allow “{action}” for this conversation", action=wording.title(tool))
        tip = _(
            "If you approve, later calls here run without asking, unless they have a warning. "
            "You can take it back."
        )
        st.checkbox(text.label(label), key=state.allow_tool_key, help=tip)
    if state.error:
        text.write(state.error, "problem")
    with st.expander(
        _("Technical details"), type="compact", key=f"raw-{review.id}", on_change="rerun"
    ) as details:
        if details.open:
            payloads = state.view.masked(review.thread_id, cards.masked_payloads())
            text.code(json.dumps(payloads, indent=2, ensure_ascii=False))


def _approve_rest(state: ReviewState) -> None:
    # An edit that hid a warning may have been taken back along with this click.
    state.press(state.cards.approve_rest, state.view.explain(state.cards.review))


def _offers_stop(state: ReviewState) -> bool:
    """Return whether Stop is needed, because Reject is not on offer or did not end it before."""
    review, view = state.cards.review, state.view
    if state.cards.eligibility.cannot_decide:
        return view.person().owns(view.thread(review.thread_id))
    return any(action.rejected_by or "reject" not in action.allowed for action in review.actions)


def _draw_submit(state: ReviewState) -> None:
    submit = in_order(f"submit-{state.cards.review.id}", state.submit, last=True)
    st.button(_("Submit"), type="primary", **submit)
