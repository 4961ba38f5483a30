"""What the workers of both databases share: claiming a run, starting an attempt, and closing."""

import logging
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Mapping
from concurrent import futures
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import sqlalchemy as sa

from hitl import logs
from hitl.db import runs, threads
from hitl.db.database import Database
from hitl.errors import StoreUnavailable
from hitl.explain.explainer import Explainer
from hitl.runs import loop, runner
from hitl.runs.connector import ServedAgent
from hitl.runs.runner import MOST_CRASHES, Runner

log = logging.getLogger(__name__)

# A worker that has not been able to serve runs for this long reports that it is unhealthy.
UNHEALTHY_SECONDS = 20.0
# A run whose worker has died this often may be the cause. Such suspects go one at a time, each with
# a head start, so that a run which only shared that worker is not blamed for further deaths.
SUSPECT_CRASHES = 2
HEAD_START_SECONDS = 10.0
LAST_HEAD_START_SECONDS = 60.0  # before a run starts that one more death would set aside


@dataclass(frozen=True)
class _Attempt:
    runner: Runner
    ended: futures.Future[bool]
    began: float = field(default_factory=time.monotonic)


class Worker(ABC):
    """Carries out the runs of the agents that this process has loaded, each on its agent's loop.

    A subclass finds the runs, and calls `_take_up` for each until it is over.
    """

    def __init__(
        self, database: Database, agents: Mapping[str, ServedAgent], explainer: Explainer
    ) -> None:
        self.id = uuid.uuid4().hex
        self._database = database
        self._agents = agents
        self._explainer = explainer
        self._active: dict[str, _Attempt] = {}  # by the run's id
        self._lock = threading.RLock()  # for `_active` and `_closing`
        self._starting_suspect = threading.Lock()
        self._closing = False
        self._looked_at = time.monotonic()  # when the queue last answered
        self._errors: tuple[float, float] | None = None  # the first and last of an unbroken series

    @property
    def is_serving(self) -> bool:
        """Whether a queued run would be carried out."""
        now = time.monotonic()
        first, last = self._errors or (now, now)
        failing = last - first > UNHEALTHY_SECONDS and now - last < UNHEALTHY_SECONDS
        return not (self._closing or failing) and now - self._looked_at < UNHEALTHY_SECONDS

    @abstractmethod
    def wake(self) -> None:
        """Look at the queue now."""

    def close(self) -> None:
        """Let running tools finish, and leave unfinished runs to the next worker."""
        with self._lock:
            self._closing = True
            active = list(self._active.values())
        for one in active:
            loop.submit(one.runner.suspend(), self._agents[one.runner.run.agent].loop_name)
        # An agent that blocks its loop never gets to suspend its run.
        futures.wait([one.ended for one in active], runner.GRACE_SECONDS + 5)
        with suppress(StoreUnavailable):
            for one in active:
                self._release(one.runner.run)
        for agent in self._agents.values():
            agent.abandon_threads()

    def _is_held_elsewhere(self, run: runs.Run) -> bool:
        """Return whether another worker has this run, and must keep it."""
        return False

    def _take_up(self, run_id: str, thread_id: str) -> futures.Future[bool]:
        """Start an attempt if the run may have one. The result says whether the run is over."""
        with ExitStack() as until_started:
            with self._database.write(thread_id, flush=False) as tx:
                run = runs.find(tx, run_id)
                if run is None or run.state == "done":
                    return _finished(True)
                if (
                    active := self._active.get(run_id)
                ) and active.runner.run.attempt == run.attempt:
                    return active.ended
                if self._closing or self._is_held_elsewhere(run):
                    return _finished(False)
                crashes = run.crashes + (run.worker not in (None, self.id))
                if _is_suspect(crashes) and not run.stopped_by:
                    until_started.enter_context(self._starting_suspect)
                    if not self._admit_suspect(tx, crashes):
                        if run.worker:
                            runs.release(tx, run, crashes)
                        return _finished(False)
                run, thread = runs.claim(tx, run, self.id, crashes), threads.get(tx, thread_id)
            agent = self._agents[run.agent]
            return self._start(Runner(self._database, agent, thread, run, self._explainer))

    def _stop(self, run_id: str) -> None:
        """Break off this worker's attempt at a run, if it has one."""
        if active := self._active.get(run_id):
            loop.submit(active.runner.stop(), self._agents[active.runner.run.agent].loop_name)

    def _note_error(self, error: Exception) -> None:
        """Log an error that kept a run from being served, and count it against the health."""
        known = isinstance(error, StoreUnavailable)
        log.warning("A run will be taken up again: %s", error, exc_info=None if known else error)
        now = time.monotonic()
        first, last = self._errors or (now, now)
        self._errors = (first if now - last < UNHEALTHY_SECONDS else now, now)

    def _admit_suspect(self, tx: sa.Connection, crashes: int) -> bool:
        """Return whether a suspect may start, because the others have had their head start.

        They have outlived it, so the next death is not counted against them.
        """
        is_last_chance = crashes == MOST_CRASHES - 1
        recent = time.monotonic() - (
            LAST_HEAD_START_SECONDS if is_last_chance else HEAD_START_SECONDS
        )
        with self._lock:
            others = [one for one in self._active.values() if _is_suspect(one.runner.run.crashes)]
        if any(one.began > recent for one in others):
            return False
        for run in (one.runner.run for one in others):
            if runs.if_claimed(tx, run):
                runs.change(tx, run.id, crashes=run.crashes - 1)
        return True

    def _start(self, started: Runner) -> futures.Future[bool]:
        run = started.run
        with self._lock:
            if not self._closing:
                ended = loop.submit(self._carry_out(started), self._agents[run.agent].loop_name)
                self._active[run.id] = _Attempt(started, ended)
                return ended
        self._release(run)
        return _finished(False)

    async def _carry_out(self, started: Runner) -> bool:
        logs.run_ids.set(started.run.ids)
        try:
            if over := await started.carry_out():
                self._errors = None
            return over
        except Exception as error:
            self._note_error(error)
            return False
        finally:
            with self._lock:
                if (active := self._active.get(started.run.id)) and active.runner is started:
                    del self._active[started.run.id]

    def _release(self, run: runs.Run) -> None:
        with self._database.write(run.thread_id) as tx:
            if runs.if_claimed(tx, run):
                runs.release(tx, run, run.crashes)


def _is_suspect(crashes: int) -> bool:
    return SUSPECT_CRASHES <= crashes < MOST_CRASHES


def _finished(over: bool) -> futures.Future[bool]:
    future: futures.Future[bool] = futures.Future()
    future.set_result(over)
    return future
