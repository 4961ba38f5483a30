"""Checks what a person sends: text, files and other inputs."""

import base64
import mimetypes
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath
from typing import Any

from langchain_core.messages import convert_to_messages

from hitl import forms, textfiles
from hitl.agent import Agent
from hitl.db.columns import storable
from hitl.domain import events, limits
from hitl.domain.events import Event
from hitl.domain.values import Schema, is_json
from hitl.errors import DeskError
from hitl.forms.masking import SecretMask
from hitl.forms.shape import Shape
from hitl.i18n import _

_TEXT = (".txt", ".md", ".markdown", ".csv", ".tsv", ".json", ".log", ".xml", ".yaml", ".yml")
_ATTACHED = "\n\nAttached file {name}:\n"
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


@dataclass(frozen=True)
class Message:
    """A checked message. The agent gets `content`, and the transcript `text` and `details`."""

    content: Any
    text: str
    details: dict[str, Any] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    error_if_first: str = ""  # names the inputs that it lacks, if it is a thread's first message

    @property
    def title(self) -> str:
        """The text that a thread takes its title from."""
        return str(self.details.get("sent", {}).get("messages") or self.text)


def parse(agent: Agent, message: Any, files: Mapping[str, bytes]) -> Message:
    """Return the checked message, or raise `DeskError` if this agent cannot take it."""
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
        forms.readable(message, schema, english=True),
        secrets=SecretMask(schema, message).texts,
    )


def _with_inputs(agent: Agent, message: Any, files: Mapping[str, bytes]) -> Message:
    inputs = dict(message) if isinstance(message, Mapping) else {"messages": message}
    text, schema = _text_of(inputs.pop("messages", "") or ""), agent.inputs.schema
    missing = [key for key in agent.inputs.required if key not in inputs]
    error = describe_missing(schema, missing) if missing else ""
    if not inputs:
        return replace(_chat_message(agent, text, files), error_if_first=error)
    _check_form(schema, inputs)
    mask = SecretMask(schema, inputs)
    listed = forms.readable(mask.shown, schema, english=True)
    if not (text.strip() or files):
        return Message(inputs, listed, {"sent": mask.shown}, mask.texts, error)
    chat = _chat_message(agent, text, files)
    content = {**inputs, "messages": chat.content}
    details = {**chat.details, "sent": {"messages": text, **mask.shown}}
    return Message(content, f"{text}\n\n{listed}".strip(), details, mask.texts, error)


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
        raise DeskError(_("The form is {excess}.", excess=events.show(too)))
    if values is None or not is_json(values):
        raise DeskError(_("The form holds a value that is not JSON."))
    if problems := forms.problems(schema, values):
        raise DeskError(forms.summarize(problems))


def _chat_message(agent: Agent, message: str, files: Mapping[str, bytes]) -> Message:
    _check_length(message)
    blocks, left_out = _attachments(files, agent.takes_documents)
    if not (message.strip() or blocks):
        raise DeskError(" ".join(map(events.show, left_out)) or _("Write a message first."))
    words = [{"type": "text", "text": storable(message)}] if message.strip() else []
    reasons = [events.to_json(reason) for reason in left_out]
    details = {"attached": list(blocks), "left_out": reasons} if files else {}
    return Message([*words, *blocks.values()] if blocks else storable(message), message, details)


def _attachments(
    files: Mapping[str, bytes], documents: bool
) -> tuple[dict[str, dict[str, Any]], list[Event]]:
    """Return a LangChain content block for each file, and the reason for each file left out.

    OpenAI's client refuses `text-plain` blocks, so only an agent that takes `documents` gets them.
    Others get a text file as a `text` block.
    """
    blocks, left_out, total = {}, [], 0
    for given, data in files.items():
        if not isinstance(given, str) or not isinstance(data, bytes):
            raise DeskError("Give attachments as a mapping from a file's name to its bytes.")
        name = storable(given)
        if total + len(data) > limits.ATTACHED_BYTES:
            most = limits.ATTACHED_BYTES // 1_000_000
            left_out.append(Event("attachment_too_large", name=name, most=most))
        elif not data:
            left_out.append(Event("attachment_empty", name=name))
        else:
            total += len(data)
            blocks[name] = _content_block(name, data, documents)
    return blocks, left_out


def _content_block(name: str, data: bytes, documents: bool) -> dict[str, Any]:
    suffix = PureWindowsPath(name).suffix.lower()
    if suffix in _TEXT:
        try:
            text = textfiles.decode(data)
        except DeskError:
            pass  # the agent gets the file as bytes
        else:
            if not documents:
                return {"type": "text", "text": _ATTACHED.format(name=name) + text}
            return {"type": "text-plain", "text": text, "mime_type": "text/plain", "title": name}
    known = _WORD if suffix == ".docx" else mimetypes.guess_type(f"file{suffix}")[0]
    return {
        "type": "image" if known in _PICTURES else "file",
        "base64": base64.b64encode(data).decode(),
        "mime_type": known or "application/octet-stream",
        "extras": {"filename": name},
    }


def attached_files(content: Any, names: list[str]) -> dict[str, bytes]:
    """Return the files with these names from a message's `content`, so they can be sent again."""
    if not names:
        return {}
    blocks = content["messages"] if isinstance(content, Mapping) else content
    files = {}
    for name, block in zip(names, blocks[-len(names) :], strict=True):
        if "base64" in block:
            files[name] = base64.b64decode(block["base64"])
        else:
            files[name] = block["text"].removeprefix(_ATTACHED.format(name=name)).encode()
    return files


def describe_missing(schema: Schema, keys: list[str]) -> str:
    """Return a sentence that asks for these fields, by their labels and by their keys."""
    shape = Shape.of(schema, {})
    names = ", ".join(f"{shape.label(key)} ({key})" for key in keys)
    return _("This assistant needs a value for: {names}.", names=names)
