"""A review's cards, from when they appear until someone has decided."""

import time
from datetime import datetime

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from hitl.domain import limits
from hitl.domain.review import Review
from hitl.i18n import _, stored
from hitl.ui import text, wording
from hitl.ui.app import polling, visitor
from hitl.ui.review import controls, proposal, standing
from hitl.ui.review.state import Choice, Choices

# Long enough for the slowest second click seen, and short enough not to be noticed.
_DEAF_SECONDS = 0.7
# Time for a field that was being typed in to send its text.
_LINGER_SECONDS = 0.8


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
                proposal.draw(card, len(choices.cards), choices.may_change(card))
                controls.draw(choices, card)
        standing.draw(review, choices.standing)
        controls.draw_footer(choices)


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
        text.write(_("Too much to review"), "heading")
        text.write(
            _(
                "{excess} They are: {names}.",
                excess=stored(actions[0].excess or ""),
                names=wording.counted(a.name for a in actions),
            )
        )
        if all("reject" in action.allowed for action in actions):
            st.button(_("Reject all"), f"all-{choices.review.id}", on_click=choices.reject_all)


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
                    proposal.draw(card, len(choices.cards), editable=lingering)
                    _typed(card, typed, lingering)
        who = wording.came_first(review.decided_by or "", review.decisions, review.decided_at)
        st.info(text.label(_("{decided} Nothing was sent from here.", decided=who)))
        st.button(_("Dismiss"), key=f"dismiss-{review.id}", on_click=forget, args=(review.id,))
    if lingering:
        polling.redraw_in(_LINGER_SECONDS)
    if first:
        # A field sends its text when it loses the focus.
        leave = f'document.querySelector(".st-key-hitl-review-{review.id} :focus")?.blur()'
        st.html(f"<script>{leave}</script>", unsafe_allow_javascript=True)


def _typed(card: Choice, typed: list[str], lingering: bool) -> None:
    st.container()  # in place of the buttons, so that the field below stays the same element
    with st.container(gap="xsmall"):
        if lingering and card.kind in ("reject", "respond"):
            text.write(_("You wrote:"), "strong")
            key = card.key(f"{card.kind}-text")
            st.text_area(_("Your text"), key=key, height=80, persist_state="session")
        else:
            for message in typed:
                text.spans([(_("You wrote:") + " ", "strong"), (message, "plain")])
