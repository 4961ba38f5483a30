"""`hitl worker` and `hitl move`."""

import argparse
import signal
import threading
from contextlib import closing

from hitl import logs
from hitl.audit.verify import verify
from hitl.cli import arguments
from hitl.desk import Desk
from hitl.errors import DeskError
from hitl.runs import presence
from hitl.settings import Settings
from hitl.store.database import Database, is_postgres
from hitl.store.maintenance import moving
from hitl.store.sqlite import Sqlite


def add_to(commands: arguments.Commands) -> None:
    """Add the commands."""
    worker = commands.add_parser("worker", help="carry out runs, with no pages")
    arguments.add_agents(worker)
    worker.set_defaults(run=_work)

    move = commands.add_parser("move", help="copy a stopped SQLite desk to PostgreSQL")
    move.add_argument("url", metavar="URL", help="of an empty PostgreSQL database")
    arguments.add_database(move)
    move.set_defaults(run=_move)


def _work(args: argparse.Namespace) -> None:
    logs.set_up(Settings.load())
    ending = threading.Event()
    signal.signal(signal.SIGTERM, lambda number, frame: ending.set())
    with Desk.open(args.agents) as desk:
        print(f"Working for: {', '.join(desk.view.agents)}", flush=True)
        while not ending.wait(1):
            pass


def _move(args: argparse.Namespace) -> None:
    if not is_postgres(args.url):
        raise DeskError("Name the new database by its postgresql:// URL.")
    with arguments.existing_database(args) as old, closing(Database.open(args.url)) as new:
        if not isinstance(old, Sqlite):
            raise DeskError("This desk is on PostgreSQL already.")
        if presence.anyone_at(old.path):
            raise DeskError("The desk is in use. Stop its servers and workers first.")
        with old.read() as source:
            before = verify(source)
            with new.write() as target:
                count = moving.copy(source, target)
                if verify(target) != before:
                    raise DeskError("The copy's audit trail differs, so nothing was moved.")
    trail = before.fault or f"The audit trail verifies.\nHead: {before.head}"
    print(f"Moved {count} rows. {trail}\nNow set HITL_DATABASE to that URL.")
