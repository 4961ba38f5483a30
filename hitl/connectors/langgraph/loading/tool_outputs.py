"""Turns a tool's output into JSON for a scenario file, and back."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langgraph.types import Command

from hitl.connectors.langgraph.messages import as_mapping
from hitl.domain.values import plain


def to_json(output: Any, text: str) -> dict[str, Any]:
    """Return what the output holds beside its text. That is nothing for most tools."""
    if isinstance(output, ToolMessage):
        content = None if output.content == text else output.content
        return _without_none(content=plain(content), artifact=plain(output.artifact))
    if isinstance(output, Command):
        update = dict(as_mapping(output.update))
        said = convert_to_messages(update.pop("messages", []))
        result = next((one for one in reversed(said) if isinstance(one, ToolMessage)), None)
        others = [_message(one) for one in said if one is not result]
        targets = output.goto if isinstance(output.goto, list | tuple) else [output.goto]
        goto = [node for node in targets if isinstance(node, str)]
        return {
            **(to_json(result, text) if result else {}),
            "update": plain(update),
            **_without_none(messages=others or None, goto=goto or None, graph=output.graph),
        }
    return {} if isinstance(output, str) else {"value": plain(output)}


def from_json(saved: Mapping[str, Any], result: ToolMessage) -> Any:
    """Undo `to_json`. `result` is the message that holds the output's text."""
    if "value" in saved:
        return saved["value"]
    result = result.model_copy(update={k: saved[k] for k in ("content", "artifact") if k in saved})
    if "update" not in saved:
        return result
    others = convert_to_messages(saved.get("messages", []))
    update = {**saved["update"], "messages": [result, *others]}
    return Command(update=update, goto=saved.get("goto", ()), graph=saved.get("graph"))


def _message(message: BaseMessage) -> dict[str, Any]:
    keys = {"type", "content", "id", "name", "tool_calls", "tool_call_id"}
    return _without_none(**plain(message.model_dump(include=keys)))


def _without_none(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
