"""Copies a SQLite desk while it is in use."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from hitl.errors import DeskError
from hitl.store.sqlite import Sqlite


def copy(database: Sqlite, target: Path) -> None:
    """Write one consistent moment of the database to a new file, whole or not at all."""
    if target.exists():
        raise DeskError(f"{target} exists already. Name a new file.")
    partial = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(0o600)
        with closing(database.connect()) as source, closing(sqlite3.connect(partial)) as duplicate:
            source.backup(duplicate)
            duplicate.execute("PRAGMA journal_mode=DELETE")  # so that the copy is one file
        partial.rename(target)
    except (OSError, sqlite3.Error) as error:
        if partial.exists():
            partial.unlink()
        raise DeskError(f"Cannot write the backup {target}: {error}") from error
