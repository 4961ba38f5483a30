"""Rules, their conditions, and what they require. A condition is data, and never runs as code."""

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
    StrictFloat,
    StrictInt,
    ValidationError,
    model_validator,
)

from hitl.domain.review import StoredAction, StoredReview
from hitl.errors import DeskError
from hitl.i18n import N_, _

Scalar = StrictBool | StrictInt | StrictFloat | str
Number = StrictInt | StrictFloat

_ADDRESS = re.compile(r"[A-Za-z0-9._+'-]+@([A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+)")
_MISSING = object()
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
# Pydantic's messages for mistakes that the form lets through, marked here for translation.
_PYDANTIC_MESSAGES = (
    N_("Field required"),
    N_("Input should be a valid integer"),
    N_("Input should be a valid list"),
    N_("Input should be a valid string"),
    N_("String should have at least 1 character"),
    N_("String should have at most 80 characters"),
)


def duration(text: str) -> timedelta:
    """Parse a duration such as "90s", "30m", "4h" or "2d"."""
    found = re.fullmatch(r"([1-9]\d{0,4}) ?([smhd])", text.strip())
    if not found:
        raise ValueError(_("write a time like 30m, 4h or 2d"))
    return timedelta(**{_UNITS[found[2]]: int(found[1])})


def role_name(text: str) -> str:
    """Return a role's name in lower case, or raise `ValueError` if it is not one word."""
    if not re.fullmatch(r"[\w-]{1,40}", name := text.strip().lower()):
        raise ValueError(_("a role is one word, such as finance"))
    return name


Duration = Annotated[str, AfterValidator(lambda text: duration(text) and text)]
Role = Annotated[str, AfterValidator(role_name)]


class Condition(BaseModel):
    """Tests on one argument, all of which must pass."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    equals: Scalar | None = None
    one_of: list[Scalar] | None = None
    below: Number | None = None
    at_most: Number | None = None
    above: Number | None = None
    at_least: Number | None = None
    contains: str | None = None
    domain: str | None = None
    outside_domain: str | None = None
    # The condition is skipped where the argument is left out or empty.
    optional: StrictBool = False

    @model_validator(mode="after")
    def _check_has_test(self) -> Self:
        if not self.tests:
            raise ValueError(_("a condition needs a test, such as below or equals"))
        return self

    @property
    def tests(self) -> dict[str, Any]:
        """The tests that are set, each with the value that it compares to."""
        return self.model_dump(exclude_none=True, exclude={"optional"})

    def results(self, args: dict[str, Any], path: str) -> list[bool | None]:
        """Return whether the argument passes, or for a list whether each item does.

        The result is None for a value that is missing or of the wrong type.
        """
        values = _values_at(args, path.split("."))
        if self.optional:
            return [self._holds(v) for v in values if v is not _MISSING and v is not None]
        return [self._holds(value) for value in values] or [None]

    def _holds(self, value: Any) -> bool | None:
        found = [_run_test(name, wanted, value) for name, wanted in self.tests.items()]
        return None if None in found else all(found)


def _values_at(value: Any, path: list[str]) -> list[Any]:
    if isinstance(value, list):
        return [found for item in value for found in _values_at(item, path)]
    if not path:
        return [value]
    return (
        _values_at(value.get(path[0], _MISSING), path[1:])
        if isinstance(value, dict)
        else [_MISSING]
    )


def _run_test(name: str, wanted: Any, value: Any) -> bool | None:
    if name in ("equals", "one_of"):
        alike = [
            o
            for o in (wanted if name == "one_of" else [wanted])
            if _json_type(o) is _json_type(value)
        ]
        return value in alike if alike else None
    if name == "contains":
        return wanted.casefold() in value.casefold() if isinstance(value, str) else None
    if name in ("domain", "outside_domain"):
        address = _ADDRESS.fullmatch(value) if isinstance(value, str) else None
        inside = address and address[1].lower() == wanted.lower().removeprefix("@")
        return None if address is None else inside == (name == "domain")
    if _json_type(value) is not float:
        return None
    sides = {"below": value < wanted, "at_most": value <= wanted, "above": value > wanted}
    return bool(sides.get(name, value >= wanted))


def _json_type(value: Any) -> type:
    return float if type(value) is int else type(value)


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
    def _check_consistency(self) -> Self:
        timed = self.deadline or self.remind_after or self.escalate_after
        if not (self.decide or self.requires_people or timed):
            raise ValueError(
                _("it does nothing: have it decide, ask for people, or set a deadline")
            )
        if self.decide and (self.requires_people or timed):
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
        """Parse a rule, or raise a `DeskError` that names the faulty key."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            fault = error.errors()[0]
            name = given.get("name") if isinstance(given, dict) else None
            key = ".".join(str(part) for part in fault["loc"][:3])
            cause = _(fault["msg"].removeprefix("Value error, "))
            cause = _("there is no such key") if fault["type"] == "extra_forbidden" else cause
            where = _("The rule “{name}”", name=name) if name else _("A rule")
            refusal = (
                _("{rule}, {key}: {cause}.", rule=where, key=key, cause=cause)
                if key
                else _("{rule}: {cause}.", rule=where, cause=cause)
            )
            raise DeskError(refusal) from None

    @property
    def requires_people(self) -> bool:
        """Whether the rule says who must decide."""
        return bool(self.role or self.approvals > 1 or self.not_requester)

    def written(self) -> dict[str, Any]:
        """Return the rule as it would be written in `hitl.toml`."""
        return self.model_dump(exclude_defaults=True)

    def matches(self, agent: str, name: str, args: dict[str, Any]) -> bool | None:
        """Return whether the rule applies, or None if a missing or mistyped argument hides that."""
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
class Requirements:
    """What the rules require of one or more actions. The strictest rule wins."""

    rules: list[Rule] = field(default_factory=list)
    # Set if a rule that decides by itself could not tell whether it applies. A person must decide.
    undetermined: bool = False

    @classmethod
    def of(
        cls, rules: Sequence[Rule], agent: str, name: str, args: dict[str, Any]
    ) -> "Requirements":
        """Return the requirements of a call with these arguments.

        A rule that cannot tell whether it applies still requires its people, but decides nothing.
        """
        found = [(rule, rule.matches(agent, name, args)) for rule in rules]
        applying = [rule for rule, fit in found if fit or (fit is None and not rule.decide)]
        return cls(applying, any(fit is None and rule.decide for rule, fit in found))

    @classmethod
    def of_action(cls, rules: Sequence[Rule], agent: str, action: StoredAction) -> "Requirements":
        """Return an action's requirements. An edited action keeps those of its first version."""
        current = cls.of(rules, agent, action.name, action.args)
        if action.original_args is None:
            return current
        return cls.of(rules, agent, action.name, action.original_args).after_edit(current)

    @classmethod
    def of_review(cls, rules: Sequence[Rule], review: StoredReview) -> "Requirements":
        """Return the requirements of all of a review's actions."""
        return cls.together(cls.of_action(rules, review.agent, a) for a in review.actions)

    @classmethod
    def together(cls, parts: Iterable["Requirements"]) -> "Requirements":
        """Return the combined requirements of several actions."""
        parts = list(parts)
        rules = {rule.name: rule for part in parts for rule in part.rules}
        return cls(list(rules.values()), any(part.undetermined for part in parts))

    def after_edit(self, edited: "Requirements") -> "Requirements":
        """Return the edited version's requirements, plus the people and deadlines of these."""
        return Requirements.together(
            [edited, Requirements([rule for rule in self.rules if not rule.decide])]
        )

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
        """Whether the requester is barred from approving."""
        return any(rule.not_requester for rule in self.rules)

    @property
    def rejection(self) -> Rule | None:
        """The rule that rejects the action, if there is one."""
        return next((rule for rule in self.rules if rule.decide == "reject"), None)

    @property
    def requires_people(self) -> bool:
        """Whether only a person may approve."""
        return self.undetermined or any(rule.requires_people for rule in self.rules)

    @property
    def approval(self) -> Rule | None:
        """The rule that approves the action, unless a stricter one prevents that."""
        if self.rejection or self.requires_people:
            return None
        return next((rule for rule in self.rules if rule.decide == "approve"), None)
