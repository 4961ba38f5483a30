"""Keeps a run's transcript in step with the graph as it streams."""

import asyncio
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from hitl.connectors.langgraph.loading.agent import Agent
from hitl.connectors.langgraph.messages import as_mapping, messages_of, turn_start
from hitl.connectors.langgraph.transcript import content, replies
from hitl.connectors.langgraph.transcript import outputs as results
from hitl.connectors.langgraph.transcript.final_replies import Conclusion
from hitl.connectors.langgraph.transcript.unguarded import UnguardedResults
from hitl.connectors.langgraph.transcript.workspace import files_of, todos_of
from hitl.domain.values import plain
from hitl.i18n import N_
from hitl.runs.live_reply import LiveReply
from hitl.store import entries, runs, threads, turns, workspace
from hitl.store.columns import now
from hitl.store.database import Database


class Recorder:
    """Writes each message once, and follows the graph when it rewrites or removes a reply."""

    def __init__(
        self, database: Database, run: runs.Run, agent: Agent, results: UnguardedResults
    ) -> None:
        self._agent = agent
        self._results = results
        self._database = database
        self._run = run
        self._live = LiveReply(database, run)
        self._live_ended = False  # the task that wrote the live reply has ended
        self._written: dict[str, object] = {}  # by key, what each message said when it was written
        self._history: dict[str, BaseMessage] = {}  # the messages of the last state
        self._earlier: set[str] = set()  # the keys of earlier turns' messages
        self._inner: dict[tuple[str, ...], dict[str, BaseMessage]] = {}  # each subgraph's messages
        self._hidden: set[str | None] = set()  # the ids of replies whose calls were tagged so
        self._rebuilt = False  # the graph has replaced its whole history
        self._interrupted = False  # an earlier attempt may have written what the graph then lost
        self._workspace: tuple[object, object] = (None, None)

    @property
    def draft(self) -> str:
        """The reply so far."""
        return self._live.text

    def know(self, messages: list[BaseMessage]) -> None:
        """Take these messages as already written."""
        self._written.update({key: _gist(m) for key, m in replies.by_key(messages).items()})

    def begin(self, state: Any, begun: bool) -> None:
        """Take note of the state before this attempt. If `begun`, it holds the run's message."""
        history = messages_of(state)
        self._history, self._interrupted = replies.by_key(history), begun
        earlier = history[: turn_start(history)]
        self._earlier = set(replies.by_key(earlier if begun or self._run.review_id else history))
        self.know(earlier if begun else history)

    async def state(self, state: Any) -> None:
        """Write what is new or changed in the state of the graph itself."""
        values, messages = as_mapping(state), messages_of(state)
        before, self._history = self._history, replies.by_key(messages)
        gone = replies.retracted(
            before, self._history, earlier=self._earlier, rebuilt=self._rebuilt
        )
        if self._interrupted:
            gone += await asyncio.to_thread(self._lost_replies)
            self._interrupted = False
        if values.get(results.STRUCTURED) is not None:
            self.know([m for m in messages[-1:] if m.id and self._is_receipt(m)])
        if (kept := (files_of(values), todos_of(values))) != self._workspace:
            await asyncio.to_thread(self._write_workspace, *kept)
            self._workspace = kept
        await self._sync(messages, 0, None, gone)

    async def inner_state(self, where: tuple[str, ...], state: Any) -> None:
        """Follow a subgraph that rewrites or removes a reply, which a pause may have shown."""
        before, after = self._inner.get(where, {}), replies.by_key(messages_of(state))
        self._inner[where] = after
        # What a subgraph does to its copy of the graph's own messages counts once it hands it back.
        own = {key for key, message in before.items() if message.id and key not in self._history}
        final = dict.fromkeys(replies.retracted(before, after), AIMessage("")) | {
            key: message
            for key, message in after.items()
            if key in own
            and isinstance(message, AIMessage)
            and _gist(message) != _gist(before[key])
        }
        if final := {key: message for key, message in final.items() if key in own}:
            self._live.clear()
            await asyncio.to_thread(self._correct, final)

    async def messages(
        self, messages: list[BaseMessage], start: int = 0, speaker: str | None = None
    ) -> None:
        """Write the messages from `start` on that are new or changed."""
        await self._sync(messages, start, speaker, [])

    async def at_rest(self, state: Any, *, finished: bool) -> None:
        """Write the results that the graph left in its state when it paused or finished."""
        conclusion = Conclusion(self._database, self._run, self._agent)
        await conclusion.write(state, finished=finished)

    def token(self, chunk: Any, metadata: Mapping[str, Any], where: tuple[str, ...]) -> None:
        """Take in one item of the stream of messages, most often a piece of a reply."""
        if not isinstance(chunk, BaseMessage):
            return
        if chunk.id == REMOVE_ALL_MESSAGES:
            self._rebuilt = True
        elif replies.is_hidden_call(metadata) or replies.is_hidden(chunk):
            self._hidden.add(chunk.id)
        elif isinstance(chunk, AIMessageChunk) and replies.is_streamed_call(metadata):
            self._live_ended = False
            self._live.add(chunk.id, str(chunk.text))

    async def turns(
        self, replies: list[AIMessage], node: str, subagent: str | None, seconds: float
    ) -> None:
        """Take note that a task has ended, and keep its model's replies whole for the Lab."""
        if self._live_ended:
            self._live.clear()  # inside a subgraph, this task may have been a guardrail
        self._live_ended = True

        def write() -> None:
            with self._database.write(flush=False) as tx:
                for reply in replies if runs.if_claimed(tx, self._run) else []:
                    raw = {"text": str(reply.text), **plain(reply)}
                    raw |= {"hidden": True} if reply.id in self._hidden else {}
                    turns.add(
                        tx,
                        turns.Turn(
                            self._run.thread_id, str(reply.id), now(), seconds, node, subagent, raw
                        ),
                    )

        if replies:
            await asyncio.to_thread(write)

    async def step(self, event: Any) -> None:
        """Note a step's state, if that is what this custom event tells."""
        step = event.get("step") if isinstance(event, dict) else None
        if isinstance(step, dict) and {"id", "title", "state"} <= step.keys():
            await asyncio.to_thread(self._write_step, {key: str(v) for key, v in step.items()})

    def close(self) -> None:
        """Stop saving the reply so far."""
        self._live.close()

    async def _sync(
        self, messages: list[BaseMessage], start: int, speaker: str | None, gone: list[str]
    ) -> None:
        positions = {id(message): position for position, message in enumerate(messages)}
        changed = {
            key: positions[id(message)]
            for key, message in replies.by_key(messages).items()
            if isinstance(message, AIMessage | ToolMessage)
            and positions[id(message)] >= start
            and self._written.get(key) != _gist(message)
        }
        self._live.clear()
        if gone or not all(self._results.is_journaled(messages, at) for at in changed.values()):
            await asyncio.to_thread(self._write, messages, changed, speaker, gone)
        self._written.update({key: _gist(messages[at]) for key, at in changed.items()})
        for key in gone:
            self._written.pop(key, None)

    def _is_receipt(self, message: BaseMessage) -> bool:
        """A structured response is asked for as a call, of a tool that does not exist."""
        if not isinstance(message, ToolMessage) or message.status == "error":
            return False
        return self._agent.tools.find(message.name or "", None) is None

    def _lost_replies(self) -> list[str]:
        """Return the keys of this turn's replies that the graph no longer has."""
        with self._database.read() as tx:
            request, *since = entries.turn(tx, self._run.thread_id)
        if request.key not in self._history:
            return []  # the turn itself was trimmed
        said = [entry for entry in since if entry.role == "assistant"]
        own = [e.key for e in said if not e.details.keys() & {"speaker", "result", "output"}]
        return [key for key in own if key not in self._history]

    def _write(
        self,
        messages: list[BaseMessage],
        changed: dict[str, int],
        speaker: str | None,
        gone: list[str],
    ) -> None:
        thread_id = self._run.thread_id
        with self._database.write(flush=False) as tx:
            if not runs.if_claimed(tx, self._run):
                return
            for key in (self._entry_key(tx, key) for key in gone):
                entries.remove(tx, thread_id, key)
                turns.rewrite(tx, thread_id, key, "")
            for key, position in changed.items():
                if isinstance(message := messages[position], AIMessage):
                    self._write_reply(tx, self._entry_key(tx, key), message, speaker)
                elif not (
                    replies.is_hidden(message)
                    or replies.is_structured_response(message)
                    or replies.is_structured_retry(message)
                ):
                    self._results.write(tx, messages, position)
            threads.touch(tx, thread_id, draft="")

    def _entry_key(self, tx: sa.Connection, key: str) -> str:
        """Where no message has an id, a position names a reply only within its turn."""
        if not key.startswith("#"):
            return key
        return entries.turn(tx, self._run.thread_id)[0].key + key

    def _correct(self, final: dict[str, AIMessage]) -> None:
        thread_id = self._run.thread_id
        with self._database.write(flush=False) as tx:
            for key, message in final.items() if runs.if_claimed(tx, self._run) else []:
                turns.rewrite(tx, thread_id, key, str(message.text))
                if entries.find(tx, thread_id, key):
                    self._write_reply(tx, key, message, None)
            threads.touch(tx, thread_id)

    def _write_reply(
        self, tx: sa.Connection, key: str, message: AIMessage, speaker: str | None
    ) -> None:
        thread_id, said = self._run.thread_id, content.of_message(message)
        turns.rewrite(tx, thread_id, key, said.text)
        hidden = replies.is_hidden(message) or turns.is_hidden(tx, thread_id, key)
        # JSON is for a node, unless it ends the turn, which `Conclusion` sees to.
        text = said.text if replies.data_in(said.text) is None else ""
        if hidden or not (text.strip() or said.details):
            entries.remove(tx, thread_id, key)
            return
        speaker = speaker or entries.details(tx, thread_id, key).get("speaker")
        details = {**said.details, **({"speaker": speaker} if speaker else {})}
        entries.put(tx, thread_id, "assistant", text, key=key, **details)

    def _write_workspace(
        self, files: dict[str, str | bytes] | None, todos: list[dict[str, str]] | None
    ) -> None:
        with self._database.write(flush=False) as tx:
            if runs.if_claimed(tx, self._run):
                workspace.set_files(tx, self._run.thread_id, files or {})
                workspace.set_todos(tx, self._run.thread_id, todos or [])
                threads.touch(tx, self._run.thread_id)

    def _write_step(self, step: dict[str, str]) -> None:
        thread_id, key = self._run.thread_id, f"steps:{self._run.id}"
        with self._database.write(flush=False) as tx:
            if not runs.if_claimed(tx, self._run):
                return
            entries.add(tx, thread_id, "tool", "", key=key, steps={})
            steps = entries.details(tx, thread_id, key)["steps"]
            steps[step["id"]] = {"title": step["title"], "state": step["state"]}
            ended = sum(one["state"] not in ("waiting", "running") for one in steps.values())
            entries.amend(
                tx,
                thread_id,
                key,
                N_("{done} of {total} steps done").format(done=ended, total=len(steps)),
                steps=steps,
            )
            threads.touch(tx, thread_id)


def _gist(message: BaseMessage) -> object:
    """Return what must differ for a message to be written again. A tool's result never is."""
    if not isinstance(message, AIMessage):
        return True
    words = message.content if isinstance(message.content, str) else repr(message.content)
    return words, replies.is_hidden(message)
