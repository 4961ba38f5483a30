"""What a model's message or a tool's output means for the transcript."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.types import Command

from hitl.connectors.langgraph.messages import messages_of
from hitl.domain.values import canonical, plain
from hitl.i18n import N_

# Only pictures that a browser cannot run, and that are in the message itself.
_PICTURE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]{1,7000000}")
# LangChain's `write_todos` goes on with the list as Python spells it.
_TODOS_UPDATED = "Updated todo list to ["


@dataclass(frozen=True)
class Content:
    """A text, and the details of its transcript entry."""

    text: str
    details: dict[str, Any] = field(default_factory=dict)
    failed: bool = False


def of_message(message: BaseMessage) -> Content:
    """A message's words, reasoning, pictures, files and broken calls. Signatures are left out."""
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
        return Content(N_("Updated the to-do list."), {"updates_todos": True})
    return Content(str(message.text), {k: v for k, v in details.items() if v}, failed)


def of_output(output: Any) -> Content:
    """The result of a tool, whichever way the tool returned it."""
    if isinstance(output, list) and output and isinstance(output[0], ToolMessage | Command):
        output = output[0]
    if isinstance(output, Command):
        results = [m for m in messages_of(output.update) if isinstance(m, ToolMessage)]
        output = results[-1] if results else ""
    if isinstance(output, BaseMessage):
        return of_message(output)
    return Content(output if isinstance(output, str) else canonical(plain(output)))


def _detail(block: dict[str, Any]) -> tuple[str, str] | None:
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
        return "unshown", N_("A picture") if address.startswith("data:") else N_(
            "A picture at {address}"
        ).format(address=address)
    if kind in ("audio", "video", "file"):
        return "unshown", N_("An attachment ({kind})").format(kind=block.get("mime_type") or kind)
    return None
