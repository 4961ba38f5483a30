"""`hitl audit`, `hitl backup` and `hitl prune`."""

import argparse
import sys
from contextlib import nullcontext
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import get_args

from hitl.accounts.admin import OPERATOR
from hitl.audit import export, verify
from hitl.cli import arguments
from hitl.domain.review import DECISION_TYPES
from hitl.errors import DeskError
from hitl.store import records
from hitl.store.maintenance import backup, pruning
from hitl.store.sqlite import Sqlite


def add_to(commands: arguments.Commands) -> None:
    """Add the commands."""
    audit = commands.add_parser("audit", help="verify or export the audit trail")
    below = audit.add_subparsers(required=True, metavar="COMMAND")

    check = below.add_parser("verify", help="check the hash chain, and print its head")
    check.add_argument("--head", help="a head printed earlier, to detect a cut tail")
    check.set_defaults(run=_verify)

    out = below.add_parser("export", help="write the records as JSON Lines or CSV")
    out.add_argument("--format", choices=export.FORMATS, help="default: by --output, else jsonl")
    out.add_argument("--output", "-o", type=Path, help="default: standard output")
    out.add_argument("--person")
    out.add_argument("--tool")
    out.add_argument("--decision", choices=DECISION_TYPES)
    out.add_argument("--outcome", choices=get_args(records.Outcome))
    for bound in ("--since", "--until"):
        out.add_argument(bound, type=date.fromisoformat, help="YYYY-MM-DD in UTC, inclusive")
    out.set_defaults(run=_export)

    copy = commands.add_parser("backup", help="copy a SQLite desk, also while it is in use")
    copy.add_argument("target", type=Path, metavar="FILE")
    copy.set_defaults(run=_backup)

    prune = commands.add_parser("prune", help="delete old conversations, and keep the audit trail")
    told = "days in which nothing has happened in them"
    prune.add_argument("--older-than", type=_days, required=True, metavar="DAYS", help=told)
    prune.add_argument("--dry-run", action="store_true", help="only count them")
    prune.set_defaults(run=_prune)
    for command in (check, out, copy, prune):
        arguments.add_database(command)


def _days(text: str) -> timedelta:
    if not text.isdecimal() or not 1 <= int(text) <= 36_500:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of days from 1 to 36500")
    return timedelta(int(text))


def _verify(args: argparse.Namespace) -> int:
    with arguments.existing_database(args) as database, database.read() as tx:
        finding = verify.verify(tx, args.head and args.head.strip().lower())
    if finding.fault:
        print(f"The audit trail does not verify. {finding.fault}")
        return 1
    print(f"The audit trail verifies: {finding.entries} entries.\nHead: {finding.head}")
    return 0


def _export(args: argparse.Namespace) -> None:
    by_suffix = "csv" if args.output and args.output.suffix.lower() == ".csv" else "jsonl"
    since = args.since and datetime.combine(args.since, time(), UTC)
    until = args.until and datetime.combine(args.until, time(), UTC) + timedelta(days=1)
    wanted = records.Filter(None, args.person, args.tool, args.decision, args.outcome, since, until)
    with arguments.existing_database(args) as database, database.read() as tx:
        if args.output and isinstance(database, Sqlite) and args.output.resolve() == database.path:
            raise DeskError("That would overwrite the database.")
        try:
            target = args.output.open("wb") if args.output else nullcontext(sys.stdout.buffer)
        except OSError as error:
            raise DeskError(f"Cannot write {args.output}: {error.strerror}.") from error
        with target as file:
            file.writelines(export.FORMATS[args.format or by_suffix](records.stream(tx, wanted)))


def _backup(args: argparse.Namespace) -> None:
    with arguments.existing_database(args) as database:
        if not isinstance(database, Sqlite):
            raise DeskError("This desk is on PostgreSQL. Back it up with pg_dump.")
        backup.copy(database, args.target)
    print(f"Copied the desk to {args.target}.")


def _prune(args: argparse.Namespace) -> None:
    before = datetime.now(UTC) - args.older_than
    with arguments.existing_database(args) as database:
        if args.dry_run:
            with database.read() as tx:
                print(f"Conversations that would be deleted: {len(pruning.deletable(tx, before))}")
        else:
            print(f"Conversations deleted: {pruning.prune(database, before, OPERATOR)}")
