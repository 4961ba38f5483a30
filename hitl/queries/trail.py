"""The audit trail, for auditors. One thread's part of it is for all who may read that thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from hitl.accounts import rights
from hitl.domain.review import Action
from hitl.queries.reader import Reader
from hitl.store import chain, records, reviews
from hitl.store.records import Filter, Record


class Trail(Reader):
    """Paged and filtered records."""

    def kinds(self) -> tuple[list[str], list[str]]:
        """The people, and the names of the actions, in the trail."""
        with self._allowed(Filter()) as tx:
            return records.distinct(tx, "person"), records.distinct(tx, "name")

    def page(self, wanted: Filter, limit: int, skip: int) -> list[tuple[Record, Action | None]]:
        """A page of records, newest first, each with its action unless the thread is deleted."""
        with self._allowed(wanted) as tx:
            found = records.newest(tx, wanted, limit, skip)
            asked = {r.id: r for r in reviews.several(tx, {record.review_id for record in found})}
        return [
            (r, asked[r.review_id].actions[r.position] if r.review_id in asked else None)
            for r in found
        ]

    def timings(self, wanted: Filter, limit: int) -> list[tuple[str, str, float]]:
        """The name, decision and seconds to decide of the newest records."""
        with self._allowed(wanted) as tx:
            return records.timings(tx, wanted, limit)

    def changes(self, limit: int) -> list[dict[str, Any]]:
        """The newest entries of the log that are no decisions: rules, roles and the like."""
        with self._allowed(Filter()) as tx:
            return chain.changes(tx, limit)

    def export(self, wanted: Filter) -> Iterator[Record]:
        """Every matching record, oldest first. A refusal comes at once, not at the first record."""

        def stream() -> Iterator[Record]:
            with self._allowed(wanted) as tx:
                yield from records.stream(tx, wanted)

        with self._allowed(wanted):
            return stream()

    @contextmanager
    def _allowed(self, wanted: Filter) -> Iterator[sa.Connection]:
        with self._read() as (tx, person):
            if wanted.thread_id is None:
                person.must_have("auditor")
            elif not (person.has("auditor") and records.in_trail(tx, wanted.thread_id)):
                rights.readable(tx, person, wanted.thread_id)
            yield tx
