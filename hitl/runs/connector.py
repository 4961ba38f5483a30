"""The seam between the desk and an agent: what a connector is given, and what it must do."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TypeVar

import sqlalchemy as sa

from hitl.agent import Agent
from hitl.db import runs, threads
from hitl.db.database import Database
from hitl.db.reviews import NewReview, Origin
from hitl.domain.events import Event, Text
from hitl.domain.review import StoredAction, StoredReview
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


@dataclass(frozen=True)
class Failure:
    """Why a run failed."""

    sentence: Text  # what happened and what to do next, for a reviewer
    detail: str  # the error itself, for a tester
    trace: str  # for the log, without keys
    partial_reply: str = ""


@dataclass(frozen=True)
class NotResumed:
    """The agent was not given a review's decisions. Without a `reason`, they ended its turn."""

    reason: Event | None = None  # why the review is withdrawn
    review: NewReview | None = None  # what the agent asks now instead


class Connector(ABC):
    """Talks to one agent for one attempt at a run, and writes the transcript as it streams.

    The runner calls `start_turn`, `resume` or `catch_up`, and then `open_interrupts`. An earlier
    attempt may have done any part of the work, so each first finds out how far the agent has got.

    Replies and results are written with `context.write` and `store.entries.add`, under a `key` so
    that a later attempt does not repeat them. `context.live_reply` shows a reply as it streams.
    """

    label: str | None = None  # what its reviews call the agent, if not by its name
    keeps_approvals = False  # whether the agent uses its approvals after the run has ended
    is_calling = False  # whether it is making a call itself, which should get time to finish

    def __init__(self, context: RunContext) -> None:
        self.context = context

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Hold whatever the other methods need while the attempt lasts."""
        yield

    @abstractmethod
    async def uncertain_calls(self) -> list[StoredAction]:
        """Return an `uncertain` action for all that an earlier attempt may or may not have done."""

    @abstractmethod
    async def start_turn(self) -> None:
        """Give the agent the run's message, and stream it to its next pause or its end."""

    @abstractmethod
    async def resume(self, review: StoredReview, origin: Origin) -> NotResumed | None:
        """Give the agent a review's decisions, and stream it to its next pause or its end.

        Call `context.note_resumed` just before the agent can see any of them.
        """

    @abstractmethod
    async def open_interrupts(self) -> NewReview | None:
        """Return all that the agent now waits for, or None if it has finished its turn.

        A review without `interrupts` is the desk's own question, after which this same run goes on.
        """

    @abstractmethod
    def explain_failure(self, error: BaseException) -> Failure:
        """Say why one of the other methods raised this."""

    async def catch_up(self) -> None:
        """Write what other programs have done in the thread. Only a `SharedAgent` is asked to."""
        raise NotImplementedError

    async def cancel(self) -> Event | None:
        """End the work that would go on elsewhere after Stop. Return a sentence if that fails."""
        return None

    def guards(self, tool: str) -> bool:
        """Return whether calls of this tool pass the guard, whose journal then has the outcome."""
        return False


class ServedAgent(Agent, ABC):
    """An agent together with the way to run it."""

    @cached_property
    def loop_name(self) -> str:
        """The name of the event loop that it runs on. Agents that share clients share a loop."""
        return f"agent {self.name}"

    @abstractmethod
    def connector(self, context: RunContext) -> Connector:
        """Return the connector for one attempt at a run."""

    def abandon_threads(self) -> None:
        """Let the process exit even if the agent's code still hangs in a thread."""


@dataclass(frozen=True)
class Standing:
    """Where a thread stands with an agent that other programs use too."""

    pause: str | None  # names its open pause, as `NewReview.build` does; None if it has none
    run_id: str  # the desk's run that last moved it on, if one did
    since: datetime  # when it was last moved on


class SharedAgent(ServedAgent, ABC):
    """An agent whose threads other programs also start and answer. `runs.watching` follows them."""

    @abstractmethod
    async def paused_threads(self) -> dict[str, str]:
        """Return the id of each paused thread, with a stamp that changes when the thread does."""

    @abstractmethod
    async def standing(self, thread_id: str) -> Standing | None:
        """Return where the thread stands, or None if the agent does not know it."""
