"""Shows what a graph reports beside its messages: steps, progress and UI messages."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import sqlalchemy as sa

from hitl.connectors.langgraph.messages import as_mapping
from hitl.connectors.langgraph.transcript import content, outputs
from hitl.db import entries, secrets, threads, workspace
from hitl.domain.values import plain, title_of
from hitl.errors import StoreUnavailable
from hitl.runs.connector import LIVE_REPLY_SECONDS, RunContext
from hitl.runs.guard.guard import RunOver

Change = Callable[[sa.Connection], None]

_MOST_REPORTS = 50
_REPORT_LENGTH = 1000


class Progress:
    """Gathers reports, and saves them a few times a second however many there are."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._thread_id = context.thread.id
        self._reports: deque[str] = deque(maxlen=_MOST_REPORTS)
        self._props: dict[str, dict[str, Any]] = {}  # of each UI message, by its id
        self._in_state: dict[str, Any] = {}  # the UI messages of the last state
        self._unsaved: dict[str, Change] = {}  # by the key of the entry
        self._saver: asyncio.Task[None] | None = None
        self._saving = asyncio.Lock()

    def on_state(self, state: Any, *, is_shown: bool = False) -> None:
        """Show the state's new and changed UI messages, unless an earlier run has."""
        lists = filter(content.is_ui_list, as_mapping(state).values())
        before, self._in_state = self._in_state, {str(m["id"]): m for one in lists for m in one}
        for key, message in self._in_state.items():
            if is_shown:
                self._props[key] = plain(message["props"])
            elif message != before.get(key):
                self._show(message)

    async def on_event(self, event: Any) -> None:
        """Show an item of the `custom` stream, whatever it is."""
        given = as_mapping(event)
        if {"id", "title", "state"} <= (step := as_mapping(given.get("step"))).keys():
            said = [str(step[name]) for name in ("id", "title", "state")]
            await self._context.write(lambda tx: workspace.put_step(tx, self._context.run, *said))
            return
        if content.is_ui_list([event]):
            self._show(event)
        elif given.get("type") == "remove-ui":
            key = f"ui:{given.get('id')}"
            self._unsaved[key] = lambda tx: entries.remove(tx, self._thread_id, key)
        elif (data := outputs.as_data(event)) not in (None, "", [], {}):
            self._reports.append(outputs.as_reply(data).text)
            key = f"progress:{self._context.run.id}"
            self._unsaved[key] = partial(self._put_reports, key, list(self._reports))
        if self._saver is None or self._saver.done():
            self._saver = asyncio.create_task(self._save_soon())

    async def save(self, *changes: Change) -> None:
        """Commit these changes with the reports: progress before them, and UI messages after."""
        async with self._saving:
            unsaved, self._unsaved = self._unsaved, {}
            first = [unsaved.pop(key) for key in list(unsaved) if key.startswith("progress:")]
            every = [*first, *changes, *unsaved.values()]
            if first or unsaved:
                every.append(lambda tx: threads.touch(tx, self._thread_id))
            if every:
                await self._context.write(lambda tx: [change(tx) for change in every])

    async def _save_soon(self) -> None:
        with suppress(RunOver, StoreUnavailable):  # the run's own next write meets the same
            while self._unsaved:
                await asyncio.sleep(LIVE_REPLY_SECONDS)
                await self.save()

    def _show(self, message: Any) -> None:
        key, merges = str(message["id"]), as_mapping(message.get("metadata")).get("merge")
        props = {**(self._props.get(key, {}) if merges else {}), **plain(message["props"])}
        self._props[key] = props
        self._unsaved[f"ui:{key}"] = partial(self._put_ui, f"ui:{key}", message["name"], props)

    def _put_reports(self, key: str, reports: list[str], tx: sa.Connection) -> None:
        # Masked first, since half a secret would not be found.
        kept = [one[:_REPORT_LENGTH] for one in secrets.masked(tx, self._thread_id, reports)]
        entries.put(tx, self._thread_id, "tool", kept[-1], key=key, progress=kept)

    def _put_ui(self, key: str, name: Any, props: dict[str, Any], tx: sa.Connection) -> None:
        shown, label = outputs.as_reply(props or ""), title_of(str(name))
        # A node that pauses runs again, and pushes the same message under a new id.
        for entry in entries.turn(tx, self._thread_id):
            is_same = (entry.details.get("result"), entry.text) == (label, shown.text)
            if is_same and entry.key != key and entry.key.startswith("ui:"):
                entries.remove(tx, self._thread_id, entry.key)
        details = {**shown.details, "result": label}
        entries.put(tx, self._thread_id, "assistant", shown.event or shown.text, key=key, **details)
