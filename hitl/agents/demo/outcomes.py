"""Reads from a conversation what became of each tool call."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ToolCall,
    ToolMessage,
    get_notification_metadata,
)

Kind = Literal["ran", "failed", "rejected", "answered"]

# HumanInTheLoopMiddleware gives a rejection's reason and an edit's arguments only as text.
_REJECTION = re.compile(r"User rejected the tool call for `[^`]*` with (?:reason: (.*)|id )", re.S)
_EDIT = re.compile(r"Note: [^\n]*? Executed instead: \S+ with arguments (\{[^\n]*\})\.(?:\n|\Z)")


@dataclass(frozen=True)
class Outcome:
    """One finished call. `text` is the tool's result, or the reviewer's reason or answer."""

    name: str
    kind: Kind
    text: str
    proposed: dict[str, Any]
    edited: dict[str, Any] | None = None

    @property
    def args(self) -> dict[str, Any]:
        """The arguments that counted."""
        return self.proposed if self.edited is None else self.edited


def rounds(messages: Sequence[BaseMessage]) -> list[list[Outcome]]:
    """The outcomes of each reply that called tools, in the order of its calls."""
    results = {m.tool_call_id: m for m in messages if isinstance(m, ToolMessage)}
    return [
        [_outcome(call, results[call["id"]]) for call in m.tool_calls if call["id"] in results]
        for m in messages
        if isinstance(m, AIMessage) and m.tool_calls
    ]


def _outcome(call: ToolCall, result: ToolMessage) -> Outcome:
    name, proposed, text = call["name"], call["args"], str(result.text)
    note = get_notification_metadata(result)
    decision = note.get("data", {}).get("decision") if note else None
    if decision == "respond":
        return Outcome(name, "answered", text, proposed)
    if result.status == "error" and (rejection := _REJECTION.match(text)):
        return Outcome(name, "rejected", rejection[1] or "", proposed)
    kind: Kind = "failed" if result.status == "error" else "ran"
    if edit := _EDIT.match(text):
        own = text[edit.end() :].removeprefix("\nTool response:\n")
        return Outcome(name, kind, own, proposed, json.loads(edit[1]))
    return Outcome(name, kind, text, proposed)
