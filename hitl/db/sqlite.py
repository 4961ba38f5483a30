"""A desk in a SQLite file."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from hitl.db import database
from hitl.errors import SetupError, StoreUnavailable
from hitl.i18n import _


class Sqlite(database.Database):
    """A database that the processes of one machine can share."""

    def __init__(self, location: str | Path, create: bool) -> None:
        if "://" in str(location) or str(location) == ":memory:":
            raise SetupError("The database must be a SQLite file's path or a postgresql:// URL.")
        self.path = Path(location).expanduser().resolve()
        if not (create or self.path.is_file()):
            raise SetupError(f"There is no desk at {location}.")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"Cannot open the database {self.path}: {error}") from error
        engine = sa.create_engine(
            "sqlite://", creator=self.connect, poolclass=sa.QueuePool, max_overflow=-1
        )
        super().__init__(engine, str(self.path), create)

    def connect(self) -> sqlite3.Connection:
        """Return a new raw connection, which begins no transaction by itself."""
        connection = sqlite3.connect(
            self.path, timeout=database.BUSY_SECONDS, isolation_level=None, check_same_thread=False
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
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DatabaseError, sqlite3.DatabaseError) as error:
            cause = getattr(error, "orig", error)
            if type(cause) not in (sqlite3.OperationalError, sqlite3.DatabaseError):
                raise
            known = {sqlite3.SQLITE_BUSY: database.BUSY, sqlite3.SQLITE_FULL: database.FULL}
            if sentence := known.get(getattr(cause, "sqlite_errorcode", 0) & 0xFF):
                raise StoreUnavailable(_(sentence)) from error
            raise StoreUnavailable(
                _("The database cannot be used ({cause}), so nothing was saved.", cause=cause)
            ) from error

    def _begin_reading(self, tx: sa.Connection) -> None:
        tx.connection.cursor().execute("BEGIN")

    def _begin_writing(self, tx: sa.Connection, thread_id: str | None, flush: bool) -> None:
        cursor = tx.connection.cursor()
        if tx.info.get("flush", True) != flush:  # `info` stays with the connection
            cursor.execute(f"PRAGMA synchronous={'FULL' if flush else 'NORMAL'}")
            tx.info["flush"] = flush
        cursor.execute("BEGIN IMMEDIATE")


def _use_wal(connection: sqlite3.Connection) -> None:
    """Switch to WAL, and retry: SQLite does not wait if another process does so at once."""
    deadline = time.monotonic() + database.BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
