"""The job manager through which Procrastinate's worker reaches the database."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from procrastinate import BaseConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager, NotificationCallback
from psycopg.errors import RaiseException

from hitl.db.postgres import UNREACHABLE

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
