"""Reviews, actions and interrupts with all that the desk stores about them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Self

from hitl.domain import decisions, events, public
from hitl.domain.decisions import Decision
from hitl.domain.events import Event, Text
from hitl.i18n import N_

# Each warning's code, and what a list of warnings calls it.
WARNINGS = {
    "check": N_("a team check"),
    "destructive": N_("a destructive command"),
    "every_row": N_("it affects every row"),
    "first_time": N_("first time"),
    "from_content": N_("a recipient taken from a text"),
    "link_mismatch": N_("a misleading link"),
    "opinion": N_("a model's second opinion"),
    "repeated": N_("a repeat"),
    "runs_download": N_("it runs a download"),
    "unchecked": N_("not fully checked"),
    "unreadable": N_("a part that could not be read"),
    "unsourced": N_("a value that nobody mentioned"),
    "unusual": N_("an unusual value"),
}
# The warnings in spite of which a call is approved without a person, unless a rule names others.
MILD = ("first_time",)


@dataclass(frozen=True)
class Findings:
    """What lists, rules and decisions need of an action's explanation, so that none parses it."""

    effect: str
    # For each language, the warnings that follow from the call and its thread, as JSON.
    warnings: dict[str, list[dict[str, Any]]]
    # The codes of all its warnings at that time, also of those that came from earlier approvals.
    codes: list[str]
    # Whether checking it used up the time that is allowed. It is not tried again then.
    out_of_time: bool = False
    complete: bool = True  # as its explanation's

    @property
    def needs_a_look(self) -> bool:
        """Whether it deletes, or may do what has no words. No batch and no grant approves that."""
        return self.effect == "deletes" or not (self.complete or self.effect == "reads")


# Prefix of the scope of the interrupts that `--review` adds.
ADDED_REVIEW = "review:"
# The keys of a stored action that differ from the names of its fields.
_STORED_KEYS = {
    "subagent": "asker",
    "running_call": "inside",
    "previous_args": "previous",
    "original_args": "proposed",
    "final": "settled",
    "over_limit": "excess",
}
_FIELD_NAMES = {key: name for name, key in _STORED_KEYS.items()}


@dataclass(frozen=True)
class FinalDecision:
    """One person's rejection or answer, which the later reviewers of an action cannot change."""

    by: str
    decision: Decision


@dataclass(frozen=True)
class StoredAction(public.Action):
    """An action, with what ties it to the agent's calls and to earlier decisions."""

    # The subagent that asks, if it is not the agent itself.
    subagent: str | None = None
    # The key of the model's tool call that this action decides on.
    proposal: str | None = None
    # The journal's key of the call that had already started when it asked.
    running_call: str | None = None
    # Who rejected the same call earlier in the thread.
    rejected_by: Text | None = None
    # The version of this plan or delivery that was sent back for changes.
    previous_args: dict[str, Any] | None = None
    # Where several people must approve: the agent's own arguments, once one of them has edited.
    original_args: dict[str, Any] | None = None
    final: FinalDecision | None = None
    # Why it is too large to show. Nobody can approve or edit it then.
    over_limit: Text | None = None
    # The event behind `description`, if the desk wrote that.
    description_event: Event | None = None
    # What checking these arguments found, or None if they have not been checked.
    findings: Findings | None = field(default=None, compare=False)
    # The records behind its ids, as rules read them.
    records: dict[str, Any] = field(default_factory=dict, compare=False)
    # Why it waits for a person, although a rule or a grant covers it.
    held: Text | None = field(default=None, compare=False)

    def to_public(self) -> public.Action:
        """Return the action without its internal fields."""
        shown = self.description, self.args, self.schema, self.allowed, self.reenters
        return public.Action(self.kind, self.name, *shown)

    def to_json(self) -> dict[str, Any]:
        """Return the action as it is stored."""
        values = dict(vars(self))
        for name in ("rejected_by", "over_limit", "description_event", "held"):
            values[name] = events.to_json(values[name])
        values["findings"] = self.findings and vars(self.findings)
        if self.final:
            values["final"] = {"by": self.final.by, "decision": self.final.decision.to_dict()}
        return {_STORED_KEYS.get(name, name): value for name, value in values.items()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Undo `to_json`."""
        values = {_FIELD_NAMES.get(key, key): v for key, v in stored.items() if v is not None}
        for name in values.keys() & ("rejected_by", "over_limit", "description_event", "held"):
            values[name] = events.from_json(values[name])
        if final := values.get("final"):
            values["final"] = FinalDecision(final["by"], decisions.from_dict(final["decision"]))
        if findings := values.get("findings"):
            values["findings"] = Findings(**findings)
        return cls(**values)


@dataclass(frozen=True)
class Interrupt:
    """One interrupt of a review. The review's next `count` actions came from it."""

    id: str
    format: str
    count: int
    payload: Any
    task: str = ""
    code: str | None = None  # a fingerprint of the running tool that raised it
    # The running calls that it was raised in, innermost first.
    within: list[str] = field(default_factory=list)
    # Set if the desk delivers the answer itself, because one call asked and not its whole task.
    scope: str | None = None
    serialized: list[str] | None = None  # the payload, if it holds values that are not JSON

    @property
    def is_added_review(self) -> bool:
        """Whether the desk raised it for a tool that `--review` names, and not the agent."""
        return (self.scope or "").startswith(ADDED_REVIEW)


@dataclass(frozen=True)
class StoredReview:
    """A review, open or closed. It has no interrupts if the desk asked, and not the agent."""

    id: str
    thread_id: str
    actions: list[StoredAction]
    interrupts: list[Interrupt]
    decisions: list[Decision]  # empty while it is open
    deciders: list[Text]  # the names in `decided_by`; the first release stored none
    agent: str
    opened_at: datetime
    # The names of the model's other calls, which need no review and run after this one.
    unreviewed: list[str]
    state: Literal["open", "decided", "withdrawn"]
    rehearsal: bool
    approved_by: list[str]
    escalated_to: list[str]
    escalations: dict[str, str]  # for each rule that has escalated, the role that it added
    decided_by: str | None
    decided_at: datetime | None

    def to_public(self) -> public.Review:
        """Return the review without its internal fields."""
        actions = [action.to_public() for action in self.actions]
        rest = self.agent, self.opened_at, self.approved_by, self.escalated_to
        return public.Review(self.id, self.thread_id, actions, *rest)

    def parts(self) -> list[tuple[Interrupt, list[StoredAction], list[Decision]]]:
        """Return each interrupt with its own actions and decisions."""
        parts, start = [], 0
        for interrupt in self.interrupts:
            end = start + interrupt.count
            parts.append((interrupt, self.actions[start:end], self.decisions[start:end]))
            start = end
        return parts

    @property
    def verb(self) -> str:
        """What `deciders` did, in English. After others approved, an edit may have been theirs."""
        made = (decision.type for decision in self.decisions)
        if self.state != "open" and any(action.final for action in self.actions):
            return "decided"
        return decisions.common_verb(
            "approve" if kind == "edit" and self.approved_by else kind for kind in made
        )

    def show_deciders(self) -> str:
        """Return who decided, in the reader's language."""
        names = [events.show(name) for name in self.deciders]
        return ", ".join(names) if names and all(names) else self.decided_by or ""
