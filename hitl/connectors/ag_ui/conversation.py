"""An AG-UI thread's messages and state, which the client builds from events and sends back."""

import copy
import json
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import jsonpatch
from ag_ui import core
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from hitl.connectors.ag_ui import adapters
from hitl.connectors.langgraph.messages import answered_calls, as_mapping, proposals
from hitl.connectors.remote.connector import shortened
from hitl.domain.values import structured
from hitl.runs.guard.matching import Proposal

Json = dict[str, Any]

_MISFITS = (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError, LookupError)


class Conversation:
    """The messages, in the protocol's JSON form, and the state that the agent shares."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.messages: list[Json] = copy.deepcopy(saved.get("messages") or [])
        self.state: Any = saved.get("state") or {}
        self.adapter: adapters.Adapter | None = saved.get("adapter")  # known from its first pause
        self._paused: list[core.Interrupt] = []  # by the custom events of this run
        self._new_calls: list[Json] = []  # those that this run announced
        self.live_text = ""  # the reply that is being written
        # A chunk without an id continues the message or the call before it.
        self._last_message = self._last_call = ""
        self._roles: dict[str, str] = {}
        self._waiting = {call.id: call.name for call in self.open_calls()}

    def to_json(self) -> Json:
        return {"messages": copy.deepcopy(self.messages), "state": self.state}

    def add_request(self, message_id: str, content: str | list[Json]) -> None:
        """Add a person's message, which is text or LangChain's content blocks."""
        parts = content if isinstance(content, str) else [_part(block) for block in content]
        self.messages.append({"id": message_id, "role": "user", "content": parts})

    def add_result(self, message_id: str, call_id: str, content: Any, **more: Any) -> None:
        """Add a call's result, next to that call, where providers demand it."""
        self._waiting.pop(call_id, None)
        holders = [i for i, m in enumerate(self.messages) if call_id in _call_ids(m)]
        place = holders[-1] + 1 if holders else len(self.messages)
        while place < len(self.messages) and self.messages[place]["role"] == "tool":
            place += 1
        result = {"id": message_id, "role": "tool", "toolCallId": call_id, "content": content}
        self.messages.insert(place, {**result, **more})

    def end_run(self, reported: list[core.Interrupt]) -> list[core.Interrupt]:
        """Return what the run waits for, and add each call that only its interrupt describes."""
        raised = adapters.open_interrupts(reported, [*self._paused, *self._confirmations()])
        for one in raised:
            self.adapter = adapters.adapter_of(one) or self.adapter
            if named := adapters.named_call(one):
                if all(call.id != named.id for call in self.open_calls()):
                    self._add_call(named.id, named.name, None)
                # If the agent announced something else, this is what it would run.
                written = {"name": named.name, "arguments": json.dumps(named.args)}
                self._call(named.id)["function"] = written
        return raised

    def apply(self, event: core.BaseEvent) -> None:
        """Take in one event. Raises `LookupError` or `ValueError` if it does not fit."""
        match event:
            case core.TextMessageStartEvent():
                self._roles[event.message_id] = event.role or "assistant"
            case core.TextMessageContentEvent() | core.TextMessageChunkEvent():
                message_id = event.message_id or self._last_message
                message = self._message(message_id, self._roles.get(message_id, "assistant"))
                message["content"] = message.get("content", "") + (event.delta or "")
                self.live_text = message["content"] if message["role"] == "assistant" else ""
            case core.ReasoningMessageContentEvent() | core.ReasoningMessageChunkEvent():
                message = self._message(event.message_id or self._last_message, "reasoning")
                message["content"] = message.get("content", "") + (event.delta or "")
            case core.ReasoningMessageStartEvent():
                self._message(event.message_id, "reasoning").setdefault("content", "")
            case core.ToolCallStartEvent():
                self._add_call(event.tool_call_id, event.tool_call_name, event.parent_message_id)
            case core.ToolCallChunkEvent():
                call_id = event.tool_call_id or self._last_call
                if event.tool_call_name and call_id != self._last_call:
                    self._add_call(call_id, event.tool_call_name, event.parent_message_id)
                self._call(call_id)["function"]["arguments"] += event.delta or ""
            case core.ToolCallArgsEvent():
                self._call(event.tool_call_id)["function"]["arguments"] += event.delta
            case core.ToolCallResultEvent():
                # ADK gives a call that waits for its confirmation a result, which only says so.
                asked = filter(None, map(adapters.named_call, self._confirmations()))
                if all(call.id != event.tool_call_id for call in asked):
                    content = shortened(_json(event)["content"])
                    self.add_result(event.message_id, event.tool_call_id, content)
                self._last_call = ""
            case core.ReasoningEncryptedValueEvent() if event.subtype == "message":
                for message in (m for m in self.messages if m["id"] == event.entity_id):
                    message["encryptedValue"] = event.encrypted_value
            case core.ReasoningEncryptedValueEvent():
                self._call(event.entity_id)["encryptedValue"] = event.encrypted_value
            case core.MessagesSnapshotEvent():
                self.messages = _json(event)["messages"]
                for result in (one for one in self.messages if one["role"] == "tool"):
                    result["content"] = shortened(result["content"])
            case core.CustomEvent():
                self._paused += filter(None, [adapters.from_custom_event(event)])
            case core.StateSnapshotEvent():
                self.state = event.snapshot
            case core.StateDeltaEvent():
                # The protocol's own client also skips a change that does not fit.
                with suppress(*_MISFITS):
                    self.state = jsonpatch.apply_patch(self.state, _json(event)["delta"])

    def as_state(self) -> dict[str, list[BaseMessage]]:
        """Return the messages as a graph's state holds them, for the transcript."""
        converted = (_converted(one, self.adapter) for one in self.messages)
        return {"messages": [found for found in converted if found]}

    def open_calls(self) -> list[Proposal]:
        """Return the calls that have no result, in order."""
        messages = self.as_state()["messages"]
        answered = {call.key for call in answered_calls(messages, 0).values()}
        made = (proposals([one]) for one in messages if isinstance(one, AIMessage))
        return [call for calls in made for call in calls if call.key not in answered]

    def _confirmations(self) -> list[core.Interrupt]:
        return [found for call in self._new_calls if (found := adapters.from_call(call))]

    def _message(self, message_id: str, role: str) -> Json:
        """Return the message with this id, which is added if this turn has none."""
        self._last_message = message_id
        for message in reversed(self.messages):
            if (message["id"], message["role"]) == (message_id, role):
                return message
            if message["role"] == "user":
                break
        self.messages.append({"id": message_id or uuid.uuid4().hex, "role": role})
        return self.messages[-1]

    def _add_call(self, call_id: str, name: str, parent_id: str | None) -> None:
        self._last_call = call_id
        if self._waiting.pop(call_id, None) == name:
            # Some agents announce a resumed call again. It is still one call.
            self._call(call_id)["function"]["arguments"] = ""
            return
        last = self.messages[-1]
        parent_id = parent_id or (last["id"] if last["role"] == "assistant" else uuid.uuid4().hex)
        call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
        self._message(parent_id, "assistant").setdefault("toolCalls", []).append(call)
        self._new_calls.append(call)

    def _call(self, call_id: str) -> Json:
        calls: list[Json] = [call for one in self.messages for call in one.get("toolCalls", [])]
        return {call["id"]: call for call in calls}[call_id]


def _json(model: core.BaseEvent) -> Json:
    return model.model_dump(mode="json", by_alias=True)


def _call_ids(message: Json) -> list[str]:
    return [call["id"] for call in message.get("toolCalls", [])]


def _part(block: Json) -> Json:
    """Return one of LangChain's content blocks in the protocol's form."""
    if block["type"] == "text":
        return block
    source = {"type": "data", "value": block["base64"], "mimeType": block["mime_type"]}
    medium = block["mime_type"].partition("/")[0]
    kind = medium if medium in (block["type"], "audio", "video") else "document"
    return {"type": kind, "source": source, "metadata": block["extras"]}


def _converted(message: Json, adapter: adapters.Adapter | None) -> BaseMessage | None:
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "\n".join(part["text"] for part in text if part["type"] == "text")
    if message["role"] == "user":
        return HumanMessage(text, id=message["id"])
    if message["role"] == "tool":
        # The protocol's result cannot say that a call failed. Pydantic AI says so in this field.
        claims = as_mapping(structured(message.get("encryptedValue") or "")).get("pydantic_ai")
        has_failed = message.get("error") or adapters.says_failed(adapter, text)
        outcome = as_mapping(claims).get("outcome", "failed" if has_failed else "success")
        return ToolMessage(
            text or message.get("error") or "",
            id=message["id"] + (":closed" if outcome == "interrupted" else ""),
            tool_call_id=message["toolCallId"],
            status="success" if outcome == "success" else "error",
        )
    if message["role"] != "assistant":
        return None
    calls: list[Any] = []
    broken: list[Any] = []
    for call in message.get("toolCalls", []):
        if adapters.is_own_call(call):
            continue
        name, written = call["function"]["name"], call["function"]["arguments"]
        args = structured(written or "{}")
        found = {
            "id": call["id"],
            "name": name,
            "args": args if isinstance(args, dict) else written,
        }
        (calls if isinstance(args, dict) else broken).append(found)
    return AIMessage(text, id=message["id"], tool_calls=calls, invalid_tool_calls=broken)
