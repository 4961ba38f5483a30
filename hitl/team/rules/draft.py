"""A rule as it stands in the rule builder, where it may be incomplete."""

import uuid
from dataclasses import dataclass, field
from typing import Any, Self

from hitl.domain.values import Schema
from hitl.errors import DeskError
from hitl.forms.shape import BLANK, Shape
from hitl.i18n import _
from hitl.team.rules.conditions import COMPARISONS
from hitl.team.rules.phrasing import TESTS
from hitl.team.rules.rule import Rule

_ASKING = (
    *("role", "approvals", "not_requester"),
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
            for path, condition in rule.when.items()
            for test, value in condition.tests.items()
        ]
        return cls(rule.model_dump(exclude={"when"}), conditions, rule)

    def rule(self) -> Rule:
        """Return the rule, or raise a `DeskError` that says what is missing or wrong."""
        keys = {key: value for key, value in self.keys.items() if value not in (None, "")}
        decide = keys.get("decide")
        kept = ("name", "agent", "tool", "decide", *_OWN_KEYS[decide])
        if not keys.get("name", "").strip():
            raise DeskError(_("Give the rule a name."))
        if not decide and bool(keys.get("escalate_after")) != bool(keys.get("escalate_to")):
            raise DeskError(_("To pass it on, choose both the time and the role."))
        return Rule.read({key: keys[key] for key in kept if key in keys} | {"when": self._when()})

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
