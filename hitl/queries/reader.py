"""Reading the store as one person, whose rights are looked up afresh each time."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from hitl.accounts.rights import Person
from hitl.store.database import Database


class Reader:
    """`by` is None for the program that holds the desk, which may read everything."""

    def __init__(self, database: Database, by: str | None) -> None:
        self._database = database
        self._by = by

    @contextmanager
    def _read(self) -> Iterator[tuple[sa.Connection, Person]]:
        with self._database.read() as tx:
            yield tx, Person.named(tx, self._by)
