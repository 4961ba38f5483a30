"""The Procrastinate jobs of a PostgreSQL desk: deferring them, and migrating their tables."""

import hashlib
from pathlib import Path

import procrastinate
import sqlalchemy as sa
from procrastinate.schema import SchemaManager

RUN_TASK = "hitl.run"
STOP_TASK = "hitl.stop"
# The last of Procrastinate's migrations in a desk that notes none, as the first release did.
_FIRST_MIGRATION = "03.04.00_50_post_add_retry_failed_job_procedure.sql"

# This app is never opened, because each job is deferred on the caller's own connection.
_app = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())


def queue_of(agent: str) -> str:
    """Return the short name of the queue that this agent's workers listen to."""
    return hashlib.sha256(agent.encode("utf-8", "replace")).hexdigest()[:24]


def defer_run(tx: sa.Connection, run_id: str, thread_id: str, agent: str) -> None:
    """Defer the job that carries out a run. Its lock allows one such job in a thread at a time."""
    connection, queue = tx.connection.driver_connection, queue_of(agent)
    job = _app.configure_task(RUN_TASK, queue=queue, lock=thread_id, connection=connection)
    job.defer(run=run_id)


def defer_stop(tx: sa.Connection, run_id: str, worker: str) -> None:
    """Defer the job that stops a claimed run, on the queue that only its worker listens to."""
    connection = tx.connection.driver_connection
    _app.configure_task(STOP_TASK, queue=worker, connection=connection).defer(run=run_id)


def migrate(tx: sa.Connection) -> None:
    """Create or update Procrastinate's tables.

    It ships its migrations as scripts, and leaves it to us to remember which were applied. A
    comment on its table of jobs names the last.
    """
    cursor = tx.connection.cursor()
    scripts = sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))
    if sa.inspect(tx).has_table("procrastinate_jobs"):
        noted = sa.inspect(tx).get_table_comment("procrastinate_jobs")["text"]
        due = [script for script in scripts if script.name > (noted or _FIRST_MIGRATION)]
        statements = [script.read_text(encoding="utf-8") for script in due]
    else:
        statements = [SchemaManager.get_schema()]
    for statement in statements:
        cursor.execute(statement)
    if statements:
        cursor.execute(f"COMMENT ON TABLE procrastinate_jobs IS '{scripts[-1].name}'")
