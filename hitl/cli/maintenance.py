"""`hitl backup`, `hitl prune` and `hitl move`: looking after the database."""

import argparse
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hitl.cli import arguments
from hitl.db import maintenance, open_database
from hitl.db.audit.verify import verify
from hitl.db.database import is_postgres
from hitl.db.sqlite import Sqlite
from hitl.errors import DeskError
from hitl.runs import presence
from hitl.team.admin import OPERATOR


def add_backup(command: argparse.ArgumentParser) -> None:
    command.add_argument("target", type=Path, metavar="FILE")
    arguments.add_database(command)
    command.set_defaults(run=_backup)


def add_prune(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--older-than",
        type=arguments.whole_number("a number of days from 1 to 36500", 1, 36_500),
        required=True,
        metavar="DAYS",
        help="days in which nothing has happened in them",
    )
    command.add_argument("--dry-run", action="store_true", help="only count them")
    arguments.add_database(command)
    command.set_defaults(run=_prune)


def add_move(command: argparse.ArgumentParser) -> None:
    command.add_argument("url", metavar="URL", help="of an empty PostgreSQL database")
    arguments.add_database(command)
    command.set_defaults(run=_move)


def _backup(args: argparse.Namespace) -> None:
    with arguments.open_database(args) as database:
        if not isinstance(database, Sqlite):
            raise DeskError("This desk is on PostgreSQL. Back it up with pg_dump.")
        maintenance.back_up(database, args.target)
    print(f"Copied the desk to {args.target}.")


def _prune(args: argparse.Namespace) -> None:
    before = datetime.now(UTC) - timedelta(args.older_than)
    with arguments.open_database(args) as database:
        if args.dry_run:
            with database.read() as tx:
                count = len(maintenance.deletable(tx, before))
            print(f"Conversations that would be deleted: {count}")
        else:
            print(f"Conversations deleted: {maintenance.prune(database, before, OPERATOR)}")


def _move(args: argparse.Namespace) -> None:
    if not is_postgres(args.url):
        raise DeskError("Name the new database by its postgresql:// URL.")
    with arguments.open_database(args) as old, closing(open_database(args.url)) as new:
        if not isinstance(old, Sqlite):
            raise DeskError("This desk is on PostgreSQL already.")
        if presence.anyone_at(old.path):
            raise DeskError("The desk is in use. Stop its servers and workers first.")
        with old.read() as source:
            before = verify(source)
            with new.write() as target:
                count = maintenance.copy_to_postgres(source, target)
                if verify(target) != before:
                    raise DeskError("The copy's audit trail differs, so nothing was moved.")
    trail = before.fault or f"The audit trail verifies.\nHead: {before.head}"
    print(f"Moved {count} rows. {trail}\nNow set HITL_DATABASE to that URL.")
