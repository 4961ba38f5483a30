"""The full-text index: SQLite FTS5, ranked by BM25. It is a cache, and may be deleted."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from hitl.agents.research import splitting
from hitl.agents.research.job import Passage

PASSAGE_BYTES = 600
_CANDIDATES = 200
_TABLES = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS documents (
        key TEXT PRIMARY KEY, folder TEXT, name TEXT, problem TEXT);
    CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, key TEXT, place TEXT, text TEXT);
    CREATE INDEX IF NOT EXISTS passages_key ON passages (key);
    CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(
        body, label, tokenize = 'porter unicode61 remove_diacritics 2');
"""
_AMONG = "IN (SELECT value FROM json_each(?))"


class Index:
    """Documents by key. A search sees only the keys that it is given."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def has(self, key: str) -> bool:
        """Return whether this version of a document was read, or tried."""
        return bool(self._db.execute("SELECT 1 FROM documents WHERE key = ?", [key]).fetchone())

    def add(
        self, key: str, folder: str, name: str, parts: Iterable[tuple[str, str]], problem: str = ""
    ) -> None:
        """Index a document's (place, text) parts, with a note on what could not be read."""
        rows = [
            (
                place,
                piece,
                splitting.indexed(piece),
                splitting.indexed(f"{Path(name).stem} {place}"),
            )
            for place, text in parts
            for piece in splitting.passages(text, PASSAGE_BYTES)
        ]
        with self._db as db:
            new = "INSERT OR IGNORE INTO documents VALUES (?, ?, ?, ?)"
            if not db.execute(new, [key, folder, name, problem]).rowcount:
                return  # another job was quicker
            for place, piece, body, label in rows:
                row = db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?)", [key, place, piece])
                db.execute(
                    "INSERT INTO terms (rowid, body, label) VALUES (?, ?, ?)",
                    [row.lastrowid, body, label],
                )

    def keep_only(self, folder: str, keys: Sequence[str]) -> None:
        """Forget the folder's files that have changed or gone."""
        stale = f"SELECT key FROM documents WHERE folder = ? AND key NOT {_AMONG}"
        with self._db as db:
            for statement in (
                f"terms WHERE rowid IN (SELECT id FROM passages WHERE key IN ({stale}))",
                f"passages WHERE key IN ({stale})",
                f"documents WHERE key IN ({stale})",
            ):
                db.execute(f"DELETE FROM {statement}", [folder, json.dumps(keys)])

    def problems(self, keys: Sequence[str]) -> dict[str, str]:
        """Return the note on each of these documents that was not read whole, by name."""
        query = f"SELECT name, problem FROM documents WHERE problem != '' AND key {_AMONG}"
        return dict(self._db.execute(query, [json.dumps(keys)]))

    def search(self, keys: Sequence[str], wanted: str, context: str, most: int) -> list[Passage]:
        """Return the passages that hold most of `wanted`. `context` only helps to rank them."""
        if not (terms := splitting.terms(wanted)):
            return []
        query = f"({_any(terms)}) AND ({_any([*terms, *splitting.terms(context)])})"
        ranked = [
            row
            for (row,) in self._db.execute(
                "SELECT id FROM terms CROSS JOIN passages ON id = terms.rowid "
                f"WHERE terms MATCH ? AND key {_AMONG} ORDER BY bm25(terms) LIMIT ?",
                [query, json.dumps(keys), _CANDIDATES],
            )
        ]
        matches: Counter[int] = Counter()
        for term in terms:
            rows = f"SELECT rowid FROM terms WHERE terms MATCH ? AND +rowid {_AMONG}"
            matches.update(r for (r,) in self._db.execute(rows, [_any([term]), json.dumps(ranked)]))
        # One shared word is chance, and a step must be able to find nothing.
        enough = min(len(terms) // 2 + 1, 3 + len(terms) // 8)
        fitting = sorted(
            (row for row in ranked if matches[row] >= enough), key=lambda r: -matches[r]
        )
        return self._passages(fitting, most)

    def openings(self, keys: Sequence[str], most: int) -> list[Passage]:
        """Return the first passages of the documents, for a step that names no subject."""
        query = (
            f"SELECT id FROM passages WHERE key {_AMONG} "
            "ORDER BY row_number() OVER (PARTITION BY key ORDER BY id), id DESC LIMIT ?"
        )
        return self._passages(
            [row for (row,) in self._db.execute(query, [json.dumps(keys), most])], most
        )

    def _passages(self, rows: list[int], most: int) -> list[Passage]:
        query = "SELECT name, place, text FROM passages JOIN documents USING (key) WHERE id = ?"
        found: dict[str, Passage] = {}  # by text, because folders hold copies
        for row in rows:
            for name, place, text in self._db.execute(query, [row]):
                found.setdefault(text, Passage(source=name, place=place, text=text))
        return list(found.values())[:most]


@contextmanager
def opened(data_dir: Path) -> Iterator[Index]:
    """Open the index in this data directory."""
    data_dir.mkdir(parents=True, exist_ok=True)
    path = data_dir / "research-index.db"
    # Two connections that both switch a new file to WAL do not wait for each other.
    with FileLock(f"{path}.lock"):
        connection = sqlite3.connect(path, timeout=60)
        connection.executescript(_TABLES)
    with closing(connection):
        yield Index(connection)


def _any(terms: Sequence[str]) -> str:
    return " OR ".join(f'"{term}"' for term in terms)
