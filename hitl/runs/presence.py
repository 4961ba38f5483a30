"""Tells whether the worker that holds a run is alive.

Each worker holds a lock on a file beside the database. The system frees it the moment that the
process dies, so there is no lease to wait out, and a process that merely hangs keeps its runs.
"""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout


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
