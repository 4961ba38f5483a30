"""The queue of a PostgreSQL desk, in which Procrastinate hands out runs, deadlines and notices.

A job only points one worker to a run. Holding it is the run's own row, as on SQLite, so a job that
is lost or doubled does no harm: a periodic sweep offers again what nobody living holds.
"""

import asyncio
import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import timedelta
from typing import Any

import procrastinate
import sqlalchemy as sa

from hitl.errors import StoreUnavailable
from hitl.runs import loop
from hitl.runs.queue import PeriodicTasks, Ticker
from hitl.store import runs
from hitl.store.columns import now
from hitl.store.database import Database
from hitl.store.postgres import RUN_TASK, Postgres, defer_run, queue_of
from hitl.store.runs import Run

log = logging.getLogger(__name__)

# A worker that has been silent this long is taken for dead.
SILENT_SECONDS = 15.0
_EACH_SECOND = "* * * * * *"
# After the database restarts, everyone looks silent for a while.
_LIVE_WORKERS = sa.text(
    "SELECT CAST(id AS text) FROM procrastinate_workers "
    "WHERE greatest(last_heartbeat, pg_postmaster_start_time()) > now() - make_interval(secs => :s)"
)


class PostgresQueue:
    """This process's place among the workers of a PostgreSQL desk."""

    def __init__(self, database: Database, agents: Collection[str]) -> None:
        assert isinstance(database, Postgres)
        self._database = database
        self._agents = agents
        self._offered: set[str] = set()
        # Procrastinate's worker registers anew after each outage, so runs are held under a
        # registration of our own, with a heartbeat that a busy event loop cannot hold up.
        with database.write_concurrently() as tx:
            self.id = str(tx.scalar(sa.text("SELECT * FROM procrastinate_register_worker_v1()")))

    def start(self, wake: Callable[[], None], periodic: PeriodicTasks) -> None:
        self._heart = Ticker("The heartbeat", self._beat, SILENT_SECONDS / 5)
        self._serving = loop.call(_spawn(self._serve(wake, {**periodic, "Sweeping": self._sweep})))

    def claimable(self, unfinished: list[Run]) -> list[Run]:
        offered = {self._offered.pop() for _ in range(len(self._offered))}
        wanted = [run for run in unfinished if run.id in offered or run.worker == self.id]
        if not any(run.worker not in (None, self.id) for run in wanted):
            return wanted
        with self._database.read() as tx:
            others = _live_workers(tx) - {self.id}
        return [run for run in wanted if run.worker not in others]

    def close(self) -> None:
        loop.call(_cancel(self._serving))
        self._heart.close()
        with suppress(StoreUnavailable), self._database.write_concurrently() as tx:
            tx.execute(
                sa.text("SELECT procrastinate_unregister_worker_v1(:id)"), {"id": int(self.id)}
            )

    def _beat(self) -> None:
        # An insert, because the row of a worker that was frozen for long has been pruned.
        beat = sa.text(
            "INSERT INTO procrastinate_workers (id) OVERRIDING SYSTEM VALUE VALUES (:id) "
            "ON CONFLICT (id) DO UPDATE SET last_heartbeat = now()"
        )
        with self._database.write_concurrently() as tx:
            tx.execute(beat, {"id": int(self.id)})

    def _sweep(self) -> None:
        overdue = now() - timedelta(seconds=2)
        with self._database.write_concurrently() as tx:
            living = _live_workers(tx)
            for run in runs.unfinished(tx, self._agents):
                if run.worker not in living and (run.worker or run.queued_at < overdue):
                    defer_run(tx, run.id, run.agent)

    async def _serve(self, wake: Callable[[], None], periodic: PeriodicTasks) -> None:
        while True:
            app, queues = self._app(wake, periodic)
            try:
                async with app.open_async():
                    await app.run_worker_async(
                        queues=queues,
                        concurrency=8,
                        delete_jobs="always",
                        fetch_job_polling_interval=1,
                        update_heartbeat_interval=SILENT_SECONDS / 5,
                        stalled_worker_timeout=3600,
                        install_signal_handlers=False,
                    )
            except Exception as error:
                log.warning("Waiting for the database (%s).", type(error).__name__)
            await asyncio.sleep(1)

    def _app(
        self, wake: Callable[[], None], periodic: PeriodicTasks
    ) -> tuple[procrastinate.App, list[str]]:
        connector = procrastinate.PsycopgConnector(
            conninfo=self._database.url, min_size=1, max_size=3
        )
        app = procrastinate.App(connector=connector)
        queues = [queue_of(agent) for agent in self._agents]

        @app.task(name=RUN_TASK)
        async def offered(run: str) -> None:
            self._offered.add(run)
            wake()

        def schedule(name: str, task: Callable[[], object]) -> None:
            # Processes with the same agents share a sweep. Other tasks are the same for all.
            queue = queue_of(repr((name, sorted(self._agents) if task == self._sweep else 0)))
            queues.append(queue)

            @app.periodic(cron=_EACH_SECOND)
            @app.task(name=f"hitl.{name}.{queue}", queue=queue, queueing_lock=queue)
            async def due(timestamp: int) -> None:
                with suppress(StoreUnavailable):
                    await asyncio.to_thread(task)
                if task == self._sweep:
                    for job in await app.job_manager.get_stalled_jobs():
                        await app.job_manager.finish_job(
                            job, procrastinate.jobs.Status.FAILED, True
                        )

        for name, task in periodic.items():
            schedule(name, task)
        return app, queues


def _live_workers(tx: sa.Connection) -> set[str]:
    return set(tx.scalars(_LIVE_WORKERS, {"s": SILENT_SECONDS}))


async def _spawn(work: Any) -> "asyncio.Task[None]":
    return asyncio.create_task(work)


async def _cancel(task: "asyncio.Task[None]") -> None:
    # Procrastinate may turn a cancellation into an error, after which `_serve` would go on.
    while not task.done():
        task.cancel()
        await asyncio.wait([task], timeout=1)
