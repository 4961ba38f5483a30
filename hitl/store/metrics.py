"""Running totals of how runs ended and how long they took. Deleting threads never lowers them."""

import math
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from hitl.store import lookups
from hitl.store.columns import now
from hitl.store.runs import Run
from hitl.store.tables import run_times

BOUNDS = (0.1, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 1800.0, math.inf)
_RAISE = run_times.update().where(
    run_times.c.agent == sa.bindparam("of"),
    run_times.c.status == sa.bindparam("ended"),
    run_times.c.bucket == sa.bindparam("within"),
)
_RAISE = _RAISE.values(
    runs=run_times.c.runs + 1, seconds=run_times.c.seconds + sa.bindparam("took")
)


def add(tx: sa.Connection, run: Run, status: str) -> float:
    """Count a run that ends now, and return its seconds since it was queued."""
    seconds = max((now() - run.queued_at).total_seconds(), 0)
    bucket = next(number for number, bound in enumerate(BOUNDS) if seconds <= bound)
    given = {"of": run.agent, "ended": status, "within": bucket, "took": seconds}
    if not tx.execute(_RAISE, given).rowcount:
        row = {"agent": run.agent, "status": status, "bucket": bucket}
        lookups.add(tx, run_times, {**row, "runs": 1, "seconds": seconds})
    return seconds


def totals(tx: sa.Connection) -> Sequence[sa.Row[Any]]:
    """The runs and their seconds, by agent, status and position in `BOUNDS`."""
    return lookups.find(tx, run_times)
