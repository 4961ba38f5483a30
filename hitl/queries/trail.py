"""The audit trail, filtered and in pages."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from hitl.accounts import rights
from hitl.accounts.rights import Access
from hitl.domain.records import Filter, Record
from hitl.domain.review import StoredAction
from hitl.store import chain, records, reviews


@dataclass(frozen=True)
class Trail:
    """Auditors may read all records. Anyone who may read a thread may read its records."""

    _access: Access

    def kinds(self) -> tuple[list[str], list[str]]:
        """Return the people and the action names that occur in the trail."""
        with self._read(Filter()) as tx:
            return records.distinct(tx, "person"), records.distinct(tx, "name")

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

    def timings(self, wanted: Filter, limit: int) -> list[tuple[str, str, float]]:
        """Return the name, the decision and the seconds until it, for the newest records."""
        with self._read(wanted) as tx:
            return records.timings(tx, wanted, limit)

    def changes(self, limit: int) -> list[dict[str, Any]]:
        """Return the newest entries that are not decisions, such as changes to rules or roles."""
        with self._read(Filter()) as tx:
            return chain.changes(tx, limit)

    def export(self, wanted: Filter) -> Iterator[Record]:
        """Yield every matching record, oldest first. A refusal is raised before iteration."""

        def stream() -> Iterator[Record]:
            with self._read(wanted) as tx:
                yield from records.stream(tx, wanted)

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
