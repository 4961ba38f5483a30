"""The numbers that an operator watches. Deleting threads never lowers the totals of runs."""

import functools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from hitl.db import lookups, outbox, reviews, runs
from hitl.db.columns import now
from hitl.db.database import before_commit
from hitl.db.tables import run_times

_BOUNDS = (0.1, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 1800.0, math.inf)


def count_run(tx: sa.Connection, run: runs.Run, status: str) -> float:
    """Count a run that ends now, and return its seconds since it was queued."""
    seconds = max((now() - run.queued_at).total_seconds(), 0)
    bucket = next(number for number, bound in enumerate(_BOUNDS) if seconds <= bound)
    row = {"agent": run.agent, "status": status, "bucket": bucket, "runs": 1, "seconds": seconds}
    before_commit(tx, lambda: tx.execute(_increment(tx.dialect.name), row))
    return seconds


@functools.cache
def _increment(dialect: str) -> sa.Insert:
    new = postgresql.insert(run_times) if dialect == "postgresql" else sqlite.insert(run_times)
    sums = {name: run_times.c[name] + new.excluded[name] for name in ("runs", "seconds")}
    return new.on_conflict_do_update(index_elements=list(run_times.primary_key), set_=sums)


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
