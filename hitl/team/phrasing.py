"""A rule in plain words, and as the form that an admin fills in."""

from typing import Any

from hitl.errors import DeskError
from hitl.team.rules import Rule
from hitl.values import Schema, title_of

_TESTS = {
    "below": "is below",
    "at_most": "is at most",
    "above": "is above",
    "at_least": "is at least",
    "equals": "is",
    "one_of": "is one of",
    "contains": "contains",
    "domain": "is an address at",
    "outside_domain": "is an address outside",
}
_EFFECTS = {"Ask people": None, "Approve by itself": "approve", "Reject by itself": "reject"}


def sentence(rule: Rule) -> str:
    """What the rule does, and to which actions."""
    subject = f"“{title_of(rule.tool)}”" if rule.tool else "Any action"
    subject += f" of {rule.agent}" if rule.agent else ""
    tests = [
        f"{path} {_TESTS[test]} {', '.join(map(str, value)) if test == 'one_of' else value}"
        + (" (if given)" if condition.optional else "")
        for path, condition in rule.when.items()
        for test, value in condition.tests.items()
    ]
    effects = {
        "is approved by itself": rule.decide == "approve",
        "is rejected by itself": rule.decide == "reject",
        f"needs the {rule.role} role": rule.role,
        f"needs {rule.approvals} different people": rule.approvals > 1,
        "cannot be approved by whoever asked": rule.not_requester,
        f"gets a reminder after {rule.remind_after}": rule.remind_after,
        f"goes to {rule.escalate_to} after {rule.escalate_after}": rule.escalate_to,
        f"is rejected after {rule.deadline}": rule.deadline,
    }
    where = f", where {' and '.join(tests)}," if tests else ""
    return f"{subject}{where} {'; '.join(words for words, on in effects.items() if on)}."


def form_schema(agents: list[str], tools: list[str]) -> Schema:
    """The schema of the form."""

    def text(title: str, description: str = "") -> Schema:
        return {"type": "string", "title": title, "description": description}

    def one_of(title: str, names: list[str], worded: list[str], description: str = "") -> Schema:
        return {**text(title, description), "enum": names, "enumNames": worded}

    value = [{"type": "number"}, {"type": "string"}, {"type": "boolean"}, {"type": "array"}]
    condition = {
        "argument": text("Argument", "As the tool names it, such as amount or address.city."),
        "test": one_of("Test", list(_TESTS), list(_TESTS.values())),
        "value": {"title": "Value", "anyOf": value},
        "optional": {"type": "boolean", "title": "Only if it is given"},
    }
    conditions = {"type": "object", "properties": condition, "required": list(condition)[:3]}
    after = "Such as 30m, 4h or 2d, counted from when the review opens."
    properties = {
        "name": text("Name", "Shown on cards and in the audit trail."),
        "tool": text("Tool", f"Empty for any. Known: {', '.join(tools)}"),
        "when": {"type": "array", "title": "Conditions", "items": conditions},
        "effect": one_of("Effect", list(_EFFECTS), list(_EFFECTS)),
        "agent": text("Agent", f"Empty for any. Known: {', '.join(agents)}"),
        "role": text("Role needed", "Such as finance."),
        "approvals": {"type": "integer", "title": "People needed", "minimum": 1, "maximum": 5},
        "not_requester": {"type": "boolean", "title": "Someone other than who asked"},
        "deadline": text("Reject after", after),
        "remind_after": text("Remind after", after),
        "escalate_after": text("Pass on after", after),
        "escalate_to": text("Pass on to role"),
        "reason": text("Reason for rejecting", "The agent is told this."),
    }
    return {"type": "object", "properties": properties, "required": ["name", "when", "effect"]}


def to_form(written: dict[str, Any]) -> dict[str, Any]:
    """The form's value for a rule, or for the start of one."""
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
    """The rule that the form holds, or a `DeskError`."""
    given = {key: item for key, item in value.items() if item not in (None, "")}
    when: dict[str, dict[str, Any]] = {}
    for row in given.pop("when", []):
        tests = when.setdefault(row["argument"].strip(), {})
        if row["test"] in tests:
            raise DeskError(f"Two conditions test whether {row['argument']} {_TESTS[row['test']]}.")
        tests |= {row["test"]: row["value"], **({"optional": True} if row.get("optional") else {})}
    decide = _EFFECTS[given.pop("effect")]
    return Rule.read({**given, "when": when, "decide": decide})
