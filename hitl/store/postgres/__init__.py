"""A desk on a PostgreSQL server."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
import sqlalchemy as sa
from procrastinate.schema import SchemaManager

from hitl.errors import SetupError, StoreUnavailable
from hitl.i18n import _
from hitl.store import database

# The hash chain needs one order of all writes anyway, so writers take one lock, as on SQLite.
_WRITERS = 0x6869746C
# A process that freezes inside a transaction is cut off, or it would hold up all others.
_FROZEN_SECONDS = 8


class Postgres(database.Database):
    """For any number of machines."""

    def __init__(self, url: str, create: bool) -> None:
        self.url = url
        try:
            parts = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:  # its text may quote the password
            raise SetupError("The database's postgresql:// URL cannot be read.") from None
        engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            pool_pre_ping=True,
            pool_timeout=database.BUSY_SECONDS,
            hide_parameters=True,
        )
        super().__init__(engine, str(parts.get("dbname", "")), create)

    @contextmanager
    def named_faults(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, psycopg.Error) as error:
            cause = getattr(error, "orig", error)
            if isinstance(cause, psycopg.errors.LockNotAvailable | sa.exc.TimeoutError):
                raise StoreUnavailable(_(database.BUSY)) from error
            if isinstance(cause, psycopg.errors.DiskFull):
                raise StoreUnavailable(_(database.FULL)) from error
            if not isinstance(cause, _OUT_OF_REACH):
                raise
            raise StoreUnavailable(
                _("The database is out of reach. Try again in a moment.")
            ) from error

    @contextmanager
    def write_beside(self) -> Iterator[sa.Connection]:
        """A transaction that excludes no writer, for checkpoints, heartbeats and jobs."""
        with self.named_faults(), self._engine.begin() as tx:
            yield tx

    def _connect(self) -> psycopg.Connection[tuple[object, ...]]:
        connection = psycopg.connect(self.url, connect_timeout=5)
        connection.execute(f"SET lock_timeout = {round(database.BUSY_SECONDS * 1000)}")
        connection.execute(f"SET idle_in_transaction_session_timeout = '{_FROZEN_SECONDS}s'")
        connection.commit()
        return connection

    def _begin_reading(self, tx: sa.Connection) -> None:
        # A reader holds nobody up, and an export may wait for a slow download.
        tx.exec_driver_sql(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; "
            "SET LOCAL idle_in_transaction_session_timeout = 0"
        )

    def _begin_writing(self, tx: sa.Connection, flush: bool) -> None:
        # Workers outlive the database's crash here, so nothing that they wrote may be undone.
        tx.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITERS})")

    def _set_up(self, tx: sa.Connection) -> None:
        if not sa.inspect(tx).has_table("procrastinate_jobs"):
            tx.connection.cursor().execute(SchemaManager.get_schema())


_OUT_OF_REACH = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    psycopg.errors.ReadOnlySqlTransaction,
    psycopg.errors.InsufficientPrivilege,
)
