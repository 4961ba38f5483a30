"""Tells whether the worker that holds a run is alive.

Each worker holds a lock on a file beside the database. The system frees it the moment that the
process dies, so there is no lease to wait out, and a process that merely hangs keeps its runs.
"""

import uuid
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout


class Presence:
    """This worker's mark, and a view of the others'."""

    def __init__(self, database: Path) -> None:
        self._folder = database.with_name(f"{database.name}-workers")
        self._folder.mkdir(exist_ok=True)
        self.id = uuid.uuid4().hex
        self._lock = FileLock(self._folder / self.id, thread_local=False)
        self._lock.acquire()

    def alive(self, worker: str) -> bool:
        """Whether that worker's process still holds its lock."""
        try:
            with FileLock(self._folder / worker, blocking=False):
                pass
        except Timeout:
            return True
        self._remove(worker)
        return False

    def leave(self) -> None:
        """Give up this worker's runs."""
        self._lock.release()
        self._remove(self.id)

    def _remove(self, worker: str) -> None:
        with suppress(OSError):
            (self._folder / worker).unlink()
