import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from hitl import DeskError
from hitl.db import migrations, open_database, tables

pytestmark = pytest.mark.both_databases


def is_ours(name, kind, parents):
    return kind != "table" or name.startswith("hitl_")


def test_the_migrations_make_todays_tables(database):
    with closing(open_database(database)) as db, db.read() as tx:
        options = {"version_table": migrations.VERSION_TABLE, "include_name": is_ours}
        context = MigrationContext.configure(tx, opts=options)
        assert compare_metadata(context, tables.metadata) == []


def test_a_database_from_a_newer_release_is_refused(tmp_path):
    open_database(tmp_path / "desk.db").close()
    with closing(sqlite3.connect(tmp_path / "desk.db")) as raw, raw:
        raw.execute("UPDATE hitl_version SET version_num = '999'")
    with pytest.raises(DeskError, match="newer Approval Desk"):
        open_database(tmp_path / "desk.db")


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("my notes " * 100)
    with pytest.raises(DeskError, match=r"notes\.txt: file is not a database"):
        open_database(path)
    assert path.read_text() == "my notes " * 100
