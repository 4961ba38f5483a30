"""The whole desk's health, read from the store so that every server tells the same."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from hitl.store import outbox, reviews, run_times, runs
from hitl.store.columns import now


@dataclass(frozen=True)
class Vitals:
    """What an operator watches."""

    waiting: int
    oldest_seconds: float
    unfinished: Counter[str]  # runs, by state
    unsent: int
    run_times: Sequence[sa.Row[Any]]

    @classmethod
    def read(cls, tx: sa.Connection) -> "Vitals":
        """As things stand."""
        oldest = next(reviews.oldest(tx), None)
        return cls(
            reviews.count_open(tx),
            (now() - oldest.opened_at).total_seconds() if oldest else 0,
            Counter(run.state for run in runs.unfinished(tx)),
            sum(count for _label, count, _problem in outbox.backlog(tx)),
            run_times.totals(tx),
        )
