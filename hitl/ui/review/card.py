"""Draws a review's cards, from when they appear until someone has decided."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime
from functools import partial

import streamlit as st

from hitl.desk import Desk
from hitl.desk.rows import Explanation, Grant
from hitl.domain import events, limits
from hitl.domain.review import StoredReview
from hitl.explain.explanation import codes_of
from hitl.i18n import _
from hitl.reviews.draft import Card, ReviewCards
from hitl.ui import text, wording
from hitl.ui.form.controls import uninterrupted
from hitl.ui.review import controls, proposal
from hitl.ui.review.state import ReviewState, form, key

# Long enough for the slowest second click seen, and short enough not to be noticed.
_IGNORE_CLICKS_SECONDS = 0.7
# The fields of a review that someone else decided stay for this long, to send what was typed.
_GRACE_SECONDS = 0.8


def draw(
    desk: Desk,
    by: Callable[[], str],
    review: StoredReview | None,
    place: str,
    last_message_at: datetime | None = None,
    *,
    in_fragment: bool = False,
) -> None:
    """Draw an open review, under any that someone else decided while it was shown in this place.

    Those are dropped once the thread has a message that is newer than their decision. A caller
    that draws the review inside a fragment of its own says so with `in_fragment`.
    """
    if not in_fragment:
        again = partial(draw, desk, by, review, place, last_message_at, in_fragment=True)
        uninterrupted(place, again)
        return
    with st.container(key=f"hitl-reviews-{place}"):
        for review_id, state in list(_states().items()):
            if state.place == place and (review is None or review.id != review_id):
                _draw_closed(state, last_message_at)
        if review is None:
            return
        view = desk.view.of(by())
        eligibility = view.eligibility(review)
        if review.id not in _states():
            cards = ReviewCards(review, eligibility, view.secrets(review.thread_id))
            _states()[review.id] = ReviewState(desk, by, cards)
        state = _states()[review.id]
        state.by, state.place, state.cards.eligibility = by, place, eligibility
        state.submitted = False  # it is still open, so that was one approval of several
        _draw_open(state, review)


def ignoring_early_clicks(name: str) -> AbstractContextManager[object]:
    """Return a container that takes no click for a moment after it appears, with `card.js`."""
    # The animation's name is new for each review, so it starts again where an element is reused.
    frames = "from { opacity: 0.3 } from, to { pointer-events: none }"
    rule = f".st-key-hitl-review-{name} {{ animation: a{name} {_IGNORE_CLICKS_SECONDS}s }}"
    st.html(f"<style>@keyframes a{name} {{ {frames} }} {rule}</style>")
    return st.container(key=f"hitl-review-{name}")


def draw_grant(thread_id: str, grant: Grant, take_back: Callable[[], None]) -> None:
    """Say who allowed a tool for the conversation, with a button that takes it back."""
    with st.container(border=True, gap="xsmall"):
        names = {"name": wording.person(grant.by), "action": wording.title(grant.name)}
        text.write(_("{name} allowed “{action}” for this conversation.", **names), "quiet")
        button = f"ungrant-{thread_id}-{grant.name}"
        st.button(_("Take it back"), button, on_click=take_back, size="small")


def needs_redraw() -> bool:
    """Return True, once, when a closed review's fields are due to become read-only."""
    if due := st.session_state.get("hitl_redraw_at", float("inf")) < time.monotonic():
        del st.session_state["hitl_redraw_at"]
    return bool(due)


def forget(review_id: str) -> None:
    """Drop what was typed on a review's cards."""
    if state := _states().pop(review_id, None):
        for card in state.cards.cards:
            form(card).forget()


def is_remembered(review_id: str) -> bool:
    """Return whether this tab showed the review, so that `draw` says who decided it."""
    return review_id in _states()


def _states() -> dict[str, ReviewState]:
    states: dict[str, ReviewState] = st.session_state.setdefault("hitl_reviews", {})
    return states


def _draw_open(state: ReviewState, review: StoredReview) -> None:
    state.read_widgets()
    with ignoring_early_clicks(review.id):
        state.draw_note()
        if len(review.actions) > limits.ACTIONS:
            _draw_too_many(state)
        else:
            state.explained = _explained(state)
            for card, explanation in state.explained:
                card.show(codes_of(explanation.warnings))
                with st.container(border=True, key=key(card, "hitl-card")):
                    proposal.draw(card, explanation, state.cards.is_editable(card))
                    controls.draw(state, card)
        controls.draw_requirements(review, state.cards.eligibility)
        controls.draw_footer(state)


def _explained(state: ReviewState) -> list[tuple[Card, Explanation]]:
    """Return each card with the explanation of what its form holds now."""
    cards = state.cards.cards
    edits = {
        card.position: card.mask.restore(card.draft.value)
        for card in cards
        if card.is_changed and not card.is_question and isinstance(card.draft.value, dict)
    }
    return list(zip(cards, state.view.explain(state.cards.review, edits), strict=True))


def _draw_too_many(state: ReviewState) -> None:
    review = state.cards.review
    excess = events.show(review.actions[0].over_limit or "")
    names = wording.counted(action.name for action in review.actions)
    with st.container(border=True):
        text.write(_("Too much to review"), "heading")
        text.write(_("{excess} They are: {names}.", excess=excess, names=names))
        if all("reject" in action.allowed for action in review.actions):
            reject = (state.cards.reject_all,)
            st.button(_("Reject all"), f"all-{review.id}", on_click=state.press, args=reject)


def _draw_closed(state: ReviewState, last_message_at: datetime | None) -> None:
    """Say who decided first, and keep what was typed in view."""
    if state.submitted:
        forget(state.cards.review.id)
        return
    review = state.view.review(state.cards.review.id)
    if review.decided_at is None:  # it is still open, but another was picked
        state.place = None
        return
    if last_message_at and last_message_at > review.decided_at:
        forget(review.id)
        return
    just_closed = state.closed_at is None
    state.closed_at = state.closed_at or time.monotonic()
    in_grace = time.monotonic() < state.closed_at + _GRACE_SECONDS
    state.read_widgets()
    with st.container(key=f"hitl-review-{review.id}"):
        # Explained anew, an approved action would be a repeat of itself.
        for card, explanation in state.explained:
            if in_grace or card.draft.reason or card.draft.response or card.is_changed:
                with st.container(border=True, key=key(card, "hitl-card")):
                    proposal.draw(card, explanation, editable=in_grace)
                    _draw_typed(card, in_grace)
        who = wording.already_decided(review)
        names = wording.counted(action.name for action in review.actions)
        note = _("“{action}”: {decided} Nothing was sent from here.", action=names, decided=who)
        st.info(text.label(note))
        st.button(_("Dismiss"), key=f"dismiss-{review.id}", on_click=forget, args=(review.id,))
    if in_grace:
        st.session_state["hitl_redraw_at"] = time.monotonic() + _GRACE_SECONDS
    if just_closed:
        # A field sends its text when it loses the focus.
        leave = f'document.querySelector(".st-key-hitl-review-{review.id} :focus")?.blur()'
        st.html(f"<script>{leave}</script>", unsafe_allow_javascript=True)


def _draw_typed(card: Card, in_grace: bool) -> None:
    draft = card.draft
    st.container()  # in place of the buttons, so that the field below stays the same element
    with st.container(gap="xsmall"):
        if in_grace and draft.choice in ("reject", "respond"):
            text.write(_("You wrote:"), "strong")
            field = key(card, f"{draft.choice}-text")
            st.text_area(_("Your text"), key=field, height=80, persist_state="session")
        else:
            for message in filter(None, (draft.reason, draft.response)):
                text.spans([(_("You wrote:") + " ", "strong"), (message, "plain")])
