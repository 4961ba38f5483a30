"""Decides which of a graph's messages are for the chat, and which ones the graph took back."""

import re
from collections.abc import Container, Mapping
from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from hitl.domain.values import structured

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
