"""Runs the speed benchmarks, and prints their table."""

import argparse
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from benchmarks.speed import (
    click,
    crowd,
    explaining,
    gateway,
    idle,
    isolation,
    listing,
    locks,
    many_calls,
    memory,
    pages,
    resume,
    search,
    size,
    starting,
)
from benchmarks.speed.table import Row, progress, table

MEASURES: dict[str, Callable[[Path, bool], list[Row]]] = {
    "resume": resume.measure,
    "calls": many_calls.measure,
    "click": click.measure,
    "start": starting.measure,
    "conversation": pages.conversation,
    "explain": explaining.measure,
    "inbox": pages.inbox,
    "audit": pages.audit,
    "search": search.measure,
    "listing": listing.measure,
    "size": size.measure,
    "crowd": crowd.measure,
    "isolation": isolation.measure,
    "locks": locks.measure,
    "idle": idle.measure,
    "memory": memory.measure,
    "gateway": gateway.measure,
}


def main() -> int:
    """The exit status."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MEASURES))
    parser.add_argument("--quick", action="store_true", help="tiny sizes, which judge no goal")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in MEASURES]:
        parser.error(f"there is no measure {unknown[0]!r}. Choose from: {', '.join(MEASURES)}")
    # The caller's own settings could send notices or traces, or name a real database.
    for variable in [v for v in os.environ if v.startswith(("HITL_", "LANGSMITH_", "LANGCHAIN_"))]:
        del os.environ[variable]
    rows = [row for name in args.names or MEASURES for row in _run(name, args.quick)]
    print(table(rows, judged=not args.quick))
    return int(any(row.broken for row in rows))


def _run(name: str, quick: bool) -> list[Row]:
    progress(f"{name}...")
    began, own_main = time.monotonic(), sys.modules["__main__"]
    try:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            rows = MEASURES[name](Path(folder), quick)
    except Exception:  # the other measures' minutes are not thrown away
        traceback.print_exc()
        rows = [Row(f"`{name}` did not finish", broken=True)]
    # Streamlit's `AppTest` leaves its script in this place, where a spawned process would run it.
    sys.modules["__main__"] = own_main
    for row in rows:
        progress(f"  {row.measure}: {row.ours}, beside {row.beside or 'nothing'}")
    progress(f"{name} took {time.monotonic() - began:.0f} s")
    return rows


if __name__ == "__main__":
    sys.exit(main())
