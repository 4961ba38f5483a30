"""Runs the campaign, prints its figures, and fails if the desk broke a promise."""

import argparse
import gc
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.faults import kills, races, tally
from benchmarks.faults.plain import Plain
from benchmarks.faults.trial import Opener
from benchmarks.faults.with_desk import WithDesk
from hitl.db.database import is_postgres

SYSTEMS = ["desk", "plain"]


def main() -> int:
    """Run the campaign, and return the exit status."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--kills", type=int, default=300)
    parser.add_argument("--races", type=int, default=1000, help="half threads, half processes")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=SYSTEMS, help="default: both")
    parser.add_argument("--database", help="the desk's; default: a new SQLite file")
    parser.add_argument("--servers", type=int, default=0, help="more processes on --database")
    parser.add_argument("--workers", type=int, default=0, help="more processes on --database")
    parser.add_argument("--skew", type=float, default=0, help="seconds that a clock may be wrong")
    parser.add_argument("--careless", action="store_true", help="mix in the careless agents")
    parser.add_argument("--keep", type=Path, help="a folder to leave ledgers and databases in")
    args = parser.parse_args()
    if args.keep and any(args.keep.glob("*")):
        parser.error("--keep needs an empty or new folder")
    if is_postgres(args.database or "") != bool(args.servers + args.workers):
        parser.error("a postgresql:// --database goes with --servers or --workers")
    gc.freeze()  # or each child's first collection copies all that the parent imported
    held = True
    with tempfile.TemporaryDirectory() as temporary:
        for name in [args.only] if args.only else SYSTEMS:
            folder = (args.keep or Path(temporary)).resolve() / name
            folder.mkdir(parents=True)
            held &= _campaign(name, folder, args)
    return 0 if held else 1


def _campaign(name: str, folder: Path, args: argparse.Namespace) -> bool:
    is_desk = name == "desk"
    careless = is_desk and args.careless
    desk = partial(WithDesk, skew=args.skew, with_careless=careless)
    system: Opener = desk if is_desk else Plain
    database = (is_desk and args.database) or str(folder / "campaign.db")
    where, half = (system, database, folder, args.seed), args.races // 2
    with ExitStack() as stack:
        trials, others = kills.run(*where, args.kills, careless), None
        if is_postgres(database):
            from benchmarks.faults.fleet import Fleet  # it needs the postgres extra

            fleet = Fleet(partial(desk, database), database, args.servers, args.workers, args.seed)
            others = stack.enter_context(fleet)
            trials = others.disturb(trials)
        columns = {"Kills": tally.of(f"{name}, kills", trials)}
        for part, count in (("Thread races", args.races - half), ("Process races", half)):
            trials = races.run(*where, count, careless, processes=part == "Process races")
            columns[part] = tally.of(f"{name}, {part.lower()}", trials)
    print(f"\n{name}, seed {args.seed}\n\n{tally.table(columns)}", flush=True)
    if others:
        faults = f"{others.kills.value} kills and {others.freezes.value} freezes"
        print(f"\nServers and workers that held a run got {faults} more.")
    if not is_desk:
        return True
    intact = tally.chain_holds(system, database)
    print("\nThe chain verifies." if intact else "\nThe chain is broken.", flush=True)
    return intact and not any(counts[f] for counts in columns.values() for f in tally.FAULTS)


if __name__ == "__main__":
    sys.exit(main())
