"""The context of a run: all that a connector is given for one attempt at it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import sqlalchemy as sa

from hitl.db import runs, threads
from hitl.db.database import Database
from hitl.domain.thread import Thread
from hitl.errors import StoreUnavailable
from hitl.runs.guard.guard import RunOver, ToolGuard

T = TypeVar("T")

LIVE_REPLY_SECONDS = 0.2


class RunContext:
    """The run, its thread, its guard, and the way to write on its behalf."""

    def __init__(
        self, database: Database, run: runs.Run, thread: Thread, *, calls_in_order: bool
    ) -> None:
        self.database = database
        self.run = run
        self.thread = thread
        self.guard = ToolGuard(database, run, calls_in_order)
        self.live_reply = LiveReply(self)

    @contextmanager
    def transaction(self, *, flush: bool = False) -> Iterator[sa.Connection]:
        """Yield a write transaction, or raise `RunOver` if another worker has taken the run.

        Without `flush` a power cut may undo it, which suits all that a later attempt writes again.
        """
        with self.database.write(self.thread.id, flush=flush) as tx:
            if not runs.if_claimed(tx, self.run):
                raise RunOver
            yield tx

    async def write(self, change: Callable[[sa.Connection], T], *, flush: bool = False) -> T:
        """Make a change in a `transaction`, without blocking the event loop."""

        def commit() -> T:
            with self.transaction(flush=flush) as tx:
                return change(tx)

        return await asyncio.to_thread(commit)

    async def note_resumed(self, *, flush: bool = False) -> None:
        """Note that the agent may see the decisions from now on, and act on them."""
        await self.write(lambda tx: runs.change(tx, self.run.id, resumed=True), flush=flush)

    async def read(self, query: Callable[[sa.Connection], T]) -> T:
        """Run a query without blocking the event loop."""

        def ask() -> T:
            with self.database.read() as tx:
                return query(tx)

        return await asyncio.to_thread(ask)


class LiveReply:
    """The reply that a model is still writing. It is saved a few times a second for the pages."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._saved = ""
        self._saved_at = time.monotonic()
        self._saver: asyncio.Task[None] | None = None
        self.text = ""

    def show(self, text: str) -> None:
        """Show this as the reply so far. An empty text shows nothing."""
        changed, self.text = text != self.text, text
        if changed and (self._saver is None or self._saver.done()):
            self._saver = asyncio.create_task(self._save())

    def close(self) -> None:
        """Stop saving."""
        if self._saver:
            self._saver.cancel()

    async def _save(self) -> None:
        with suppress(RunOver):
            while True:
                await asyncio.sleep(self._saved_at + LIVE_REPLY_SECONDS - time.monotonic())
                if self.text == self._saved:
                    return
                self._saved_at = time.monotonic()
                with suppress(StoreUnavailable):  # the whole reply is saved when it ends
                    self._saved = await self._context.write(self._write)

    def _write(self, tx: sa.Connection) -> str:
        text = self.text  # read late, so that it never brings back a reply that has ended
        threads.set_partial_reply(tx, self._context.thread.id, text)
        return text
