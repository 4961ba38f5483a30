"""Adapts tool names, tool results and call ids between a graph and its model's provider.

MCP allows dots in a tool's name, and links and pictures in its result. A provider that refuses
one of these refuses every later request of the thread too, because the history repeats it. Only
the request is changed: the graph, the cards and the trail keep the tool's own name and result.
"""

import hashlib
import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue

M = TypeVar("M", bound=BaseMessage)

_LONGEST_NAME = 64
# The content blocks that repeat a tool call, and the key under which each has the call's id.
_ID_KEYS = {"tool_call": "id", "tool_use": "id", "function_call": "call_id"}
_CALL_BLOCKS = (*_ID_KEYS, "tool_call_chunk")
_MEDIA_BLOCKS = ("image", "file", "audio", "video")
_FETCHED_SCHEMES = ("http:", "https:", "gs:", "data:")
_FETCHED_TYPES = ("image/", "audio/", "video/", "application/pdf")


class ToolProtocol:
    """Translates one request to a model, and its reply. `options` are the options to send."""

    def __init__(self, model: object, options: Mapping[str, Any]) -> None:
        self._text_only = _uses_chat_completions(model)
        self.options = dict(options)
        tools = options.get("tools")
        names = [name for tool in tools if (name := _name(tool))] if isinstance(tools, list) else []
        self._aliases: dict[str, str] = {}
        for name in names:
            if (alias := _alias(name, {*names, *self._aliases.values()})) != name:
                self._aliases[name] = alias
        if self._aliases:
            self.options["tools"] = [self._declared(tool) for tool in options["tools"]]
            if "tool_choice" in options:
                self.options["tool_choice"] = self._declared(options["tool_choice"])

    def request(self, prompt: Any) -> list[BaseMessage]:
        """Return the prompt's messages as the provider accepts them, and leave it unchanged."""
        if isinstance(prompt, PromptValue):
            prompt = prompt.to_messages()
        messages = convert_to_messages([prompt] if isinstance(prompt, str) else prompt)
        return [self._sendable(message) for message in _results_in_order(messages)]

    def reply(self, message: M) -> M:
        """Give the calls of a reply, or of a chunk of one, their tools' own names, in place."""
        if self._aliases and isinstance(message, AIMessage):
            own = {alias: name for name, alias in self._aliases.items()}
            for field, value in _renamed_calls(message, lambda name: own.get(name, name)).items():
                setattr(message, field, value)
        return message

    def _sent_name(self, name: str) -> str:
        # The history may hold a call of a tool that this request does not offer.
        return self._aliases.get(name) or (_alias(name, set()) if self._text_only else name)

    def _declared(self, tool: Any) -> Any:
        if isinstance(tool, str):
            return self._aliases.get(tool, tool)
        if (name := _name(tool)) not in self._aliases:
            return tool
        if "function" in tool:
            return {**tool, "function": self._declared(tool["function"])}
        return {**tool, "name": self._aliases[name]}

    def _sendable(self, message: BaseMessage) -> BaseMessage:
        changes: dict[str, Any] = {}
        if isinstance(message, AIMessage):
            changes = _renamed_calls(message, self._sent_name)
        elif isinstance(message, ToolMessage):
            changes["name"] = message.name and self._sent_name(message.name)
            if isinstance(message.content, list):
                changes["content"] = [self._block(block) for block in message.content]
        same = all(getattr(message, field) == value for field, value in changes.items())
        return message if same else message.model_copy(update=changes)

    def _block(self, block: Any) -> Any:
        if not isinstance(block, dict) or block.get("type") not in _MEDIA_BLOCKS:
            return block
        address, kind = str(block.get("url") or ""), block.get("mime_type") or block["type"]
        readable = block["type"] != "file" or kind.startswith(_FETCHED_TYPES)
        fetched = address.startswith(_FETCHED_SCHEMES) and (readable or address.endswith(".pdf"))
        if not self._text_only and (fetched or not address):
            return block
        if address and not address.startswith("data:"):
            return {"type": "text", "text": f"[A link ({kind}): {address}]"}
        return {"type": "text", "text": f"[An attachment ({kind}), which you cannot be shown.]"}


def make_call_ids_distinct(reply: AIMessage) -> None:
    """Give a new id to each tool call whose id is empty or repeats an earlier one, in place.

    LangGraph matches results and edits to calls by id, so it would skip an approved call, or apply
    one edit to all of them.
    """
    ids = [call["id"] for call in reply.tool_calls]
    if all(ids) and len(set(ids)) == len(ids):
        return
    calls = reply.tool_calls = [
        call
        if call["id"] and call["id"] not in ids[:position]
        else call | {"id": f"call_{uuid.uuid4().hex[:24]}"}
        for position, call in enumerate(reply.tool_calls)
    ]
    blocks = [b for b in reply.content if isinstance(b, dict) and b.get("type") in _ID_KEYS]
    if len(blocks) == len(calls):
        for block, call in zip(blocks, calls, strict=True):
            block[_ID_KEYS[block["type"]]] = call["id"]


def _results_in_order(messages: list[BaseMessage]) -> Iterator[BaseMessage]:
    """Yield the messages, with the results of each model turn in the order of its calls.

    A rejected call gets its result before an approved one has run, and providers without call ids
    match results to calls by position.
    """
    ids: list[str | None] = []

    def position(result: Any) -> int:
        return ids.index(result.tool_call_id) if result.tool_call_id in ids else len(ids)

    for are_results, group in groupby(messages, lambda one: isinstance(one, ToolMessage)):
        ordered = list(group)
        if are_results:
            ordered.sort(key=position)
        ids = [call["id"] for call in getattr(ordered[-1], "tool_calls", [])]
        yield from ordered


def _uses_chat_completions(model: object) -> bool:
    """Return whether the model speaks the OpenAI protocol in which a result can only be text."""
    if not any(kind.__name__ == "BaseChatOpenAI" for kind in type(model).__mro__):
        return False
    if (chosen := getattr(model, "use_responses_api", None)) is not None:
        return not chosen
    responses = getattr(model, "output_version", None) == "responses/v1"
    return not (responses or getattr(model, "reasoning", None))


def _name(tool: Any) -> str:
    """Return the name in a tool's declaration, in OpenAI's form or in Anthropic's."""
    named = tool.get("function", tool) if isinstance(tool, dict) else None
    return str(named.get("name") or "") if isinstance(named, dict) else ""


def _alias(name: str, taken: set[str]) -> str:
    alias = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if len(alias) <= _LONGEST_NAME and (alias == name or alias not in taken):
        return alias
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{alias[: _LONGEST_NAME - len(digest) - 1]}_{digest}"


def _renamed_calls(message: AIMessage, rename: Callable[[str], str]) -> dict[str, Any]:
    """Return each field of the message that can name a tool, with the names changed."""

    def renamed(call: Any) -> Any:
        return {**call, "name": rename(call["name"])} if call.get("name") else call

    fields = {
        field: [renamed(call) for call in calls]
        for field in ("tool_calls", "invalid_tool_calls", "tool_call_chunks")
        if (calls := getattr(message, field, None))
    }
    if isinstance(message.content, list):
        fields["content"] = [
            renamed(block)
            if isinstance(block, dict) and block.get("type") in _CALL_BLOCKS
            else block
            for block in message.content
        ]
    return fields
