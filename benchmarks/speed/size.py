"""How the database grows with the turns of one thread."""

import sqlite3
from contextlib import closing
from pathlib import Path

from benchmarks.speed.conversations import (
    DESK_FILE,
    PLAIN_FILE,
    Conversation,
    OnDesk,
    OnGraph,
    open_desk,
    open_plain,
)
from benchmarks.speed.table import Row, sizes


def measure(folder: Path, quick: bool) -> list[Row]:
    """Plain LangGraph grows with the square of the turns, so it stops early."""
    few, some, many = (2, 4, 6) if quick else (20, 50, 200)
    with open_desk(folder) as desk:
        ours = _growth(folder / DESK_FILE, OnDesk(desk), [few, some, many])
    with open_plain(folder) as graph:
        plain = _growth(folder / PLAIN_FILE, OnGraph(graph.invoke), [few, some])
    return [
        sizes(f"Database after {many} turns", ours[many], ours[few], f"after {few}", 15),
        *(
            sizes(f"Database after {turns} turns", ours[turns], size, "plain LangGraph", None)
            for turns, size in plain.items()
        ),
    ]


def _growth(database: Path, thread: Conversation, stops: list[int]) -> dict[int, int]:
    empty, grown = _bytes(database), {}
    for turns in stops:
        thread.grow(turns - thread.order)
        grown[turns] = _bytes(database) - empty
    return grown


def _bytes(database: Path) -> int:
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        busy, *_pages = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if busy:
        raise RuntimeError("The write-ahead log could not be emptied into the database.")
    return database.stat().st_size
