"""Checks what a person sends: text, text with other inputs, or the values of a start form."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import convert_to_messages

from hitl import fields
from hitl.connectors.langgraph.loading.agent import Agent
from hitl.domain import limits
from hitl.domain.values import Schema, is_json
from hitl.errors import DeskError
from hitl.fields.masking import SecretMask
from hitl.fields.shape import Shape
from hitl.i18n import _, stored
from hitl.store.columns import storable
from hitl.threads import attachments


@dataclass(frozen=True)
class Message:
    """What the graph gets, and what the transcript says."""

    content: Any
    text: str
    details: dict[str, Any] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    lacking: str = ""
    """Why this cannot be the first message of a thread, if it cannot."""

    @property
    def title(self) -> str:
        """The words to name a thread by."""
        return str(self.details.get("sent", {}).get("messages") or self.text)


def checked(agent: Agent, message: Any, files: Mapping[str, bytes]) -> Message:
    """The message, if this agent can take it."""
    if (schema := agent.start_form) is None:
        return _with_inputs(agent, message, files)
    _check_length(message)
    if files:
        raise DeskError(_("This agent starts from a form, and takes no attachments."))
    if isinstance(message, str) and "properties" in schema:
        needed = schema.get("required") or list(schema["properties"])
        if len(needed) != 1:
            raise DeskError(
                _("This agent starts from a form, with: {fields}.", fields=", ".join(needed))
            )
        message = {needed[0]: message}
    _check_form(schema, message)
    return Message(
        message,
        fields.readable(message, schema, english=True),
        secrets=SecretMask(schema, message).texts,
    )


def _with_inputs(agent: Agent, message: Any, files: Mapping[str, bytes]) -> Message:
    inputs = dict(message) if isinstance(message, Mapping) else {"messages": message}
    text, schema = _text_of(inputs.pop("messages", "") or ""), agent.inputs.schema
    missing = [key for key in agent.inputs.required if key not in inputs]
    lacking = needs(schema, missing) if missing else ""
    if not inputs:
        return replace(_chat(agent, text, files), lacking=lacking)
    _check_form(schema, inputs)
    mask = SecretMask(schema, inputs)
    listed = fields.readable(mask.shown, schema, english=True)
    if not (text.strip() or files):
        return Message(inputs, listed, {"sent": mask.shown}, mask.texts, lacking)
    chat = _chat(agent, text, files)
    content = {**inputs, "messages": chat.content}
    details = {**chat.details, "sent": {"messages": text, **mask.shown}}
    return Message(content, f"{text}\n\n{listed}".strip(), details, mask.texts, lacking)


def _text_of(given: Any) -> str:
    """Return the text of a person's message, which may be in any of LangChain's forms."""
    if isinstance(given, str):
        return given
    refusal = DeskError(_("A message must be text, or a list of the person's own text messages."))
    try:
        found = convert_to_messages(given if isinstance(given, list) else [given])
    except (ValueError, TypeError, KeyError, NotImplementedError):
        raise refusal from None
    # Messages in other roles could forge a tool's result, or a call that no model made.
    for message in found:
        if message.type != "human" or any(b["type"] != "text" for b in message.content_blocks):
            raise refusal
    return "\n\n".join(message.text for message in found)


def _check_length(message: Any) -> None:
    if isinstance(message, str) and len(message) > limits.MESSAGE_CHARACTERS:
        raise DeskError(
            _(
                "That message is too long. The most is {most} characters.",
                most=format(limits.MESSAGE_CHARACTERS, ","),
            )
        )


def _check_form(schema: Schema, values: Any) -> None:
    if too := limits.excess(values):
        raise DeskError(_("The form is {excess}.", excess=stored(too)))
    if values is None or not is_json(values):
        raise DeskError(_("The form holds a value that is not JSON."))
    if problems := fields.problems(schema, values):
        raise DeskError(in_words(problems))


def _chat(agent: Agent, message: str, files: Mapping[str, bytes]) -> Message:
    _check_length(message)
    blocks, left_out = attachments.blocks(files, agent.takes_documents)
    if not (message.strip() or blocks):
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


def needs(schema: Schema, keys: list[str]) -> str:
    """Return a sentence that asks for these fields, by their labels and by their keys."""
    shape = Shape.of(schema, {})
    names = ", ".join(f"{shape.label(key)} ({key})" for key in keys)
    return _("This assistant needs a value for: {names}.", names=names)
