"""A desk on a PostgreSQL server, where Procrastinate hands the runs to workers."""

import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import procrastinate
import psycopg
import sqlalchemy as sa
from procrastinate.schema import SchemaManager

from hitl.errors import SetupError, StoreUnavailable
from hitl.i18n import _
from hitl.store import chain, clock, database

# A writer holds this lock alone, or shares it and holds its thread's lock alone.
_DESK_LOCK = 0x6869746C
# The audit trail's hash chain needs one order, so writers of different threads take turns for it.
_CHAIN_LOCK = _DESK_LOCK + 1
# A process that freezes inside a transaction is cut off, or it would hold up all others.
_FROZEN_SECONDS = 8
_UNREACHABLE = (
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
# The last of Procrastinate's migrations in a desk that notes none, as the first release did.
_FIRST_JOB_TABLES = "03.04.00_50_post_add_retry_failed_job_procedure.sql"

RUN_TASK = "hitl.run"
# This app is never opened, because each job is deferred on the caller's own connection.
_jobs = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())


def queue_of(agent: str) -> str:
    """Return the short name of the job queue that this agent's workers listen to."""
    return hashlib.sha256(agent.encode("utf-8", "replace")).hexdigest()[:24]


def defer_run(tx: sa.Connection, run_id: str, agent: str) -> None:
    """Defer the job that makes one worker look at the run, as part of this transaction."""
    connection = tx.connection.driver_connection
    _jobs.configure_task(RUN_TASK, queue=queue_of(agent), connection=connection).defer(run=run_id)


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

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, psycopg.Error) as error:
            cause = getattr(error, "orig", error)
            if isinstance(cause, psycopg.errors.LockNotAvailable | sa.exc.TimeoutError):
                raise StoreUnavailable(_(database.BUSY)) from error
            if isinstance(cause, psycopg.errors.DiskFull):
                raise StoreUnavailable(_(database.FULL)) from error
            if not isinstance(cause, _UNREACHABLE):
                raise
            raise StoreUnavailable(
                _("The database is out of reach. Try again in a moment.")
            ) from error

    @contextmanager
    def write_concurrently(self) -> Iterator[sa.Connection]:
        with self._translate_errors(), self._engine.begin() as tx:
            yield tx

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
        # `flush` is ignored: workers survive a crash of the server, and rely on what they wrote.
        if thread_id is None:
            locks = f"pg_advisory_xact_lock({_DESK_LOCK})"
        else:
            own = zlib.crc32(thread_id.encode("utf-8", "replace")) >> 1
            locks = f"pg_advisory_xact_lock_shared({_DESK_LOCK}), pg_advisory_xact_lock(1, {own})"
            chain.defer(tx, f"SELECT pg_advisory_xact_lock({_CHAIN_LOCK})")
        clock.follow_server(
            tx.exec_driver_sql(f"SELECT clock_timestamp() FROM {locks}").scalar_one()
        )

    def _offer_run(self, tx: sa.Connection, run_id: str, agent: str) -> None:
        defer_run(tx, run_id, agent)

    def _set_up(self, tx: sa.Connection) -> None:
        _migrate_job_tables(tx)
        # Checkpoints are ordered by their ids. Danish, for one, would put "aa" after "z".
        for table in tx.scalars(_SORTED_BY_LANGUAGE).all():
            tx.exec_driver_sql(f'ALTER TABLE {table} ALTER checkpoint_id TYPE text COLLATE "C"')


def _migrate_job_tables(tx: sa.Connection) -> None:
    """Create or update Procrastinate's tables. A comment on one names its last migration."""
    cursor = tx.connection.cursor()
    scripts = sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))
    if sa.inspect(tx).has_table("procrastinate_jobs"):
        noted = tx.scalar(sa.text("SELECT obj_description('procrastinate_jobs'::regclass)"))
        due = [script for script in scripts if script.name > (noted or _FIRST_JOB_TABLES)]
        statements = [script.read_text(encoding="utf-8") for script in due]
    else:
        statements = [SchemaManager.get_schema()]
    for statement in statements:
        cursor.execute(statement)
    if statements:
        cursor.execute(f"COMMENT ON TABLE procrastinate_jobs IS '{scripts[-1].name}'")
