"""Rules, their conditions on arguments and records, and what they require of an action.

A rule that approves reads a value exactly. Every other rule restricts, so it sees through spellings
such as case, spaces and display names, and reports a value that it cannot read.
"""

import operator
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from email.utils import getaddresses
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import regex  # type: ignore[import-untyped]
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from hitl.domain.review import MILD, WARNINGS, StoredAction, StoredReview
from hitl.domain.values import title_of
from hitl.errors import DeskError
from hitl.forms.shape import BLANK, is_unset, type_of
from hitl.i18n import N_, _

Scalar = StrictBool | StrictInt | StrictFloat | str
Number = StrictInt | StrictFloat
# "converted" is "loose", and also reads "9001" as a number, as a tool's own validation would.
# "cautious" is "loose", but only a single plain address can fail a test of its domain.
Reading = Literal["exact", "loose", "converted", "cautious"]
Records = Mapping[str, Any]  # the records behind a call's ids, each under its `record_key`

# What the path of a condition on a record starts with, where it stands among those on arguments.
RECORD = "@record"
COMPARISONS = {
    "below": operator.lt,
    "at_most": operator.le,
    "above": operator.gt,
    "at_least": operator.ge,
}
DOMAIN = re.compile(r"[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+")
_ADDRESS = re.compile(rf"[A-Za-z0-9._+'-]+@({DOMAIN.pattern})")
_INVISIBLE = regex.compile(r"(?!\s)[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]")
_CONVERTERS: dict[str | None, TypeAdapter[Any]] = {
    "number": TypeAdapter(int | float),
    "boolean": TypeAdapter(bool),
}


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
        return {k: v for k, v in vars(self).items() if v is not None and k != "optional"}

    def results(self, args: dict[str, Any], path: str, reading: Reading) -> list[bool | None]:
        """Return whether the argument passes, or for a list whether each item does.

        The list is empty if the condition is skipped.
        """
        found = [self.holds(value, reading) for value in self._values(args, path, reading)]
        return found if found or self.optional else [None]

    def unreadable(self, args: dict[str, Any], path: str) -> list[Any]:
        """Return the argument's values that a restricting rule cannot test."""
        return [v for v in self._values(args, path, "loose") if self.holds(v, "loose") is None]

    def holds(self, value: Any, reading: Reading) -> bool | None:
        """Return whether one value passes, or None if it is missing or cannot be read."""
        found = [_run_test(name, wanted, value, reading) for name, wanted in self.tests.items()]
        return None if None in found else all(found)

    def _values(self, args: dict[str, Any], path: str, reading: Reading) -> list[Any]:
        values = _values_at(args, path.split("."), by_label=reading != "exact")
        return [value for value in values if not (self.optional and is_unset(value))]


def record_key(path: Iterable[str | int], value: Any) -> str:
    """Return the key of the record behind an argument's value. Places in lists do not count."""
    return f"{'.'.join(step for step in path if isinstance(step, str))}={value}"


def with_records(args: dict[str, Any], records: Records | None) -> dict[str, Any]:
    """Return the arguments, and under `RECORD` a copy that has each id's record in its place."""

    def joined(value: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, dict):
            return {key: joined(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [joined(item, path) for item in value]
        return (records or {}).get(record_key(path, value), BLANK)

    return {**args, RECORD: joined(args, ())}


def _flattened(written: Any) -> Any:
    """Turn the tables that TOML makes of `a.b.equals = 1` into `{"a.b": {"equals": 1}}`."""
    if not isinstance(written, dict):
        return written
    flat: dict[str, Any] = {}
    for key, item in written.items():
        if isinstance(item, dict) and item and all(isinstance(v, dict) for v in item.values()):
            flat |= {f"{key}.{path}": tests for path, tests in _flattened(item).items()}
        else:
            flat[key] = item
    return flat


@lru_cache(4096)
def bare_name(name: str) -> str:
    """Return a name without case and separators, so "Refund order" equals `refund_order`."""
    return re.sub(r"[\s_-]", "", name).casefold()


def _values_at(value: Any, path: list[str], by_label: bool) -> list[Any]:
    if isinstance(value, list):
        return [found for item in value for found in _values_at(item, path, by_label)]
    if not path:
        return [value]
    if not isinstance(value, dict):
        return [BLANK]
    parts = [v for k, v in value.items() if k == path[0] or (by_label and title_of(k) == path[0])]
    return _values_at(parts or [BLANK], path[1:], by_label)


def _run_test(name: str, wanted: Any, value: Any, reading: Reading) -> bool | None:
    if name == "one_of":
        found = [_run_test("equals", option, value, reading) for option in wanted]
        return None if all(result is None for result in found) else True in found
    if reading == "converted" and (converter := _CONVERTERS.get(type_of(wanted))):
        with suppress(ValidationError):
            value = converter.validate_python(value)
    if type_of(value) != type_of(wanted):
        return None
    if name in COMPARISONS:
        return bool(COMPARISONS[name](value, wanted))
    if name in ("domain", "outside_domain"):
        return _test_addresses(value, wanted, name == "domain", reading)
    if isinstance(value, str) and reading != "exact":
        if name == "contains":  # a space at either end of the wanted text is meant
            return wanted.casefold() in value.casefold() or _fold(wanted) in _fold(value)
        return _fold(value).strip() == _fold(wanted).strip()
    return wanted.casefold() in value.casefold() if name == "contains" else bool(value == wanted)


def _test_addresses(text: str, domain: str, inside: bool, reading: Reading) -> bool | None:
    """Return whether the text has an address inside the domain, or outside it if not `inside`."""
    written = [text]
    if reading != "exact":
        listed = getaddresses([_fold(text).replace(";", ",").strip(" ,")])
        written = [address.removesuffix(".") for _name, address in listed if address]
    found = [_ADDRESS.fullmatch(address) for address in written]
    domain = domain.lower().removeprefix("@")
    if any(match and (match[1].lower() == domain) == inside for match in found):
        return True
    if reading == "cautious" and not _ADDRESS.fullmatch(text):
        return None
    # Mail programs disagree about odd addresses, so each @ must be in one that stands as written.
    plain = all(match and match[0].lower() in text.lower() for match in found)
    return False if plain and len(found) == text.count("@") and (found or not text) else None


def _fold(text: str) -> str:
    """Return the text without case, letter variants, invisible characters and runs of spaces."""
    letters = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"\s+", " ", _INVISIBLE.sub("", letters))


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


def _warning_codes(codes: list[str]) -> list[str]:
    for code in codes:
        if code not in WARNINGS:
            cause = _("there is no warning “{code}”; the warnings are {codes}")
            raise ValueError(cause.format(code=code, codes=", ".join(WARNINGS)))
    return list(dict.fromkeys(codes))


Duration = Annotated[str, AfterValidator(lambda text: duration(text) and text)]
Role = Annotated[str, AfterValidator(role_name)]


class Rule(BaseModel):
    """One rule. `docs/operators/rules.md` describes each key."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    name: str = Field(min_length=1, max_length=80)
    # What timers and escalations know the rule by. It is the first name, unless one is written.
    id: str = Field(default_factory=lambda given: given.get("name", ""), min_length=1)
    agent: str | None = None
    tool: str | None = None
    when: dict[str, Condition] = {}
    record: Annotated[dict[str, Condition], BeforeValidator(_flattened)] = {}
    warn: str | None = None
    decide: Literal["approve", "reject"] | None = None
    despite: Annotated[list[str], AfterValidator(_warning_codes)] = list(MILD)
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
        if not (self.decide or self.warn or self.waits):
            raise ValueError(
                _("it does nothing: have it decide, warn, ask for people, or set a deadline")
            )
        if any("." not in path for path in self.record):
            raise ValueError(_("write a condition on a record as record.ARGUMENT.FIELD.TEST"))
        if self.decide and self.warn:
            raise ValueError(_("a rule that decides by itself cannot also warn"))
        if self.decide and self.waits:
            raise ValueError(_("a rule that decides by itself cannot also wait for people"))
        if self.decide == "approve" and not self.tool:
            raise ValueError(_("a rule that approves must name its tool"))
        if self.decide != "approve" and self.despite != list(MILD):
            raise ValueError(_("only a rule that approves takes despite"))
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

    @property
    def waits(self) -> bool:
        """Whether the rule says who must decide, or by when."""
        timed = self.deadline or self.remind_after or self.escalate_after
        return self.requires_people or bool(timed)

    @property
    def needs_a_value(self) -> bool:
        """Whether the rule does not apply when all of its conditions are skipped."""
        return self.decide != "approve" and not self.waits

    @property
    def conditions(self) -> dict[str, Condition]:
        """The conditions on arguments and on records, by their paths in `with_records`."""
        return self.when | {f"{RECORD}.{path}": tests for path, tests in self.record.items()}

    def written(self) -> dict[str, Any]:
        """Return the rule as it would be written in `hitl.toml`."""
        return self.model_dump(
            exclude_defaults=True, exclude={"id"} if self.id == self.name else None
        )

    def covers(self, agent: str, name: str) -> bool:
        """Return whether the rule names this action. A rule that approves needs exact spelling."""
        spell = str if self.decide == "approve" else bare_name
        pairs = (self.agent, agent), (self.tool, name)
        return all(own is None or spell(own) == spell(given) for own, given in pairs)

    def matches(
        self,
        agent: str,
        name: str,
        args: dict[str, Any],
        reading: Reading = "loose",
        records: Records | None = None,
    ) -> bool | None:
        """Return whether the rule applies, or None if a value that it cannot read hides that."""
        if not self.covers(agent, name):
            return False
        args = with_records(args, records) if self.record else args
        conditions = self.conditions.items()
        if self.decide == "approve":  # every item of a list must fit; for other rules, any
            return all(all(c.results(args, path, "exact")) for path, c in conditions)
        reading = reading if self.decide else "cautious"
        found = [
            True in results or (None if None in results else False)
            for path, condition in conditions
            if (results := condition.results(args, path, reading))
        ]
        if False in found or (self.needs_a_value and conditions and not found):
            return False
        return None if None in found else True

    def unreadable(
        self, args: dict[str, Any], records: Records | None = None
    ) -> list[tuple[str, Any]]:
        """Return the path and the value of each argument that the conditions cannot read."""
        found = [(path, v) for path, c in self.when.items() for v in c.unreadable(args, path)]
        for path, condition in self.record.items():
            if condition.unreadable(with_records(args, records), f"{RECORD}.{path}"):
                argument = path.partition(".")[0]
                found.append((argument, args.get(argument)))
        return found


@dataclass(frozen=True)
class Requirements:
    """What the rules require of one or more actions. The strictest rule wins."""

    rules: list[Rule] = field(default_factory=list)
    # The rejecting rules that cannot tell whether they apply. A person must decide then.
    undetermined: list[Rule] = field(default_factory=list)
    # The rule that keeps people from approving, even if it does not reject by itself.
    forbidden_by: Rule | None = None
    # Those of `rules` that match only the version of an action from before its edit.
    before_edit: list[Rule] = field(default_factory=list)
    # Each action's own requirements, if these are those of several.
    parts: list["Requirements"] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        rules: Sequence[Rule],
        agent: str,
        name: str,
        args: dict[str, Any],
        records: Records | None = None,
    ) -> "Requirements":
        """Return the requirements of a call with these arguments.

        A rule that cannot tell whether it applies still requires its people, but decides nothing.
        """
        found = [(rule, rule.matches(agent, name, args, "loose", records)) for rule in rules]
        applying = [rule for rule, fit in found if fit or (fit is None and not rule.decide)]
        undetermined = [rule for rule, fit in found if fit is None and rule.decide]
        forbidding = [rule for rule in applying if rule.decide == "reject"]
        forbidding += [
            r for r in undetermined if r.matches(agent, name, args, "converted", records)
        ]
        return cls(applying, undetermined, next(iter(forbidding), None))

    @classmethod
    def of_action(cls, rules: Sequence[Rule], agent: str, action: StoredAction) -> "Requirements":
        """Return an action's requirements. An edited action keeps those of its first version."""
        current = cls.of(rules, agent, action.name, action.args, action.records)
        if action.original_args is None:
            return current
        first = cls.of(rules, agent, action.name, action.original_args, action.records)
        return first.after_edit(current)

    @classmethod
    def of_review(cls, rules: Sequence[Rule], review: StoredReview) -> "Requirements":
        """Return the requirements of a review's actions, except those with a final decision."""
        undecided = (action for action in review.actions if not action.final)
        return cls.together(cls.of_action(rules, review.agent, action) for action in undecided)

    @classmethod
    def together(cls, several: Iterable["Requirements"]) -> "Requirements":
        """Return the combined requirements of several actions."""
        parts = [part for one in several for part in one.parts or [one]]
        rules = {rule.id: rule for part in parts for rule in part.rules}
        undetermined = [rule for part in parts for rule in part.undetermined]
        return cls(list(rules.values()), undetermined, parts=parts)

    def after_edit(self, edited: "Requirements") -> "Requirements":
        """Return the edited version's requirements, plus the people and deadlines of these."""
        kept = [rule for rule in self.rules if rule.waits and rule not in edited.rules]
        return replace(edited, rules=[*edited.rules, *kept], before_edit=kept)

    @property
    def roles(self) -> set[str]:
        """The roles that each decider must have, all of them. Empty if no rule names one."""
        each = [{rule.role for rule in part.rules if rule.role} for part in self.parts or [self]]
        return {role for own in each for role in own or ["reviewer"]} if any(each) else set()

    def missing_roles(self, held: frozenset[str], escalations: Mapping[str, str]) -> set[str]:
        """Return the roles that someone with the roles `held` lacks for any of the actions.

        `escalations` gives the role that each rule has escalated to, by its id. That role stands in
        only for the rule's own role, or for `reviewer` where no rule names one.
        """
        if self.parts:
            return {role for part in self.parts for role in part.missing_roles(held, escalations)}
        widened = [rule for rule in self.rules if escalations.get(rule.id) in held]
        missing = {rule.role for rule in self.rules if rule.role and rule not in widened} - held
        current = [rule for rule in self.rules if rule not in self.before_edit]
        if missing or any(rule.role or rule in widened for rule in current):
            return missing
        return set() if held & {"reviewer", *self.roles} else {"reviewer"}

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
        return bool(self.undetermined) or any(rule.requires_people for rule in self.rules)

    @property
    def approving(self) -> list[Rule]:
        """The rules that approve the action, unless a stricter one prevents that."""
        if self.rejection or self.requires_people:
            return []
        return [rule for rule in self.rules if rule.decide == "approve"]
