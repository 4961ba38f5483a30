"""What a reviewer has chosen on one review's cards, and the decisions that this comes to."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import streamlit as st

from hitl import fields
from hitl.domain.review import Action, Decision, Review
from hitl.domain.values import canonical, same
from hitl.errors import AlreadyDecided, DeskError
from hitl.fields.masking import SecretMask, scrub
from hitl.i18n import N_, stored
from hitl.rules.eligibility import Standing
from hitl.threads.messaging import in_words
from hitl.ui.app import visitor
from hitl.ui.app.server import desk
from hitl.ui.form import BLANK, Form
from hitl.ui.review import answers, gates

# Approve was pressed on a changed form, and the reviewer has yet to say which version is meant.
WHICH = "which"
_QUICK_SECONDS = 0.3
# What the agent is told when the reviewer confirms a call and adds nothing.
HAPPENED = N_("It happened.")


@dataclass
class Choice:
    """The state of one action's card."""

    review_id: str
    position: int
    action: Action
    format: str = ""  # the name of the interrupt format that the action came from
    known: tuple[str, ...] = ()  # the thread's secrets, which the action may repeat
    kind: str | None = None
    shown: Any = None  # the arguments as they stood when the choice was made
    hint: str | None = None  # translated when drawn
    editing: bool = False  # a plan or a delivery shows its fields only then
    doubted: str | None = None  # a typed refusal, which the reviewer is asked about
    as_no: bool | None = None  # whether they then chose to send No in its place

    @cached_property
    def answer(self) -> answers.Answer:
        """How the action is answered, if it is a question."""
        return answers.Answer(self.action, self.format, self.key("type"))

    @cached_property
    def mask(self) -> SecretMask:
        """The form holds the arguments with their secrets masked. These never reach the browser."""
        schema = None if self.action.kind == "question" else self.action.schema
        return SecretMask(schema, self.action.args, self.known)

    @property
    def description(self) -> str:
        """The action's description, which may quote its arguments."""
        return str(scrub(stored(self.action.description), [*self.mask.texts, *self.known]))

    @property
    def approvable_in_bulk(self) -> bool:
        """A call that may have happened is repeated only by its own button."""
        return "approve" in self.action.allowed and self.action.kind != "uncertain"

    def key(self, part: str) -> str:
        """A widget key that no other review shares."""
        return f"{part}-{self.review_id}-{self.position}"

    def form(self, *, editable: bool = True) -> Form:
        """The action's arguments, or for a question its answer."""
        if self.action.kind == "question":
            return Form(self.key("form"), self.answer.schema, BLANK, editable=editable)
        editable = editable and "edit" in self.action.allowed
        return Form(self.key("form"), self.action.schema, self.mask.shown, editable=editable)

    def message(self, kind: str) -> str:
        """The reason or the answer typed so far."""
        return str(st.session_state.get(self.key(f"{kind}-text"), ""))

    def changes(self) -> list[fields.Change]:
        """What the edit that was chosen changes."""
        after = self.mask.hide(self.mask.restore(self.shown))
        return fields.changes(self.mask.shown, after, self.action.schema)

    def changed(self) -> bool:
        """Whether the fields differ from what they held at first."""
        if self.action.excess:
            return False
        reading = self.form().read()
        if self.action.kind == "question":
            return reading.value is not BLANK and reading.value not in ({}, "")
        return bool(reading.problems) or not same(reading.value, self.mask.shown)

    def pick(self, kind: str) -> None:
        """One of the four buttons was pressed."""
        if self.action.kind == "question":  # pressed again, it goes back to answering
            self.kind, self.hint = None if kind == self.kind else kind, None
            return
        self.kind, self.hint = kind, None
        if kind in ("reject", "respond"):
            return
        if kind == "edit" and gates.readable_as_gate(self.action) and not self.editing:
            self.kind, self.editing = None, True
            return
        reading = self.form().read()
        self.shown = reading.value
        if reading.problems:
            self.kind, self.hint = (
                None,
                N_("Put the marked field right first, or undo your changes."),
            )
        elif kind == "edit" and not self.changed():
            self.kind, self.hint = None, N_("Change a field above first, then press Edit.")
        elif kind == "approve" and self.changed():
            self.kind = WHICH

    def undo(self) -> None:
        """Put back what the agent proposed."""
        self.form().reset()
        self.kind = self.hint = None
        self.editing = False

    def check(self) -> None:
        """Take the choice back if a field has changed since it was made."""
        if self.doubted is not None and self.form().read().value != self.doubted:
            self.doubted = self.as_no = None
        if self.kind in ("approve", "edit", WHICH) and self.action.kind != "question":
            reading = self.form().read()
            if reading.problems or not same(reading.value, self.shown):
                self.kind = None
                self.hint = N_("A field has changed since you chose. Choose again.")

    def decision(self) -> Decision | None:
        """The decision, or None with a hint at what is missing."""
        if self.action.settled:
            return dict(self.action.settled["decision"])
        self.check()
        if self.action.kind == "question" and self.kind in (None, "respond"):
            return self._answer()
        if self.kind == "approve":
            return {"type": "approve"}
        if self.kind == "edit":
            edited = {"name": self.action.name, "args": self.mask.restore(self.shown)}
            return {"type": "edit", "edited_action": edited}
        if self.kind == "respond" and self.action.kind == "uncertain":
            return {"type": "respond", "message": self.message("respond").strip() or HAPPENED}
        if self.kind == "reject" or (self.kind == "respond" and self.message("respond").strip()):
            return {"type": self.kind, "message": self.message(self.kind)}
        missing = (
            N_("Write your answer first.")
            if self.kind == "respond"
            else N_("Choose what to do here.")
        )
        self.hint = self.hint or missing
        return None

    def _answer(self) -> Decision | None:
        reading = self.form().read()
        if reading.problems or reading.value is BLANK or "respond" not in self.action.allowed:
            self.hint = N_("Give your answer first.")
            if reading.problems and self.changed():
                self.hint = in_words(reading.problems)
            return None
        self.hint = None
        entered = reading.value
        if self.answer.may_be_misread(entered):
            self.doubted = entered
            if self.as_no is None:
                return None
            entered = False if self.as_no else entered
        return {"type": "respond", "message": self.answer.to_send(entered)}


class Choices:
    """All cards of one review. Its methods are the buttons' callbacks, so a click from a stale
    tab reaches the review that it was made on, and the desk refuses it by name.
    """

    def __init__(self, review: Review) -> None:
        self.review = review
        formats = dict(enumerate(ask.format for ask in review.asks for _ in range(ask.count)))
        known = tuple(visitor.view().secrets(review.thread_id))
        self.cards = [
            Choice(review.id, i, action, formats.get(i, ""), known)
            for i, action in enumerate(review.actions)
        ]
        self.place: str | None = None  # where it was last shown: a thread, or the inbox
        self.standing: Standing | None = None
        self.grant_key = f"grant-{review.id}"
        self.sent = False
        self.refusal: str | None = None
        self.overtaken_at: float | None = None

    @property
    def lone(self) -> bool:
        """Whether the review has one action."""
        return len(self.cards) == 1

    @property
    def grantable(self) -> str | None:
        """The tool that this person could allow for the rest of the conversation."""
        card = self.cards[0]
        offered = self.lone and card.action.kind == "tool" and "approve" in self.allowed(card)
        return card.action.name if offered and self.standing and self.standing.grantable else None

    def allowed(self, card: Choice) -> list[str]:
        """The decisions to offer this person. The desk has the last word."""
        standing = self.standing
        if card.action.settled or standing is None or standing.cannot_decide:
            return []
        barred = {"approve"} if standing.rejected_by_rule[card.position] else set()
        barred |= {"approve", "edit"} if standing.cannot_approve else set()
        return [kind for kind in card.action.allowed if kind not in barred]

    def may_change(self, card: Choice) -> bool:
        """Whether the card's fields take input."""
        return ("respond" if card.action.kind == "question" else "edit") in self.allowed(card)

    def at_once(self, kind: str) -> bool:
        """Whether this choice needs no Submit: approving a lone, unchanged action."""
        return self.lone and kind == "approve" and self.cards[0].approvable_in_bulk

    def masked(self, value: Any) -> Any:
        """The value without the secrets of these actions, however short they are."""
        shown = {canonical(card.action.args): card.mask.shown for card in self.cards}

        def swap(item: Any) -> Any:
            if isinstance(item, dict):
                return shown.get(canonical(item)) or {key: swap(v) for key, v in item.items()}
            return [swap(part) for part in item] if isinstance(item, list) else item

        return visitor.view().masked(self.review.thread_id, swap(value))

    def pick(self, card: Choice, kind: str) -> None:
        """Mark a choice."""
        self.refusal = None
        card.pick(kind)
        if card.kind and self.at_once(card.kind):
            self.submit()

    def use_original(self, card: Choice) -> None:
        """Of the two versions, the agent's is meant."""
        card.undo()
        self.pick(card, "approve")

    def use_changes(self, card: Choice) -> None:
        """Of the two versions, the changed one is meant."""
        card.check()
        if card.kind == WHICH:
            card.kind = "edit"
            if self.lone:
                self.submit()

    def confirm_refusal(self, card: Choice, as_no: bool) -> None:
        """Record whether a typed refusal goes as No or as its text, unless the text has changed."""
        card.check()
        if card.doubted is not None:
            card.as_no = as_no
            if self.lone:
                self.submit()

    def approve_rest(self) -> None:
        """Mark what is undecided and unchanged, and nothing else."""
        for card in self.cards:
            if card.kind is None and card.approvable_in_bulk and "approve" in self.allowed(card):
                if card.changed():
                    card.hint = N_("You changed this one, so choose for it yourself.")
                else:
                    card.pick("approve")

    def reject_all(self) -> None:
        """For a review too large to show."""
        for card in self.cards:
            card.kind = "reject"
        self.submit()

    def submit(self) -> None:
        """Send the ordered decisions, if there is one for every action."""
        if self.sent:
            return
        decisions = [decision for card in self.cards if (decision := card.decision())]
        self.refusal = None
        if len(decisions) < len(self.cards):
            if not self.lone:
                left = len(self.cards) - len(decisions)
                refusal = N_("Nothing was sent: {left} of {count} still to decide.")
                self.refusal = refusal.format(left=left, count=len(self.cards))
            return
        thread_id, by = self.review.thread_id, visitor.name()
        approves = decisions[0]["type"] in ("approve", "edit")
        tool = self.grantable if approves and st.session_state.get(self.grant_key) else None
        try:
            if tool:  # first, because the agent's next call may come at once
                desk().auto_accept(thread_id, True, by=by, tool=tool)
            desk().decide(self.review.id, decisions, by=by)
        except DeskError as error:
            if not isinstance(error, AlreadyDecided):  # for that, the card says who was first
                self.refusal = str(error)
            if tool:
                with suppress(DeskError):
                    desk().auto_accept(thread_id, False, by=by, tool=tool)
        else:
            self.sent = True
            for card in self.cards:
                card.kind = None
            with suppress(TimeoutError):  # a quick run then needs one redraw, and not three
                desk().wait(thread_id, _QUICK_SECONDS)

    def stop(self) -> None:
        """Reject all of it, and end the turn."""
        with visitor.told_of_refusals():
            desk().stop(self.review.thread_id, by=visitor.name(), review_id=self.review.id)
            self.sent = True

    def forget(self) -> None:
        """Drop what was typed."""
        for card in self.cards:
            card.form().forget()
