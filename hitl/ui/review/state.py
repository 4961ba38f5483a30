"""Connects a review's draft to its widgets, and submits it to the desk."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import streamlit as st

from hitl.desk import Desk
from hitl.errors import AlreadyDecided, DeskError
from hitl.i18n import _
from hitl.queries import View
from hitl.reviews.draft import Card, ReviewCards
from hitl.ui.form import BLANK, Form

# A run that ends within this time after a decision needs one redraw, and not three.
_QUICK_RUN_SECONDS = 0.3


def key(card: Card, part: str) -> str:
    """Return a widget key that no other card shares."""
    return f"{part}-{card.review.id}-{card.position}"


def form(card: Card, *, editable: bool = True) -> Form:
    """Return the form for an action's arguments, or for a question's answer."""
    if card.is_question:
        return Form(key(card, "form"), card.answer_schema, BLANK, editable=editable)
    editable = editable and "edit" in card.action.allowed
    return Form(key(card, "form"), card.action.schema, card.mask.shown, editable=editable)


def read_widgets(card: Card) -> None:
    """Copy what a card's widgets hold into its draft."""
    state, draft = st.session_state, card.draft
    draft.reason = state.get(key(card, "reject-text"), draft.reason)
    draft.response = state.get(key(card, "respond-text"), draft.response)
    draft.answer_type = state.get(key(card, "type"), draft.answer_type)
    if card.is_question or not card.action.over_limit:
        reading = form(card).read()
        card.enter(reading.value, valid=not reading.problems)


@dataclass
class ReviewState:
    """One review in one browser tab.

    Its methods are the buttons' callbacks. So a click in a stale tab reaches the review that it
    was made on, and the desk refuses it. `by` is called at each click, since a sign-in can end.
    """

    desk: Desk
    by: Callable[[], str]
    cards: ReviewCards
    place: str | None = None  # where it was last shown: a thread's id, or "inbox"
    submitted: bool = False
    error: str | None = None
    closed_at: float | None = None  # when this tab saw that someone else had decided

    @property
    def view(self) -> View:
        return self.desk.view.of(self.by())

    @property
    def allow_tool_key(self) -> str:
        return f"grant-{self.cards.review.id}"

    def read_widgets(self) -> None:
        self.cards.draft.allow_tool = bool(st.session_state.get(self.allow_tool_key))
        for card in self.cards.cards:
            read_widgets(card)

    def press(self, button: Callable[..., bool], *args: Any) -> None:
        """Apply a method of `ReviewCards` to what is on the screen, and submit if it says so."""
        self.read_widgets()
        self.error = None
        if button(*args):
            self.submit()

    def undo(self, card: Card) -> None:
        form(card).reset()
        card.undo()

    def use_original(self, card: Card) -> None:
        form(card).reset()
        self.press(self.cards.use_original, card)

    def submit(self) -> None:
        """Send the decisions, if there is one for every action."""
        if self.submitted:
            return
        self.read_widgets()
        self.error = None
        review, decisions = self.cards.review, self.cards.decisions()
        if left := decisions.count(None):
            if not self.cards.is_single:
                self.error = _(
                    "Nothing was sent: {left} of {count} still to decide.",
                    left=left,
                    count=len(decisions),
                )
            return
        reviewer, tool = self.desk.reviewer(self.by()), self.cards.tool_to_allow
        if self._send(lambda: reviewer.decide(review.id, decisions, allow_tool=tool)):
            for card in self.cards.cards:
                card.draft.choice = None  # the review stays open if it needs another person
            with suppress(TimeoutError):
                self.desk.wait(review.thread_id, _QUICK_RUN_SECONDS)

    def stop(self) -> None:
        """Reject every action, and end the turn."""
        review, by = self.cards.review, self.by()
        self._send(lambda: self.desk.stop(review.thread_id, by=by, review_id=review.id))

    def _send(self, request: Callable[[], None]) -> bool:
        try:
            request()
        except AlreadyDecided:  # the card says who was first
            return False
        except DeskError as error:
            self.error = str(error)
            return False
        self.submitted = True
        return True
