"""What SQLite and PostgreSQL have in common: transactions, with one writer for each thread."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import sqlalchemy as sa

from hitl import logs
from hitl.db import chain, clock, graph_state, migrations, tables
from hitl.errors import SetupError, StoreUnavailable
from hitl.i18n import N_, _

BUSY_SECONDS = 15.0
BUSY = N_("The database is locked by another program, so nothing was saved. Try again in a moment.")
FULL = N_("The database is full, so nothing was saved. Free some disk space, then try again.")


def is_postgres(location: str | Path) -> bool:
    """Return whether the location is a PostgreSQL URL, and not a file's path."""
    return str(location).startswith(("postgresql://", "postgres://"))


def log_on_commit(tx: sa.Connection, event: str, **facts: Any) -> None:
    """Log an event once this transaction has committed."""
    tx.info["events"].append((event, facts))


def before_commit(tx: sa.Connection, step: Callable[[], object]) -> None:
    """Run this write just before commit, to hold its lock briefly."""
    tx.info["before_commit"].append(step)


class _Line:
    """The writers in this process that wait for their turn in one thread."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.commits = 0


class Database(ABC):
    """A desk's database, which threads and processes can share."""

    def __init__(self, engine: sa.Engine, name: str, create: bool) -> None:
        self._engine = engine
        # Waiting in the database itself is slow, so this process's writers queue here first.
        self._write_lock = threading.Lock()
        self._lines: WeakValueDictionary[str, _Line] = WeakValueDictionary()
        self._lines_lock = threading.Lock()
        self._run_ended = threading.Condition()
        self.runs_ended = 0
        try:
            with self.write() as tx:
                if not (create or sa.inspect(tx).has_table(migrations.VERSION_TABLE)):
                    raise SetupError(f"There is no desk in the database {name}.")
                migrations.upgrade(tx)
                graph_state.metadata.create_all(tx)
                self._set_up(tx)
                if latest := tx.scalar(sa.select(sa.func.max(tables.threads.c.updated_at))):
                    clock.continue_from(latest)
        except SetupError:
            self.close()
            raise
        except StoreUnavailable as error:
            self.close()
            cause = str(getattr(error.__cause__, "orig", error.__cause__ or error)).splitlines()[0]
            raise SetupError(f"Cannot open the database {name}: {cause}") from error

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Begin a transaction that sees one consistent state, and waits for no writer."""
        with self._translate_errors(), self._engine.begin() as tx:
            self._begin_reading(tx)
            yield tx

    @contextmanager
    def write(self, thread_id: str | None = None, *, flush: bool = True) -> Iterator[sa.Connection]:
        """Begin a transaction that excludes all other writers, or just those of one thread.

        Writers that share rows outside any thread give a common word in place of a thread's id.
        Without `flush`, a power cut may undo it until a later one is flushed. That is enough for
        what a run writes again when it is restarted.
        """
        in_line = self._in_line(thread_id) if thread_id else nullcontext()
        with in_line, self._waiting_in_process(thread_id), self._engine.begin() as tx:
            tx.info.update(events=[], before_commit=[], chain=[] if thread_id else None)
            self._begin_writing(tx, thread_id, flush)
            yield tx
            for step in tx.info["before_commit"]:
                step()
            chain.append_deferred(tx, self._lock_chain)
            events = tx.info["events"]
        for name, facts in events:
            logs.event(name, **facts)

    def write_concurrently(self, thread_id: str | None) -> AbstractContextManager[sa.Connection]:
        """Begin a transaction that lets others write at the same time, where the database can."""
        return self.write(thread_id)

    @contextmanager
    def _in_line(self, thread_id: str) -> Iterator[None]:
        """Let one writer of a thread at a time compete for the database's lock and connections.

        An agent that makes hundreds of calls at once would otherwise crowd out all other threads.
        """
        with self._lines_lock:
            line = self._lines.setdefault(thread_id, _Line())
        commits = line.commits
        while not line.lock.acquire(timeout=BUSY_SECONDS):
            if line.commits == commits:  # a long line is no fault, as long as it moves
                raise StoreUnavailable(_(BUSY))
            commits = line.commits
        try:
            yield
            line.commits += 1
        finally:
            line.lock.release()

    @contextmanager
    def _waiting_in_process(self, thread_id: str | None) -> Iterator[None]:
        if not self._write_lock.acquire(timeout=BUSY_SECONDS):
            raise StoreUnavailable(_(BUSY))
        try:
            with self._translate_errors():
                yield
        finally:
            self._write_lock.release()

    def notify_run_ended(self) -> None:
        """Wake the threads of this process that wait for a run to end."""
        with self._run_ended:
            self.runs_ended += 1
            self._run_ended.notify_all()

    def wait_for_run_end(self, seen: int, seconds: float) -> None:
        """Sleep until more than `seen` runs have ended in this process, or `seconds` pass."""
        with self._run_ended:
            self._run_ended.wait_for(lambda: self.runs_ended > seen, seconds)

    def close(self) -> None:
        """Close the idle connections."""
        self._engine.dispose()

    @contextmanager
    def own_connection(self) -> Iterator[Any]:
        """Open a driver's connection outside the pool, for a library that runs its own queries."""
        with self._translate_errors(), closing(self.connect()) as connection:
            yield connection

    def enable_vectors(self) -> None:  # noqa: B027
        """Prepare the graphs' store for search by meaning, or raise `SetupError`."""

    @abstractmethod
    def connect(self) -> Any:
        """Return a new connection of the driver, which begins no transaction by itself."""

    @abstractmethod
    def _translate_errors(self) -> AbstractContextManager[None]:
        """Turn failures of the database itself, not of a query, into `StoreUnavailable`."""

    @abstractmethod
    def _begin_reading(self, tx: sa.Connection) -> None:
        """Start a transaction for `read`."""

    @abstractmethod
    def _begin_writing(self, tx: sa.Connection, thread_id: str | None, flush: bool) -> None:
        """Start a transaction for `write`."""

    def _lock_chain(self, tx: sa.Connection) -> None:  # noqa: B027
        """Keep other threads' writers from the audit chain until the transaction ends."""

    def _set_up(self, tx: sa.Connection) -> None:  # noqa: B027
        """Create the tables that only this kind of database needs."""
