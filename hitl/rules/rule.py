"""Rules, and what they ask of an action. The strictest wins."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    ValidationError,
    model_validator,
)

from hitl.errors import DeskError
from hitl.i18n import N_, _, stored
from hitl.rules.conditions import Condition

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
# Pydantic's words for the mistakes that the form lets through.
PYDANTIC_SAYS = (
    N_("Field required"),
    N_("Input should be a valid integer"),
    N_("Input should be a valid list"),
    N_("Input should be a valid string"),
    N_("String should have at least 1 character"),
    N_("String should have at most 80 characters"),
)


def duration(text: str) -> timedelta:
    """A time such as "90s", "30m", "4h" or "2d"."""
    found = re.fullmatch(r"([1-9]\d{0,4}) ?([smhd])", text.strip())
    if not found:
        raise ValueError(_("write a time like 30m, 4h or 2d"))
    return timedelta(**{_UNITS[found[2]]: int(found[1])})


def role_name(text: str) -> str:
    """A role's name in its one spelling."""
    if not re.fullmatch(r"[\w-]{1,40}", name := text.strip().lower()):
        raise ValueError(_("a role is one word, such as finance"))
    return name


Duration = Annotated[str, AfterValidator(lambda text: duration(text) and text)]
Role = Annotated[str, AfterValidator(role_name)]


class Rule(BaseModel):
    """One rule. `docs/operators/rules.md` describes each key."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    name: str = Field(min_length=1, max_length=80)
    agent: str | None = None
    tool: str | None = None
    when: dict[str, Condition] = {}
    decide: Literal["approve", "reject"] | None = None
    reason: str | None = None
    role: Role | None = None
    approvals: Annotated[StrictInt, Field(ge=1, le=5)] = 1
    not_requester: StrictBool = False
    deadline: Duration | None = None
    remind_after: Duration | None = None
    escalate_after: Duration | None = None
    escalate_to: Role | None = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        timed = self.deadline or self.remind_after or self.escalate_after
        if not (self.decide or self.wants_people or timed):
            raise ValueError(
                _("it does nothing: have it decide, ask for people, or set a deadline")
            )
        if self.decide and (self.wants_people or timed):
            raise ValueError(_("a rule that decides by itself cannot also wait for people"))
        if self.decide == "approve" and not self.tool:
            raise ValueError(_("a rule that approves must name its tool"))
        if bool(self.escalate_after) != bool(self.escalate_to):
            raise ValueError(_("escalate_after and escalate_to go together"))
        for early in filter(None, (self.remind_after, self.escalate_after)):
            if self.deadline and duration(early) >= duration(self.deadline):
                raise ValueError(_("a reminder or an escalation must come before the deadline"))
        return self

    @classmethod
    def read(cls, given: Any) -> "Rule":
        """The rule, or a `DeskError` that names the key at fault."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            fault = error.errors()[0]
            name = given.get("name") if isinstance(given, dict) else None
            key = ".".join(str(part) for part in fault["loc"][:3])
            cause = stored(fault["msg"].removeprefix("Value error, "))
            cause = _("there is no such key") if fault["type"] == "extra_forbidden" else cause
            where = _("The rule “{name}”", name=name) if name else _("A rule")
            refusal = (
                _("{rule}, {key}: {cause}.", rule=where, key=key, cause=cause)
                if key
                else _("{rule}: {cause}.", rule=where, cause=cause)
            )
            raise DeskError(refusal) from None

    @property
    def wants_people(self) -> bool:
        """Whether it sets who must decide."""
        return bool(self.role or self.approvals > 1 or self.not_requester)

    def written(self) -> dict[str, Any]:
        """The rule as `hitl.toml` would hold it."""
        return self.model_dump(exclude_defaults=True)

    def matches(self, agent: str, name: str, args: dict[str, Any]) -> bool | None:
        """None if that turns on an argument that is missing or of the wrong type."""
        if self.agent not in (None, agent) or self.tool not in (None, name):
            return False
        found: list[bool | None] = []
        for path, condition in self.when.items():
            results = condition.results(args, path)
            if self.decide == "approve":  # every item of a list must fit; for others, any
                found.append(all(results))
            elif results:
                found.append(True in results or (None if None in results else False))
        return False if False in found else None if None in found else True


@dataclass(frozen=True)
class Needs:
    """What the rules ask of one or more actions."""

    rules: list[Rule] = field(default_factory=list)
    # A rule that rejects could not tell, so a person must.
    doubt: bool = False

    @classmethod
    def of(cls, rules: Sequence[Rule], agent: str, name: str, args: dict[str, Any]) -> "Needs":
        """The rules that apply. One that cannot tell asks for its people, but decides nothing."""
        found = [(rule, rule.matches(agent, name, args)) for rule in rules]
        applying = [rule for rule, fit in found if fit or (fit is None and not rule.decide)]
        return cls(applying, any(fit is None and rule.decide for rule, fit in found))

    @classmethod
    def together(cls, parts: Iterable["Needs"]) -> "Needs":
        """What several actions ask."""
        parts = list(parts)
        rules = {rule.name: rule for part in parts for rule in part.rules}
        return cls(list(rules.values()), any(part.doubt for part in parts))

    @property
    def roles(self) -> set[str]:
        """The roles that each decider must have, all of them."""
        return {rule.role for rule in self.rules if rule.role}

    @property
    def approvals(self) -> int:
        """How many different people must approve."""
        return max((rule.approvals for rule in self.rules), default=1)

    @property
    def not_requester(self) -> bool:
        """Whether whoever asked the agent may not approve."""
        return any(rule.not_requester for rule in self.rules)

    @property
    def rejection(self) -> Rule | None:
        """The rule that rejects."""
        return next((rule for rule in self.rules if rule.decide == "reject"), None)

    @property
    def wants_people(self) -> bool:
        """Whether nothing may approve by itself."""
        return self.doubt or any(rule.wants_people for rule in self.rules)

    @property
    def approval(self) -> Rule | None:
        """The rule that approves, unless a stricter one stands in its way."""
        if self.rejection or self.wants_people:
            return None
        return next((rule for rule in self.rules if rule.decide == "approve"), None)
