"""Finds the reasons why a rule cannot match what its author meant."""

import difflib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hitl.forms.shape import Shape, type_of
from hitl.i18n import _
from hitl.team.rules import draft
from hitl.team.rules.catalog import Catalog
from hitl.team.rules.rule import COMPARISONS, DOMAIN, RECORD, Condition, Reading, Rule, bare_name


def problems(rule: Rule, others: Sequence[Rule], catalog: Catalog) -> Iterator[str]:
    """Yield a sentence for each thing that keeps the rule, or a part of it, from matching."""
    if rule.agent and not any(rule.covers(name, rule.tool or "") for name in catalog.agents):
        cause = _("It matches nothing: no agent here is named “{name}”.", name=rule.agent)
        yield _with_hint(cause, rule.agent, catalog.agent_titles())
        return
    actions = catalog.covered_by(rule)
    if rule.tool and not actions:
        cause = _("It matches nothing: no action named “{name}” is known.", name=rule.tool)
        yield _with_hint(cause, rule.tool, catalog.action_titles(rule.agent))
        return
    if actions and not any(action.is_reviewed for action in actions):
        yield _(
            "It matches nothing: rules apply only to reviews, and this is not known to get one."
        )
    elif (
        actions
        and rule.decide
        and all(a.decisions and rule.decide not in a.decisions for a in actions)
    ):
        yield _("It decides nothing: the agent does not allow that decision on this action.")
    for path, condition in rule.conditions.items() if actions else ():
        yield from _condition_problems(rule, path, condition, catalog)
    for other in also_applying(rule, others):
        if rule.decide != "reject" and other.decide == "reject":
            yield _("It has no effect: “{rule}” rejects all that it matches.", rule=other.name)
        elif rule.decide == "approve" and other.requires_people:
            yield _("It approves nothing: “{rule}” asks people about all of it.", rule=other.name)


def also_applying(rule: Rule, others: Sequence[Rule]) -> list[Rule]:
    """Return the other rules that plainly apply whenever this one does."""
    return [
        other
        for other in others
        if other.name != rule.name
        and other.covers(rule.agent or "", rule.tool or "")
        and all(rule.conditions.get(path) == tests for path, tests in other.conditions.items())
    ]


def _condition_problems(
    rule: Rule, path: str, condition: Condition, catalog: Catalog
) -> Iterator[str]:
    if not (arguments := catalog.named_by(rule, path)):
        if path.startswith(f"{RECORD}."):  # a record that has not come yet may have any field
            path = path.split(".")[1]
            if catalog.named_by(rule, path):
                return
        labels = {
            known: argument.label
            for action in catalog.covered_by(rule)
            for known, argument in action.arguments().items()
            if not known.startswith(RECORD)
        }
        cause = _("A condition cannot work: there is no field named “{name}”.", name=path)
        yield _with_hint(cause, path, labels)
        return
    reading: Reading = "exact" if rule.decide == "approve" else "loose"
    # Each value of a list is checked alone, or one mistyped among them would go unnoticed.
    singles = [condition.model_copy(update={"one_of": [v]}) for v in condition.one_of or ()]
    for single in singles or [condition]:
        if not any(_can_hold(single, argument.shape, reading) for argument in arguments):
            yield _(
                "A condition cannot work: it is never true that {condition}.",
                condition=draft.condition(arguments[0].label, single, rule),
            )


def _can_hold(condition: Condition, shape: Shape, reading: Reading) -> bool:
    """Return whether some value of this shape might pass the condition."""
    tests = condition.tests
    domains = [tests[name] for name in ("domain", "outside_domain") if name in tests]
    if not all(DOMAIN.fullmatch(domain.removeprefix("@")) for domain in domains):
        return False
    if shape.options and not shape.branches:
        candidates = shape.options
    elif "equals" in tests or "one_of" in tests:
        candidates = tests.get("one_of", [condition.equals])
    elif bounds := [tests[name] for name in COMPARISONS if name in tests]:
        low, high = min(bounds), max(bounds)
        candidates = [*bounds, (low + high) / 2, math.floor(low) + 1, low - 1, high + 1]
        candidates += [
            shape.keywords[key] for key in ("minimum", "maximum") if key in shape.keywords
        ]
    else:
        return _takes(shape, "") and len(set(domains)) == len(domains)
    return any(_takes(shape, value) and condition.holds(value, reading) for value in candidates)


def _takes(shape: Shape, value: Any) -> bool:
    """Return whether the shape allows the value's type, and for a number its size."""
    if shape.branches or not shape.types:
        return True
    if type_of(value) != "number":
        return type_of(value) in shape.types
    low, high = shape.keywords.get("minimum"), shape.keywords.get("maximum")
    if (type_of(low) == "number" and value < low) or (type_of(high) == "number" and value > high):
        return False
    return "number" in shape.types or ("integer" in shape.types and value % 1 == 0)


def _with_hint(cause: str, written: str, titles: Mapping[str, str]) -> str:
    """Add the known name that is closest to the written one, by its spelling or by its title."""
    names = {bare_name(word): name for name, title in titles.items() for word in (name, title)}
    for closest in difflib.get_close_matches(bare_name(written), names, 1):
        return _("{cause} Did you mean “{name}”?", cause=cause, name=names[closest])
    return cause
