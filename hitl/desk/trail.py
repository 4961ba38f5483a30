"""The audit trail, filtered and in pages."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median
from typing import Any, TypeVar

import sqlalchemy as sa

from hitl.db import chain, records, reviews
from hitl.db.audit.export import with_proof
from hitl.db.audit.verify import Verification, verify
from hitl.domain.events import Text
from hitl.domain.records import Filter, Record
from hitl.domain.review import StoredAction
from hitl.i18n import N_
from hitl.team import rights
from hitl.team.rights import Access

T = TypeVar("T")

MAX_CHARTED = 2000
_WAITS = {
    N_("Under 10 s"): 10,
    N_("Under 1 min"): 60,
    N_("Under 10 min"): 600,
    N_("Under 1 hour"): 3600,
    N_("Under 1 day"): 86400,
    N_("Longer"): float("inf"),
}


@dataclass(frozen=True)
class Statistics:
    """The newest records, counted for the charts."""

    decisions: Counter[tuple[str, str]]  # by the action's name and the decision's type
    waits: dict[str, int]  # by the untranslated label of a range, shortest first
    median_seconds: float


@dataclass(frozen=True)
class Trail:
    """Auditors may read all records. Anyone who may read a thread may read its records."""

    _access: Access

    def deciders(self) -> dict[str, Text]:
        """Return each person or rule that has had a part in a decision, by their stored name."""
        with self._read(Filter()) as tx:
            last = {record.by: record.stored("by") for record in records.one_of_each(tx, "person")}
            return {by: last.get(by, by) for by in sorted({*last, *chain.approvers(tx)})}

    def action_names(self) -> list[str]:
        """Return the names of the actions that occur in the trail."""
        with self._read(Filter()) as tx:
            return [record.name for record in records.one_of_each(tx, "name")]

    def page(
        self, wanted: Filter, limit: int, skip: int
    ) -> list[tuple[Record, StoredAction | None]]:
        """Return records, newest first, each with its action unless its thread was deleted."""
        with self._read(wanted) as tx:
            found = records.newest(tx, wanted, limit, skip)
            by_id = {r.id: r for r in reviews.several(tx, {record.review_id for record in found})}
        return [
            (r, by_id[r.review_id].actions[r.position] if r.review_id in by_id else None)
            for r in found
        ]

    def statistics(self, wanted: Filter) -> Statistics | None:
        """Count the newest `MAX_CHARTED` matching records, or return None if there are none."""
        with self._read(wanted) as tx:
            found = records.timings(tx, wanted, MAX_CHARTED)
        if not found:
            return None
        seconds = [waited for _name, _decision, waited in found]
        waits = Counter(next(wait for wait, most in _WAITS.items() if s < most) for s in seconds)
        decisions = Counter((name, decision) for name, decision, _waited in found)
        return Statistics(decisions, {wait: waits[wait] for wait in _WAITS}, median(seconds))

    def verify(self, earlier_head: str | None = None) -> Verification:
        """Check the whole trail, and that it still holds `earlier_head`."""
        with self._read(Filter()) as tx:
            return verify(tx, earlier_head)

    def changes(self, limit: int) -> list[dict[str, Any]]:
        """Return the newest entries that are not decisions, such as changes to rules or roles."""
        with self._read(Filter()) as tx:
            return chain.changes(tx, limit)

    def export(self, wanted: Filter) -> Iterator[Record]:
        """Yield every matching record, oldest first. A refusal is raised before iteration."""
        return self._stream(records.stream, wanted)

    def with_proof(self, wanted: Filter) -> Iterator[dict[str, Any]]:
        """Yield the same records as `export`, as an exported file holds them."""
        return self._stream(with_proof, wanted)

    def _stream(
        self, read: Callable[[sa.Connection, Filter], Iterator[T]], wanted: Filter
    ) -> Iterator[T]:
        def stream() -> Iterator[T]:
            with self._read(wanted) as tx:
                yield from read(tx, wanted)

        with self._read(wanted):
            return stream()

    @contextmanager
    def _read(self, wanted: Filter) -> Iterator[sa.Connection]:
        with self._access.read() as (tx, person):
            if wanted.thread_id is None:
                person.must_have("auditor")
            elif not (person.has("auditor") and records.in_trail(tx, wanted.thread_id)):
                rights.readable(tx, person, wanted.thread_id)
            yield tx
