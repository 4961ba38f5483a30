"""Takes runs from the queue: one at a time for each thread, and many threads at once."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from contextvars import copy_context

from hitl import logs
from hitl.domain.thread import Thread
from hitl.errors import StoreUnavailable
from hitl.runs import loop
from hitl.runs.connector import ServedAgent
from hitl.runs.queue import LocalQueue, PeriodicTasks, Queue
from hitl.runs.runner import Runner
from hitl.store import runs, threads
from hitl.store.database import Database
from hitl.store.sqlite import Sqlite

log = logging.getLogger(__name__)

# How soon another process's run, stop or death is noticed. This process's own wake it at once.
POLL_SECONDS = 0.5


class Worker:
    """Carries out the runs of the agents that this process has loaded."""

    def __init__(self, database: Database, agents: Mapping[str, ServedAgent]) -> None:
        self._database = database
        self._agents = agents
        self._queue = _queue_of(database, list(agents))
        self.id = self._queue.id
        self._active: dict[str, tuple[Runner, asyncio.Task[None]]] = {}
        self._wanted = asyncio.Event()
        self._closing = False

    def begin(self, periodic: PeriodicTasks) -> None:
        """Start taking runs, and doing the periodic tasks."""
        self._serving = asyncio.run_coroutine_threadsafe(self._serve(), loop.event_loop())
        self._queue.start(self.wake, periodic)

    def wake(self) -> None:
        """Look at the queue now."""
        loop.event_loop().call_soon_threadsafe(self._wanted.set)

    def close(self) -> None:
        """Let running tools finish, and leave unfinished runs to the next worker."""
        self._closing = True
        self.wake()
        self._serving.result()
        self._queue.close()

    async def _serve(self) -> None:
        while not self._closing:
            self._wanted.clear()
            try:
                claimed, stopped = await asyncio.to_thread(self._claim_runs, set(self._active))
            except StoreUnavailable as error:
                log.warning("Runs are waiting for the database: %s", error)
            except RuntimeError:  # the interpreter is exiting with the desk left open
                return
            else:
                for run, thread in claimed:
                    copy_context().run(self._start, run, thread)
                for run_id in stopped & self._active.keys():
                    self._active[run_id][0].stop()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), POLL_SECONDS)
        active = list(self._active.values())
        await asyncio.gather(*(runner.suspend() for runner, _ in active))
        await asyncio.gather(*(task for _, task in active))

    def _claim_runs(self, active: set[str]) -> tuple[list[tuple[runs.Run, Thread]], set[str]]:
        """Claim the runs that nobody is working on, and find those that a person has stopped."""
        with self._database.read() as tx:
            unfinished = runs.unfinished(tx, list(self._agents))
        claimed = []
        if free := self._queue.claimable([run for run in unfinished if run.id not in active]):
            with self._database.write(flush=False) as tx:
                claimed = [
                    (mine, threads.get(tx, run.thread_id))
                    for run in free
                    if (mine := runs.claim(tx, run, self.id))
                ]
        return claimed, {run.id for run in unfinished if run.stopped_by}

    def _start(self, run: runs.Run, thread: Thread) -> None:
        logs.run_ids.set(run.ids)
        runner = Runner(self._database, self._agents[run.agent], thread, run)
        self._active[run.id] = runner, asyncio.create_task(self._finish(runner))

    async def _finish(self, runner: Runner) -> None:
        try:
            if await runner.finish():
                self._wanted.set()  # a rule may have queued the next run
        except Exception as error:
            known = isinstance(error, StoreUnavailable)
            log.warning("A run will be taken up again: %s", error, exc_info=not known)
        finally:
            del self._active[runner.run.id]


def _queue_of(database: Database, agents: list[str]) -> Queue:
    if isinstance(database, Sqlite):
        return LocalQueue(database)
    from hitl.runs.postgres_queue import PostgresQueue  # Procrastinate is an optional dependency

    return PostgresQueue(database, agents)
