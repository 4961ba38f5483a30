"""Writes what a turn left for the person in places other than an ordinary reply."""

import asyncio
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from hitl import fields
from hitl.connectors.langgraph.loading.agent import Agent
from hitl.connectors.langgraph.messages import as_mapping, messages_of
from hitl.connectors.langgraph.transcript import content, replies
from hitl.connectors.langgraph.transcript import outputs as results
from hitl.connectors.langgraph.transcript.content import Content
from hitl.domain import limits
from hitl.domain.values import title_of
from hitl.i18n import N_
from hitl.store import entries, runs, secrets, threads
from hitl.store.database import Database
from hitl.store.entries import Entry

_DOCUMENT_LENGTH = 200


class Conclusion:
    """Turns results in the state, direct returns and closing JSON into the assistant's replies."""

    def __init__(self, database: Database, run: runs.Run, agent: Agent) -> None:
        self._database = database
        self._run = run
        self._agent = agent

    async def write(self, state: Any, *, finished: bool) -> None:
        """Write the turn's results. At a pause, only those that call themselves final count."""
        messages = messages_of(state) if finished else []
        # An `@entrypoint` has no state but what it returned, which may be any value.
        bare = isinstance(state, BaseMessage) or not as_mapping(state)
        found = {} if bare else results.outputs(self._agent, state)
        found = {key: value for key, value in found.items() if finished or results.is_final(key)}
        returned = results.as_data(state) if finished and bare else None
        if not found and returned in (None, "", {}) and (not messages or _is_reply(messages[-1])):
            return
        request, turn = await asyncio.to_thread(self._turn)
        said = self._direct_returns(messages, turn)
        closing = _closing_words(messages, request, turn)
        if found:
            replied = bool(said or closing) or any(_is_message(entry) for entry in turn)
            found = await self._results(found, request, replied)
        if returned not in (None, "", {}):
            said.append(_shown(returned))
        elif results.STRUCTURED in found:
            said.append(_shown(found[results.STRUCTURED]))
        else:
            said += [*closing, *self._laid_out(found)]
        if said := said or _closing_data(messages):
            await asyncio.to_thread(self._write, said)

    def _turn(self) -> tuple[runs.Run, list[Entry]]:
        """Return the run that began this turn, and the turn's entries after its message."""
        with self._database.read() as tx:
            request, *since = entries.turn(tx, self._run.thread_id)
            return runs.get(tx, request.key), since

    async def _results(
        self, found: dict[str, Any], request: runs.Run, replied: bool
    ) -> dict[str, Any]:
        start = results.Snapshot({}, {})
        if request.checkpoint_id:
            start = await results.snapshot(self._agent, request.thread_id, request.checkpoint_id)
        end = await results.snapshot(self._agent, self._run.thread_id)
        return results.choose(self._agent, request, found, start, end, replied)

    def _laid_out(self, found: dict[str, Any]) -> list[Content]:
        """Short values go together as labelled lines, and each document is a reply of its own."""
        alone = len(found) == 1 and self._agent.start_form is None
        documents = {
            key: value
            for key, value in found.items()
            if isinstance(value, str) and (alone or "\n" in value or len(value) > _DOCUMENT_LENGTH)
        }
        short = {key: value for key, value in found.items() if key not in documents}
        return ([_shown(short)] if short else []) + [
            Content(text, {"result": title_of(key) if len(found) > 1 else ""})
            for key, text in documents.items()
        ]

    def _direct_returns(self, messages: list[BaseMessage], turn: list[Entry]) -> list[Content]:
        """Return the results of the `return_direct` tools that ended the turn."""
        said: list[Content] = []
        ran = [entry for entry in turn if entry.details.get("state") == "succeeded"]
        for message in reversed(messages):
            if not isinstance(message, ToolMessage):
                break
            name = _call_of(message, messages).get("name", "")
            tool = self._agent.tools.find(name, None)
            calls = [entry for entry in ran if entry.details.get("name") == name]
            result = content.of_message(message)
            if not (tool and tool.tool.return_direct and calls) or result.failed:
                continue
            with self._database.read() as tx:
                text = secrets.masked(tx, self._run.thread_id, result.text)
            # After an edit, the message begins with a note for the model.
            own = [entry for entry in calls if entry.text and text.endswith(entry.text)]
            call = max(own, key=lambda entry: len(entry.text)) if own else calls[-1]
            ran.remove(call)
            if not replies.is_hidden(message):
                shown = _shown(results.as_data(call.text if own else text) or "")
                said.insert(0, Content(shown.text, {**shown.details, "call": call.key}))
        return said

    def _write(self, said: list[Content]) -> None:
        thread_id = self._run.thread_id
        with self._database.write(flush=False) as tx:
            if not runs.if_claimed(tx, self._run):
                return
            for one in said:
                if one.text.strip() and not self._was_said(tx, one):
                    entries.add(tx, thread_id, "assistant", one.text, **one.details)
                if call := entries.find(tx, thread_id, one.details.get("call", "")):
                    entries.amend(tx, thread_id, call.key, call.text, replied=True)
            threads.touch(tx, thread_id)

    def _was_said(self, tx: sa.Connection, result: Content) -> bool:
        """An earlier attempt may have written it, or the graph may have sent it as a message."""
        thread_id = self._run.thread_id
        earlier = [e.text.strip() for e in entries.turn(tx, thread_id) if e.role == "assistant"]
        output = result.details.get("output")
        values = list(output.values()) if isinstance(output, dict) else []
        if values and all(value in earlier for value in secrets.masked(tx, thread_id, values)):
            return True
        text = secrets.masked(tx, thread_id, result.text.strip())
        return any(text == one or (" " in text and text in one) for one in earlier)


def _is_reply(message: BaseMessage) -> bool:
    return isinstance(message, AIMessage) and replies.data_in(message.text) is None


def _is_message(entry: Entry) -> bool:
    return entry.role == "assistant" and not entry.details.keys() & {"result", "output"}


def _closing_words(
    messages: list[BaseMessage], request: runs.Run, turn: list[Entry]
) -> list[Content]:
    """Some graphs, DeerFlow among them, answer with a human message under a node's name."""
    last = messages[-1] if messages else None
    if not isinstance(last, HumanMessage) or not last.name or replies.is_hidden(last):
        return []
    if last.id == request.id or last.text == request.message or any(map(_is_message, turn)):
        return []
    return [_shown(results.as_data(last) or "")]


def _closing_data(messages: list[BaseMessage]) -> list[Content]:
    """JSON that ends a turn had no node left to read it, so it was meant for the person."""
    if not messages or replies.is_hidden(last := messages[-1]):
        return []
    if isinstance(last, AIMessage) and (data := replies.data_in(last.text)) is not None:
        shown = _shown(data)
        return [Content(shown.text, {**shown.details, "json": str(last.text)})]
    if isinstance(last, ToolMessage) and replies.is_structured_response(last):
        return [_shown(_call_of(last, messages).get("args", ""))]
    return []


def _call_of(result: ToolMessage, messages: list[BaseMessage]) -> Mapping[str, Any]:
    """Return the call of the last model turn that this result answers. Ids may repeat."""
    asked = next((m.tool_calls for m in reversed(messages) if isinstance(m, AIMessage)), [])
    if result.name:
        return next((call for call in asked if call["name"] == result.name), {})
    return next((call for call in asked if call["id"] == result.tool_call_id), {})


def _shown(value: Any) -> Content:
    if isinstance(value, str):
        return Content(value, {"result": ""})
    if excess := limits.excess(value):
        text = N_("The result cannot be shown, because it is {sentence}.").format(sentence=excess)
        return Content(text, {"result": "", "notice": True})
    return Content(fields.readable(value, english=True), {"output": value})
