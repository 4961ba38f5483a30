"""What a reviewer has typed and chosen on an open review, and the decisions that this comes to.

`ActionDraft` is plain data, and `ReviewCards.dump` gives the part of it that is worth storing,
without any secret. `Card` and `ReviewCards` say what each button does to it. Nothing here draws,
stores or sends anything.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from time import monotonic
from typing import Any, Literal

from hitl import forms
from hitl.domain.decisions import Approve, Decision, Edit, Reject, Respond
from hitl.domain.review import StoredAction, StoredReview
from hitl.domain.values import Schema, canonical, same
from hitl.explain.explanation import Explanation
from hitl.forms.diff import plan_of
from hitl.forms.field import Entries
from hitl.forms.masking import SecretMask, scrub
from hitl.i18n import N_
from hitl.reviews.formats import questions
from hitl.team.eligibility import Eligibility

# What the agent is told when the reviewer confirms an uncertain call and adds nothing.
HAPPENED = N_("It happened.")
# The choice after Approve on a changed form, until the reviewer says which version is meant.
WHICH_VERSION = "which_version"
# The choices that hold only for the value that the form had when they were made.
APPROVING = ("approve", "edit", WHICH_VERSION)
# A press this soon after a warning appeared on an open card was aimed at the card without it.
_NOTICE_SECONDS = 2.0
# A call whose fields take more rows than this, its title included, does not fit on one screen.
_MOST_ROWS = 12
_MOST_ROWS_WITH_TABLE = 7
_ROWS_OF_RECORD = 2

# What the reviewer must do before a card has a decision.
Hint = Literal[
    "choose",
    "choose_again",
    "choose_yourself",
    "warned",
    "deletes",
    "not_understood",
    "edit_or_respond",
    "change_a_field",
    "fix_a_field",
    "write_response",
    "give_answer",
    "fix_answer",
]
# Why "Approve the rest" leaves a card out.
_LEFT_OUT = ("warned", "deletes", "not_understood")

_ANSWER_TYPES: dict[str, Schema] = {
    "text": {"type": "string", "minLength": 1},
    "yes_no": {"type": "boolean"},
    "number": {"type": "number"},
    "structured": {"type": "object"},
}
_DELIVERY_TEXT_KEYS = ("report", "text", "body", "content", "markdown")
# The parts of an `ActionDraft` that are stored. The rest follows from them.
_STORED = ("entries", "reason", "response", "answer_type", "choice", "editing")


@dataclass
class ActionDraft:
    """What a reviewer has typed and chosen for one action."""

    value: Any = None  # what the form holds: the masked arguments, or a question's answer
    valid: bool = True  # whether the form is free of problems
    entries: Entries = field(default_factory=dict)  # what was typed to get that value
    reason: str = ""
    response: str = ""
    answer_type: str | None = None  # picked for a question that has no schema
    choice: str | None = None  # a decision's type, or `WHICH_VERSION`
    chosen_value: Any = None  # what the form held when the choice was made
    editing: bool = False  # whether an action that is read first shows its fields
    hint: Hint | None = None
    refusal_text: str | None = None  # an answer that reads as a refusal, and needs confirming
    refusal_as_no: bool | None = None  # whether the reviewer chose to send No in its place


class Card:
    """One action and its draft. `secrets` are the thread's, which the action may repeat."""

    def __init__(self, review: StoredReview, position: int, secrets: Sequence[str] = ()) -> None:
        self.review = review
        self.position = position
        self.action = review.actions[position]
        self.is_question = self.action.kind == "question"
        # A question that can be approved is a bare pause, whose answer nothing reads.
        self.takes_answer = {"approve", "respond"} & {*self.action.allowed} == {"respond"}
        self._secrets = tuple(secrets)
        schema = None if self.is_question else self.action.schema
        self.mask = SecretMask(schema, self.action.args, self._secrets)
        self.draft = ActionDraft(valid=False) if self.is_question else ActionDraft(self.mask.shown)
        self.warned = False  # whether the card shows a warning
        # For each warning of the action as proposed, from when it counts as shown.
        self._shown_from: dict[str, float] | None = None
        self._shown_for_changes: list[str] = []

    def show(self, codes: list[str]) -> None:
        """Remember the warnings that the card shows for the values now in its form."""
        self.warned = bool(codes)
        self._shown_for_changes = codes if self.is_changed else []
        if not self.is_changed:
            self.show_original(codes)

    def show_original(self, codes: list[str]) -> None:
        """Note the warnings that are drawn for the action as it was proposed."""
        start = 0.0 if self._shown_from is None else monotonic() + _NOTICE_SECONDS
        self._shown_from = {code: (self._shown_from or {}).get(code, start) for code in codes}

    @property
    def shown(self) -> list[str]:
        """The codes of the warnings that the reviewer has had before them."""
        codes = [code for code, start in (self._shown_from or {}).items() if start <= monotonic()]
        return codes + (self._shown_for_changes if self.is_changed else [])

    def dump(self) -> dict[str, Any]:
        """Return what was typed and chosen, as JSON. It is empty for an untouched card."""
        parts = {name: value for name in _STORED if (value := getattr(self.draft, name))}
        if self.answer_type == self.likeliest_answer_type:
            parts.pop("answer_type", None)
        return parts

    def load(self, parts: Mapping[str, Any]) -> None:
        """Replace the draft with one that `dump` returned."""
        draft, blank = self.draft, ActionDraft()
        entered = (draft.entries, self.answer_type)
        for name in _STORED:
            setattr(draft, name, parts.get(name, getattr(blank, name)))
        if (draft.entries, self.answer_type) != entered:
            form = forms.FormValue(*self.form_start)
            form.root.load(draft.entries)
            reading = form.read()
            draft.value, draft.valid = reading.value, not reading.problems
        draft.chosen_value, draft.hint = draft.value, None
        self.enter(draft.value, valid=draft.valid)

    @property
    def form_start(self) -> tuple[Schema | None, Any]:
        """The schema of the card's form, and the value that it holds at first."""
        if self.is_question:
            return self.answer_schema, forms.BLANK
        return self.action.schema, self.mask.shown

    def without_secrets(self, text: str) -> str:
        """Return a text about this action, such as its description, with the secrets masked."""
        return str(scrub(text, [*self.mask.texts, *self._secrets]))

    @cached_property
    def answer_types(self) -> dict[str, Schema]:
        """The types of answer on offer for a question with no schema, the likeliest first."""
        if self.action.schema:
            return {}
        options = self.action.args.get("options") or self.action.args.get("choices")
        if isinstance(options, list) and options and all(isinstance(o, str) for o in options):
            return {"options": {"type": "string", "enum": options}, **_ANSWER_TYPES}
        if questions.is_asked_for(self.action.description):
            return {"yes_no": _ANSWER_TYPES["yes_no"], **_ANSWER_TYPES}
        return _ANSWER_TYPES

    @property
    def likeliest_answer_type(self) -> str | None:
        return next(iter(self.answer_types), None)

    @property
    def answer_type(self) -> str | None:
        return self.draft.answer_type or self.likeliest_answer_type

    @property
    def answer_schema(self) -> Schema:
        """The schema of a question's answer, as the agent gave it or as the reviewer picked it."""
        return self.action.schema or self.answer_types[self.answer_type or "text"]

    @property
    def is_changed(self) -> bool:
        """Whether the form differs from what it held at first."""
        if self.action.over_limit:
            return False
        if self.is_question:
            return self.draft.value not in (None, {}, "")
        return not (self.draft.valid and same(self.draft.value, self.mask.shown))

    @property
    def readable_value(self) -> Any:
        """What the form holds, with the secrets that were typed masked too."""
        if self.is_question:
            return SecretMask(self.answer_schema, self.draft.value).shown
        return (
            self.mask.hide(self.mask.restore(self.draft.value))
            if self.is_changed
            else self.mask.shown
        )

    def changes(self) -> list[forms.Change]:
        """Return what the chosen edit changes, with the secrets masked."""
        after = self.mask.hide(self.mask.restore(self.draft.chosen_value))
        return forms.changes(self.mask.shown, after, self.action.schema)

    def enter(self, value: Any, *, valid: bool = True) -> None:
        """Record what the form holds. A choice that was made on another value is taken back."""
        draft = self.draft
        draft.value, draft.valid = value, valid
        if self.is_question:
            if value != draft.refusal_text:
                draft.refusal_text = draft.refusal_as_no = None
        elif draft.choice in APPROVING and not (valid and same(value, draft.chosen_value)):
            draft.choice, draft.hint = None, "choose_again" if valid else "fix_a_field"
        if valid and draft.hint in ("fix_a_field", "fix_answer", "give_answer"):
            draft.hint = None
        if draft.hint in _LEFT_OUT and self.is_changed:  # the edit may have ended the reason
            draft.hint = "choose_yourself"
        if self._responds_after_editing:
            draft.hint = "edit_or_respond"
        elif draft.hint == "edit_or_respond":
            draft.hint = None

    @property
    def _responds_after_editing(self) -> bool:
        """Whether feedback would be sent on a plan or a delivery, and its direct edits lost."""
        revised = self.action.kind in ("plan", "delivery")
        return revised and self.draft.choice == "respond" and self.is_changed

    def choose(self, choice: str) -> None:
        """Record a press of Approve, Edit, Reject or Respond."""
        draft = self.draft
        previous, draft.choice, draft.hint = draft.choice, choice, None
        if self.is_question:
            if choice == previous:  # a second press goes back to answering
                draft.choice = None
        elif (
            choice == "edit"
            and is_read_first(self.action)
            and not (draft.editing or self.is_changed)
        ):
            draft.choice, draft.editing = None, True
        elif choice in ("approve", "edit"):
            draft.chosen_value = draft.value
            if not draft.valid:
                draft.choice, draft.hint = None, "fix_a_field"
            elif choice == "edit" and not self.is_changed:
                draft.choice, draft.hint = None, "change_a_field"
            elif choice == "approve" and self.is_changed:
                draft.choice = WHICH_VERSION

    def undo(self) -> None:
        """Go back to the arguments that the agent proposed."""
        draft = self.draft
        draft.value, draft.valid, draft.editing = self.mask.shown, True, False
        # Someone who undoes an edit in order to respond has still chosen to respond.
        draft.choice = "respond" if draft.hint == "edit_or_respond" else None
        draft.entries, draft.hint = {}, None

    def decision(self) -> Decision | None:
        """Return the decision. If there is none yet, return None and leave a hint in the draft."""
        draft = self.draft
        if self.action.final:
            return self.action.final.decision
        match draft.choice:
            case None | "respond" if self.is_question:
                return self._answer()
            case "approve":
                return Approve()
            case "edit":
                return Edit(self.action.name, self.mask.restore(draft.chosen_value))
            case "reject":
                return Reject(draft.reason if draft.reason.strip() else None)
            case "respond" if self._responds_after_editing:
                draft.hint = "edit_or_respond"
            case "respond" if self.action.kind == "uncertain":
                return Respond(draft.response.strip() or HAPPENED)
            case "respond" if draft.response.strip():
                return Respond(draft.response)
        draft.hint = draft.hint or ("write_response" if draft.choice == "respond" else "choose")
        return None

    def _answer(self) -> Decision | None:
        draft, answer = self.draft, self.draft.value
        if not (draft.valid and self.takes_answer):
            draft.hint = "fix_answer" if self.is_changed and not draft.valid else "give_answer"
            return None
        draft.hint = None
        # An agent that expects yes or no may take any text for a yes, even the word "no".
        if self.answer_type == "text" and questions.reads_as_refusal(answer):
            draft.refusal_text = answer
            if draft.refusal_as_no is None:
                return None
            answer = False if draft.refusal_as_no else answer
        if isinstance(answer, bool) and not self.action.schema:
            formats = [
                interrupt.format
                for interrupt in self.review.interrupts
                for _ in range(interrupt.count)
            ]
            as_text = bool(formats) and formats[self.position] == "copilotkit"
            answer = questions.value(answer, self.action.description, as_text=as_text)
        return Respond(answer)


class ReviewCards:
    """The cards of one review, as one person sees them.

    A method that stands for a button returns whether the review should be submitted now.
    """

    def __init__(
        self, review: StoredReview, eligibility: Eligibility, secrets: Sequence[str] = ()
    ) -> None:
        self.review = review
        self.eligibility = eligibility
        self.allow_tool = False  # whether "Allow for this conversation" is ticked
        self.cards = [Card(review, i, secrets) for i in range(len(review.actions))]
        self.is_single = len(self.cards) == 1

    def dump(self) -> dict[str, Any]:
        """Return the draft as a JSON object, with one key for each thing typed or chosen."""
        parts = {f"{c.position}.{name}": v for c in self.cards for name, v in c.dump().items()}
        return parts | ({"allow_tool": True} if self.allow_tool else {})

    def load(self, parts: Mapping[str, Any]) -> None:
        """Replace the draft with one that `dump` returned."""
        self.allow_tool = "allow_tool" in parts
        for card in self.cards:
            keys = {name: f"{card.position}.{name}" for name in _STORED}
            card.load({name: parts[key] for name, key in keys.items() if key in parts})

    @property
    def has_edits(self) -> bool:
        """Whether approving everything as proposed would go against this draft."""
        return any(c.is_changed or c.draft.choice in ("reject", "respond") for c in self.cards)

    def offered(self, card: Card) -> list[str]:
        """Return the decisions to offer this person. The desk checks again on submission."""
        if card.action.final or self.eligibility.cannot_decide:
            return []
        barred = {"approve"} if self.eligibility.rejected_by_rule[card.position] else set()
        barred |= {"approve", "edit"} if self.eligibility.cannot_approve else set()
        barred |= {"respond"} if card.is_question and not card.takes_answer else set()
        return [choice for choice in card.action.allowed if choice not in barred]

    def is_editable(self, card: Card) -> bool:
        """Return whether the card's fields take input."""
        return ("respond" if card.is_question else "edit") in self.offered(card)

    def submits_at_once(self, choice: str | None) -> bool:
        """Return whether this choice needs no Submit, as is so for approving a single action."""
        return self.is_single and choice == "approve" and is_quick_to_approve(self.cards[0].action)

    @property
    def quick_to_approve(self) -> list[Card]:
        """The cards that "Approve the rest" may mark."""
        offered = [card for card in self.cards if "approve" in self.offered(card)]
        return [card for card in offered if is_quick_to_approve(card.action)]

    @property
    def allowable_tool(self) -> str | None:
        """The tool that this person could allow for the rest of the thread."""
        card = self.cards[0]
        offered = self.is_single and card.action.kind == "tool" and "approve" in self.offered(card)
        needs_a_look = card.action.findings and card.action.findings.needs_a_look
        return (
            card.action.name
            if offered and self.eligibility.grantable and not needs_a_look
            else None
        )

    @property
    def tool_to_allow(self) -> str | None:
        """The tool to allow along with the decision: only one that is ticked and approved."""
        approves = self.cards[0].draft.choice in ("approve", "edit")
        return self.allowable_tool if approves and self.allow_tool else None

    def choose(self, card: Card, choice: str) -> bool:
        card.choose(choice)
        return self.submits_at_once(card.draft.choice)

    def use_original(self, card: Card) -> bool:
        """Approve the agent's version of an action whose form was changed."""
        card.undo()
        return self.choose(card, "approve")

    def use_changes(self, card: Card) -> bool:
        """Approve the reviewer's version, unless the form has changed again."""
        if card.draft.choice != WHICH_VERSION:
            return False
        card.draft.choice = "edit"
        return self.is_single

    def confirm_refusal(self, card: Card, as_no: bool) -> bool:
        """Send a typed refusal as No or as its text, unless the text has changed."""
        if card.draft.refusal_text is None:
            return False
        card.draft.refusal_as_no = as_no
        return self.is_single

    def approve_rest(self, explanations: Sequence[Explanation]) -> bool:
        """Mark as approved the undecided cards that need no closer look.

        The explanations are those of the actions as they were proposed.
        """
        for card in self.quick_to_approve:
            found = explanations[card.position]
            if card.draft.choice is not None:
                continue
            if card.is_changed:
                card.draft.hint = "choose_yourself"
            elif found.warnings:
                card.draft.hint = "warned"
            elif found.effect == "deletes":
                card.draft.hint = "deletes"
            elif not found.complete:
                card.draft.hint = "not_understood"
            else:
                card.choose("approve")
        return False

    def reject_all(self) -> bool:
        for card in self.cards:
            card.draft.choice = "reject"
        return True

    def decisions(self) -> list[Decision | None]:
        """Return each card's decision in order, with None for a card that has none yet."""
        return [card.decision() for card in self.cards]

    def masked_payloads(self) -> list[Any]:
        """Return the interrupts' payloads without the actions' secrets, however short those are."""
        shown = {canonical(card.action.args): card.mask.shown for card in self.cards}

        def mask(item: Any) -> Any:
            if isinstance(item, dict):
                return shown.get(canonical(item)) or {key: mask(v) for key, v in item.items()}
            return [mask(part) for part in item] if isinstance(item, list) else item

        payloads = [mask(interrupt.payload) for interrupt in self.review.interrupts]
        return payloads or [card.mask.shown for card in self.cards]


def is_quick_to_approve(action: StoredAction) -> bool:
    """Return whether one press may approve the action. Repeating an uncertain call takes two."""
    return "approve" in action.allowed and action.kind != "uncertain"


def only_asks(action: StoredAction) -> bool:
    """Return whether the action is shown as a question, because its agent offers no approval."""
    approvable = {"approve", "edit"} & {*action.allowed}
    return action.kind == "tool" and not (approvable or action.over_limit or action.final)


def is_read_first(action: StoredAction) -> bool:
    """Return whether the action's fields appear only after Edit, as those of a long call do."""
    if is_shown_as_text(action) or action.kind != "tool" or action.over_limit:
        return is_shown_as_text(action)
    lists = (value for value in action.args.values() if isinstance(value, list))
    has_table = any(isinstance(item, dict) for items in lists for item in items)
    rows = _rows(action.args) + _ROWS_OF_RECORD * len(action.records)
    return rows > (_MOST_ROWS_WITH_TABLE if has_table else _MOST_ROWS)


def _rows(value: Any) -> int:
    """Return how many rows a value's fields take, with a heading for each group and list."""
    if not isinstance(value, dict | list):
        return 1
    return 1 + sum(map(_rows, value.values() if isinstance(value, dict) else value))


def is_shown_as_text(action: StoredAction) -> bool:
    """Return whether the action is a plan or a delivery that is shown as text until Edit."""
    if action.kind == "plan":
        return plan_of(action.args) is not None
    return action.kind == "delivery" and delivery_text_key(action.args) is not None


def delivery_text_key(args: dict[str, Any]) -> str | None:
    """Return the name of the argument that holds a delivery's text."""
    return next((key for key in _DELIVERY_TEXT_KEYS if isinstance(args.get(key), str)), None)
