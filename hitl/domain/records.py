"""Audit records: one for each decided action, with what came of it."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, Self

from hitl.domain import events
from hitl.domain.decisions import verb
from hitl.domain.events import Event, Text
from hitl.domain.public import Kind
from hitl.domain.review import StoredReview
from hitl.domain.values import same
from hitl.errors import DeskError
from hitl.i18n import _

Outcome = Literal["queued", "started", "succeeded", "failed", "not_run", "unknown"]
Identity = Literal["verified", "self-declared", "rule"]
TextField = Literal["by", "description", "message", "result"]

MAX_SEARCH_LENGTH = 500

# The fields that the hash chain holds as they are. A new one needs a value in `released_facts`.
_FACTS = (
    *("id", "by", "agent", "kind", "name", "description", "decision", "args", "edited_args"),
    *("message", "outcome", "result", "thread_id", "review_id", "position"),
    *("identity", "approvers", "asked_by", "edited_by", "warnings"),
)


@dataclass(frozen=True)
class Decider:
    """Who made a decision. `approvers` names everyone who approved, if it was an approval."""

    by: Text
    identity: Identity
    approvers: list[str] = field(default_factory=list)
    reason: Event | None = None  # the event behind a rejection's message, if the desk wrote that
    warnings: list[str] = field(default_factory=list)  # the codes of those that they were shown


@dataclass(frozen=True)
class Step:
    """One thing that a person or a rule did: `type` is "ask", or the type of a decision.

    An edit's `args` are the arguments as it left them.
    """

    type: str
    by: str
    at: datetime
    args: dict[str, Any] | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the step as it is stored and exported."""
        return {**vars(self), "at": self.at.isoformat()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Undo `to_json`."""
        return cls(**{**stored, "at": datetime.fromisoformat(stored["at"])})


@dataclass(frozen=True)
class Record:
    """Who decided what, when, and with what outcome. Secrets are masked."""

    by: str
    at: datetime
    name: str
    decision: str
    args: dict[str, Any]
    edited_args: dict[str, Any] | None
    message: Any
    outcome: Outcome
    result: str | None
    identity: Identity
    approvers: list[str]
    id: int
    thread_id: str
    review_id: str
    position: int
    agent: str
    kind: Kind
    description: str
    asked_at: datetime
    proposal: str | None
    call_key: str | None
    rehearsal: bool
    starts: int | None = None  # how often its call was entered, if that was more than once
    events: dict[str, Any] | None = None  # as JSON, by field; read them with `stored`
    steps: list[Step] = field(default_factory=list)  # oldest first
    warnings: list[str] = field(default_factory=list)  # the codes of those that `by` was shown

    @property
    def asked_by(self) -> str | None:
        """Whose message led to the action. Format 1 did not record that."""
        return _last_to("ask", self.steps)

    @property
    def edited_by(self) -> str | None:
        """Who last edited the arguments, even if the action was then rejected."""
        return _last_to("edit", self.steps)

    @property
    def deciders(self) -> list[str]:
        """Everyone whose decision counted."""
        return self.approvers or [self.by]

    @property
    def editors(self) -> list[str]:
        """Everyone who edited the arguments."""
        return editors(self.steps)

    @property
    def edited_by_another(self) -> bool:
        """Whether it is an edit, and those who edited are not just those who approved."""
        return self.decision == "edit" and self.editors not in ([], self.deciders)

    @property
    def people(self) -> str:
        """Everyone who decided, in English."""
        return " and ".join(self.deciders)

    @property
    def goes_on(self) -> bool:
        """Whether the decision lets something happen."""
        return lets_proceed(self.kind, self.decision)

    @property
    def approved_args(self) -> dict[str, Any] | None:
        """The arguments that may run, or None if nothing may."""
        return {"approve": self.args, "edit": self.edited_args}.get(self.decision)

    def stored(self, name: TextField) -> Text:
        """Return a text field's event if the desk wrote that field, or else its text."""
        event: Event | None = events.from_json((self.events or {}).get(name))
        return event or getattr(self, name) or ""

    def show(self, name: TextField) -> str:
        """Return a text field, in the reader's language if the desk wrote it."""
        return events.show(self.stored(name))

    def facts(self) -> dict[str, Any]:
        """Return the record as JSON, for the hash chain and for exports."""
        times = {"at": self.at.isoformat(), "asked_at": self.asked_at.isoformat()}
        steps = [step.to_json() for step in self.steps]
        return {**{name: getattr(self, name) for name in _FACTS}, **times, "steps": steps}


@dataclass(frozen=True)
class Filter:
    """Which records a reader wants. A field that is None matches every record."""

    thread_id: str | None = None
    person: str | None = None
    name: str | None = None
    decision: str | None = None
    outcome: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    search: str | None = None  # words that all occur in its arguments, its name or its people

    def __post_init__(self) -> None:
        for moment in filter(None, (self.since, self.until)):
            try:
                moment.astimezone(UTC)
            except (OverflowError, ValueError):
                raise DeskError(
                    _("{time} is outside the years 1 to 9999 in UTC.", time=moment.isoformat())
                ) from None
        if len(self.search or "") > MAX_SEARCH_LENGTH:
            raise DeskError(_("Search for {most} characters at most.", most=MAX_SEARCH_LENGTH))


def lets_proceed(kind: str, decision_type: str) -> bool:
    """Return whether such a decision lets an action of this kind happen."""
    return decision_type in ("approve", "edit") or (kind, decision_type) == ("question", "respond")


def editors(steps: Sequence[Step]) -> list[str]:
    """Return who edited in these steps."""
    return list(dict.fromkeys(step.by for step in steps if step.type == "edit"))


def who_did_what(decided: Sequence[Record]) -> dict[str, list[str]]:
    """Return the people of these records under English verbs, such as "edited" and "approved"."""
    who: dict[str, list[str]] = {}
    for record in decided:
        last = verb(record.kind, "approve" if record.decision == "edit" else record.decision)
        for did, names in (("edited", record.editors), (last, record.deciders)):
            who[did] = list(dict.fromkeys([*who.get(did, []), *names]))
    return {did: names for did, names in who.items() if names}


def logged_steps(approvals: Sequence[Mapping[str, Any]], position: int) -> list[Step]:
    """Return what the chain's "approval" entries for one pause say about one of its actions."""
    steps = []
    for entry in approvals:
        kind, at = entry["types"][position], datetime.fromisoformat(entry["time"])
        args = entry["actions"][position]["args"] if kind == "edit" else None
        steps.append(Step(kind, entry["by"], at, args))
        if kind not in ("approve", "edit"):  # later reviewers could not change that
            break
    return steps


def unlogged_deciders(review: StoredReview, approvals: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return who has decided on an open review, by its row but not by these chain entries."""
    names = {*review.approved_by, *(action.final.by for action in review.actions if action.final)}
    return sorted(names - {entry["by"] for entry in approvals})


def with_last_step(earlier: list[Step], last: Step) -> list[Step]:
    """Append the step that closed the review, unless it repeats the same person's refusal."""
    is_final = last.type not in ("approve", "edit")
    repeats = is_final and any((step.type, step.by) == (last.type, last.by) for step in earlier)
    return earlier if repeats else [*earlier, last]


def released_facts(
    facts: Mapping[str, Any], approvals: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """Return the facts of a record of format 1, completed so that it can be verified.

    `approvals` are the chain's "approval" entries for the record's pause.
    """
    earlier = logged_steps(approvals, facts["position"])
    edits = [step.args for step in earlier if step.type == "edit"]
    kind, args = facts["decision"], facts["edited_args"]
    if kind == "edit" and edits and same(edits[-1], args):
        kind, args = "approve", None
    last = Step(kind, facts["by"], datetime.fromisoformat(facts["at"]), args)
    steps = with_last_step(earlier, last)
    people = {"asked_by": None, "edited_by": _last_to("edit", steps)}
    return {**facts, **people, "warnings": [], "steps": [step.to_json() for step in steps]}


def search_text(args: Any, steps: Sequence[Step]) -> str:
    """Return the text in which a search looks: each version of the arguments, a value a line."""
    versions = [args, *(step.args for step in steps)]
    return "\n".join(sorted(set(map(normalized, _lines(versions)))))


def search_words(search: str) -> list[list[str]]:
    """Return the spellings of each word of a search. One of each must occur in a `search_text`.

    An amount is found without its currency sign, and "95.00" also finds a value of exactly 95. The
    text must be given a line break at each end for that.
    """
    words = []
    for word in normalized(search).split():
        bare = "".join(c for c in word if unicodedata.category(c) != "Sc")
        amount = re.fullmatch(r"(-?\d+)(\.0+)?(\.\d+)?", bare)
        whole = [f"\n{amount[1]}\n"] if amount and amount[2] else []
        words.append([bare if amount else word, *whole])
    return words


def normalized(text: str) -> str:
    """Return text without the differences that a search ignores, such as case and "1,200"."""
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"(?<=\d),(?=\d)", "", folded)


def _lines(value: Any) -> Iterator[str]:
    waiting = [value]  # no recursion, since a rejected action may be nested very deeply
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            waiting += [part for pair in item.items() for part in pair]
        elif isinstance(item, list):
            waiting += item
        elif item is not None:
            yield str(item)
            if isinstance(item, float) and round(item, 2) == item:
                yield f"{item:.2f}"  # as an amount of money is written


def _last_to(kind: str, steps: Sequence[Step]) -> str | None:
    return next((step.by for step in reversed(steps) if step.type == kind), None)
