"""A desk on a PostgreSQL server, where Procrastinate hands the runs to workers."""

import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import psycopg
import sqlalchemy as sa
from procrastinate.exceptions import ConnectorException

from hitl.db import clock, database, jobs
from hitl.errors import SetupError, StoreUnavailable
from hitl.i18n import _

# A writer holds this lock alone, or shares it and holds its thread's lock alone.
_DESK_LOCK = 0x6869746C
# The audit trail's hash chain needs one order, so writers of different threads take turns for it.
_CHAIN_LOCK = _DESK_LOCK + 1
# A process that freezes inside a transaction is cut off, or it would hold up all others.
_FROZEN_SECONDS = 8
UNREACHABLE = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    psycopg.errors.ReadOnlySqlTransaction,
    psycopg.errors.InsufficientPrivilege,
)
_SORTED_BY_LANGUAGE = sa.text(
    "SELECT table_name FROM information_schema.columns WHERE table_schema = current_schema() "
    "AND table_name IN ('checkpoints', 'writes') AND column_name = 'checkpoint_id' "
    "AND collation_name IS DISTINCT FROM 'C'"
)
# The store's vectors are kept as arrays until they are first searched, which takes pgvector.
_VECTORS_ARE_ARRAYS = sa.text(
    "SELECT atttypid = 'real[]'::regtype FROM pg_attribute "
    "WHERE attrelid = 'store_vectors'::regclass AND attname = 'embedding'"
)
_NO_EXTENSION = (
    psycopg.errors.FeatureNotSupported,
    psycopg.errors.UndefinedFile,
    psycopg.errors.InsufficientPrivilege,
)


@contextmanager
def translated_errors() -> Iterator[None]:
    """Turn failures of the database itself, not of a query, into `StoreUnavailable`."""
    try:
        yield
    except (sa.exc.DBAPIError, sa.exc.TimeoutError, psycopg.Error, ConnectorException) as error:
        wraps = isinstance(error, sa.exc.DBAPIError | ConnectorException)
        cause = error.__cause__ if wraps else error
        if isinstance(cause, psycopg.errors.LockNotAvailable | sa.exc.TimeoutError):
            raise StoreUnavailable(_(database.BUSY)) from error
        if isinstance(cause, psycopg.errors.DiskFull):
            raise StoreUnavailable(_(database.FULL)) from error
        if not isinstance(cause, UNREACHABLE):
            raise
        raise StoreUnavailable(_("The database is out of reach. Try again in a moment.")) from error


def uptime_seconds(tx: sa.Connection) -> float:
    """Return how long ago the server started, on its own clock."""
    uptime = tx.exec_driver_sql("SELECT now() - pg_postmaster_start_time()").scalar_one()
    return abs(float(uptime.total_seconds()))  # the clock may have been set back since


class Postgres(database.Database):
    """A database that any number of machines can share."""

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
            pool_size=15,
            max_overflow=0,
            pool_timeout=database.BUSY_SECONDS,
            hide_parameters=True,
        )
        super().__init__(engine, str(parts.get("dbname", "")), create)

    def _translate_errors(self) -> AbstractContextManager[None]:
        return translated_errors()

    @contextmanager
    def write_concurrently(self, thread_id: str | None) -> Iterator[sa.Connection]:
        with (
            self._in_line(f"beside {thread_id}"),
            self._translate_errors(),
            self._engine.begin() as tx,
        ):
            yield tx

    def connect(self) -> psycopg.Connection[tuple[object, ...]]:
        connection = self._connect()
        connection.autocommit = True
        return connection

    def enable_vectors(self) -> None:
        with self.read() as tx:
            if not tx.scalar(_VECTORS_ARE_ARRAYS):
                return
        with self.write("store") as tx:
            try:
                tx.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
            except sa.exc.DBAPIError as error:
                if not isinstance(error.orig, _NO_EXTENSION):
                    raise
                raise SetupError(
                    "Search by meaning needs pgvector: install it on the PostgreSQL server, and "
                    "run CREATE EXTENSION vector in the desk's database."
                ) from error
            tx.exec_driver_sql("ALTER TABLE store_vectors ALTER embedding TYPE vector")

    def _connect(self) -> psycopg.Connection[tuple[object, ...]]:
        connection = psycopg.connect(self.url, connect_timeout=5)
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            connection.close()
            raise SetupError(
                f"The PostgreSQL database is encoded in {encoding}, which cannot hold all text. "
                "Create one with ENCODING 'UTF8'."
            )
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

    @contextmanager
    def _waiting_in_process(self, thread_id: str | None) -> Iterator[None]:
        with self._translate_errors() if thread_id else super()._waiting_in_process(None):
            yield

    def _begin_writing(self, tx: sa.Connection, thread_id: str | None, flush: bool) -> None:
        tx.info["jobs"] = jobs
        # `flush` is ignored: workers survive a crash of the server, and rely on what they wrote.
        if thread_id is None:
            locks = f"pg_advisory_xact_lock({_DESK_LOCK})"
        else:
            own = zlib.crc32(thread_id.encode("utf-8", "replace")) >> 1
            locks = f"pg_advisory_xact_lock_shared({_DESK_LOCK}), pg_advisory_xact_lock(1, {own})"
        clock.follow_server(
            tx.exec_driver_sql(f"SELECT clock_timestamp() FROM {locks}").scalar_one()
        )

    def _lock_chain(self, tx: sa.Connection) -> None:
        tx.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_CHAIN_LOCK})")

    def _set_up(self, tx: sa.Connection) -> None:
        jobs.migrate(tx)
        # Checkpoints are ordered by their ids. Danish, for one, would put "aa" after "z".
        for table in tx.scalars(_SORTED_BY_LANGUAGE).all():
            tx.exec_driver_sql(f'ALTER TABLE {table} ALTER checkpoint_id TYPE text COLLATE "C"')
