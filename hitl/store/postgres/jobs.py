"""Procrastinate's job for a run, deferred in the transaction that queues the run."""

import hashlib

import procrastinate
import sqlalchemy as sa

RUN = "hitl.run"

# It is never opened: each job goes through the caller's own connection.
_deferring = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())


def queue_of(agent: str) -> str:
    """Only workers that have an agent listen to its queue. A queue's name must be short."""
    return hashlib.sha256(agent.encode("utf-8", "replace")).hexdigest()[:24]


def offer(tx: sa.Connection, run_id: str, agent: str) -> None:
    """Have one worker look at the run."""
    connection = tx.connection.driver_connection
    _deferring.configure_task(RUN, queue=queue_of(agent), connection=connection).defer(run=run_id)
