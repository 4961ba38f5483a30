"""The worker of a PostgreSQL desk, where each run is a job of Procrastinate's.

Procrastinate hands out the jobs, lets one run in a thread at a time, and keeps the heartbeats by
which a stalled job is found and retried. A job lasts until its run is over. Each time that it
starts it claims the run anew, which fences off a worker that only seemed dead.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

import procrastinate
from procrastinate import BaseConnector
from procrastinate.exceptions import ConnectorException, JobAborted
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager, NotificationCallback
from psycopg.errors import RaiseException
from psycopg_pool import AsyncConnectionPool

from hitl.db import jobs, postgres, runs
from hitl.db.database import Database
from hitl.db.postgres import UNREACHABLE
from hitl.errors import StoreUnavailable
from hitl.explain.explainer import Explainer
from hitl.runs import loop
from hitl.runs.connector import ServedAgent
from hitl.runs.ticker import Ticker
from hitl.runs.worker import Worker

T = TypeVar("T")

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
# A retry is due from this time on. The default is the present on this machine, which may be ahead.
_AT_ONCE = datetime(2000, 1, 1, tzinfo=UTC)


class DeskJobManager(JobManager):
    """Changes three habits of Procrastinate's worker.

    - It would stop, and with it its heartbeat, when the database restarts. Here it waits.
    - It would finish a job that was taken from it while it was frozen, and so delete the job of
      whoever has the run now. Here only success finishes a job.
    - It would notice only at its next poll that a lock was freed, or that a job came while it was
      fetching. Here it fetches again at once.
    """

    def __init__(self, connector: BaseConnector, on_fetched: Callable[[], None]) -> None:
        super().__init__(connector)
        self.closing = False
        self._on_fetched = on_fetched
        self._notify: NotificationCallback | None = None
        self._fetch_again = False
        self._may_have_dropped = False
        self._held: set[tuple[int | None, int]] = set()  # the id and attempt of each fetched job

    async def wake(self) -> None:
        """Make the worker fetch now."""
        self._fetch_again = True
        if self._notify:
            await self._notify(channel="", notification={"type": "job_inserted", "job_id": 0})

    async def holds(self, job: Job) -> bool:
        """Return whether a job that this worker fetched has not been retried or finished since."""
        found = await self._patiently(partial(self.list_jobs_async, id=job.id))
        return any(current.attempts == job.attempts for current in found)

    async def retry_at_once(self, jobs: Iterable[Job]) -> None:
        """Put jobs that nobody is working on back in their queues."""
        for job in jobs:
            await _unless_gone(self.retry_job(job, retry_at=_AT_ONCE))
            await self.wake()

    async def listen_for_jobs(
        self, *, on_notification: NotificationCallback, queues: Iterable[str] | None = None
    ) -> None:
        self._notify = on_notification
        listen = super().listen_for_jobs
        await self._patiently(
            partial(listen, on_notification=lambda **_: self.wake(), queues=queues)
        )

    async def update_heartbeat(self, worker_id: int) -> None:
        await self._patiently(partial(super().update_heartbeat, worker_id))

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        while not self.closing:
            self._fetch_again = False
            try:
                if self._may_have_dropped:
                    await self._retry_dropped(worker_id)
                job = await super().fetch_job(queues, worker_id)
            except ConnectorException as error:
                self._may_have_dropped = True  # a job may have been handed out as it failed
                await self._wait_out(error)
                continue
            self._on_fetched()
            if job:
                self._held.add((job.id, job.attempts))
            if job or not self._fetch_again:
                return job
        return None

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        try:
            if status is Status.SUCCEEDED:
                finish = partial(super().finish_job, job, status, delete_job)
                await _unless_gone(self._patiently(finish))
                await self.wake()
        finally:
            self._held.discard((job.id, job.attempts))
            self._may_have_dropped |= status is not Status.SUCCEEDED

    async def _retry_dropped(self, worker_id: int) -> None:
        """Give back the jobs that are in this worker's name, and that it is not working on."""
        self._may_have_dropped, held = False, set(self._held)
        doing = await self.list_jobs_async(status="doing", worker_id=worker_id)
        await self.retry_at_once(job for job in doing if (job.id, job.attempts) not in held)

    async def _patiently(self, query: Callable[[], Awaitable[T]]) -> T:
        while True:
            try:
                return await query()
            except ConnectorException as error:
                await self._wait_out(error)

    async def _wait_out(self, error: ConnectorException) -> None:
        if self.closing or not isinstance(error.__cause__, UNREACHABLE):
            raise error
        log.warning("Waiting for the database (%s).", type(error.__cause__).__name__)
        await asyncio.sleep(RETRY_SECONDS)


async def _unless_gone(change: Awaitable[None]) -> None:
    """Change a job, unless another worker has just finished or retried it."""
    try:
        await change
    except ConnectorException as error:
        if not isinstance(error.__cause__, RaiseException):
            raise


# A worker that has had no heartbeat for this long is taken for dead.
SILENT_SECONDS = 15.0
# In effect no limit, or one agent's hung runs could take up every place.
_CONCURRENCY = 1_000_000
_DAY_SECONDS = 24 * 3600


class PostgresWorker(Worker):
    """Runs Procrastinate's worker, on a loop that no agent can block."""

    def __init__(
        self, database: Database, agents: Mapping[str, ServedAgent], explainer: Explainer
    ) -> None:
        assert isinstance(database, postgres.Postgres)
        super().__init__(database, agents, explainer)
        self._stopped: set[str] = set()  # the runs for which a stop job has come
        self._pool = AsyncConnectionPool(
            database.url,
            kwargs={"connect_timeout": 5},
            # A process that froze inside a transaction would keep its job from being retried.
            configure=lambda connection: connection.set_autocommit(True),
            min_size=1,
            max_size=3,
            timeout=5,
            reconnect_timeout=2,  # the next query tries again, with no growing delay
            open=False,
        )
        self._app = procrastinate.App(connector=procrastinate.PsycopgConnector())
        self._app.job_manager = self._jobs = DeskJobManager(self._app.connector, self._on_fetched)
        self._app.task(name=jobs.RUN_TASK, pass_context=True)(self._run_job)
        self._app.task(name=jobs.STOP_TASK)(self._stop_job)
        self._serving = loop.call(self._open(), loop.QUEUE)
        self._ticker = Ticker("Retrying stalled jobs", self._retry_stalled, 1)

    def wake(self) -> None:
        loop.submit(self._jobs.wake(), loop.QUEUE)

    def close(self) -> None:
        self._jobs.closing = True
        self._ticker.close()
        super().close()  # the heartbeat goes on while the running tools finish
        loop.call(self._shut_down(), loop.QUEUE)

    async def _run_job(self, context: procrastinate.JobContext, run: str) -> None:
        """Make attempts at a run until it is over, or until the job is no longer this worker's."""
        job = context.job
        while job.lock and not await self._attempt(run, job.lock):
            await asyncio.sleep(RETRY_SECONDS)
            if self._closing or not await self._jobs.holds(job):
                raise JobAborted
        self._stopped.discard(run)

    async def _attempt(self, run_id: str, thread_id: str) -> bool:
        try:
            ended = await asyncio.to_thread(self._take_up, run_id, thread_id)
        except Exception as error:
            self._note_error(error)
            return False
        if run_id in self._stopped:  # the stop came between the claim and the start
            self._stop(run_id)
        await asyncio.wait([asyncio.wrap_future(ended)])  # if cancelled, this lets the attempt be
        return not ended.cancelled() and ended.result()

    async def _stop_job(self, run: str) -> None:
        self._stopped.add(run)
        self._stop(run)

    def _on_fetched(self) -> None:
        self._looked_at = time.monotonic()

    def _retry_stalled(self) -> None:
        """Retry the jobs of workers that have died, frozen or closed."""

        def stalled(seconds: float) -> list[Job]:
            query = self._jobs.get_stalled_jobs(
                task_name=jobs.RUN_TASK, seconds_since_heartbeat=seconds
            )
            return list(loop.call(query, loop.QUEUE))

        with postgres.translated_errors():
            if stalled(SILENT_SECONDS):
                # Under a lock, or a second process could retry a job that has started again.
                with self._database.write("stalled jobs") as tx:
                    # After the database restarts, every worker looks silent for a while.
                    settled = postgres.uptime_seconds(tx) > SILENT_SECONDS
                    found = stalled(SILENT_SECONDS if settled else _DAY_SECONDS)
                    loop.call(self._jobs.retry_at_once(found), loop.QUEUE)

    async def _open(self) -> asyncio.Task[None]:
        await self._pool.open()
        await self._app.open_async(self._pool)
        return asyncio.create_task(self._serve())

    async def _serve(self) -> None:
        while not self._jobs.closing:
            try:
                await self._adopt_runs()
                await self._app.run_worker_async(
                    queues=[self.id, *map(jobs.queue_of, self._agents)],
                    concurrency=_CONCURRENCY,
                    delete_jobs="successful",
                    fetch_job_polling_interval=1,
                    abort_job_polling_interval=_DAY_SECONDS,  # no job is ever aborted
                    update_heartbeat_interval=SILENT_SECONDS / 5,
                    stalled_worker_timeout=_DAY_SECONDS,
                    shutdown_graceful_timeout=0,  # its jobs are then stalled, and so retried
                    install_signal_handlers=False,
                )
            except Exception as error:
                known = isinstance(error, ConnectorException | StoreUnavailable)
                log.warning("Runs must wait: %s", error, exc_info=not known)
            await asyncio.sleep(RETRY_SECONDS)

    async def _adopt_runs(self) -> None:
        """Defer a job for each run that came from SQLite or from an earlier release.

        Those releases' jobs have no lock, and are deleted, as are stops that came too late.
        """
        unfinished = await asyncio.to_thread(self._unfinished)
        found = [
            job
            for status in ("todo", "doing")
            for job in await self._jobs.list_jobs_async(status=status)
            if job.task_name.startswith("hitl.")
        ]
        with_job = {job.task_kwargs["run"] for job in found if job.lock}
        for run in unfinished:
            if run.id not in with_job:
                await asyncio.to_thread(self._defer, run)
        holders = {run.worker for run in await asyncio.to_thread(self._unfinished)}
        for job in found:
            if not job.lock and job.queue not in holders:
                await self._jobs.finish_job(job, Status.SUCCEEDED, delete_job=True)

    def _unfinished(self) -> list[runs.Run]:
        with self._database.read() as tx:
            return runs.unfinished(tx)

    def _defer(self, run: runs.Run) -> None:
        with self._database.write(run.thread_id) as tx:
            jobs.defer_run(tx, run.id, run.thread_id, run.agent)

    async def _shut_down(self) -> None:
        # A library may swallow a cancellation that comes at the wrong moment.
        while not self._serving.done():
            self._serving.cancel()
            await asyncio.wait([self._serving], timeout=1)
        await self._pool.close()
