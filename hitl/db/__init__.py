"""The desk's tables, their migrations, and the queries on them.

A query takes the connection of a transaction that its caller opened with `Database`.
"""

from pathlib import Path

from hitl.db.database import Database, is_postgres
from hitl.db.sqlite import Sqlite
from hitl.errors import SetupError


def open_database(location: str | Path, *, create: bool = True) -> Database:
    """Open a SQLite file or a PostgreSQL database, and bring its tables up to date.

    Without `create`, a location that holds no desk is an error, so a typing mistake shows.
    """
    if not is_postgres(location):
        return Sqlite(location, create)
    try:
        from hitl.db.postgres import Postgres  # its libraries are optional
    except ImportError as error:
        raise SetupError(
            'PostgreSQL needs hitl-desk[postgres]. In a checkout: pip install ".[postgres]"'
        ) from error
    return Postgres(str(location), create)
