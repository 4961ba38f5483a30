"""The limits on what the desk accepts. `docs/developers/interrupts.md` lists them."""

import json
from typing import Any

from hitl.domain.events import Event

MESSAGE_CHARACTERS = 500_000
VALUE_BYTES = 1_000_000
ATTACHED_BYTES = 20_000_000
NESTING = 32
ACTIONS = 100
# A tool's result or an error that is longer than the first of these is shortened to the second.
RESULT_CHARACTERS = 5_000_000
SHORTENED_CHARACTERS = 100_000
# Of a result that is larger than this with its pictures and its artifact, only the text is kept.
RESULT_BYTES = 30_000_000

_STORABLE = range(-(2**63), 2**64)  # by LangGraph's checkpoints


def excess(value: Any) -> Event | None:
    """Return the limit that a value exceeds, worded to follow "it is", or None."""
    level, depth, count = [value], 0, 0
    while level := [item for item in level if isinstance(item, dict | list | tuple)]:
        depth += 1
        if depth > NESTING:
            return Event("too_deep", most=NESTING)
        count += sum(map(len, level))
        if count > VALUE_BYTES:
            break
        level = [x for item in level for x in (item.values() if isinstance(item, dict) else item)]
        if any(isinstance(item, int) and int(item) not in _STORABLE for item in level):
            return Event("number_too_large")
    if count > VALUE_BYTES or _size(value) > VALUE_BYTES:
        return Event("too_large", most=VALUE_BYTES // 1000000)
    return None


def _size(value: Any) -> int:
    try:
        text = json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    except ValueError:  # an integer of thousands of digits
        return VALUE_BYTES + 1
    return len(text.encode("utf-8", "replace"))
