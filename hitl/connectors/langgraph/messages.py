"""Reads LangChain messages out of a graph's state."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ToolMessage,
    convert_to_messages,
)
from pydantic import BaseModel

from hitl.domain.values import plain
from hitl.runs.guard.matching import Proposal

# Where a message that the desk has rewritten keeps the keys that its calls had before.
CALL_KEYS = "hitl_call_keys"
# The content blocks that repeat a tool call, and the key under which each has the call's id.
CALL_BLOCKS = {"tool_call": "id", "tool_use": "id", "function_call": "call_id"}


def as_mapping(state: Any) -> Mapping[str, Any]:
    """Return a graph's state by key, whatever class holds it."""
    if isinstance(state, Mapping):
        return state
    if isinstance(state, BaseModel) or dataclasses.is_dataclass(state):
        return vars(state)
    return {}


def messages_of(state: Any) -> list[BaseMessage]:
    """Return the state's messages: those under `messages`, or else under its first other key."""
    values = as_mapping(state)
    if "messages" in values:
        return _converted(values["messages"])
    return next(iter(histories_in(values).values()), [])


def proposals_in(state: Any, *, answered: bool = False) -> list[Proposal]:
    """Return the calls of the model's latest message in each history that the state keeps."""
    histories = histories_in(as_mapping(state)).values()
    found = (one for history in histories for one in proposals(history, answered=answered))
    return list({proposal.key: proposal for proposal in found}.values())


def latest_replies(state: Any) -> list[str]:
    """Return the key of the model's latest message in each history that the state keeps."""
    keys = []
    for history in histories_in(as_mapping(state)).values():
        for position in reversed(range(len(history))):
            if isinstance(message := history[position], AIMessage):
                # A rewritten message is still the one that its calls' keys name.
                told = message.response_metadata.get(CALL_KEYS)
                key = message_key(message, position).removesuffix(":approved")
                keys.append(told[0].partition(":")[0] if told and not message.id else key)
                break
    return keys


def histories_in(values: Mapping[str, Any]) -> dict[str, list[BaseMessage]]:
    """Return the state's lists of messages by their keys, `messages` first."""
    found = {"messages": _converted(values["messages"])} if "messages" in values else {}
    for key, value in values.items():
        is_list = key not in found and isinstance(value, list)
        if is_list and any(isinstance(one, BaseMessage) for one in value[-3:]):
            found[key] = _converted(value)
    return found


def _converted(found: Any) -> list[BaseMessage]:
    try:
        return convert_to_messages(found) if isinstance(found, list) else []
    except (ValueError, TypeError, NotImplementedError):
        return []


def message_key(message: BaseMessage, position: int) -> str:
    """Return a lasting name for the message. A plain list reducer gives messages no id."""
    return message.id or f"#{position}"


def proposals(messages: list[BaseMessage], *, answered: bool = False) -> list[Proposal]:
    """Return the calls of the model's latest message: those with no result yet, or all."""
    results: Counter[str] = Counter()
    for position in reversed(range(len(messages))):
        message = messages[position]
        if isinstance(message, ToolMessage) and not answered:
            results[message.tool_call_id] += 1
        elif isinstance(message, AIMessage):
            waiting = []
            for proposal in _proposals_of(message, position):
                results[proposal.id] -= 1
                waiting += [proposal] if results[proposal.id] < 0 else []
            return waiting
    return []


def answered_calls(messages: list[BaseMessage], start: int) -> dict[int, Proposal]:
    """Return the call that each result from `start` on answers, by the result's position."""
    made = (i for i in reversed(range(start)) if getattr(messages[i], "tool_calls", None))
    by_id: dict[str, list[Proposal]] = {}
    found = {}
    for position in range(next(made, start), len(messages)):
        message = messages[position]
        if isinstance(message, AIMessage):
            alike: dict[str, list[Proposal]] = {}
            for proposal in _proposals_of(message, position):
                alike.setdefault(proposal.id, []).append(proposal)
            by_id |= alike
        elif isinstance(message, ToolMessage) and (calls := by_id.get(message.tool_call_id)):
            found[position] = calls.pop(0) if calls[1:] else calls[0]
    return found


def turn_start(messages: list[BaseMessage]) -> int:
    """Return the position after the last human message."""
    return max((i + 1 for i, m in enumerate(messages) if m.type == "human"), default=0)


def _proposals_of(message: AIMessage, position: int) -> list[Proposal]:
    """A call's key is its message and its id, and also its place if that id is not its alone."""
    ids = Counter(call["id"] for call in message.tool_calls)
    kept, found = message.response_metadata.get(CALL_KEYS, ()), []
    for place, call in enumerate(message.tool_calls):
        key = f"{message_key(message, position)}:{call['id']}"
        key += f"#{place}" if ids[call["id"]] > 1 else ""
        key = kept[place] if len(kept) == len(message.tool_calls) else key
        found.append(Proposal(key, call["id"] or "", call["name"], plain(call["args"])))
    return found
