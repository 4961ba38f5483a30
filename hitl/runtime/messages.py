"""Reading LangChain messages out of a graph's state."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ToolCall,
    ToolMessage,
    convert_to_messages,
)
from pydantic import BaseModel

from hitl.values import plain


@dataclass(frozen=True)
class Proposal:
    """A tool call as the model wrote it. Providers reuse ids, so `key` names the message too."""

    key: str
    id: str
    name: str
    args: dict[str, Any]


def as_mapping(state: Any) -> Mapping[str, Any]:
    """A graph's state by key, whatever class holds it."""
    if isinstance(state, Mapping):
        return state
    if isinstance(state, BaseModel) or dataclasses.is_dataclass(state):
        return vars(state)
    return {}


def messages_of(state: Any) -> list[BaseMessage]:
    """The state's messages, or none if it keeps none."""
    found = as_mapping(state).get("messages")
    try:
        return convert_to_messages(found) if isinstance(found, list) else []
    except (ValueError, TypeError, NotImplementedError):
        return []


def message_key(message: BaseMessage, position: int) -> str:
    """A name for the message that lasts. A plain list reducer gives messages no id."""
    return message.id or f"#{position}"


def proposals(messages: list[BaseMessage], *, answered: bool = False) -> list[Proposal]:
    """The calls of the model's latest message: those with no result yet, or all."""
    results = set()
    for position in reversed(range(len(messages))):
        message = messages[position]
        if isinstance(message, ToolMessage) and not answered:
            results.add(message.tool_call_id)
        elif isinstance(message, AIMessage):
            made = message.tool_calls
            return [_proposal(message, position, c) for c in made if c["id"] not in results]
    return []


def proposal_of(messages: list[BaseMessage], position: int) -> Proposal | None:
    """The call whose result stands at this position."""
    if isinstance(result := messages[position], ToolMessage):
        for earlier in reversed(range(position)):
            for call in getattr(messages[earlier], "tool_calls", []):
                if call["id"] == result.tool_call_id:
                    return _proposal(messages[earlier], earlier, call)
    return None


def turn_start(messages: list[BaseMessage]) -> int:
    """The position after the last human message."""
    return max((i + 1 for i, m in enumerate(messages) if m.type == "human"), default=0)


def _proposal(message: BaseMessage, position: int, call: ToolCall) -> Proposal:
    key = f"{message_key(message, position)}:{call['id']}"
    return Proposal(key, call["id"] or "", call["name"], plain(call["args"]))
