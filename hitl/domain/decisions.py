"""The four decisions as types. Callers, graphs and the database use LangChain's dicts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

DecisionDict = dict[str, Any]
DECISION_TYPES = ("approve", "edit", "reject", "respond")


@dataclass(frozen=True)
class Approve:
    """Run the action with the arguments that were shown."""

    type: ClassVar[Literal["approve"]] = "approve"

    def to_dict(self) -> DecisionDict:
        return {"type": self.type}


@dataclass(frozen=True)
class Edit:
    """Run the action with other arguments. `name` is the action's own, which cannot change."""

    type: ClassVar[Literal["edit"]] = "edit"
    name: str
    args: dict[str, Any]

    def to_dict(self) -> DecisionDict:
        return {"type": self.type, "edited_action": {"name": self.name, "args": self.args}}


@dataclass(frozen=True)
class Reject:
    """Do not run the action. `message` is the reason, if one was given."""

    type: ClassVar[Literal["reject"]] = "reject"
    message: str | None = None

    def to_dict(self) -> DecisionDict:
        return {"type": self.type, **({"message": self.message} if self.message else {})}


@dataclass(frozen=True)
class Respond:
    """Answer in place of the action. The message is text, or any JSON value for a question."""

    type: ClassVar[Literal["respond"]] = "respond"
    message: Any

    def to_dict(self) -> DecisionDict:
        return {"type": self.type, "message": self.message}


Decision = Approve | Edit | Reject | Respond


def from_dict(checked: Mapping[str, Any]) -> Decision:
    """Return the decision for a dict that is known to be valid, such as a stored one."""
    match checked["type"]:
        case "approve":
            return Approve()
        case "edit":
            return Edit(checked["edited_action"]["name"], checked["edited_action"]["args"])
        case "reject":
            return Reject(checked.get("message"))
        case "respond":
            return Respond(checked["message"])
    raise ValueError(f"There is no decision of the type {checked['type']!r}.")


def verb(kind: str, decision_type: str) -> str:
    """Return the English verb for one decision on an action of this kind."""
    if kind in ("plan", "delivery") and decision_type == "respond":
        return "asked for changes to"
    return (_UNCERTAIN_VERBS if kind == "uncertain" else _VERBS)[decision_type]


def common_verb(decision_types: Iterable[str]) -> str:
    """Return the English verb for a review's decisions, which is "decided" if they differ."""
    distinct = set(decision_types)
    return _VERBS[distinct.pop()] if len(distinct) == 1 else "decided"


_VERBS = {
    "approve": "approved",
    "edit": "edited and approved",
    "reject": "rejected",
    "respond": "answered",
}
_UNCERTAIN_VERBS = {"approve": "repeated", "respond": "confirmed", "reject": "gave up on"}
