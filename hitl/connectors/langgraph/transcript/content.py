"""Which of a graph's messages are for the chat, and what the transcript shows of each."""

import base64
import re
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.types import Command, Send

from hitl.connectors.langgraph.messages import as_mapping, messages_of
from hitl.domain import limits
from hitl.domain.events import Event, to_json
from hitl.domain.values import canonical, plain, structured
from hitl.i18n import N_

# Only pictures that a browser cannot run, and that are in the message itself.
_PICTURE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]{1,7000000}")
# The start of the result of LangChain's `write_todos`. The list follows in Python's notation.
_TODOS_UPDATED = "Updated todo list to ["
# deepagents moves long tool results and old messages, hidden ones too, into these folders.
_INTERNAL_FOLDERS = {"large_tool_results", "conversation_history"}
_TEXT_FILE = re.compile(r"(?!.*://).+\.(md|txt|csv|tsv|json|ya?ml|toml|xml|html|css|py|js|ts|sql)")
_MOST_DATA = 100_000  # characters of an artifact in which a card looks for records
# Blocks that are shown as a call or a card, or that only the provider can read.
_NOT_DRAWN = {
    *("text", "reasoning", "thinking", "redacted_thinking", "compaction", "mcp_list_tools"),
    *("tool_call", "tool_call_chunk", "invalid_tool_call", "tool_use", "function_call"),
    *("custom_tool_call", "server_tool_call", "server_tool_result", "mcp_approval_request"),
}


@dataclass(frozen=True)
class Content:
    """A text, and the details of its transcript entry. `event` is set if the desk wrote it."""

    text: str
    details: dict[str, Any] = field(default_factory=dict)
    failed: bool = False
    event: Event | None = None


def of_message(message: BaseMessage) -> Content:
    """Return a message's text, and all else in it that a person can read."""
    details: dict[str, Any] = {}
    text = str(message.text)
    for block in message.content_blocks:
        given = as_mapping(block.get("value") if block.get("type") == "non_standard" else block)
        if given.get("type") == "custom_tool_call_output":  # of a tool that takes one text
            text += str(given.get("output"))
        elif found := _detail(given):
            details.setdefault(found[0], []).append(found[1])
    details["citations"] = _citations(message)
    details["handed_to"] = str(message.response_metadata.get("__handoff_destination", ""))
    details["broken"] = [
        {"name": call["name"] or N_("an action"), "args": call["args"] or ""}
        for call in getattr(message, "invalid_tool_calls", [])
    ]
    artifact = getattr(message, "artifact", None)
    if isinstance(artifact, Mapping) and isinstance(artifact.get("files"), list):
        details["files"] = [name for name in artifact["files"] if isinstance(name, str)]
    elif isinstance(artifact, Mapping | list) and structured(message.text) is None:
        data = plain(as_mapping(artifact).get("structured_content", artifact))
        details["data"] = data if len(canonical(data)) <= _MOST_DATA else None
    failed = getattr(message, "status", None) == "error"
    if isinstance(message, ToolMessage) and message.text.startswith(_TODOS_UPDATED):
        updated = Event("todos_updated")
        return Content(str(updated), {"updates_todos": True}, event=updated)
    return Content(text, {k: v for k, v in details.items() if v}, failed)


def of_output(output: Any) -> Content:
    """Return the result of a tool, whichever way the tool returned it."""
    if isinstance(output, list) and output and isinstance(output[0], ToolMessage | Command):
        output = output[0]
    if isinstance(output, Command) and output.graph == Command.PARENT and output.goto:
        goto = output.goto if isinstance(output.goto, list | tuple) else [output.goto]
        names = ", ".join(one.node if isinstance(one, Send) else str(one) for one in goto)
        # The update may hold the whole history, with the results of other calls.
        own = messages_of(output.update)[-1:]
        result = of_output(Command(update={"messages": own}))
        return replace(result, details={**result.details, "handed_to": names})
    if isinstance(output, list) and any(_picture(as_mapping(one)) for one in output):
        output = ToolMessage(output, tool_call_id="")
    if isinstance(output, Command):
        results = [m for m in messages_of(output.update) if isinstance(m, ToolMessage)]
        output = results[-1] if results else ""
    if isinstance(output, BaseMessage):
        return of_message(output)
    return Content(output if isinstance(output, str) else canonical(plain(output)))


def hosted_calls(reply: AIMessage) -> dict[str, Content]:
    """Return the calls that the model's provider made itself, by id.

    A result whose call was in an earlier message has no `name`.
    """
    found: dict[str, Content] = {}
    for block in map(as_mapping, reply.content_blocks):
        extras = as_mapping(block.get("extras"))
        if block.get("type") == "server_tool_call":
            name = str(extras.get("tool_name") or block.get("name"))
            args = _legible(block.get("args"))
            details = {"name": name, "args": args, "state": "unknown", "hosted": True}
            found[str(block.get("id") or len(found))] = Content("", details)
        elif block.get("type") == "server_tool_result":
            key = str(block.get("tool_call_id"))
            output = _legible(block.get("output") or extras.get("error") or "")
            state = "failed" if block.get("status") == "error" else "succeeded"
            text = output if isinstance(output, str) else canonical(output)
            details = {**found.get(key, Content("")).details, "state": state}
            found[key] = Content(text[: limits.RESULT_CHARACTERS], details)
    return found


def files_in(key: str, value: Any) -> dict[str, str | bytes] | None:
    """Return each file's content by its path, or None if this value of the state is not files."""
    if isinstance(value, bytes) and value:
        return {key: value}
    if isinstance(value, list):
        records = [as_mapping(one) for one in value]
        paths = [one.get("path") or one.get("filename") or one.get("name") for one in records]
        value = dict(zip(map(str, paths), records, strict=True)) if paths and all(paths) else None
    if not isinstance(value, Mapping):
        return None
    contents = {str(path): _file_content(file) for path, file in value.items() if file is not None}
    if contents and all(content is None for content in contents.values()):
        return None
    if key != "files" and not any(_is_file(str(path), file) for path, file in value.items()):
        return None
    return {
        path: content
        for path, content in contents.items()
        if content is not None and _INTERNAL_FOLDERS.isdisjoint(path.split("/")[:-1])
    }


def is_ui_list(value: Any) -> bool:
    """Return whether this is a list of LangGraph's UI messages."""
    return (
        isinstance(value, list)
        and bool(value)
        and all(
            isinstance(one, dict)
            and one.get("type") == "ui"
            and {"id", "name"} <= one.keys()
            and isinstance(one.get("props"), dict)
            for one in value
        )
    )


def todos_of(state: Mapping[str, Any]) -> list[dict[str, str]] | None:
    """Return each to-do's `content` and `status`, or None if the state keeps no such list."""
    todos = plain(state.get("todos"))
    if isinstance(todos, list) and all({"content", "status"} <= set(as_mapping(t)) for t in todos):
        return [{"content": str(t["content"]), "status": str(t["status"])} for t in todos]
    return None


def _detail(block: Mapping[str, Any]) -> tuple[str, Any] | None:
    kind = block.get("type")
    if kind in ("reasoning", "thinking") and (thought := block.get(kind)):
        return "reasoning", str(thought)
    if address := _picture(block):
        if _PICTURE.fullmatch(address):
            return "pictures", address
        if address.startswith("data:"):
            return "unshown", to_json(Event("picture"))
        return "unshown", to_json(Event("picture_at", address=address))
    if kind in ("audio", "video", "file"):
        named = block.get("mime_type") or block.get("mimeType") or kind
        return "unshown", to_json(Event("attachment", kind=str(named)))
    if str(kind) in _NOT_DRAWN:
        return None
    data = _legible({key: value for key, value in block.items() if key not in ("type", "index")})
    if limits.excess(data):
        return "unshown", to_json(Event("attachment", kind=str(kind)))
    return "other", {"kind": str(kind or N_("Details")), "data": data}


def _picture(block: Mapping[str, Any]) -> str | None:
    """Return the address of a picture, in the spelling of LangChain, LangChain.js or MCP."""
    if block.get("type") == "image_url":
        given = block.get("image_url")
        return str(as_mapping(given).get("url", given))
    if block.get("type") != "image":
        return None
    kind = block.get("mime_type") or block.get("mimeType")
    return str(block.get("url") or f"data:{kind};base64,{block.get('base64') or block.get('data')}")


def _citations(message: BaseMessage) -> list[dict[str, str]]:
    """Return each different `title`, `url` and `cited_text` that the message's text cites."""
    cited = (
        {key: str(note[key]) for key in ("title", "url", "cited_text") if note.get(key)}
        for block in map(as_mapping, message.content_blocks)
        for note in map(as_mapping, block.get("annotations") or ())
        if note.get("type") == "citation"
    )
    return list({canonical(one): one for one in cited if one}.values())


def _legible(value: Any) -> Any:
    """Return a provider's data without the encrypted parts, which only it can read."""
    if isinstance(value, Mapping):
        return {str(k): _legible(v) for k, v in value.items() if not str(k).startswith("encrypted")}
    return [_legible(one) for one in value] if isinstance(value, list) else plain(value)


def _is_file(path: str, file: Any) -> bool:
    """Return whether this is bytes, a file record of deepagents, or text under a file's name."""
    content = _file_content(file)
    is_record = "modified_at" in as_mapping(file) and path.startswith("/")
    return isinstance(content, bytes) or bool(content and (is_record or _TEXT_FILE.fullmatch(path)))


def _file_content(file: Any) -> str | bytes | None:
    content = file.get("content") if isinstance(file, Mapping) else file
    if isinstance(file, Mapping):
        if isinstance(content, list):  # earlier versions kept a list of lines
            content = "\n".join(map(str, content))
        if isinstance(content, str) and file.get("encoding") == "base64":
            with suppress(ValueError):
                return base64.b64decode(content)
    return content if isinstance(content, str | bytes) else None


# A reply with one of these tags is never shown. With one of the others, it is shown once it is in
# the state: LangChain's PII middleware, for one, uses `nostream` until it has checked the reply.
_HIDDEN_TAGS = {"langsmith:hidden", "langsmith:do-not-render"}
_UNSTREAMED_TAGS = {"nostream", "langsmith:nostream"}
_FENCED = re.compile(r"```(?:json)?\s*(.*?)\s*```", re.DOTALL)
_STRUCTURED_RESPONSE = "Returning structured response:"
_STRUCTURED_RETRIES = (
    "Error: Failed to parse structured output",
    "Error: Model incorrectly returned multiple structured responses",
)


def by_key(messages: list[BaseMessage]) -> dict[str, BaseMessage]:
    """Return the messages by id. One without an id is counted from the last that has one."""
    found, anchor, count = {}, "", 0
    for message in messages:
        anchor, count = (message.id, 0) if message.id else (anchor, count + 1)
        found[message.id or f"{anchor}#{count}"] = message
    return found


def is_hidden(message: BaseMessage) -> bool:
    """Return whether the message is marked as not for the chat."""
    marked = message.additional_kwargs.get("hide_from_ui") is True
    # langgraph-supervisor makes these up each time that an agent has finished.
    marked = marked or message.response_metadata.get("__is_handoff_back") is True
    return marked or (message.id or "").startswith("do-not-render-")


def is_hidden_call(metadata: Mapping[str, Any]) -> bool:
    """Return whether the reply of the model call with this metadata must never be shown."""
    return not _HIDDEN_TAGS.isdisjoint(metadata.get("tags") or ())


def is_streamed_call(metadata: Mapping[str, Any]) -> bool:
    """Return whether the reply of this model call may be shown while it is being written."""
    return not (
        _UNSTREAMED_TAGS.intersection(metadata.get("tags") or ())
        or metadata.get("lc_source")  # a middleware's own call, such as a summary
        or False in (metadata.get("emit-messages"), metadata.get("copilotkit:emit-messages"))
    )


def data_in(text: str) -> dict[str, Any] | list[Any] | None:
    """Return the JSON object or list that is the whole of this text, fenced or not."""
    fenced = _FENCED.fullmatch(text.strip())
    return structured(fenced[1] if fenced else text)


def may_become_data(text: str) -> bool:
    """Return whether a reply that starts like this may turn out to be JSON."""
    return bool(re.match(r"\s*(`{1,3}[json]*\s*)?($|\{|\[\s*($|[\[{\"]))", text))


def is_structured_response(message: BaseMessage) -> bool:
    """Return whether this is LangChain's acknowledgement of a structured response."""
    return isinstance(message, ToolMessage) and message.text.startswith(_STRUCTURED_RESPONSE)


def is_shown_result(result: ToolMessage) -> bool:
    """Return False if the result is hidden, or only accepts or refuses a structured response."""
    is_bookkeeping = result.text.startswith((_STRUCTURED_RESPONSE, *_STRUCTURED_RETRIES))
    return not (is_hidden(result) or is_bookkeeping)


def retracted(
    before: Mapping[str, BaseMessage],
    after: Mapping[str, BaseMessage],
    *,
    earlier: Container[str] = (),
    replaced: bool = False,
) -> list[str]:
    """Return the keys of the replies that a step took back, and not those that it only trimmed.

    Trimming drops old messages, whole exchanges at a time. A guardrail drops the newest reply, or
    picks replies out from between their questions. `earlier` has the keys of earlier turns.
    `replaced` says that the graph has replaced its whole history, which is how trimming keeps the
    first message.
    """
    keys = list(before)
    found: list[str] = []
    for kept, group in groupby(keys, after.__contains__):
        if kept:
            continue
        gone = list(group)
        oldest, newest = gone[0] == keys[0], gone[-1] == keys[-1]
        if newest:
            if oldest and gone[-1] in earlier:
                continue  # this graph starts each turn afresh
            questions = [i for i, key in enumerate(gone) if before[key].type == "human"]
            if (oldest or len(questions) > 1) and not _ends_in_new_reply(before, after):
                continue  # the history was cleared, or summed up
            gone = gone[max(questions, default=0) :]
        elif (
            oldest
            or any(before[key].type != "ai" for key in gone)
            or (replaced and gone[0] in keys[:3] and len(after) > 2)
        ):
            continue
        found += [key for key in gone if isinstance(before[key], AIMessage)]
    return found


def _ends_in_new_reply(before: Mapping[str, BaseMessage], after: Mapping[str, BaseMessage]) -> bool:
    key = next(reversed(list(after)), None)
    if key is None or key in before or not isinstance(last := after[key], AIMessage):
        return False
    label = f"{last.name} {last.additional_kwargs.get('lc_source')} {last.text[:40]}"
    return "summar" not in label.lower()
