"""A real PostgreSQL server of the tests' own, on a free loopback port."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from hitl.db import graph_state, open_database, tables
from tests.server import free_port


def programs():
    found = shutil.which("pg_ctl") or max(
        Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=""
    )
    return Path(found).parent if found else None


class PostgresServer:
    def __init__(self, folder=None):
        self.programs = Path(folder or programs())

    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        # PostgreSQL refuses to run as root.
        self.user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--auth=trust", "--username=desk", "--encoding=UTF8", "--no-sync")
        self.start()
        self._shared = self.new_database()
        open_database(self._shared).close()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "--options", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def emptied(self):
        """One database with a desk's tables and no rows, which is far quicker than a new one."""
        ours = [*reversed(tables.metadata.sorted_tables), *graph_state.metadata.sorted_tables]
        theirs = [f"procrastinate_{name}" for name in ("periodic_defers", "jobs", "workers")] + [
            "store"
        ]
        with psycopg.connect(self._shared) as connection:
            for name in [*(table.name for table in ours), *theirs]:
                connection.execute(f"DELETE FROM {name}")
            for name in ("hitl_records", "hitl_entries"):
                connection.execute(f"ALTER SEQUENCE {name}_id_seq RESTART")
        return self._shared

    def new_database(self, options=""):
        name = f"desk_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def url(self, name):
        return f"postgresql://desk@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *args):
        command = [self.programs / program, "--pgdata", self.folder / "data", *args]
        subprocess.run(command, check=True, capture_output=True, user=self.user, cwd=self.folder)
