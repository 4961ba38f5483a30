"""Reads a rule back as a sentence, with the labels that cards use."""

from functools import reduce
from typing import Any

from babel.units import format_unit

from hitl.domain.findings import WARNINGS
from hitl.forms.wording import all_of, either, readable
from hitl.i18n import N_, _, language
from hitl.team.rules.catalog import Catalog
from hitl.team.rules.conditions import Condition
from hitl.team.rules.rule import Rule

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
        condition(next((a.label for a in catalog.named_by(rule, path)), path), tests, rule)
        for path, tests in rule.when.items()
    ]
    effects = {
        _approval(rule): rule.decide == "approve",
        _("is rejected by itself"): rule.decide == "reject",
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


def condition(label: str, given: Condition, rule: Rule) -> str:
    """Return a condition on the argument with this label, such as "Amount is below 100"."""
    tests = [f"{_(TESTS[t])} {_value(given.tests[t])}" for t in TESTS if t in given.tests]
    words = f"{label} {all_of(tests)}"
    if not given.optional:
        return words
    if rule.decide == "reject":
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
