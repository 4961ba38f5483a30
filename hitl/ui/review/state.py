"""Connects a review's draft to its widgets and to the store, and submits it to the desk."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from hitl.desk import Desk
from hitl.desk.rows import Explanation, View
from hitl.errors import AlreadyDecided, DeskError, InvalidDecision
from hitl.i18n import _
from hitl.reviews.draft import Card, ReviewCards
from hitl.reviews.draft_store import Drafts, Synced
from hitl.ui import assets, text, wording
from hitl.ui.form import Form

# A run that ends within this time after a decision needs one redraw, and not three.
_QUICK_RUN_SECONDS = 0.3


def key(card: Card, part: str) -> str:
    """Return a widget key that no other card shares."""
    return f"{part}-{card.review.id}-{card.position}"


def form(card: Card) -> Form:
    """Return the form for an action's arguments, or for a question's answer."""
    return Form(key(card, "form"), *card.form_start)


def drafts(desk: Desk, by: str) -> Drafts:
    """Return this person's stored drafts. Those who gave no name are told apart by browser."""
    browser = assets.browser_id() if by == wording.GUEST else None
    return desk.drafts(by, browser)


def read_widgets(card: Card) -> None:
    """Copy what a card's widgets hold into its draft."""
    state, draft = st.session_state, card.draft
    draft.reason = state.get(key(card, "reject-text"), draft.reason)
    draft.response = state.get(key(card, "respond-text"), draft.response)
    draft.answer_type = state.get(key(card, "type"), draft.answer_type)
    if card.is_question or not card.action.over_limit:
        reading = form(card).read()
        draft.entries = form(card).entries()
        card.enter(reading.value, valid=not reading.problems)


def _fill_widgets(card: Card) -> None:
    """Put a card's restored draft into its widgets."""
    state, draft = st.session_state, card.draft
    state[key(card, "reject-text")] = draft.reason
    state[key(card, "respond-text")] = draft.response
    if card.is_question and card.answer_types:
        state[key(card, "type")] = card.answer_type
    # A form that is already right is left alone, since only it holds a secret that was typed.
    if (card.is_question or not card.action.over_limit) and form(card).entries() != draft.entries:
        form(card).reset(draft.entries)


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
    restored: bool = False  # whether a part of the draft came from the store
    unsaved: bool = False  # whether the last try to store the draft failed
    synced: Synced = field(default_factory=Synced)
    explained: list[tuple[Card, Explanation]] = field(default_factory=list)  # as last drawn

    @property
    def view(self) -> View:
        return self.desk.view.of(self.by())

    @property
    def allow_tool_key(self) -> str:
        return f"grant-{self.cards.review.id}"

    def read_widgets(self) -> bool:
        """Bring the widgets, the draft and the store into step, before any widget is drawn.

        Return whether the store held something that was not on the screen.
        """
        cards, state = self.cards, st.session_state
        cards.allow_tool = state.setdefault(self.allow_tool_key, cards.allow_tool)
        for card in cards.cards:
            read_widgets(card)
        before = cards.dump()
        try:
            drafts(self.desk, self.by()).sync(cards, self.synced)
            self.unsaved = False
        except DeskError:
            self.unsaved = bool(before)
        if cards.dump() == before:
            self.restored &= bool(before)
            return False
        self.restored = bool(cards.dump())
        state[self.allow_tool_key] = cards.allow_tool
        for card in cards.cards:
            _fill_widgets(card)
        return True

    def draw_note(self) -> None:
        """Say if the draft was restored, or could not be stored."""
        scripts = "".join(assets.read(f"form/{n}.js") for n in ("typing", "unsent", "calendar"))
        assets.run_script(f"typing-{self.cards.review.id}", scripts)
        with st.container(key=f"hitl-draft-{self.cards.review.id}"):
            if self.unsaved:
                text.write(_("What you typed could not be saved. Keep this page open."), "problem")
            elif self.restored:
                note = _("Restored: what you typed or chose earlier. It has not been sent.")
                st.info(text.label(note), icon=":material/history:")

    def press(self, button: Callable[..., bool], *args: Any) -> None:
        """Apply a method of `ReviewCards` to what is on the screen, and submit if it says so."""
        # A choice is safe on a draft from another tab: Approve then asks which version is meant.
        if self._is_current() or button == self.cards.choose:
            self.error = None
            if button(*args):
                self.submit()
            self._mark_mistakes()

    def undo(self, card: Card) -> None:
        form(card).reset()
        card.undo()

    def use_original(self, card: Card) -> None:
        if self._is_current():
            self.undo(card)
            self.press(self.cards.use_original, card)

    def submit(self) -> None:
        """Send the decisions, if there is one for every action."""
        if self.submitted or not self._is_current():
            return
        review, decisions = self.cards.review, self.cards.decisions()
        self._mark_mistakes()
        if left := decisions.count(None):
            if not self.cards.is_single:
                self.error = _(
                    "Nothing was sent: {left} of {count} still to decide.",
                    left=left,
                    count=len(decisions),
                )
            return
        reviewer, tool = self.desk.reviewer(self.by()), self.cards.tool_to_allow
        shown = [card.shown for card in self.cards.cards]
        if self._send(lambda: reviewer.decide(review.id, decisions, allow_tool=tool, shown=shown)):
            for card in self.cards.cards:
                card.draft.choice = None  # the review stays open if it needs another person
            with suppress(TimeoutError):
                self.desk.wait(review.thread_id, _QUICK_RUN_SECONDS)

    def stop(self) -> None:
        """Reject every action, and end the turn."""
        review, by = self.cards.review, self.by()
        shown = [card.shown for card in self.cards.cards]
        self._send(lambda: self.desk.reviewer(by).stop(review.thread_id, review.id, shown))

    def _is_current(self) -> bool:
        """Read the widgets, and return whether the screen showed the person's latest draft."""
        stale = self.read_widgets()
        changed = _("Nothing was sent: you changed this in another tab. Check it, and try again.")
        self.error = changed if stale else None
        return not stale

    def _mark_mistakes(self) -> None:
        for card in self.cards.cards:
            if card.draft.hint in ("fix_a_field", "fix_answer"):
                form(card).mark_all()

    def _show_refusal(self, error: InvalidDecision) -> None:
        """Put each reason beside its field. An edit's path starts with "edited_action", "args"."""
        for card in self.cards.cards:
            start = 2 if card.is_question else 3
            mine = {at[start:]: why for at, why in error.fields.items() if at[0] == card.position}
            if mine:
                form(card).refuse(mine)

    def _send(self, request: Callable[[], None]) -> bool:
        try:
            request()
        except AlreadyDecided:  # the card says who was first
            return False
        except DeskError as error:
            if isinstance(error, InvalidDecision) and error.fields:
                self._show_refusal(error)
            else:
                self.error = str(error)
            return False
        self.submitted = True
        return True
