"""What a model's message or a tool's output means for the transcript."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.types import Command

from hitl.runtime.messages import messages_of
from hitl.values import canonical, plain


@dataclass(frozen=True)
class Content:
    """A text, and the details of its transcript entry."""

    text: str
    details: dict[str, Any] = field(default_factory=dict)
    failed: bool = False


def of_message(message: BaseMessage) -> Content:
    """The words of a message, and the files that a tool's message points to."""
    details: dict[str, Any] = {}
    artifact = getattr(message, "artifact", None)
    if isinstance(artifact, Mapping) and isinstance(artifact.get("files"), list):
        details["files"] = [name for name in artifact["files"] if isinstance(name, str)]
    return Content(str(message.text), details, getattr(message, "status", None) == "error")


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
