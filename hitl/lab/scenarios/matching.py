"""Compares the arguments that a scenario expects with those that an agent gave."""

import re
from typing import Any

from hitl.fields.masking import MASK

_MASKED = re.compile(rf"{MASK}(?: \((?:\d+|new)\))?")


def fits(expected: Any, actual: Any, partial: bool = False) -> bool:
    """Whether they agree. With `partial`, a mapping at any depth may have further keys."""
    if _is_mask(expected) or _is_mask(actual):
        return True
    if isinstance(expected, dict) and isinstance(actual, dict):
        named = expected.keys() <= actual.keys() if partial else expected.keys() == actual.keys()
        return named and all(fits(item, actual[key], partial) for key, item in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        both = zip(expected, actual, strict=False)
        return len(expected) == len(actual) and all(fits(e, a, partial) for e, a in both)
    if isinstance(expected, str) and isinstance(actual, str) and MASK in expected:
        return bool(re.fullmatch(".+".join(map(re.escape, expected.split(MASK))), actual, re.S))
    # A model writes 80 one day and 80.0 the next; true is never 1.
    return isinstance(expected, bool) == isinstance(actual, bool) and bool(expected == actual)


def aligned(expected: Any, actual: Any, partial: bool) -> Any:
    """What was expected, spelled as the actual value wherever it fits, so a diff has no noise."""
    if fits(expected, actual, partial):
        return actual
    if not (isinstance(expected, dict) and isinstance(actual, dict)):
        return expected
    shared = {
        key: aligned(expected[key], item, partial) if key in expected else item
        for key, item in actual.items()
        if partial or key in expected
    }
    return shared | {key: item for key, item in expected.items() if key not in actual}


def unmasked(changed: Any, proposed: Any) -> Any:
    """An edit, with the agent's own secret wherever a mask stands."""
    if isinstance(changed, dict) and isinstance(proposed, dict):
        return {key: unmasked(item, proposed.get(key)) for key, item in changed.items()}
    if isinstance(changed, list) and isinstance(proposed, list):
        return [*map(unmasked, changed, proposed), *changed[len(proposed) :]]
    return proposed if _is_mask(changed) and proposed is not None else changed


def _is_mask(value: Any) -> bool:
    return isinstance(value, str) and bool(_MASKED.fullmatch(value))
