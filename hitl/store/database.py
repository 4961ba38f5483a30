"""The database and its transactions, whichever kind it is."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from hitl import logs
from hitl.errors import SetupError, StoreUnavailable
from hitl.i18n import N_, _
from hitl.store import migrations
from hitl.store.graph import graph_tables

BUSY_SECONDS = 15.0
BUSY = N_("The database is locked by another program, so nothing was saved. Try again in a moment.")
FULL = N_("The database is full, so nothing was saved. Free some disk space, then try again.")


def is_postgres(location: str | Path) -> bool:
    """Whether this names a PostgreSQL database, and not a file."""
    return str(location).startswith(("postgresql://", "postgres://"))


def log_on_commit(tx: sa.Connection, event: str, **facts: Any) -> None:
    """Have the log tell of this, unless the transaction is rolled back."""
    tx.info["events"].append((event, facts))


class Database(ABC):
    """Shared safely by threads and processes. It has one writer at a time."""

    def __init__(self, engine: sa.Engine, name: str, create: bool) -> None:
        self._engine = engine
        # Waiting in the database itself is slow, so this process's writers queue here first.
        self._turn = threading.Lock()
        self._ended = threading.Condition()
        self.endings = 0
        try:
            with self.write() as tx:
                if not (create or sa.inspect(tx).has_table(migrations.VERSION_TABLE)):
                    raise SetupError(f"There is no desk in the database {name}.")
                migrations.upgrade(tx)
                graph_tables.metadata.create_all(tx)
                self._set_up(tx)
        except SetupError:
            self.close()
            raise
        except StoreUnavailable as error:
            self.close()
            cause = str(getattr(error.__cause__, "orig", error.__cause__ or error)).splitlines()[0]
            raise SetupError(f"Cannot open the database {name}: {cause}") from error

    @staticmethod
    def open(location: str | Path, *, create: bool = True) -> "Database":
        """The SQLite file or the PostgreSQL database, with today's tables.

        Without `create`, a mistyped location does not pass for an empty, faultless desk.
        """
        if not is_postgres(location):
            from hitl.store.sqlite import Sqlite

            return Sqlite(location, create)
        try:
            from hitl.store.postgres.database import Postgres
        except ImportError as error:
            raise SetupError(
                'PostgreSQL needs hitl-desk[postgres]. In a checkout: pip install ".[postgres]"'
            ) from error
        return Postgres(str(location), create)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A consistent view, which waits for no writer."""
        with self.named_faults(), self._engine.begin() as tx:
            self._begin_reading(tx)
            yield tx

    @contextmanager
    def write(self, *, flush: bool = True) -> Iterator[sa.Connection]:
        """A transaction that commits whole, or changes nothing.

        Without `flush`, a power cut may undo it unless a later one was flushed. That is enough for
        what a run writes again when it is taken up again.
        """
        with self.turn(), self._engine.begin() as tx:
            self._begin_writing(tx, flush)
            events = tx.info["events"] = []
            yield tx
        for name, facts in events:
            logs.event(name, **facts)

    def write_beside(self) -> AbstractContextManager[sa.Connection]:
        """Begin a transaction that excludes other writers only where the database has to."""
        return self.write()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """This process's turn to write."""
        if not self._turn.acquire(timeout=BUSY_SECONDS):
            raise StoreUnavailable(_(BUSY))
        try:
            with self.named_faults():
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

    @abstractmethod
    def named_faults(self) -> AbstractContextManager[None]:
        """Raises `StoreUnavailable` for faults of the database itself, and not of our queries."""

    @abstractmethod
    def _begin_reading(self, tx: sa.Connection) -> None:
        """Start a transaction that sees one moment."""

    @abstractmethod
    def _begin_writing(self, tx: sa.Connection, flush: bool) -> None:
        """Start a transaction that excludes all others that write."""

    def _set_up(self, tx: sa.Connection) -> None:  # noqa: B027
        """Make the tables that only this kind of database needs."""
