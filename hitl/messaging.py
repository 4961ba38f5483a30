"""Checks what a person sends: text for a chat, or the start form of a graph without messages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hitl import attachments, fields, limits
from hitl.errors import DeskError
from hitl.i18n import _, stored
from hitl.runtime.agent import Agent
from hitl.store.columns import storable
from hitl.values import is_json


@dataclass(frozen=True)
class Message:
    """What the graph gets, and what the transcript says."""

    content: Any
    text: str
    details: dict[str, Any] = field(default_factory=dict)


def checked(agent: Agent, message: Any, files: Mapping[str, bytes]) -> Message:
    """The message, if this agent can take it."""
    if isinstance(message, str) and len(message) > limits.MESSAGE_CHARACTERS:
        raise DeskError(
            _(
                "That message is too long. The most is {most} characters.",
                most=format(limits.MESSAGE_CHARACTERS, ","),
            )
        )
    if (schema := agent.start_form) is None:
        return _chat(agent, message, files)
    if files:
        raise DeskError(_("This agent starts from a form, and takes no attachments."))
    if isinstance(message, str) and "properties" in schema:
        needed = schema.get("required") or list(schema["properties"])
        if len(needed) != 1:
            raise DeskError(
                _("This agent starts from a form, with: {fields}.", fields=", ".join(needed))
            )
        message = {needed[0]: message}
    if too := limits.excess(message):
        raise DeskError(_("The form is {excess}.", excess=stored(too)))
    if message is None or not is_json(message):
        raise DeskError(_("The form holds a value that is not JSON."))
    if problems := fields.problems(schema, message):
        raise DeskError(in_words(problems))
    return Message(message, fields.readable(message, schema, english=True))


def _chat(agent: Agent, message: Any, files: Mapping[str, bytes]) -> Message:
    blocks, left_out = attachments.blocks(files, agent.takes_documents)
    if not isinstance(message, str) or not (message.strip() or blocks):
        raise DeskError(" ".join(map(stored, left_out)) or _("Write a message first."))
    words = [{"type": "text", "text": storable(message)}] if message.strip() else []
    details = {"attached": list(blocks), "left_out": left_out} if files else {}
    return Message([*words, *blocks.values()] if blocks else storable(message), message, details)


def in_words(problems: list[fields.Problem]) -> str:
    """The first few problems, each after the name of its field."""
    return " ".join(
        _("{subject}: {problem}", subject=p.label, problem=p.message) if p.label else p.message
        for p in problems[:5]
    )
