"""The worker of a SQLite desk. Each process on the machine looks through the runs itself.

Each worker holds a lock on a file beside the database. The system frees it the moment that the
process dies, so there is no lease to wait out, and a process that merely hangs keeps its runs.
"""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hitl.db import runs
from hitl.db.sqlite import Sqlite
from hitl.explain.explainer import Explainer
from hitl.runs.connector import ServedAgent
from hitl.runs.ticker import Ticker
from hitl.runs.worker import Worker


class Presence:
    """This worker's lock file, and a view of the other workers'."""

    def __init__(self, database: Path, worker: str) -> None:
        self._folder = _folder_of(database)
        self._folder.mkdir(exist_ok=True)
        self._file = self._folder / worker
        self._lock = FileLock(self._file, thread_local=False)
        self._lock.acquire()

    def alive(self, worker: str) -> bool:
        """Return whether that worker's process still holds its lock."""
        return _is_locked(self._folder / worker)

    def leave(self) -> None:
        """Give up this worker's runs."""
        self._lock.release()
        _is_locked(self._file)


def anyone_at(database: Path) -> bool:
    """Return whether any process is working on this database."""
    return any(map(_is_locked, _folder_of(database).glob("*")))


def _folder_of(database: Path) -> Path:
    return database.with_name(f"{database.name}-workers")


def _is_locked(lock_file: Path) -> bool:
    """Return whether a process holds this lock file, and remove the file if none does."""
    try:
        with FileLock(lock_file, blocking=False):
            pass
    except Timeout:
        return True
    with suppress(OSError):
        lock_file.unlink()
    return False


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
