"""Searching the arguments of many audit records, beside reading the records to do so."""

import random
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.speed.conversations import DESK_FILE, OnDesk, open_desk
from benchmarks.speed.sampling import by_turns, timed
from benchmarks.speed.table import Row, duration
from hitl.db import open_database, records, tables
from hitl.db.database import Database
from hitl.domain.records import Filter, search_text
from hitl.ui.audit.page import PAGE
from tests.postgres import PostgresServer, programs

GOAL = 10
_WORDS = ["parcel", "arrived", "late", "damaged", "customer", "asked", "refund", "invoice", "wrong"]
_OLDEST = "customer1@example.com"


def measure(folder: Path, quick: bool) -> list[Row]:
    """Only the oldest record matches, which is the slowest case."""
    size = 200 if quick else 100_000
    with open_desk(folder) as desk:
        OnDesk(desk).grow(1)
    with closing(open_database(folder / DESK_FILE)) as source, source.read() as tx:
        template = tx.execute(tables.records.select()).one()._asdict()
    rows = [_measure("SQLite", str(folder / "search.db"), template, size)]
    if programs():
        with PostgresServer() as server:
            rows.append(_measure("PostgreSQL", server.new_database(), template, size))
    return rows


def _measure(name: str, location: str, template: dict[str, object], size: int) -> Row:
    with closing(open_database(location)) as database:
        words = random.Random(0)
        for start in range(0, size, 200):
            rows = [_copy(template, number + 1, words) for number in range(start, start + 200)]
            with database.write(flush=False) as tx:
                tx.execute(tables.records.insert(), rows)
        [ours] = by_turns([partial(timed, partial(_search, database))], 5)
        plain = timed(partial(_read_all, database))
    return Row(
        f"Searching {size:,} records on {name}",
        duration(ours),
        f"{duration(plain)}, reading each",
        f"{plain / ours:.0f}× faster",
        f"at least {GOAL}× faster",
        plain / ours >= GOAL,
    )


def _copy(template: dict[str, object], number: int, words: random.Random) -> dict[str, object]:
    note = " ".join(words.choices(_WORDS, k=30))
    args = {"order": number, "to": f"customer{number}@example.com", "note": note}
    own = {"id": number, "review_id": str(number), "args": args, "search": search_text(args, [])}
    return {**template, **own}


def _search(database: Database) -> None:
    with database.read() as tx:
        if [r.id for r in records.newest(tx, Filter(search=_OLDEST), PAGE + 1)] != [1]:
            raise RuntimeError("The search did not find exactly the oldest record.")


def _read_all(database: Database) -> list[int]:
    with database.read() as tx:
        return [r.id for r in records.stream(tx, Filter()) if _OLDEST in str(r.args)]
