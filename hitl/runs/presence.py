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
        self._folder = _folder_of(database)
        self._folder.mkdir(exist_ok=True)
        self.id = uuid.uuid4().hex
        self._lock = FileLock(self._folder / self.id, thread_local=False)
        self._lock.acquire()

    def alive(self, worker: str) -> bool:
        """Whether that worker's process still holds its lock."""
        return _held(self._folder / worker)

    def leave(self) -> None:
        """Give up this worker's runs."""
        self._lock.release()
        _held(self._folder / self.id)


def anyone_at(database: Path) -> bool:
    """Whether any process is working on this database."""
    return any(map(_held, _folder_of(database).glob("*")))


def _folder_of(database: Path) -> Path:
    return database.with_name(f"{database.name}-workers")


def _held(mark: Path) -> bool:
    """A mark that nobody holds is removed."""
    try:
        with FileLock(mark, blocking=False):
            pass
    except Timeout:
        return True
    with suppress(OSError):
        mark.unlink()
    return False
