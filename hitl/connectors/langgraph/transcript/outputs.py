"""Picks a turn's results out of a graph's state, which also holds the graph's bookkeeping."""

import re
from typing import Any

from langchain_core.messages import BaseMessage

from hitl.connectors.langgraph.messages import as_mapping, messages_of
from hitl.connectors.langgraph.transcript import content, replies
from hitl.connectors.langgraph.transcript.facts import AgentFacts, Snapshot
from hitl.domain.values import canonical, plain, title_of

STRUCTURED = "structured_response"

# A key is known by the last word of its name, and a flag by the first.
_RESULT = re.compile(r"^final |(^| )(report|answer|result|output|response|reply)$")
_BOOKKEEPING = re.compile(
    r"^(is|has|should|needs|enable|max|num|next|current|last|remaining|internal|private|raw) "
    r"|^background "
    r"|(^| )(goto|next|route|jump to|sender|step|stage|phase|done|locale|counter|iterations?"
    r"|rounds?|retries|attempts|(call|turn|step|retry|loop|revision) count|(llm|model|tool) calls"
    r"|history|context|documents|docs|observations|scratchpad|thoughts?|reasoning|reflections?"
    r"|critique|memory|memories|prompt|config|metadata|usage|embeddings?|cache|logs?"
    r"|(user|thread|session|run) id|password|secret|token|api key)$"
)
# Beside a reply, these too are what the graph worked with and not what it made.
_WORKING = re.compile(r"(^| )(notes?|feedback|plan|query|queries|question|topic|title|status)$")
_OBJECT = re.compile(r"<.* at 0x[0-9a-fA-F]+>")
_LONG_TEXT = 80


def in_state(facts: AgentFacts, state: Any) -> dict[str, Any]:
    """Return, as JSON values, the outputs that are not empty and not shown in another way."""
    values = as_mapping(state)
    return {
        str(key): shown
        for key, value in values.items()
        if (facts.output_keys is None or key in facts.output_keys)
        and not (str(key).startswith("_") or key == "messages" or _is_history(value))
        and not (key == "files" and content.files_of(values) is not None)
        and not (key == "todos" and content.todos_of(values) is not None)
        and (shown := as_data(value)) not in (None, "", [], {})
    }


def as_data(value: Any) -> Any:
    """Return a value as JSON for a person to read, or None if it has no such form."""
    if _is_history(value):
        value = next((m for m in messages_of({"messages": value[-1:]}) if m.type == "ai"), None)
    if isinstance(value, BaseMessage):
        value = "" if replies.is_hidden(value) else str(value.text)
    if isinstance(value, bytes):
        return None
    if isinstance(value := plain(value), str):
        if (data := replies.data_in(value)) is not None:
            return data
        return None if _OBJECT.fullmatch(value) else value.strip()
    return value


def is_final(key: str) -> bool:
    """Return whether the key's name says that nothing more will be done to its value."""
    return _words(key).startswith("final ")


def choose(
    facts: AgentFacts,
    request: Any,
    found: dict[str, Any],
    start: Snapshot,
    end: Snapshot,
    replied: bool,
) -> dict[str, Any]:
    """Return the outputs that are results of this turn. `request` is the person's message."""
    written = {
        key: value
        for key, value in found.items()
        if (key not in end.versions or end.versions[key] != start.versions.get(key))
        and not _is_echo(key, value, request)
    }
    if STRUCTURED in written:
        return {STRUCTURED: written[STRUCTURED]}
    changed = {
        key: value
        for key, value in written.items()
        if key not in end.versions or value != as_data(start.values.get(key))
    }
    chosen = _results(facts, changed, start, end, replied)
    # The same request may well get the same result again.
    again = not (chosen or replied or end.paused)
    return _results(facts, written, start, end, replied) if again else chosen


def _results(
    facts: AgentFacts, values: dict[str, Any], start: Snapshot, end: Snapshot, replied: bool
) -> dict[str, Any]:
    if facts.declares_outputs:
        return values
    values = {k: v for k, v in values.items() if is_final(k) or not _BOOKKEEPING.search(_words(k))}
    if facts.has_start_form:
        return values
    if replied:
        values = {k: v for k, v in values.items() if _is_result_beside_reply(k, v, start, end)}
    if named := [key for key in values if _RESULT.search(_words(key))]:
        return {k: v for k, v in values.items() if k in named or k in ("sources", "references")}
    return values


def _is_result_beside_reply(key: str, value: Any, start: Snapshot, end: Snapshot) -> bool:
    """Return whether the value adds to the reply. What was written earlier went into it."""
    words, version = _words(key), end.versions.get(key)
    reply_version = end.versions.get("messages", version)
    if is_final(key) or words.endswith("report") or version is None:
        return bool(_RESULT.search(words))
    if version < reply_version or _WORKING.search(words):
        return False
    if _RESULT.search(words) or words in ("sources", "references"):
        return True
    if "summary" in words and (version == reply_version or "summary" in start.values):
        return False  # it replaces trimmed messages
    if isinstance(value, str):
        return len(value) >= _LONG_TEXT or (version > reply_version and len(value.split()) > 2)
    return version > reply_version and isinstance(value, dict | list)


def _is_echo(key: str, value: Any, given: Any) -> bool:
    """Return whether the value only repeats what the person gave."""
    if isinstance(given, list):
        return any(_is_echo(key, value, item) for item in given)
    if isinstance(given, dict):
        if key in given and canonical(as_data(given[key])) == canonical(value):
            return True
        return any(_is_echo(key, value, item) for item in given.values())
    copied = isinstance(given, str) and value in (given.strip(), [given.strip()])
    return copied and not _RESULT.search(_words(key))


def _is_history(value: Any) -> bool:
    if not isinstance(value, list) or not value:
        return False
    if any(isinstance(item, BaseMessage) for item in value):
        return True
    return all(map(_may_be_message, value)) and bool(messages_of({"messages": value}))


def _may_be_message(item: Any) -> bool:
    if isinstance(item, dict):
        return "role" in item or {"type", "content", "additional_kwargs"} <= item.keys()
    return isinstance(item, tuple)


def _words(key: str) -> str:
    return title_of(key).lower()
