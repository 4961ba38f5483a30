"""A real PostgreSQL server of the tests' own, on a free loopback port."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from hitl.store.database import Database
from tests.server import free_port


def programs():
    found = shutil.which("pg_ctl") or max(
        Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=""
    )
    return Path(found).parent if found else None


class PostgresServer:
    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        # PostgreSQL refuses to run as root.
        self.user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--auth=trust", "--username=desk", "--encoding=UTF8", "--no-sync")
        self.start()
        Database.open(self.url("template1")).close()  # which each new database is a copy of
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "--options", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self, empty=False):
        name = f"desk_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE template{0 if empty else 1}")
        return self.url(name)

    def url(self, name):
        return f"postgresql://desk@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *args):
        command = [programs() / program, "--pgdata", self.folder / "data", *args]
        subprocess.run(command, check=True, capture_output=True, user=self.user, cwd=self.folder)
