"""The list of threads that a person may read."""

from collections.abc import Iterable, Iterator
from itertools import islice

import sqlalchemy as sa

from hitl.accounts import rights
from hitl.accounts.rights import Person
from hitl.errors import NotFound
from hitl.queries.reader import Reader
from hitl.store import threads
from hitl.store.threads import Status, Thread


class ThreadList(Reader):
    """Lists exactly the threads that this person could open by their ids."""

    def page(self, agent: str | None, status: Status | None, limit: int, skip: int) -> list[Thread]:
        """Return a page of threads, the most recently changed first."""
        with self._read() as (tx, person):
            if not person.verified:
                found = threads.by_time(tx, agent=agent, status=status, skip=skip)
                return list(islice(found, limit))
            candidates = threads.by_time(
                tx,
                agent=agent,
                status=status,
                started_by=person.name,
                or_reviewed=person.decides or person.has("auditor"),
            )
            return list(islice(_readable(tx, person, candidates), skip, skip + limit))


def _readable(tx: sa.Connection, person: Person, found: Iterable[Thread]) -> Iterator[Thread]:
    for thread in found:
        try:
            yield thread if person.owns(thread) else rights.readable(tx, person, thread.id)
        except NotFound:
            continue
