"""The worker of a SQLite desk. Each process on the machine looks through the runs itself."""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future

from hitl.db import runs
from hitl.db.sqlite import Sqlite
from hitl.explain.explainer import Explainer
from hitl.runs.connector import ServedAgent
from hitl.runs.presence import Presence
from hitl.runs.ticker import Ticker
from hitl.runs.worker import Worker

# How soon another process's run, stop or death is noticed. This process's own wake it at once.
POLL_SECONDS = 0.5


class SqliteWorker(Worker):
    """Takes up each unfinished run that no living process has."""

    def __init__(
        self, database: Sqlite, agents: Mapping[str, ServedAgent], explainer: Explainer
    ) -> None:
        super().__init__(database, agents, explainer)
        self._presence = Presence(database.path, self.id)
        self._wanted = threading.Event()
        self._ticker = Ticker("Runs", self._look, POLL_SECONDS, self._wanted)

    def wake(self) -> None:
        self._wanted.set()

    def close(self) -> None:
        self._ticker.close()
        super().close()
        self._presence.leave()

    def _is_held_elsewhere(self, run: runs.Run) -> bool:
        return run.worker is not None and run.worker != self.id and self._presence.alive(run.worker)

    def _look(self) -> None:
        """Start the runs that nobody is working on, and stop those that a person has stopped."""
        with self._database.read() as tx:
            unfinished = runs.unfinished(tx, self._agents)
        for run in unfinished:
            if run.id in self._active:
                if run.stopped_by:
                    self._stop(run.id)
            elif not self._is_held_elsewhere(run):
                self._take_up(run.id, run.thread_id).add_done_callback(self._on_attempt_ended)
        self._looked_at = time.monotonic()

    def _on_attempt_ended(self, ended: Future[bool]) -> None:
        # A rule may have queued the next run. A run that did not end waits for the next poll.
        if ended.result():
            self.wake()
