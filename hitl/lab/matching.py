"""Comparing the actions that a scenario expects with those that an agent proposes."""

import difflib
import re
from dataclasses import dataclass
from typing import Any

from hitl.domain.review import StoredAction
from hitl.forms.masking import MASK, SecretMask
from hitl.i18n import _
from hitl.lab import notation
from hitl.lab.scenario import KEYS, Step

_MASKED = re.compile(rf"{MASK}(?: \((?:\d+|new)\))?")


def matches(expected: Any, actual: Any, partial: bool = False) -> bool:
    """Return whether the values agree. With `partial`, any mapping may have further keys."""
    if _is_mask(expected) or _is_mask(actual):
        return True
    if isinstance(expected, dict) and isinstance(actual, dict):
        named = expected.keys() <= actual.keys() if partial else expected.keys() == actual.keys()
        return named and all(matches(item, actual[key], partial) for key, item in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        both = zip(expected, actual, strict=False)
        return len(expected) == len(actual) and all(matches(e, a, partial) for e, a in both)
    if isinstance(expected, str) and isinstance(actual, str) and MASK in expected:
        return bool(re.fullmatch(".+".join(map(re.escape, expected.split(MASK))), actual, re.S))
    # A model writes 80 one day and 80.0 the next; true is never 1.
    return isinstance(expected, bool) == isinstance(actual, bool) and bool(expected == actual)


def _align(expected: Any, actual: Any, partial: bool) -> Any:
    """Return the expected value, spelled as the actual one where they match, for a clean diff."""
    if matches(expected, actual, partial):
        return actual
    if not (isinstance(expected, dict) and isinstance(actual, dict)):
        return expected
    shared = {
        key: _align(expected[key], item, partial) if key in expected else item
        for key, item in actual.items()
        if partial or key in expected
    }
    return shared | {key: item for key, item in expected.items() if key not in actual}


def restore_secrets(changed: Any, proposed: Any) -> Any:
    """Return an edit with each mask replaced by the secret that the agent proposed."""
    if isinstance(changed, dict) and isinstance(proposed, dict):
        return {key: restore_secrets(item, proposed.get(key)) for key, item in changed.items()}
    if isinstance(changed, list) and isinstance(proposed, list):
        return [*map(restore_secrets, changed, proposed), *changed[len(proposed) :]]
    return proposed if _is_mask(changed) and proposed is not None else changed


def _is_mask(value: Any) -> bool:
    return isinstance(value, str) and bool(_MASKED.fullmatch(value))


@dataclass(eq=False)
class Departure(Exception):
    """The first difference from the scenario. `detail` is a diff, or what the agent said.

    `fix` holds the keys that the step needs to expect what happened, with None for a key to drop.
    It is empty if the whole step must go, and None if no change to the step would do.
    """

    line: int
    cause: str
    detail: str = ""
    fix: dict[str, Any] | None = None

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause}\n{self.detail}".rstrip()


def departure_with_diff(
    line: int, cause: str, step: Step | None, action: StoredAction | None
) -> Departure:
    """Return a departure that shows the diff from the expected step to the actual action."""
    expected: dict[str, Any] = {}
    actual: dict[str, Any] = {}
    if action:
        name = action.description if action.kind == "question" else action.name
        args = SecretMask(action.schema, action.args).shown
        actual = {KEYS.get(action.kind, action.kind): name, "args": args}
    if step:
        expected = {KEYS[step.kind]: step.name}
        if action and (step.kind, step.name) == (action.kind, action.name):
            wanted = actual["args"] if step.args is None else step.args
            expected["args"] = _align(wanted, actual["args"], step.partial)
        elif step.args is not None:
            expected["args"] = step.args
    before, after = (notation.dump(s).splitlines() if s else [] for s in (expected, actual))
    if before == after:
        return Departure(line, cause, "\n".join(f"  {row}" for row in after))
    rows = list(difflib.unified_diff(before, after, lineterm="", n=10))[3:]
    marked = ["  …" if row[0] == "@" else f"{row[0]} {row[1:]}" for row in rows]
    return Departure(
        line, cause, "\n".join(["--- " + _("expected"), "+++ " + _("actual"), *marked])
    )


def describe(what: Step | StoredAction) -> str:
    """Return the words that name a step or an action in a sentence."""
    if what.kind == "question":
        return _("a question")
    words = {"plan": _("plan “{name}”"), "delivery": _("delivery “{name}”")}
    return words.get(what.kind, _("call “{name}”")).format(name=what.name)
