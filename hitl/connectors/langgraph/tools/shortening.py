"""Shortens a tool's result, or an error's message, that is too large to keep."""

from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.types import Command

from hitl.connectors.langgraph.failures import causes
from hitl.domain import limits


def shorten_text(text: str) -> str:
    """Return the beginning of a result that is too long, after a note that says so."""
    note = f"Shortened: this result had {len(text):,} characters."
    return f"{note}\n\n{text[: limits.SHORTENED_CHARACTERS]}"


def shorten_error(error: BaseException) -> None:
    """Shorten the messages of an error and its causes in place, so that each keeps its class."""
    for one in causes(error):
        if any(map(_is_too_long, one.args)):
            one.args = tuple(shorten_text(str(a)) if _is_too_long(a) else a for a in one.args)


def _is_too_long(text: object) -> bool:
    return isinstance(text, str | bytes) and len(text) > limits.RESULT_CHARACTERS


def shorten_messages(output: Any, serde: SerializerProtocol) -> Any:
    """Return a tool's output, with each of its messages for the model within the limits."""
    if isinstance(output, list) and any(isinstance(one, ToolMessage | Command) for one in output):
        return [shorten_messages(one, serde) for one in output]
    if isinstance(output, Command) and isinstance(output.update, dict):
        update = {key: shorten_messages(value, serde) for key, value in output.update.items()}
        return replace(output, update=update)
    if not isinstance(output, ToolMessage):
        return output
    if len(output.text) > limits.RESULT_CHARACTERS:
        output = output.model_copy(update={"content": shorten_text(output.text)})
    if isinstance(output.content, str) and output.artifact is None:
        return output
    try:
        size = len(serde.dumps_typed(output)[1])
    except (TypeError, ValueError):
        return output  # it cannot be stored at all
    if size <= limits.RESULT_BYTES:
        return output
    note = f"Shortened: this result had {size:,} bytes, so only its text was kept."
    return output.model_copy(update={"content": f"{note}\n\n{output.text}", "artifact": None})
