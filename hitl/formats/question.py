"""A bare question: text, or a payload in no known format."""

from collections.abc import Mapping
from typing import Any

from hitl.formats.base import Pause
from hitl.review import Action, Decision
from hitl.values import plain

_TEXT_KEYS = ("question", "message", "prompt", "instruction", "description", "text")


def actions(pause: Pause) -> list[Action]:
    """One question, with whatever else the payload holds as its details."""
    value = plain(pause.value)
    text, details = "", {}
    if isinstance(value, str):
        text = value
    elif isinstance(value, Mapping):
        key = next((key for key in _TEXT_KEYS if isinstance(value.get(key), str)), None)
        text = value[key] if key else ""
        details = {name: item for name, item in value.items() if name != key}
    elif value is not None:
        details = {"details": value}
    return [Action("question", "question", text, details, allowed=["respond"])]


def answer(pause: Pause, decisions: list[Decision]) -> Any:
    """The answer itself."""
    return decisions[0]["message"]
