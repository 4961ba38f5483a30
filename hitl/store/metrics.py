"""The numbers that an operator watches. Deleting threads never lowers the totals of runs."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from hitl.store import lookups, outbox, reviews, runs
from hitl.store.columns import now
from hitl.store.tables import run_times

_BOUNDS = (0.1, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 1800.0, math.inf)
_INCREMENT = run_times.update().where(
    run_times.c.agent == sa.bindparam("of"),
    run_times.c.status == sa.bindparam("ended"),
    run_times.c.bucket == sa.bindparam("within"),
)
_INCREMENT = _INCREMENT.values(
    runs=run_times.c.runs + 1, seconds=run_times.c.seconds + sa.bindparam("took")
)


def count_run(tx: sa.Connection, run: runs.Run, status: str) -> float:
    """Count a run that ends now, and return its seconds since it was queued."""
    seconds = max((now() - run.queued_at).total_seconds(), 0)
    bucket = next(number for number, bound in enumerate(_BOUNDS) if seconds <= bound)
    given = {"of": run.agent, "ended": status, "within": bucket, "took": seconds}
    if not tx.execute(_INCREMENT, given).rowcount:
        row = {"agent": run.agent, "status": status, "bucket": bucket}
        lookups.add(tx, run_times, {**row, "runs": 1, "seconds": seconds})
    return seconds


@dataclass(frozen=True)
class Metrics:
    """The state of the whole desk. It is read from the database, so all servers report the same."""

    open_reviews: int
    oldest_review_seconds: float
    unfinished_runs: Counter[str]  # by state
    unsent_notices: int
    run_times: Sequence[sa.Row[Any]]  # runs and seconds, by agent, status and bucket
    bucket_bounds: Sequence[float] = _BOUNDS


def read(tx: sa.Connection) -> Metrics:
    """Return the current counts of reviews, runs and notices."""
    oldest = next(reviews.in_inbox(tx), None)
    return Metrics(
        reviews.count_open(tx),
        (now() - oldest.opened_at).total_seconds() if oldest else 0,
        Counter(run.state for run in runs.unfinished(tx)),
        sum(count for _label, count, _problem in outbox.backlog(tx)),
        lookups.find(tx, run_times),
    )
