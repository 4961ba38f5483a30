"""Reviews, their actions, and the checks on the shape of decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from hitl.domain import limits
from hitl.domain.values import Schema, is_json, title_of
from hitl.errors import InvalidDecision
from hitl.i18n import N_, _, stored

Kind = Literal["tool", "question", "plan", "delivery", "uncertain"]
Decision = dict[str, Any]

DECISION_TYPES = ("approve", "edit", "reject", "respond")
_DID = {
    "approve": "approved",
    "edit": "edited and approved",
    "reject": "rejected",
    "respond": "answered",
}
_DID_IN_DOUBT = {"approve": "repeated", "respond": "confirmed", "reject": "gave up on"}
# By verb. Who decided may be a rule, whose name is a stored sentence too.
_SENTENCES = {
    "approved": N_("{sentence} approved “{action}”."),
    "edited and approved": N_("{sentence} edited and approved “{action}”."),
    "rejected": N_("{sentence} rejected “{action}”."),
    "answered": N_("{sentence} answered “{action}”."),
    "asked for changes to": N_("{sentence} asked for changes to “{action}”."),
    "repeated": N_("{sentence} repeated “{action}”."),
    "confirmed": N_("{sentence} confirmed “{action}”."),
    "gave up on": N_("{sentence} gave up on “{action}”."),
}


@dataclass(frozen=True)
class Action:
    """One thing to decide. For a question, `schema` describes the answer."""

    kind: Kind
    name: str
    description: str = ""
    args: dict[str, Any] = field(default_factory=dict)
    schema: Schema | None = None
    allowed: list[str] = field(default_factory=lambda: list(DECISION_TYPES))
    # The subagent that asks, if it is not the agent itself.
    asker: str | None = None
    # The model's call that this action stands before, or the started call that asks from inside.
    proposal: str | None = None
    inside: str | None = None
    # Who rejected the very same call earlier in the thread.
    rejected_by: str | None = None
    # The version of this plan or delivery that was sent back.
    previous: dict[str, Any] | None = None
    # Where it takes several people: the agent's own arguments, once one of them has edited, and
    # the rejection or answer of one of them (`by` and `decision`), which stands.
    proposed: dict[str, Any] | None = None
    settled: dict[str, Any] | None = None
    # How it is past a limit. It cannot be shown whole then, so it cannot be approved or edited.
    excess: str | None = None
    # The running tool that paused for this action. LangGraph will run its code again from the top.
    reenters: str | None = None

    @property
    def title(self) -> str:
        """What a page calls this action."""
        return title_of(self.name)


@dataclass(frozen=True)
class Ask:
    """One interrupt of a review. The next `count` actions came from it."""

    id: str
    format: str
    count: int
    payload: Any
    task: str = ""
    code: str | None = None  # a fingerprint of the tool that asks from inside
    # The running calls that it was raised in, innermost first. Format 1 did not keep them.
    within: list[str] | None = None
    # Set if the desk delivers the answer itself, because a call asked and not its whole task.
    scope: str | None = None
    serialized: list[str] | None = None  # the payload, if it holds values that are not JSON

    def scope_of(self, actions: Sequence[Action]) -> str | None:
        """Return the scope, which format 1 noted only on the actions."""
        return self.scope or (actions[0].inside if self.within is None else None)

    def within_of(self, action: Action) -> list[str]:
        """Return the running calls that it was raised in, as far as they are known."""
        return self.within or ([action.inside] if action.inside else [])


@dataclass(frozen=True)
class Review:
    """One pause: every interrupt open on a thread, as one ordered list of actions."""

    id: str
    thread_id: str
    actions: list[Action]
    asks: list[Ask]
    agent: str
    opened_at: datetime
    # The names of the calls of the same turn that need no review, and run after this one.
    unreviewed: list[str] = field(default_factory=list)
    state: Literal["open", "decided", "withdrawn"] = "open"
    rehearsal: bool = False
    approved_by: list[str] = field(default_factory=list)
    escalated_to: list[str] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    decided_by: str | None = None
    decided_at: datetime | None = None

    def parts(self) -> list[tuple[Ask, list[Action], list[Decision]]]:
        """Each interrupt with its own actions and decisions."""
        parts, start = [], 0
        for ask in self.asks:
            end = start + ask.count
            parts.append((ask, self.actions[start:end], self.decisions[start:end]))
            start = end
        return parts


def verb(kind: str, decision: str) -> str:
    """What a reviewer did to one action."""
    if kind in ("plan", "delivery") and decision == "respond":
        return "asked for changes to"
    return (_DID_IN_DOUBT if kind == "uncertain" else _DID)[decision]


def verb_for(decisions: Sequence[Decision]) -> str:
    """What the reviewer did, in one word or phrase."""
    kinds = {decision["type"] for decision in decisions}
    return _DID[kinds.pop()] if len(kinds) == 1 else "decided"


def sentence(people: str, action: Action, decision: str) -> str:
    """Who did what to an action, in English, for the transcript."""
    return _SENTENCES[verb(action.kind, decision)].format(sentence=people, action=action.title)


def well_formed(actions: Sequence[Action], decisions: Any) -> list[Decision]:
    """The decisions in their standard form, or `InvalidDecision`."""
    if not isinstance(decisions, list | tuple):
        raise InvalidDecision("Give the decisions as a list, one for each action.")
    if len(decisions) != len(actions):
        raise InvalidDecision(
            f"This review needs {len(actions)} decision(s), one for each action, "
            f"but {len(decisions)} came."
        )
    return [_well_formed(*pair) for pair in zip(actions, decisions, strict=True)]


def _well_formed(action: Action, decision: Any) -> Decision:
    kind = decision.get("type") if isinstance(decision, Mapping) else None
    if action.settled and kind not in action.allowed:
        raise InvalidDecision(_stands(action, action.settled["by"]))
    if action.excess and kind in ("approve", "edit"):
        raise InvalidDecision(
            _(
                "{action} cannot be approved: {reason}",
                action=stored(action.title),
                reason=stored(action.excess),
            )
        )
    if kind not in action.allowed:
        asked = f"“{kind}”" if isinstance(kind, str) else "a decision without a type"
        raise InvalidDecision(
            _(
                "{action} allows {allowed}; not {asked}.",
                action=stored(action.title),
                allowed=", ".join(action.allowed),
                asked=asked,
            )
        )
    if too := limits.excess(dict(decision)):
        raise InvalidDecision(
            _(
                "{action}: the decision is {excess}.",
                action=stored(action.title),
                excess=stored(too),
            )
        )
    known = {"type", {"approve": "type", "edit": "edited_action"}.get(kind, "message")}
    # An approval that carries other arguments was meant as an edit, so it must not run.
    if extra := [str(key) for key in decision if key not in known and decision[key] is not None]:
        raise InvalidDecision(f"{action.title}: “{kind}” does not take {', '.join(extra)}.")
    if not is_json(dict(decision)):
        raise InvalidDecision(f"{action.title}: the decision holds a value that is not JSON.")
    if kind == "edit":
        return {"type": kind, "edited_action": _edited(action, decision.get("edited_action"))}
    if kind == "respond" and action.kind == "question":
        if "message" not in decision:
            raise InvalidDecision(_("The question needs an answer."))
        return {"type": kind, "message": decision["message"]}
    message = decision.get("message")
    if message is not None and not isinstance(message, str):
        raise InvalidDecision(f"{action.title}: the message must be text.")
    if message and message.strip():
        return {"type": kind, "message": message}
    if kind == "respond":
        raise InvalidDecision(_("{action}: write an answer first.", action=stored(action.title)))
    return {"type": kind}


def _stands(action: Action, by: str) -> str:
    title, did = stored(action.title), verb(action.kind, action.allowed[0])
    return {
        "rejected": _("{name} has rejected “{action}”, and that stands.", name=by, action=title),
        "answered": _("{name} has answered “{action}”, and that stands.", name=by, action=title),
        "asked for changes to": _(
            "{name} has asked for changes to “{action}”, and that stands.", name=by, action=title
        ),
        "confirmed": _("{name} has confirmed “{action}”, and that stands.", name=by, action=title),
        "gave up on": _(
            "{name} has given up on “{action}”, and that stands.", name=by, action=title
        ),
    }[did]


def _edited(action: Action, edited: Any) -> dict[str, Any]:
    if not isinstance(edited, Mapping) or not isinstance(edited.get("args"), dict):
        raise InvalidDecision(f"{action.title}: an edit needs edited_action, with name and args.")
    if edited.get("name") != action.name:
        raise InvalidDecision(f"An edit must keep the action's name, “{action.name}”.")
    return {"name": action.name, "args": edited["args"]}
