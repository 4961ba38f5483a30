"""The sample orders and customers, in a small SQLite file that threads and processes share."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from langchain_core.tools import ToolException

from hitl.i18n import _
from hitl.settings import Settings

FILE_NAME = "office-samples.db"

# One list of statements for each `PRAGMA user_version`. Money is in whole cents.
_VERSIONS = [
    [
        "CREATE TABLE customers (number INTEGER PRIMARY KEY, name TEXT NOT NULL, "
        "email TEXT NOT NULL)",
        "CREATE TABLE orders (number INTEGER PRIMARY KEY, item TEXT NOT NULL, "
        "customer INTEGER REFERENCES customers ON DELETE SET NULL, paid INTEGER NOT NULL, "
        "refunded INTEGER NOT NULL DEFAULT 0 CHECK (refunded BETWEEN 0 AND paid))",
        "INSERT INTO customers VALUES (1, 'Kim Lee', 'kim@example.com'), "
        "(2, 'Sam Rivera', 'sam@example.com'), (3, '王芳', 'wang.fang@example.com'), "
        "(4, 'Priya Nair', 'priya@example.com')",
        "INSERT INTO orders (number, item, customer, paid) VALUES (1042, 'desk lamp', 1, 8000), "
        "(1043, 'notebooks', 2, 3550), (1044, 'office chair', 3, 24999), "
        "(1045, 'standing desks', 4, 120000)",
    ],
]


@contextmanager
def transaction(settings: Settings) -> Iterator[sqlite3.Connection]:
    """Open the samples, locked against all other users. An exception undoes every change."""
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True)
        path = settings.data_dir / FILE_NAME
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as database:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("BEGIN IMMEDIATE")
            _upgrade(database)
            yield database
            database.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise ToolException(
            _("The sample records are not available: {cause}.", cause=reason)
        ) from error


def _upgrade(database: sqlite3.Connection) -> None:
    [version] = database.execute("PRAGMA user_version").fetchone()
    if version > len(_VERSIONS):
        raise ToolException(_("The sample records belong to a newer version of Approval Desk."))
    for number, statements in enumerate(_VERSIONS[version:], start=version + 1):
        for statement in statements:
            database.execute(statement)
        database.execute(f"PRAGMA user_version = {number}")
