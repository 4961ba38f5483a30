"""Opening the database, and its transactions."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from hitl.errors import SetupError, StoreUnavailable
from hitl.i18n import N_, stored
from hitl.store import migrations

BUSY_SECONDS = 15.0


class Database:
    """A SQLite file, shared safely by threads and processes."""

    def __init__(self, location: str | Path) -> None:
        if "://" in str(location) or str(location) == ":memory:":
            raise SetupError("The database must be the path of a SQLite file.")
        self.path = Path(location).expanduser().resolve()
        # SQLite's own waiting sleeps up to 100 ms at a time, so this process queues here first.
        self._turn = threading.Lock()
        self._ended = threading.Condition()
        self.endings = 0
        self._engine = sa.create_engine(
            "sqlite://", creator=self.connect, poolclass=sa.QueuePool, max_overflow=-1
        )
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.write() as tx:
                migrations.upgrade(tx)
        except (OSError, StoreUnavailable) as error:
            self.close()
            cause = getattr(error.__cause__, "orig", error)
            raise SetupError(f"Cannot open the database {self.path}: {cause}") from error

    def connect(self) -> sqlite3.Connection:
        """A new raw connection, which begins no transaction by itself."""
        connection = sqlite3.connect(
            self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            _use_wal(connection)
            connection.execute("PRAGMA synchronous=FULL")
            connection.execute("PRAGMA foreign_keys=ON")
        except sqlite3.Error:
            connection.close()
            raise
        # SQLite's `lower` knows only ASCII, and searches must find "Ärger" by "ärger".
        connection.create_function("lower", 1, lambda s: s and s.lower(), deterministic=True)
        return connection

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A consistent view, which waits for no writer."""
        with named_faults(), self._engine.begin() as tx:
            tx.connection.cursor().execute("BEGIN")
            yield tx

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that commits whole, or changes nothing."""
        with self.turn(), self._engine.begin() as tx:
            tx.connection.cursor().execute("BEGIN IMMEDIATE")
            yield tx

    @contextmanager
    def turn(self) -> Iterator[None]:
        """This process's turn to write."""
        if not self._turn.acquire(timeout=BUSY_SECONDS):
            raise StoreUnavailable(_BUSY)
        try:
            with named_faults():
                yield
        finally:
            self._turn.release()

    def announce_ending(self) -> None:
        """Wake those in this process who wait for a run to end."""
        with self._ended:
            self.endings += 1
            self._ended.notify_all()

    def await_ending(self, seen: int, seconds: float) -> None:
        """Sleep until more than `seen` runs have ended in this process, at most this long."""
        with self._ended:
            self._ended.wait_for(lambda: self.endings > seen, seconds)

    def close(self) -> None:
        """Close the idle connections."""
        self._engine.dispose()


_BUSY = N_(
    "The database is locked by another program, so nothing was saved. Try again in a moment."
)
_FULL = N_("The database is full, so nothing was saved. Free some disk space, then try again.")


@contextmanager
def named_faults() -> Iterator[None]:
    """Raise `StoreUnavailable` for the faults of the database itself, and not of our queries."""
    try:
        yield
    except (sa.exc.DatabaseError, sqlite3.DatabaseError) as error:
        cause = getattr(error, "orig", error)
        if type(cause) not in (sqlite3.OperationalError, sqlite3.DatabaseError):
            raise
        code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        known = {sqlite3.SQLITE_BUSY: _BUSY, sqlite3.SQLITE_FULL: _FULL}
        other = N_("The database cannot be used ({cause}), so nothing was saved.").format(
            cause=cause
        )
        raise StoreUnavailable(stored(known.get(code, other))) from error


def _use_wal(connection: sqlite3.Connection) -> None:
    """Two processes that switch a new file to WAL at once are refused without any waiting."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
