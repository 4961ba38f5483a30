"""Keeps the desk in step with agents whose threads other programs also start and answer."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from datetime import timedelta

import sqlalchemy as sa

from hitl.db import records, reviews, runs, threads, timers
from hitl.db.columns import now
from hitl.db.database import Database
from hitl.domain.events import Event, Text
from hitl.domain.records import Filter
from hitl.domain.review import StoredReview
from hitl.domain.thread import Thread
from hitl.errors import DeskError, NotFound
from hitl.runs import loop, runner
from hitl.runs.connector import ServedAgent, SharedAgent, Standing
from hitl.team.notices import posting

log = logging.getLogger(__name__)

SECONDS = 3.0
ANOTHER_PROGRAM = Event("another_program")


class Watcher:
    """Polls each shared agent every few seconds. Several processes may do so at once."""

    def __init__(
        self, database: Database, agents: Iterable[ServedAgent], wake_worker: Callable[[], None]
    ) -> None:
        self._database = database
        self._wake_worker = wake_worker
        shared = [agent for agent in agents if isinstance(agent, SharedAgent)]
        self._tasks = {a: loop.call(self._start(a), a.loop_name) for a in shared}

    def close(self) -> None:
        """Stop polling."""
        while self._tasks:
            agent, task = self._tasks.popitem()
            loop.call(self._stop(task), agent.loop_name)

    async def _start(self, agent: SharedAgent) -> asyncio.Task[None]:
        return asyncio.create_task(self._watch(agent))

    async def _stop(self, task: asyncio.Task[None]) -> None:
        task.cancel()
        await asyncio.wait([task])

    async def _watch(self, agent: SharedAgent) -> None:
        seen: dict[str, str | None] = {}  # the stamp at which each thread was last in step
        logged: set[str] = set()
        while True:
            await asyncio.sleep(SECONDS)
            errors = await self._poll(agent, seen)
            for error in {str(e): e for e in errors if str(e) not in logged}.values():
                trace = None if isinstance(error, DeskError) else error
                log.warning("Cannot look for pauses of “%s”: %s", agent.name, error, exc_info=trace)
            logged = set(map(str, errors))

    async def _poll(self, agent: SharedAgent, seen: dict[str, str | None]) -> list[Exception]:
        """Bring each changed thread in step. One that fails does not hold up the others."""
        try:
            paused = await agent.paused_threads()
            waiting = await asyncio.to_thread(self._waiting_threads, agent.name)
        except Exception as error:
            return [error]
        stamps, errors = {**dict.fromkeys(waiting), **paused}, []
        for thread_id in seen.keys() - stamps.keys():
            del seen[thread_id]
        for thread_id, stamp in stamps.items():
            try:
                if seen.get(thread_id, "") != stamp and await self._sync_thread(agent, thread_id):
                    seen[thread_id] = stamp
            except Exception as error:
                errors.append(error)
        return errors

    async def _sync_thread(self, agent: SharedAgent, thread_id: str) -> bool:
        """Bring one thread in step. Return false if it needs another look."""
        thread = await asyncio.to_thread(self._read_thread, thread_id)
        if thread and (thread.agent != agent.name or thread.status == "running"):
            return thread.agent != agent.name
        if (standing := await agent.standing(thread_id)) is None:
            return True

        def commit() -> bool:
            with self._database.write(thread_id, flush=False) as tx:
                # If the desk's thread has changed, the server's answer may be out of date.
                unchanged = _find(tx, thread_id) == thread
                return unchanged and _queue_catch_up(tx, agent.name, thread_id, thread, standing)

        in_step = await asyncio.to_thread(commit)
        self._wake_worker()
        return in_step

    def _waiting_threads(self, agent: str) -> list[str]:
        with self._database.read() as tx:
            return [t.id for t in threads.by_update_time(tx, agent=agent, status="waiting")]

    def _read_thread(self, thread_id: str) -> Thread | None:
        with self._database.read() as tx:
            return _find(tx, thread_id)


def _find(tx: sa.Connection, thread_id: str) -> Thread | None:
    try:
        return threads.get(tx, thread_id)
    except NotFound:
        return None


def _queue_catch_up(
    tx: sa.Connection, agent: str, thread_id: str, thread: Thread | None, standing: Standing
) -> bool:
    """Queue a run that catches up with the thread, if another program has moved it on.

    Return false if the thread must be looked at again, even though it has not changed.
    """
    if thread is None:
        # A thread that was pruned here keeps its records, and its old pause must not come back.
        decided = records.newest(tx, Filter(thread_id, since=standing.since), 1)
        if standing.pause and not decided:
            threads.add(tx, agent, str(ANOTHER_PROGRAM), thread_id=thread_id)
            runs.enqueue(tx, threads.get(tx, thread_id))
        return True
    if waiting := reviews.waiting(tx, thread_id):
        if waiting[0].interrupts and reviews.origin(tx, waiting[0].id).build != standing.pause:
            withdraw_open(tx, waiting[0], ANOTHER_PROGRAM, Event("answered_elsewhere"))
            runs.enqueue(tx, thread)
        return bool(waiting[0].interrupts)
    if thread.status == "failed" and not runs.any_has_message(tx, thread_id):
        # Another program started it, so nobody here will press Try again. Only a pause is tried
        # unasked, since a step that failed may have had an effect.
        run = runs.last(tx, thread_id)
        if standing.pause and now() > thread.updated_at + timedelta(
            seconds=2 ** min(run.attempt, 12)
        ):
            runs.requeue(tx, run)
        return False
    asked = {reviews.origin(tx, review.id).build for review in reviews.latest(tx, thread_id)}
    if standing.pause and standing.pause not in asked and not runs.find(tx, standing.run_id):
        runs.enqueue(tx, thread)
    return True


def withdraw_open(tx: sa.Connection, review: StoredReview, by: Text, reason: Event) -> None:
    """Close an open review with no decision."""
    reviews.close(tx, review, [], [by])
    timers.clear(tx, review.thread_id)
    runner.withdraw(tx, review.thread_id, review.id, reason)
    posting.post(tx, "settled", reviews.get(tx, review.id))
