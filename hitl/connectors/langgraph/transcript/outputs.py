"""Tells a turn's results from the bookkeeping that shares the graph's state with them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage

from hitl.connectors.langgraph.loading.agent import Agent
from hitl.connectors.langgraph.messages import as_mapping, messages_of
from hitl.connectors.langgraph.transcript import replies, workspace
from hitl.domain.values import canonical, plain, title_of
from hitl.store.runs import Run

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


@dataclass(frozen=True)
class Snapshot:
    """A graph's state, and the version of each key. A later write has a higher version."""

    values: Mapping[str, Any]
    versions: Mapping[str, Any]
    paused: bool = False


async def snapshot(agent: Agent, thread_id: str, checkpoint_id: str | None = None) -> Snapshot:
    """Return the thread's state at this checkpoint, or at its latest."""
    at = {"checkpoint_id": checkpoint_id} if checkpoint_id else {}
    config: Any = {"configurable": {"thread_id": thread_id, "checkpoint_ns": "", **at}}
    saved = await agent.saver.aget_tuple(config)
    state = await agent.graph.aget_state(config)
    versions = saved.checkpoint["channel_versions"] if saved else {}
    return Snapshot(as_mapping(state.values), versions, paused=bool(state.tasks))


def outputs(agent: Agent, state: Any) -> dict[str, Any]:
    """Return, as JSON values, the graph's outputs that hold something and have no other view."""
    channels = agent.graph.output_channels
    values = as_mapping(state)
    return {
        str(key): shown
        for key, value in values.items()
        if (isinstance(channels, str) or key in channels)
        and not (str(key).startswith("_") or key == "messages" or _is_history(value))
        and not (key == "files" and workspace.files_of(values) is not None)
        and not (key == "todos" and workspace.todos_of(values) is not None)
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
    agent: Agent, request: Run, found: dict[str, Any], start: Snapshot, end: Snapshot, replied: bool
) -> dict[str, Any]:
    """Return those of the outputs that are results of the turn which `request` began."""
    written = {
        key: value
        for key, value in found.items()
        if (key not in end.versions or end.versions[key] != start.versions.get(key))
        and not _is_echo(key, value, request.message)
    }
    if STRUCTURED in written:
        return {STRUCTURED: written[STRUCTURED]}
    changed = {
        key: value
        for key, value in written.items()
        if key not in end.versions or value != as_data(start.values.get(key))
    }
    chosen = _results(agent, changed, start, end, replied)
    # The same request may well get the same result again.
    again = not (chosen or replied or end.paused)
    return _results(agent, written, start, end, replied) if again else chosen


def _results(
    agent: Agent, values: dict[str, Any], start: Snapshot, end: Snapshot, replied: bool
) -> dict[str, Any]:
    if _declares_outputs(agent):
        return values
    values = {k: v for k, v in values.items() if is_final(k) or not _BOOKKEEPING.search(_words(k))}
    if agent.start_form is not None:
        return values
    if replied:
        values = {k: v for k, v in values.items() if _stands_beside_reply(k, v, start, end)}
    if named := [key for key in values if _RESULT.search(_words(key))]:
        return {k: v for k, v in values.items() if k in named or k in ("sources", "references")}
    return values


def _stands_beside_reply(key: str, value: Any, start: Snapshot, end: Snapshot) -> bool:
    """What was written before the last message went into it, so only later values count."""
    words, version = _words(key), end.versions.get(key)
    said = end.versions.get("messages", version)
    if is_final(key) or words.endswith("report") or version is None:
        return bool(_RESULT.search(words))
    if version < said or _WORKING.search(words):
        return False
    if _RESULT.search(words) or words in ("sources", "references"):
        return True
    if "summary" in words and (version == said or "summary" in start.values):
        return False  # it stands in for trimmed messages
    if isinstance(value, str):
        return len(value) >= _LONG_TEXT or (version > said and len(value.split()) > 2)
    return version > said and isinstance(value, dict | list)


def _declares_outputs(agent: Agent) -> bool:
    """`create_agent` always has an output schema, which its author did not choose."""
    builder = getattr(agent.graph, "builder", None)
    if builder is None or STRUCTURED in agent.graph.output_channels:
        return False
    return builder.output_schema is not builder.state_schema


def _is_echo(key: str, value: Any, given: Any) -> bool:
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
    spoken = all(isinstance(i, tuple) or (isinstance(i, dict) and "role" in i) for i in value)
    return spoken and bool(messages_of({"messages": value}))


def _words(key: str) -> str:
    return title_of(key).lower()
