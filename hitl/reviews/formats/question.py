"""A bare question: text, or a payload in no known format."""

from collections.abc import Mapping
from typing import Any

from hitl.domain.decisions import Decision, Respond
from hitl.domain.review import StoredAction
from hitl.domain.values import plain
from hitl.reviews.formats import yes_no
from hitl.reviews.formats.base import UNANSWERABLE, RaisedInterrupt

_TEXT_KEYS = ("question", "message", "prompt", "instruction", "description", "text")
_HEADING_KEYS = ("instructions", "task", "action", "title")
# These hold what is under review, and a question in there is put to somebody else.
_CONTENT_KEYS = ("body", "content", "draft", "subject")
_LONGEST_QUESTION = 300


def actions(interrupt: RaisedInterrupt) -> list[StoredAction]:
    """Return one question, with the rest of the payload as its details."""
    value = plain(interrupt.value)
    text, details = "", {}
    if isinstance(value, str):
        text = value
    elif isinstance(value, Mapping):
        key = next((key for key in _TEXT_KEYS if isinstance(value.get(key), str)), None)
        text = value[key] if key else _question_among(value)
        details = {name: item for name, item in value.items() if name != key}
    elif value is not None:
        details = {"details": value}
    return [StoredAction("question", "question", text, details, allowed=["respond"])]


def answer(interrupt: RaisedInterrupt, decisions: list[Decision]) -> Any:
    """Return the reviewer's answer as it is."""
    [decision] = decisions
    return decision.message if isinstance(decision, Respond) else UNANSWERABLE


def _question_among(details: Mapping[str, Any]) -> str:
    """Return the one detail that reads as a question, under whichever key. It stays a detail."""
    texts = {key: item for key, item in details.items() if isinstance(item, str)}
    asking = [
        text
        for key, text in texts.items()
        if len(text) <= _LONGEST_QUESTION
        and (text.rstrip().endswith(("?", "？")) or yes_no.is_asked_for(text))
        and key not in _CONTENT_KEYS
    ]
    if len(asking) == 1:
        return asking[0]
    return next((texts[key] for key in _HEADING_KEYS if key in texts), "")
