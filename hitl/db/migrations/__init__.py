"""Brings a database up to today's tables, with Alembic."""

import functools
import threading
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError

from hitl.errors import SetupError

VERSION_TABLE = "hitl_version"

# Alembic keeps the running migration in module globals.
_one_at_a_time = threading.Lock()


def upgrade(tx: sa.Connection, revision: str = "head") -> None:
    """Apply the missing migrations, inside the caller's transaction."""
    applied = MigrationContext.configure(tx, opts={"version_table": VERSION_TABLE})
    if applied.get_current_heads() == (_head(),):
        return
    config = Config(attributes={"connection": tx})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        with _one_at_a_time:
            command.upgrade(config, revision)
    except CommandError as error:
        raise SetupError(
            "This database was written by a newer Approval Desk. Upgrade to open it."
        ) from error


@functools.cache
def _head() -> str | None:
    return ScriptDirectory(Path(__file__).parent).get_current_head()
