"""Middleware that sends a model the names and results of MCP tools in a form that it accepts.

MCP allows dots in a tool's name, and links and pictures in its result. A provider that refuses
one of these refuses every later request of the thread too, because the history repeats it. Only
the request is changed: the graph, the cards and the trail keep the tool's own name and result.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse, wrap_model_call
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function

_LONGEST_NAME = 64
_CALL_BLOCKS = ("tool_call", "tool_use", "function_call")
_MEDIA_BLOCKS = ("image", "file", "audio", "video")
_FETCHED_SCHEMES = ("http:", "https:", "gs:", "data:")
_FETCHED_TYPES = ("image/", "audio/", "video/", "application/pdf")


@wrap_model_call
async def adapt(request: ModelRequest[Any], handler: Callable[[Any], Any]) -> ModelResponse[Any]:
    """Adapt one request, and give the calls of its reply their tools' own names."""
    names = [tool.name for tool in request.tools if isinstance(tool, BaseTool)]
    aliases: dict[str, str] = {}
    for name in names:
        if (alias := _alias(name, {*names, *aliases.values()})) != name:
            aliases[name] = alias
    text_only = _uses_chat_completions(request.model)

    def sent_name(name: str) -> str:
        return aliases.get(name) or _alias(name, set())  # the history may name a removed tool

    def sendable(message: Any) -> Any:
        if not isinstance(message, ToolMessage):
            return _renamed(message, sent_name)
        changes: dict[str, Any] = {"name": message.name and sent_name(message.name)}
        if isinstance(message.content, list):
            changes["content"] = [_block(block, text_only) for block in message.content]
        return message.model_copy(update=changes)

    tools = [
        {**convert_to_openai_function(tool), "name": aliases[tool.name]}
        if isinstance(tool, BaseTool) and tool.name in aliases
        else tool
        for tool in request.tools
    ]
    messages = [sendable(message) for message in _results_in_order([*request.messages])]
    response: ModelResponse[Any] = await handler(request.override(tools=tools, messages=messages))
    own = {alias: name for name, alias in aliases.items()}
    response.result = [_renamed(one, lambda name: own.get(name, name)) for one in response.result]
    return response


def _block(block: Any, text_only: bool) -> Any:
    """Return a block of a result, or a note in its place if the provider would refuse it."""
    if not isinstance(block, dict) or block.get("type") not in _MEDIA_BLOCKS:
        return block
    address, kind = str(block.get("url") or ""), block.get("mime_type") or block["type"]
    readable = block["type"] != "file" or kind.startswith(_FETCHED_TYPES)
    fetched = address.startswith(_FETCHED_SCHEMES) and (readable or address.endswith(".pdf"))
    if not text_only and (fetched or not address):
        return block
    if address and not address.startswith("data:"):
        return {"type": "text", "text": f"[A link ({kind}): {address}]"}
    return {"type": "text", "text": f"[An attachment ({kind}), which you cannot be shown.]"}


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


def _alias(name: str, taken: set[str]) -> str:
    alias = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if len(alias) <= _LONGEST_NAME and (alias == name or alias not in taken):
        return alias
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{alias[: _LONGEST_NAME - len(digest) - 1]}_{digest}"


def _renamed(message: BaseMessage, rename: Callable[[str], str]) -> BaseMessage:
    """Return the message with the names of its tool calls changed."""
    if not isinstance(message, AIMessage):
        return message

    def renamed(call: Any) -> Any:
        return {**call, "name": rename(call["name"])} if call.get("name") else call

    fields = {
        field: [renamed(call) for call in calls]
        for field in ("tool_calls", "invalid_tool_calls")
        if (calls := getattr(message, field, None))
    }
    if isinstance(message.content, list):
        fields["content"] = [
            renamed(block)
            if isinstance(block, dict) and block.get("type") in _CALL_BLOCKS
            else block
            for block in message.content
        ]
    return message.model_copy(update=fields)
