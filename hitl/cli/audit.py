"""`hitl audit`: verifying and exporting the audit trail."""

import argparse
import json
import sys
from contextlib import nullcontext
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import get_args

from hitl.cli import arguments
from hitl.db.audit import export, verify
from hitl.db.sqlite import Sqlite
from hitl.domain.decisions import DECISION_TYPES
from hitl.domain.records import Filter, Outcome
from hitl.errors import DeskError

_FILTERED = (
    "A filtered export lacks the entries between its own. So it cannot prove that no record or\n"
    "later outcome was left out, or that a record was not rewritten along with its entries.\n"
    "To prove that, verify an export of the whole trail against a head from the desk."
)


def add_audit(audit: argparse.ArgumentParser) -> None:
    subcommands = audit.add_subparsers(required=True, metavar="COMMAND")

    check = subcommands.add_parser("verify", help="check the hash chain, and print its head")
    check.add_argument("file", nargs="?", type=Path, help="an export; default: the database")
    check.add_argument("--head", help="a head printed earlier, to detect a cut tail")
    check.set_defaults(run=_verify)
    arguments.add_database(check)

    out = subcommands.add_parser("export", help="write the records as JSON Lines or CSV")
    out.add_argument("--format", choices=export.FORMATS, help="default: by --output, else jsonl")
    out.add_argument("--output", "-o", type=Path, help="default: standard output")
    out.add_argument("--search", metavar="TEXT", help="text that occurs in the arguments")
    out.add_argument("--person")
    out.add_argument("--tool")
    out.add_argument("--decision", choices=DECISION_TYPES)
    out.add_argument("--outcome", choices=get_args(Outcome))
    for bound in ("--since", "--until"):
        out.add_argument(bound, type=date.fromisoformat, help="YYYY-MM-DD in UTC, inclusive")
    out.set_defaults(run=_export)
    arguments.add_database(out)


def _verify(args: argparse.Namespace) -> int:
    if args.file:
        return _verify_file(args)
    with arguments.open_database(args) as database, database.read() as tx:
        finding = verify.verify(tx, args.head)
    if finding.fault:
        print(f"The audit trail does not verify. {finding.fault}")
        return 1
    print(f"The audit trail verifies: {finding.entries} entries.\nHead: {finding.head}")
    return 0


def _verify_file(args: argparse.Namespace) -> int:
    if args.database:
        raise DeskError("Name an export or a database, and not both.")
    found, finding = verify.verify_file(args.file, args.head)
    if finding.fault:
        print(f"The export does not verify. {finding.fault}")
        return 1
    if found.unchecked:
        print(f"These were added after the export, and are not checked: {found.unchecked}")
    counts = f"{len(found.rows)} records, {finding.entries} entries"
    if found.filter:
        given = json.dumps(found.filter, ensure_ascii=False)
        print(f"The records agree with their log entries: {counts}.\nFilter: {given}\n{_FILTERED}")
        return 0
    print(f"The export verifies: {counts}.")
    if not args.head:
        print("To prove that it is the desk's own trail, compare its head with the desk's.")
    print(f"Head: {finding.head}")
    return 0


def _export(args: argparse.Namespace) -> None:
    by_suffix = "csv" if args.output and args.output.suffix.lower() == ".csv" else "jsonl"
    since = args.since and datetime.combine(args.since, time(), UTC)
    until = None
    if args.until not in (None, date.max):  # no day follows that one
        until = datetime.combine(args.until + timedelta(days=1), time(), UTC)
    exact = args.person, args.tool, args.decision, args.outcome
    wanted = Filter(None, *exact, since, until, args.search)
    with arguments.open_database(args) as database, database.read() as tx:
        if args.output and isinstance(database, Sqlite) and args.output.resolve() == database.path:
            raise DeskError("That would overwrite the database.")
        try:
            target = args.output.open("wb") if args.output else nullcontext(sys.stdout.buffer)
        except OSError as error:
            raise DeskError(f"Cannot write {args.output}: {error.strerror}.") from error
        with target as file:
            file.writelines(export.FORMATS[args.format or by_suffix](export.with_proof(tx, wanted)))
