"""Picks a turn's results out of a graph's state, and writes those that no message holds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from hitl import forms
from hitl.connectors.langgraph.messages import as_mapping, messages_of
from hitl.connectors.langgraph.transcript import content
from hitl.connectors.langgraph.transcript.content import Content
from hitl.connectors.langgraph.transcript.facts import AgentFacts, ReadSnapshot, Snapshot
from hitl.db import entries, runs, secrets, threads
from hitl.db.actions import DecidedAction
from hitl.domain import limits
from hitl.domain.events import Event
from hitl.domain.thread import Entry
from hitl.domain.values import canonical, plain, same, title_of
from hitl.runs.connector import RunContext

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
        and not (content.files_in(str(key), value) is not None or content.is_ui_list(value))
        and not (key == "todos" and content.todos_of(values) is not None)
        and (shown := as_data(value)) not in (None, "", [], {})
    }


def files_of(facts: AgentFacts, state: Mapping[str, Any]) -> dict[str, str | bytes]:
    """Return the files under `files` and under the graph's outputs, by their paths."""
    keys = [key for key in state if facts.output_keys is None or key in facts.output_keys]
    others = [key for key in keys if key not in ("files", "messages") and str(key)[:1] != "_"]
    found: dict[str, str | bytes] = {}
    for key in ["files", *others]:
        for path, file in (content.files_in(str(key), state.get(key)) or {}).items():
            found[path if found.get(path, file) == file else f"{key}/{path}"] = file
    return found


def as_data(value: Any) -> Any:
    """Return a value as JSON for a person to read, or None if it has no such form."""
    if _is_history(value):
        value = next((m for m in messages_of({"messages": value[-1:]}) if m.type == "ai"), None)
    if isinstance(value, BaseMessage):
        value = "" if content.is_hidden(value) else str(value.text)
    if isinstance(value, bytes):
        return None
    if isinstance(value := plain(value), str):
        if (data := content.data_in(value)) is not None:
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
    if facts.has_start_form and not any(map(is_final, values)):
        return values
    if replied and not facts.has_start_form:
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


_DOCUMENT_LENGTH = 200


class FinalReplies:
    """Shows outputs in the state, direct returns and closing JSON as the assistant's replies."""

    def __init__(self, context: RunContext, facts: AgentFacts, read_snapshot: ReadSnapshot) -> None:
        self._context = context
        self._thread_id = context.thread.id
        self._facts = facts
        self._read_snapshot = read_snapshot

    async def write(self, state: Any, *, finished: bool) -> None:
        """Write the turn's results. At a pause, only outputs whose keys say "final" count."""
        messages = messages_of(state) if finished else []
        # An `@entrypoint` has no state but what it returned, which may be any value.
        bare = isinstance(state, BaseMessage) or not as_mapping(state)
        found = {} if bare else in_state(self._facts, state)
        found = {key: value for key, value in found.items() if finished or is_final(key)}
        returned = as_data(state) if finished and bare else None
        has_returned = returned not in (None, "", {})
        if not (found or has_returned) and (not messages or _is_reply(messages[-1])):
            return
        request, turn = await self._context.read(self._turn)
        results = await self._context.read(lambda tx: self._direct_returns(tx, messages, turn))
        closing = _closing_words(messages, request, turn)
        if found:
            replied = bool(results or closing) or any(map(_is_message, turn))
            start_id = request.checkpoint_id
            start = await self._read_snapshot(start_id) if start_id else Snapshot()
            end = await self._read_snapshot(None)
            decided = self._context.guard.decisions
            found, undelivered = _without_edits(found, decided), _undelivered(decided)
            found = choose(self._facts, request.message, found, start, end, replied)
            if replied:
                found = {k: v for k, v in found.items() if not undelivered.get(canonical(v))}
        if has_returned:
            results.append(as_reply(returned))
        elif STRUCTURED in found:
            results.append(as_reply(found[STRUCTURED]))
        else:
            results += [*closing, *self._laid_out(found)]
        if results := results or _closing_data(messages):
            await self._context.write(lambda tx: self._add(tx, results))

    def _turn(self, tx: sa.Connection) -> tuple[runs.Run, list[Entry]]:
        """Return the run that began this turn, and the turn's entries after its message."""
        request, *since = entries.turn(tx, self._thread_id)
        return runs.get(tx, request.key), since

    def _laid_out(self, found: dict[str, Any]) -> list[Content]:
        """Return one reply of labelled lines for the short values, and one for each document."""
        alone = len(found) == 1 and not self._facts.has_start_form
        documents = {
            key: value
            for key, value in found.items()
            if isinstance(value, str) and (alone or "\n" in value or len(value) > _DOCUMENT_LENGTH)
        }
        short = {key: value for key, value in found.items() if key not in documents}
        return ([as_reply(short)] if short else []) + [
            Content(text, {"result": title_of(key) if len(found) > 1 else ""})
            for key, text in documents.items()
        ]

    def _direct_returns(
        self, tx: sa.Connection, messages: list[BaseMessage], turn: list[Entry]
    ) -> list[Content]:
        """Return the results of the `return_direct` tools that ended the turn."""
        results: list[Content] = []
        ran = [entry for entry in turn if entry.details.get("state") == "succeeded"]
        for message in reversed(messages):
            if not isinstance(message, ToolMessage):
                break
            name = _call_of(message, messages).get("name", "")
            tool = self._facts.find_tool(name)
            calls = [entry for entry in ran if entry.details.get("name") == name]
            result = content.of_message(message)
            if not (tool and tool.returns_directly and calls) or result.failed:
                continue
            text = secrets.masked(tx, self._thread_id, result.text)
            # After an edit, the message begins with a note for the model.
            own = [entry for entry in calls if entry.text and text.endswith(entry.text)]
            call = max(own, key=lambda entry: len(entry.text)) if own else calls[-1]
            ran.remove(call)
            if not content.is_hidden(message):
                shown = as_reply(as_data(call.text if own else text) or "")
                results.insert(0, replace(shown, details={**shown.details, "call": call.key}))
        return results

    def _add(self, tx: sa.Connection, results: list[Content]) -> None:
        for result in results:
            if result.text.strip() and not self._is_in_transcript(tx, result):
                text = result.event or result.text
                entries.add(tx, self._thread_id, "assistant", text, **result.details)
            if call := entries.find(tx, self._thread_id, result.details.get("call", "")):
                entries.amend(tx, self._thread_id, call.key, replied=True)
        threads.touch(tx, self._thread_id)

    def _is_in_transcript(self, tx: sa.Connection, result: Content) -> bool:
        """Return whether an earlier attempt wrote the result, or the graph sent it as a message."""
        thread_id = self._thread_id
        earlier = [e.text.strip() for e in entries.turn(tx, thread_id) if e.role == "assistant"]
        output = result.details.get("output")
        values = list(output.values()) if isinstance(output, dict) else []
        if values and all(value in earlier for value in secrets.masked(tx, thread_id, values)):
            return True
        text = secrets.masked(tx, thread_id, result.text.strip())
        return any(text == one or (" " in text and text in one) for one in earlier)


def _undelivered(decided: Sequence[DecidedAction]) -> dict[str, bool]:
    """Return, by value, whether the last decision on its delivery refused it or changed it."""
    return {
        canonical(as_data(value)): value not in (one.approved or {}).values()
        for one in decided
        if one.action.kind == "delivery"
        for value in one.action.args.values()
    }


def _without_edits(found: dict[str, Any], decided: Sequence[DecidedAction]) -> dict[str, Any]:
    """Leave out what a person wrote into the state, unless it is the final result."""
    typed = {
        (key, canonical(as_data(value)))
        for one in decided
        if one.interrupt and one.interrupt.format == "breakpoint" and not one.action.proposal
        for key, value in (one.approved or {}).items()
        if not same(value, one.action.args.get(key))
    }
    return {k: v for k, v in found.items() if is_final(k) or (k, canonical(v)) not in typed}


def _is_reply(message: BaseMessage) -> bool:
    return isinstance(message, AIMessage) and content.data_in(message.text) is None


def _is_message(entry: Entry) -> bool:
    return entry.role == "assistant" and not entry.details.keys() & {"result", "output"}


def _closing_words(
    messages: list[BaseMessage], request: runs.Run, turn: list[Entry]
) -> list[Content]:
    """Return the last human messages that bear a node's name, which is how some teams answer."""
    said: list[Content] = []
    for last in [] if any(map(_is_message, turn)) else reversed(messages):
        if not isinstance(last, HumanMessage) or not last.name or content.is_hidden(last):
            break
        if last.id == request.id or last.text == request.message:
            break
        reply = as_reply(as_data(last) or "")
        said.insert(0, replace(reply, details={**reply.details, "speaker": last.name}))
    return said


def _closing_data(messages: list[BaseMessage]) -> list[Content]:
    """Return the JSON that ends a turn. No node is left to read it, so it is for the person."""
    if not messages or content.is_hidden(last := messages[-1]):
        return []
    if isinstance(last, AIMessage) and (data := content.data_in(last.text)) is not None:
        shown = as_reply(data)
        return [replace(shown, details={**shown.details, "json": str(last.text)})]
    if isinstance(last, ToolMessage) and content.is_structured_response(last):
        return [as_reply(_call_of(last, messages).get("args", ""))]
    return []


def _call_of(result: ToolMessage, messages: list[BaseMessage]) -> Mapping[str, Any]:
    """Return the call of the last model turn that this result answers. Ids may repeat."""
    asked = next((m.tool_calls for m in reversed(messages) if isinstance(m, AIMessage)), [])
    if result.name:
        return next((call for call in asked if call["name"] == result.name), {})
    return next((call for call in asked if call["id"] == result.tool_call_id), {})


def as_reply(value: Any) -> Content:
    """Return a result as the content of a reply."""
    if isinstance(value, str):
        return Content(value, {"result": ""})
    if excess := limits.excess(value):
        notice = Event("result_over_limit", sentence=excess)
        return Content(str(notice), {"result": "", "notice": True}, event=notice)
    return Content(forms.readable(value, english=True), {"output": value})
