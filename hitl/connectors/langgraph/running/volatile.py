"""Compares payloads that hold something new each time, such as a request id or the time."""

import re
import time
from contextlib import suppress
from datetime import datetime
from typing import Any

from hitl.domain.values import same

# A date with its time, or else a run of characters without a space.
_WORD = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:\d\d)?|[\w.-]+|\S", re.ASCII)
_CLOCK_SECONDS = 120


def same_but_for(then: Any, now: Any, again: Any) -> bool:
    """Return whether `then` and `now` differ only where the agent writes a new value each time.

    Such a place is one where `now` and `again` differ too, or where `now` is the present time.
    """
    if same(then, now):
        return True
    if isinstance(then, dict) and isinstance(now, dict) and isinstance(again, dict):
        return then.keys() == now.keys() == again.keys() and all(
            same_but_for(then[key], now[key], again[key]) for key in then
        )
    if isinstance(then, list) and isinstance(now, list) and isinstance(again, list):
        return len(then) == len(now) == len(again) and all(map(same_but_for, then, now, again))
    if isinstance(then, str) and isinstance(now, str) and isinstance(again, str):
        words = [_WORD.findall(text) for text in (then, now, again)]
        return len({len(one) for one in words}) == 1 and all(map(_is_fresh, *words))
    numbers = all(type(value) in (int, float) for value in (then, now, again))
    return numbers and _is_fresh(str(then), str(now), str(again))


def same_but_for_wording(then: Any, now: Any, again: Any, every_text: bool) -> bool:
    """Return whether they differ only in texts that are new each time, or in `every_text`."""
    if isinstance(then, dict) and isinstance(now, dict) and isinstance(again, dict):
        if not then.keys() == now.keys() == again.keys():
            return False
        then, now, again = [[one[key] for key in then] for one in (then, now, again)]
    if isinstance(then, list) and isinstance(now, list) and isinstance(again, list):
        triples = zip(then, now, again, strict=False)
        return len(then) == len(now) == len(again) and all(
            same_but_for_wording(*triple, every_text) for triple in triples
        )
    is_text = isinstance(then, str) and isinstance(now, str)
    return (is_text and (every_text or now != again)) or same_but_for(then, now, again)


def _is_fresh(then: str, now: str, again: str) -> bool:
    return then == now or now != again or _is_present_time(now)


def _is_present_time(word: str) -> bool:
    moments = []
    with suppress(ValueError):
        moments += [float(word), float(word) / 1000]
    with suppress(ValueError, OverflowError, OSError):
        moments.append(datetime.fromisoformat(word).timestamp())
    return any(abs(moment - time.time()) < _CLOCK_SECONDS for moment in moments)
