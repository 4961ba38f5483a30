"""The review card: each action as a form, with the decisions that it allows."""

import json
import time
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from hitl import fields, limits
from hitl.review import Review, verb, verb_for
from hitl.ui import answers, gates, pulse, standing, text, visitor
from hitl.ui.choices import WHICH, Choice, Choices
from hitl.ui.form import draw_changes
from hitl.values import title_of
from hitl.view import Conversation

_BUTTONS = {"approve": "check", "edit": "edit", "reject": "close", "respond": "reply"}
_CHOSEN = {
    "approve": "Will be approved.",
    "edit": "Will run with these changes:",
    "reject": "This will not run.",
    "respond": "This will not run. The assistant gets your text as its result.",
}
_CHOSEN_FOR = {
    ("question", "reject"): "You decline to answer. Press Reject again to answer after all.",
    ("uncertain", "approve"): "It will run again. If it did happen, it will have happened twice.",
    ("uncertain", "respond"): "It will not run again. The assistant is told that it happened.",
    ("uncertain", "reject"): "It will not run again. The assistant is told that nobody knows.",
    ("plan", "edit"): "The job will start with these changes:",
    ("plan", "reject"): "The job ends here. No step will run.",
    ("delivery", "edit"): "It will be delivered with these changes:",
    ("delivery", "reject"): "Nothing will be delivered.",
    ("delivery", "respond"): "Say what to change. The assistant revises it, and asks you again.",
    ("plan", "respond"): "Say what to change. The assistant plans again, and asks you again.",
}
_IN_DOUBT = {"approve": "Run it again", "respond": "It happened", "reject": "Give up"}
_WISHES = {
    "question": "asks",
    "plan": "wants to follow this plan",
    "delivery": "wants to deliver this",
}
# Long enough for the slowest second click seen, and short enough not to be noticed.
_DEAF_SECONDS = 0.7
# Time for a field that was being typed in to send its text.
_LINGER_SECONDS = 0.8


def open_review(conversation: Conversation) -> None:
    """The conversation's open review."""
    asked = [line.entry.at for line in conversation.lines if line.entry.role == "user"]
    reviews(conversation.review, conversation.thread.id, max(asked, default=None))


def reviews(review: Review | None, place: str = "inbox", moved_on: datetime | None = None) -> None:
    """An open review, under any that someone else decided while it was shown in this place."""
    with st.container(key="hitl-reviews"):
        for choices in list(_kept().values()):
            if choices.place == place and (review is None or review.id != choices.review.id):
                _closed(choices, moved_on)
        if review:
            _open(review, place)


def _open(review: Review, place: str) -> None:
    if review.id not in _kept():
        _kept()[review.id] = Choices(review)
    choices = _kept()[review.id]
    choices.place = place
    choices.standing = visitor.view().standing(review)
    choices.sent = False  # it is still open, so that was one approval of several
    with deaf_at_first(review.id):
        if len(choices.cards) > limits.ACTIONS:
            _too_many(choices)
        for card in choices.cards if len(choices.cards) <= limits.ACTIONS else []:
            card.check()
            with st.container(border=True, key=card.key("hitl-card")):
                _proposal(card, len(choices.cards), choices.may_change(card))
                _controls(choices, card)
        standing.draw(review, choices.standing)
        _footer(choices)


def deaf_at_first(name: str) -> DeltaGenerator:
    """A container that takes no press for a moment after it appears. `card.js` does the rest."""
    # The animation's name is new for each review, so it starts again where an element is reused.
    frames = "from { opacity: 0.3 } from, to { pointer-events: none }"
    rule = f".st-key-hitl-review-{name} {{ animation: a{name} {_DEAF_SECONDS}s }}"
    st.html(f"<style>@keyframes a{name} {{ {frames} }} {rule}</style>")
    return st.container(key=f"hitl-review-{name}")


def forget(review_id: str) -> None:
    """Drop what was typed on a review's cards."""
    if choices := _kept().pop(review_id, None):
        choices.forget()


def _kept() -> dict[str, Choices]:
    kept: dict[str, Choices] = st.session_state.setdefault("choices", {})
    return kept


def _too_many(choices: Choices) -> None:
    actions = choices.review.actions
    with st.container(border=True):
        text.write("Too much to review", "heading")
        text.write(f"{actions[0].excess} They are: {_counted(a.name for a in actions)}.")
        if all("reject" in action.allowed for action in actions):
            st.button("Reject all", f"all-{choices.review.id}", on_click=choices.reject_all)


def _counted(names: Iterable[str]) -> str:
    counts = Counter(map(title_of, names)).items()
    return ", ".join(name if n == 1 else f"{name} ({n} times)" for name, n in counts)


def _proposal(card: Choice, count: int, editable: bool = True) -> None:
    action = card.action
    who = f"The “{title_of(action.asker)}” subagent" if action.asker else "The assistant"
    wish = _WISHES.get(action.kind, "wants to do this")
    place = f" · {card.position + 1} of {count}" if count > 1 else ""
    title = action.description if action.kind == "question" else action.title
    with st.container(gap="xxsmall"):
        if action.kind == "uncertain":
            text.write(f"This may already have happened{place}", "problem")
        else:
            text.write(f"{who} {wish}{place}", "quiet")
        text.write(title or "Your answer is needed", "heading")
        if action.kind != "question" and action.description:
            text.write(card.description)
        if action.kind == "question" and action.args and not action.excess:
            text.write(fields.readable(action.args))
        if action.rejected_by:
            text.write(f"{action.rejected_by} rejected exactly this before.", "problem")
    if action.proposed is not None:
        text.write("A colleague has changed what the assistant proposed:", "strong")
        draw_changes(
            fields.changes(card.veil.hide(action.proposed), card.veil.shown, action.schema)
        )
    if action.excess:
        text.write(f"{action.excess} So it cannot be approved.", "problem")
    if action.kind != "question":
        if action.excess:
            return
        if gates.readable_as_gate(action) and not card.editing:
            gates.draw(action, card.veil.shown)
        else:
            card.form(editable=editable).draw()
    elif "respond" in action.allowed:
        if editable:
            answers.draw_picker(action, card.key("type"))
        card.form(editable=editable).draw()


def _controls(choices: Choices, card: Choice) -> None:
    action = card.action
    is_question = action.kind == "question"
    allowed = choices.allowed(card)
    if action.settled:
        did = verb(action.kind, action.allowed[0])
        text.write(f"{action.settled['by']} {did} this, and that stands.", "strong")
    if rule := choices.standing and choices.standing.rejected_by_rule[card.position]:
        text.write(f"The rule “{rule}” does not allow this as it is.", "problem")
    if not allowed:
        return
    with st.container(horizontal=True, gap="xsmall", key=card.key("hitl-buttons")):
        for kind in [kind for kind in allowed if not (is_question and kind == "respond")]:
            leads = card.kind == kind or (
                card.kind is None and not card.editing and choices.at_once(kind)
            )
            st.button(
                _IN_DOUBT[kind] if action.kind == "uncertain" else kind.capitalize(),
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
            text.write(_CHOSEN_FOR.get((action.kind, card.kind)) or _CHOSEN[card.kind], "strong")
        if card.kind == "edit":
            draw_changes(card.changes())
        elif card.kind in ("reject", "respond"):
            _message(card, card.kind)
        if card.editing and card.kind is None:
            st.button(
                "Show my changes",
                card.key("show"),
                on_click=choices.pick,
                args=(card, "edit"),
                type="primary",
            )
        if choices.lone and (card.kind not in (None, WHICH) or is_question):
            _submit(choices)
        if card.hint:
            text.write(card.hint, "problem")
        if card.hint and not is_question and card.changed():
            st.button("Undo my changes", key=card.key("undo"), on_click=card.undo)


def _message(card: Choice, kind: str) -> None:
    answer = "What came of it (optional)" if card.action.kind == "uncertain" else "Your answer"
    key = card.key(f"{kind}-text")
    label = "Reason (optional)" if kind == "reject" else answer
    st.text_area(label, key=key, height=80, persist_state="session")
    if kind == "reject" and (reasons := visitor.view().inbox.recent_reasons()):
        with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
            st.caption("Recent reasons:", width="content")
            for number, reason in enumerate(reasons):
                use = partial(st.session_state.update, {key: reason})
                st.button(
                    text.label(reason), card.key(f"reason{number}"), on_click=use, size="small"
                )


def _which(choices: Choices, card: Choice) -> None:
    text.write("You changed this. Which version should run?", "strong")
    draw_changes(card.changes())
    with st.container(horizontal=True, gap="xsmall"):
        mine, theirs = card.key("use-changes"), card.key("use-original")
        st.button(
            "Use my changes", mine, on_click=choices.use_changes, args=(card,), type="primary"
        )
        st.button("Use the original", theirs, on_click=choices.use_original, args=(card,))


def _footer(choices: Choices) -> None:
    review = choices.review
    if review.unreviewed:
        names = _counted(review.unreviewed)
        text.write(f"Needs no approval, and runs once you have decided: {names}.", "quiet")
    repeated = any(action.rejected_by for action in review.actions)
    with st.container(horizontal=True, gap="xsmall"):
        if 1 < len(review.actions) <= limits.ACTIONS and any(map(choices.allowed, choices.cards)):
            _submit(choices)
            if any(c.approvable_in_bulk and "approve" in choices.allowed(c) for c in choices.cards):
                st.button("Approve the rest", f"rest-{review.id}", on_click=choices.approve_rest)
        if repeated or not all("reject" in action.allowed for action in review.actions):
            st.button(
                "Stop the assistant",
                key=f"stop-{review.id}",
                help="Nothing here runs, and the assistant waits for your next message.",
                on_click=choices.stop,
            )
    if tool := choices.grantable:
        st.checkbox(
            text.label(f"Allow “{title_of(tool)}” for this conversation"),
            key=choices.grant_key,
            help="If you approve, later calls here run without asking. The sidebar takes it back.",
        )
    if choices.refusal:
        text.write(choices.refusal, "problem")
    with st.expander(
        "Technical details", type="compact", key=f"raw-{review.id}", on_change="rerun"
    ) as raw:
        if raw.open:
            raw_payload = [ask.payload for ask in review.asks] or [
                c.veil.shown for c in choices.cards
            ]
            text.code(_pretty(choices.masked(raw_payload)))


def _submit(choices: Choices) -> None:
    st.button("Submit", key=f"submit-{choices.review.id}", type="primary", on_click=choices.submit)


def _closed(choices: Choices, moved_on: datetime | None) -> None:
    """Say who decided first, and keep what was typed in view."""
    if choices.sent:
        forget(choices.review.id)
        return
    review = visitor.view().review(choices.review.id)
    if review.decided_at is None:  # still open, but another was picked
        choices.place = None
        return
    if moved_on and moved_on > review.decided_at:
        forget(review.id)
        return
    first = choices.overtaken_at is None
    choices.overtaken_at = choices.overtaken_at or time.monotonic()
    lingering = time.monotonic() < choices.overtaken_at + _LINGER_SECONDS
    with st.container(key=f"hitl-review-{review.id}"):
        for card in choices.cards[: limits.ACTIONS]:
            typed = list(filter(None, map(card.message, ("reject", "respond"))))
            if lingering or typed or card.changed():
                with st.container(border=True, key=card.key("hitl-card")):
                    _proposal(card, len(choices.cards), editable=lingering)
                    _typed(card, typed, lingering)
        who = f"{review.decided_by} already {verb_for(review.decisions)} this"
        st.info(
            text.label(f"{who} {visitor.clock(review.decided_at)}. Nothing was sent from here.")
        )
        st.button("Dismiss", key=f"dismiss-{review.id}", on_click=forget, args=(review.id,))
    if lingering:
        pulse.redraw_in(_LINGER_SECONDS)
    if first:
        # A field sends its text when it loses the focus.
        leave = f'document.querySelector(".st-key-hitl-review-{review.id} :focus")?.blur()'
        st.html(f"<script>{leave}</script>", unsafe_allow_javascript=True)


def _typed(card: Choice, typed: list[str], lingering: bool) -> None:
    st.container()  # in place of the buttons, so that the field below stays the same element
    with st.container(gap="xsmall"):
        if lingering and card.kind in ("reject", "respond"):
            text.write("You wrote:", "strong")
            key = card.key(f"{card.kind}-text")
            st.text_area("Your text", key=key, height=80, persist_state="session")
        else:
            for message in typed:
                text.spans([("You wrote: ", "strong"), (message, "plain")])


def _pretty(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
