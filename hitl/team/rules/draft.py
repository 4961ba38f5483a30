"""A rule as the builder holds it, and the sentence that reads it back."""

import uuid
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Self

from babel.units import format_unit

from hitl.domain.review import WARNINGS
from hitl.domain.values import Schema
from hitl.errors import DeskError
from hitl.forms.shape import BLANK, Shape
from hitl.forms.wording import all_of, either, readable
from hitl.i18n import N_, _, language
from hitl.team.rules.catalog import Catalog
from hitl.team.rules.rule import COMPARISONS, RECORD, Condition, Rule

TESTS = {
    "at_least": N_("is at least"),
    "above": N_("is above"),
    "at_most": N_("is at most"),
    "below": N_("is below"),
    "equals": N_("is"),
    "one_of": N_("is one of"),
    "contains": N_("contains"),
    "domain": N_("is an address at"),
    "outside_domain": N_("is an address outside"),
}
_UNITS = {"s": "second", "m": "minute", "h": "hour", "d": "day"}


def sentence(rule: Rule, catalog: Catalog) -> str:
    """Return a sentence that says what the rule does, and to which actions."""
    conditions = [
        condition(
            next((a.label for a in catalog.named_by(rule, path)), as_written(path)), tests, rule
        )
        for path, tests in rule.conditions.items()
    ]
    effects = {
        _approval(rule): rule.decide == "approve",
        _("is rejected by itself"): rule.decide == "reject",
        _("gets the warning “{sentence}”", sentence=rule.warn): rule.warn,
        _("needs the {role} role", role=rule.role): rule.role,
        _("needs {number} different people", number=rule.approvals): rule.approvals > 1,
        _("cannot be approved by whoever asked"): rule.not_requester,
        _("gets a reminder after {time}", time=time(rule.remind_after)): rule.remind_after,
        _(
            "goes to {role} after {time}", role=rule.escalate_to, time=time(rule.escalate_after)
        ): rule.escalate_to,
        _("is rejected after {time}", time=time(rule.deadline)): rule.deadline,
    }
    subject = f"“{catalog.title(rule.tool)}”" if rule.tool else _("Any action")
    if rule.agent:
        agent = catalog.agent_titles().get(rule.agent, rule.agent)
        subject = _("{action} of {agent}", action=subject, agent=agent)
    effect = reduce(
        lambda a, b: _("{first}; {second}", first=a, second=b),
        [words for words, on in effects.items() if on],
    )
    if not conditions:
        return _("{subject} {effect}.", subject=subject, effect=effect)
    return _(
        "{subject}, where {conditions}, {effect}.",
        subject=subject,
        conditions=all_of(conditions),
        effect=effect,
    )


def as_written(path: str) -> str:
    """Return a condition's path as `hitl.toml` has it, for a field whose label is not known."""
    return path.replace(RECORD, "record", 1)


def condition(label: str, given: Condition, rule: Rule) -> str:
    """Return a condition on the argument with this label, such as "Amount is below 100"."""
    tests = [f"{_(TESTS[t])} {_value(given.tests[t])}" for t in TESTS if t in given.tests]
    words = f"{label} {all_of(tests)}"
    if not given.optional:
        return words
    if rule.needs_a_value:
        return _("{condition} (if given)", condition=words)
    return _("{condition} (or is not given)", condition=words)


def time(duration: str | None) -> str:
    """Return a rule's duration in words: "4 hours" for "4h"."""
    if not duration:
        return ""
    return format_unit(int(duration[:-1]), f"duration-{_UNITS[duration[-1]]}", locale=language())


def _approval(rule: Rule) -> str:
    if not rule.despite:
        return _("is approved by itself, unless it has a warning")
    names = either([f"“{_(WARNINGS[code])}”" for code in rule.despite])
    return _("is approved by itself, unless it has a warning other than {names}", names=names)


def _value(value: Any) -> str:
    if value and isinstance(value, list):
        return either([_value(item) for item in value])
    return f"“{readable(value)}”" if isinstance(value, str) else readable(value)


_ASKING = (
    *("warn", "role", "approvals", "not_requester"),
    *("deadline", "remind_after", "escalate_after", "escalate_to"),
)
# The keys that belong to each value of `decide`.
_OWN_KEYS = {None: _ASKING, "approve": ("despite",), "reject": ("reason",)}


@dataclass
class ConditionDraft:
    """One test on one argument. `saved` holds the path, test and value that the rule had."""

    path: str | None = None
    test: str | None = None
    value: Any = BLANK
    optional: bool = False
    saved: tuple[str, str, Any] | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def tests(self, shape: Shape) -> list[str]:
        """Return the tests that suit an argument of this shape, and the saved one."""
        types = set() if shape.branches else set(shape.types)
        if types == {"boolean"}:
            suited = ["equals"]
        elif shape.options:
            suited = ["equals", "one_of"]
        elif types and types <= {"number", "integer"}:
            suited = [*COMPARISONS, "equals", "one_of"]
        else:
            suited = [test for test in TESTS if types != {"string"} or test not in COMPARISONS]
        saved = self.saved[1] if self.saved and self.saved[0] == self.path else None
        return [test for test in TESTS if test in suited or test == saved]

    def start_value(self) -> Any:
        """Return the saved value, if the argument is the same and the test takes such a value."""
        if not self.saved or self.saved[0] != self.path:
            return BLANK
        _path, test, value = self.saved
        return value if test == self.test or {test, self.test} <= set(COMPARISONS) else BLANK

    def value_schema(self, shape: Shape) -> Schema:
        """Return the schema of the value that the test compares with."""
        own: Schema
        if self.test in COMPARISONS:
            return {"type": "number"}
        if self.test not in ("equals", "one_of"):
            return {"type": "string", "minLength": 1}
        if shape.types and not shape.branches:
            own = {
                key: shape.keywords[key] for key in ("enum", "enumNames") if key in shape.keywords
            }
            own["type"] = shape.types
            if shape.get("format", str) in ("date", "time", "date-time"):
                own["format"] = shape.keywords["format"]
        else:
            own = {"anyOf": [{"type": name} for name in ("string", "number", "boolean")]}
        if self.test == "equals":
            return own
        return {"type": "array", "items": own, "minItems": 1, "uniqueItems": True}


@dataclass
class RuleDraft:
    """The keys of a rule, and its conditions. `replacing` is the rule as it was opened."""

    keys: dict[str, Any]
    conditions: list[ConditionDraft]
    replacing: Rule | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of(cls, rule: Rule) -> Self:
        """Return a draft for changing a rule."""
        conditions = [
            ConditionDraft(path, test, value, condition.optional, (path, test, value))
            for path, condition in rule.conditions.items()
            for test, value in condition.tests.items()
        ]
        return cls(rule.model_dump(exclude={"when", "record"}), conditions, rule)

    def rule(self) -> Rule:
        """Return the rule, or raise a `DeskError` that says what is missing or wrong."""
        keys = {key: value for key, value in self.keys.items() if value not in (None, "")}
        decide = keys.get("decide")
        kept = ("id", "name", "agent", "tool", "decide", *_OWN_KEYS[decide])
        if not keys.get("name", "").strip():
            raise DeskError(_("Give the rule a name."))
        if not decide and bool(keys.get("escalate_after")) != bool(keys.get("escalate_to")):
            raise DeskError(_("To pass it on, choose both the time and the role."))
        when, start = self._when(), f"{RECORD}."
        record = {p.removeprefix(start): when.pop(p) for p in list(when) if p.startswith(start)}
        written = {key: keys[key] for key in kept if key in keys}
        return Rule.read(written | {"when": when, "record": record})

    def _when(self) -> dict[str, dict[str, Any]]:
        when: dict[str, dict[str, Any]] = {}
        for number, row in enumerate(self.conditions, 1):
            if not (row.path and row.test) or row.value is BLANK:
                raise DeskError(_("Complete condition {number}, or remove it.", number=number))
            tests = when.setdefault(row.path, {"optional": row.optional})
            if row.test in tests:
                raise DeskError(_("Condition {number} repeats an earlier test.", number=number))
            if tests["optional"] != row.optional:
                raise DeskError(
                    _("Tick “Skip if it is not given” for all conditions on a field, or for none.")
                )
            tests[row.test] = row.value
        return when
