"""Reads what the transcript shows of a message, a tool's output, and a state's files and to-dos."""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.types import Command

from hitl.connectors.langgraph.messages import as_mapping, messages_of
from hitl.domain.events import Event, to_json
from hitl.domain.values import canonical, plain
from hitl.i18n import N_

# Only pictures that a browser cannot run, and that are in the message itself.
_PICTURE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]{1,7000000}")
# The start of the result of LangChain's `write_todos`. The list follows in Python's notation.
_TODOS_UPDATED = "Updated todo list to ["
# deepagents moves long tool results and old messages, hidden ones too, into these folders.
_INTERNAL_FOLDERS = {"large_tool_results", "conversation_history"}


@dataclass(frozen=True)
class Content:
    """A text, and the details of its transcript entry. `event` is set if the desk wrote it."""

    text: str
    details: dict[str, Any] = field(default_factory=dict)
    failed: bool = False
    event: Event | None = None


def of_message(message: BaseMessage) -> Content:
    """Return a message's text, reasoning, pictures, files and malformed calls."""
    details: dict[str, list[Any]] = {}
    for block in message.content_blocks:
        if found := _detail(dict(block)):
            details.setdefault(found[0], []).append(found[1])
    details["broken"] = [
        {"name": call["name"] or N_("an action"), "args": call["args"] or ""}
        for call in getattr(message, "invalid_tool_calls", [])
    ]
    artifact = getattr(message, "artifact", None)
    if isinstance(artifact, Mapping) and isinstance(artifact.get("files"), list):
        details["files"] = [name for name in artifact["files"] if isinstance(name, str)]
    failed = getattr(message, "status", None) == "error"
    if isinstance(message, ToolMessage) and message.text.startswith(_TODOS_UPDATED):
        updated = Event("todos_updated")
        return Content(str(updated), {"updates_todos": True}, event=updated)
    return Content(str(message.text), {k: v for k, v in details.items() if v}, failed)


def of_output(output: Any) -> Content:
    """Return the result of a tool, whichever way the tool returned it."""
    if isinstance(output, list) and output and isinstance(output[0], ToolMessage | Command):
        output = output[0]
    if isinstance(output, Command):
        results = [m for m in messages_of(output.update) if isinstance(m, ToolMessage)]
        output = results[-1] if results else ""
    if isinstance(output, BaseMessage):
        return of_message(output)
    return Content(output if isinstance(output, str) else canonical(plain(output)))


def files_of(state: Mapping[str, Any]) -> dict[str, str | bytes] | None:
    """Return each file's content by its path, or None if the state keeps no files."""
    if not isinstance(files := state.get("files"), Mapping):
        return None
    contents = {str(path): _file_content(file) for path, file in files.items() if file is not None}
    if contents and all(content is None for content in contents.values()):
        return None
    return {
        path: content
        for path, content in contents.items()
        if content is not None and _INTERNAL_FOLDERS.isdisjoint(path.split("/")[:-1])
    }


def todos_of(state: Mapping[str, Any]) -> list[dict[str, str]] | None:
    """Return each to-do's `content` and `status`, or None if the state keeps no such list."""
    todos = plain(state.get("todos"))
    if isinstance(todos, list) and all({"content", "status"} <= set(as_mapping(t)) for t in todos):
        return [{"content": str(t["content"]), "status": str(t["status"])} for t in todos]
    return None


def _detail(block: dict[str, Any]) -> tuple[str, Any] | None:
    if block.get("type") == "non_standard":  # from a message that names no provider
        block = block["value"]
    kind = block.get("type")
    if kind in ("reasoning", "thinking") and (thought := block.get(kind)):
        return "reasoning", str(thought)
    if kind == "image":
        inline = f"data:{block.get('mime_type')};base64,{block.get('base64')}"
        address = str(block.get("url") or inline)
        if _PICTURE.fullmatch(address):
            return "pictures", address
        if address.startswith("data:"):
            return "unshown", to_json(Event("picture"))
        return "unshown", to_json(Event("picture_at", address=address))
    if kind in ("audio", "video", "file"):
        return "unshown", to_json(Event("attachment", kind=str(block.get("mime_type") or kind)))
    return None


def _file_content(file: Any) -> str | bytes | None:
    content = file.get("content") if isinstance(file, Mapping) else file
    if isinstance(file, Mapping):
        if isinstance(content, list):  # earlier versions kept a list of lines
            content = "\n".join(map(str, content))
        if isinstance(content, str) and file.get("encoding") == "base64":
            with suppress(ValueError):
                return base64.b64decode(content)
    return content if isinstance(content, str | bytes) else None
