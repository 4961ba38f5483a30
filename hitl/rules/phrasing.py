"""Turns a rule into a sentence, and into and out of the form that an admin fills in."""

from functools import reduce
from typing import Any

from hitl.domain.values import Schema, title_of
from hitl.errors import DeskError
from hitl.fields.wording import all_of
from hitl.i18n import N_, _
from hitl.rules.rule import Rule

_TESTS = {
    "below": N_("is below"),
    "at_most": N_("is at most"),
    "above": N_("is above"),
    "at_least": N_("is at least"),
    "equals": N_("is"),
    "one_of": N_("is one of"),
    "contains": N_("contains"),
    "domain": N_("is an address at"),
    "outside_domain": N_("is an address outside"),
}
_EFFECTS = {
    N_("Ask people"): None,
    N_("Approve by itself"): "approve",
    N_("Reject by itself"): "reject",
}


def sentence(rule: Rule) -> str:
    """Return a sentence that says what the rule does, and to which actions."""
    tests = [
        _test(path, test, value, condition.optional)
        for path, condition in rule.when.items()
        for test, value in condition.tests.items()
    ]
    effects = {
        _("is approved by itself"): rule.decide == "approve",
        _("is rejected by itself"): rule.decide == "reject",
        _("needs the {role} role", role=rule.role): rule.role,
        _("needs {number} different people", number=rule.approvals): rule.approvals > 1,
        _("cannot be approved by whoever asked"): rule.not_requester,
        _("gets a reminder after {time}", time=rule.remind_after): rule.remind_after,
        _(
            "goes to {role} after {time}", role=rule.escalate_to, time=rule.escalate_after
        ): rule.escalate_to,
        _("is rejected after {time}", time=rule.deadline): rule.deadline,
    }
    subject = f"“{_(title_of(rule.tool))}”" if rule.tool else _("Any action")
    if rule.agent:
        subject = _("{action} of {agent}", action=subject, agent=rule.agent)
    effect = reduce(
        lambda a, b: _("{first}; {second}", first=a, second=b),
        [words for words, on in effects.items() if on],
    )
    if not tests:
        return _("{subject} {effect}.", subject=subject, effect=effect)
    return _(
        "{subject}, where {conditions}, {effect}.",
        subject=subject,
        conditions=all_of(tests),
        effect=effect,
    )


def _test(path: str, test: str, value: Any, optional: bool) -> str:
    wanted = ", ".join(map(str, value)) if test == "one_of" else value
    words = f"{path} {_(_TESTS[test])} {wanted}"
    return _("{condition} (if given)", condition=words) if optional else words


def form_schema(agents: list[str], tools: list[str]) -> Schema:
    """Return the form's schema. It is not translated, or switching language would clear it."""

    def text(title: str, description: str = "") -> Schema:
        return {"type": "string", "title": title, "description": description}

    def one_of(title: str, names: list[str], worded: list[str], description: str = "") -> Schema:
        return {**text(title, description), "enum": names, "enumNames": worded}

    value = [{"type": "number"}, {"type": "string"}, {"type": "boolean"}, {"type": "array"}]
    condition = {
        "argument": text(
            N_("Argument"), N_("As the tool names it, such as amount or address.city.")
        ),
        "test": one_of(N_("Test"), list(_TESTS), list(_TESTS.values())),
        "value": {"title": N_("Value"), "anyOf": value},
        "optional": {"type": "boolean", "title": N_("Only if it is given")},
    }
    conditions = {"type": "object", "properties": condition, "required": list(condition)[:3]}
    after = N_("Such as 30m, 4h or 2d, counted from when the review opens.")
    properties = {
        "name": text(N_("Name"), N_("Shown on cards and in the audit trail.")),
        "tool": text(N_("Tool"), _("Empty for any. Known: {names}", names=", ".join(tools))),
        "when": {"type": "array", "title": N_("Conditions"), "items": conditions},
        "effect": one_of(N_("Effect"), list(_EFFECTS), list(_EFFECTS)),
        "agent": text(N_("Agent"), _("Empty for any. Known: {names}", names=", ".join(agents))),
        "role": text(N_("Role needed"), N_("Such as finance.")),
        "approvals": {"type": "integer", "title": N_("People needed"), "minimum": 1, "maximum": 5},
        "not_requester": {"type": "boolean", "title": N_("Someone other than who asked")},
        "deadline": text(N_("Reject after"), after),
        "remind_after": text(N_("Remind after"), after),
        "escalate_after": text(N_("Pass on after"), after),
        "escalate_to": text(N_("Pass on to role")),
        "reason": text(N_("Reason for rejecting"), N_("The agent is told this.")),
    }
    return {"type": "object", "properties": properties, "required": ["name", "when", "effect"]}


def to_form(written: dict[str, Any]) -> dict[str, Any]:
    """Return the form's value for a rule, which may be incomplete."""
    rows = [
        {"argument": path, "test": test, "value": value}
        | ({"optional": True} if tests.get("optional") else {})
        for path, tests in written.get("when", {}).items()
        for test, value in tests.items()
        if test != "optional"
    ]
    effect = next(words for words, decide in _EFFECTS.items() if decide == written.get("decide"))
    rest = {key: value for key, value in written.items() if key not in ("when", "decide")}
    return {"name": "", "tool": "", "when": rows, "effect": effect, **rest}


def from_form(value: dict[str, Any]) -> Rule:
    """Return the rule that the form holds, or raise `DeskError`."""
    given = {key: item for key, item in value.items() if item not in (None, "")}
    when: dict[str, dict[str, Any]] = {}
    for row in given.pop("when", []):
        tests = when.setdefault(row["argument"].strip(), {})
        if row["test"] in tests:
            raise DeskError(
                _(
                    "Two conditions test whether {argument} {test}.",
                    argument=row["argument"],
                    test=_(_TESTS[row["test"]]),
                )
            )
        tests |= {row["test"]: row["value"], **({"optional": True} if row.get("optional") else {})}
    decide = _EFFECTS[given.pop("effect")]
    return Rule.read({**given, "when": when, "decide": decide})
