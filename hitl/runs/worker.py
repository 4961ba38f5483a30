"""Takes runs from the queue: one at a time for each thread, and many threads at once."""

import logging
import threading
import time
from collections.abc import Mapping
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass, field

import sqlalchemy as sa

from hitl import logs
from hitl.errors import StoreUnavailable
from hitl.runs import loop, runner
from hitl.runs.connector import ServedAgent
from hitl.runs.queue import LocalQueue, PeriodicTasks, Queue
from hitl.runs.runner import Runner
from hitl.store import runs, threads
from hitl.store.database import Database
from hitl.store.sqlite import Sqlite

log = logging.getLogger(__name__)

# How soon another process's run, stop or death is noticed. This process's own wake it at once.
POLL_SECONDS = 0.5
# A worker that has not been able to look at the queue for this long is not serving runs.
UNHEALTHY_SECONDS = 20.0
# A run whose worker has died this often may be the cause. Such runs go one at a time, each with a
# head start, so that a run which only shared that worker is not blamed for further deaths.
SUSPECT_CRASHES = 2
_HEAD_START_SECONDS = 60.0


@dataclass(frozen=True)
class _Attempt:
    runner: Runner
    ended: futures.Future[bool]
    began: float = field(default_factory=time.monotonic)


class Worker:
    """Carries out the runs of the agents that this process has loaded, each on its own loop."""

    def __init__(self, database: Database, agents: Mapping[str, ServedAgent]) -> None:
        self._database = database
        self._agents = agents
        self._queue = _queue_of(database, list(agents))
        self.id = self._queue.id
        self._active: dict[str, _Attempt] = {}
        self._wanted = threading.Event()
        self._closing = False
        self._looked_at = time.monotonic()
        self._thread = threading.Thread(target=self._serve, name="hitl-worker", daemon=True)

    @property
    def is_serving(self) -> bool:
        """Whether a queued run would be started."""
        return not self._closing and time.monotonic() - self._looked_at < UNHEALTHY_SECONDS

    def begin(self, periodic: PeriodicTasks) -> None:
        """Start taking runs, and doing the periodic tasks."""
        self._thread.start()
        self._queue.start(self.wake, periodic)

    def wake(self) -> None:
        """Look at the queue now."""
        self._wanted.set()

    def close(self) -> None:
        """Let running tools finish, and leave unfinished runs to the next worker."""
        self._closing = True
        self.wake()
        self._thread.join()
        active = list(self._active.values())
        for one in active:
            loop.submit(one.runner.suspend(), self._agents[one.runner.run.agent].loop_name)
        # An agent that blocks its loop never gets to suspend its run.
        futures.wait([one.ended for one in active], runner.GRACE_SECONDS + 5)
        with suppress(StoreUnavailable):
            for one in active:
                with self._database.write(one.runner.run.thread_id) as tx:
                    if run := runs.if_claimed(tx, one.runner.run):
                        runs.requeue(tx, run, run.crashes)
        self._queue.close()
        loop.abandon_threads()

    def _serve(self) -> None:
        while not self._closing:
            self._wanted.clear()
            try:
                self._look()
                self._looked_at = time.monotonic()
            except Exception as error:
                known = isinstance(error, StoreUnavailable)
                log.warning("Runs must wait: %s", error, exc_info=not known)
            self._wanted.wait(POLL_SECONDS)

    def _look(self) -> None:
        """Start the runs that nobody is working on, and stop those that a person has stopped."""
        self._active = {key: one for key, one in self._active.items() if not one.ended.done()}
        with self._database.read() as tx:
            unfinished = runs.unfinished(tx, list(self._agents))
        for run in unfinished:
            if run.stopped_by and run.id in self._active:
                loop.submit(self._active[run.id].runner.stop(), self._agents[run.agent].loop_name)
        if free := self._queue.claimable([run for run in unfinished if run.id not in self._active]):
            # A claim is a compare-and-set on its run, so it needs no lock that others wait for.
            with self._database.write(self.id, flush=False) as tx:
                claimed = [(run, threads.get(tx, run.thread_id)) for run in self._claim(tx, free)]
            for run, thread in claimed:
                agent = self._agents[run.agent]
                started = Runner(self._database, agent, thread, run)
                ended = loop.submit(self._carry_out(started), agent.loop_name)
                self._active[run.id] = _Attempt(started, ended)
                ended.add_done_callback(self._on_attempt_ended)

    def _on_attempt_ended(self, ended: futures.Future[bool]) -> None:
        # A rule may have queued the next run. A run that did not end waits for the next poll.
        if ended.result():
            self.wake()

    def _claim(self, tx: sa.Connection, free: list[runs.Run]) -> list[runs.Run]:
        recent = time.monotonic() - _HEAD_START_SECONDS
        has_suspect = any(
            one.runner.run.crashes >= SUSPECT_CRASHES and one.began > recent
            for one in self._active.values()
        )
        claimed = []
        for run in free:
            crashes = run.crashes + (run.worker not in (None, self.id))
            if crashes >= SUSPECT_CRASHES and has_suspect and not run.stopped_by:
                if run.worker and runs.if_claimed(tx, run):
                    runs.requeue(tx, run, crashes)
            elif mine := runs.claim(tx, run, self.id, crashes):
                has_suspect |= crashes >= SUSPECT_CRASHES
                claimed.append(mine)
        return claimed

    async def _carry_out(self, attempt: Runner) -> bool:
        logs.run_ids.set(attempt.run.ids)
        try:
            return await attempt.carry_out()
        except Exception as error:
            known = isinstance(error, StoreUnavailable)
            log.warning("A run will be taken up again: %s", error, exc_info=not known)
            return False


def _queue_of(database: Database, agents: list[str]) -> Queue:
    if isinstance(database, Sqlite):
        return LocalQueue(database)
    from hitl.runs.postgres_queue import PostgresQueue  # Procrastinate is an optional dependency

    return PostgresQueue(database, agents)
