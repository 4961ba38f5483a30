"""Writes a run's transcript, and its reply so far, as the graph streams."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage

from hitl import fields
from hitl.errors import StoreUnavailable
from hitl.i18n import N_
from hitl.runtime import content
from hitl.runtime.agent import Agent
from hitl.runtime.messages import message_key, messages_of, turn_start
from hitl.runtime.unguarded import UnguardedResults
from hitl.store import entries, runs, threads, turns
from hitl.store.database import Database
from hitl.values import plain

DRAFT_SECONDS = 0.2


class Recorder:
    """Turns new messages into transcript entries, each once."""

    def __init__(
        self, database: Database, run: runs.Run, agent: Agent, results: UnguardedResults
    ) -> None:
        self._agent = agent
        self._results = results
        self._database = database
        self._run = run
        self._known: set[str] = set()
        self._drafts: dict[str | None, str] = {}
        self._saved_at = time.monotonic()
        self._saver: asyncio.Task[None] | None = None
        self.draft = ""

    def know(self, messages: list[BaseMessage]) -> None:
        """Take these as already written."""
        self._known.update(message_key(m, position) for position, m in enumerate(messages))

    def begin(self, state: Any, begun: bool) -> None:
        """Take note of the state before this attempt. If `begun`, it holds the run's message."""
        history = messages_of(state)
        self.know(history[: turn_start(history)] if begun else history)

    async def state(self, state: Any) -> None:
        """Write what is new in the state of the graph itself."""
        await self.messages(messages_of(state))

    async def at_rest(self, state: Any, *, finished: bool) -> None:
        """Write what the graph left in its state when it paused or finished."""
        if not finished or self._agent.start_form is None:
            return
        keys = self._agent.graph.output_channels
        if isinstance(state, Mapping) and not isinstance(keys, str):
            state = {key: state[key] for key in keys if key in state and key != "messages"}
        if (output := plain(state)) is not None:
            await asyncio.to_thread(self._write_output, output)

    def _write_output(self, output: Any) -> None:
        text, key = fields.readable(output, english=True), f"output:{self._run.id}"
        with self._database.write(flush=False) as tx:
            if runs.held(tx, self._run):
                entries.add(tx, self._run.thread_id, "assistant", text, key=key, output=output)

    def token(self, chunk: Any, metadata: Mapping[str, Any], where: tuple[str, ...]) -> None:
        """Add to the reply so far, which is saved a few times a second."""
        if isinstance(chunk, AIMessageChunk) and (text := str(chunk.text)):
            self._drafts[chunk.id] = so_far = self._drafts.get(chunk.id, "") + text
            # A node that asks the model for JSON is not talking to the reviewer.
            if not so_far.lstrip().startswith(("{", "```json")):
                self.draft = so_far
                if self._saver is None or self._saver.done():
                    self._saver = asyncio.create_task(self._save_draft())

    async def messages(
        self, messages: list[BaseMessage], start: int = 0, speaker: str | None = None
    ) -> None:
        """Write the messages from `start` on that are new."""
        new = [
            position
            for position in range(start, len(messages))
            if isinstance(messages[position], AIMessage | ToolMessage)
            and message_key(messages[position], position) not in self._known
        ]
        if new:
            if self.draft or not all(
                self._results.is_journaled(messages, position) for position in new
            ):
                self.draft = ""
                await asyncio.to_thread(self._write, messages, new, speaker)
            self._known.update(message_key(messages[position], position) for position in new)

    async def turns(
        self, replies: list[AIMessage], node: str, subagent: str | None, seconds: float
    ) -> None:
        """Keep a model's replies whole, for the Lab."""

        def write() -> None:
            with self._database.write(flush=False) as tx:
                for reply in replies if runs.held(tx, self._run) else []:
                    raw = {"text": str(reply.text), **plain(reply)}
                    turns.add(tx, self._run.thread_id, str(reply.id), seconds, node, subagent, raw)

        if replies:
            await asyncio.to_thread(write)

    async def step(self, event: Any) -> None:
        """Note a step's state, if that is what this custom event tells."""
        step = event.get("step") if isinstance(event, dict) else None
        if isinstance(step, dict) and {"id", "title", "state"} <= step.keys():
            await asyncio.to_thread(self._write_step, {key: str(v) for key, v in step.items()})

    def close(self) -> None:
        """Stop saving the reply so far."""
        if self._saver:
            self._saver.cancel()

    async def _save_draft(self) -> None:
        saved = ""
        while True:
            await asyncio.sleep(self._saved_at + DRAFT_SECONDS - time.monotonic())
            if self.draft == saved:
                return
            self._saved_at = time.monotonic()
            with suppress(StoreUnavailable):  # the whole reply is saved when it ends
                saved = await asyncio.to_thread(self._write_draft)

    def _write_step(self, step: dict[str, str]) -> None:
        thread_id, key = self._run.thread_id, f"steps:{self._run.id}"
        with self._database.write(flush=False) as tx:
            if not runs.held(tx, self._run):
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

    def _write_draft(self) -> str:
        with self._database.write(flush=False) as tx:
            draft = self.draft  # read late, so that it never undoes the clearing in `_write`
            if runs.held(tx, self._run):
                threads.set_draft(tx, self._run.thread_id, draft)
        return draft

    def _write(self, messages: list[BaseMessage], new: list[int], speaker: str | None) -> None:
        thread_id = self._run.thread_id
        with self._database.write(flush=False) as tx:
            if not runs.held(tx, self._run):
                return
            for position in new:
                message = messages[position]
                if isinstance(message, ToolMessage):
                    self._results.write(tx, messages, position)
                elif (said := content.of_message(message)).text.strip() or said.details:
                    key = message_key(message, position)
                    details = {**said.details, **({"speaker": speaker} if speaker else {})}
                    entries.add(tx, thread_id, "assistant", said.text, key=key, **details)
            threads.touch(tx, thread_id, draft="")
