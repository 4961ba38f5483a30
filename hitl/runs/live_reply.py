"""Saves the reply that a model is still writing, so that any process can show it."""

import asyncio
import time
from contextlib import suppress

from hitl.connectors.langgraph.transcript import replies
from hitl.errors import StoreUnavailable
from hitl.store import runs, threads
from hitl.store.database import Database

DRAFT_SECONDS = 0.2


class LiveReply:
    """The reply so far, which is saved a few times a second."""

    def __init__(self, database: Database, run: runs.Run) -> None:
        self._database = database
        self._run = run
        self._texts: dict[str | None, str] = {}
        self._saved = ""
        self._saved_at = time.monotonic()
        self._saver: asyncio.Task[None] | None = None
        self.text = ""

    def add(self, message_id: str | None, text: str) -> None:
        """Add to one reply, and show that reply unless it is JSON for a node."""
        self._texts[message_id] = so_far = self._texts.get(message_id, "") + text
        if not replies.may_become_data(so_far):
            self.text = so_far
            self._save_soon()

    def clear(self) -> None:
        """Show nothing until more is added."""
        if self.text:
            self.text = ""
            self._save_soon()

    def close(self) -> None:
        """Stop saving."""
        if self._saver:
            self._saver.cancel()

    def _save_soon(self) -> None:
        if self._saver is None or self._saver.done():
            self._saver = asyncio.create_task(self._save())

    async def _save(self) -> None:
        while True:
            await asyncio.sleep(self._saved_at + DRAFT_SECONDS - time.monotonic())
            if self.text == self._saved:
                return
            self._saved_at = time.monotonic()
            with suppress(StoreUnavailable):  # the whole reply is saved when it ends
                self._saved = await asyncio.to_thread(self._write)

    def _write(self) -> str:
        with self._database.write(flush=False) as tx:
            text = self.text  # read late, so that it never brings back a reply that has ended
            if runs.if_claimed(tx, self._run):
                threads.set_draft(tx, self._run.thread_id, text)
        return text
