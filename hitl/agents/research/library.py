"""Decides which documents a job may search, and keeps their full-text index."""

import base64
import hashlib
import json
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path

from filelock import FileLock
from langchain_core.messages import BaseMessage

from hitl.agents.research import reading, splitting
from hitl.agents.research.job import Passage, Sources
from hitl.i18n import _, language
from hitl.settings import Settings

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


SAMPLES = Path(__file__).parent / "samples"
MOST_PASSAGES = 4
_MOST_NAMED = 20
_HEADING_BYTES = 60
_READER_VERSION = 3  # A new number has every document read again.


def attachments(messages: Sequence[BaseMessage]) -> dict[str, bytes]:
    """Return the conversation's files by name. A later one replaces an earlier one of its name."""
    found = {}
    for message in messages:
        for block in message.content if message.type == "human" else []:
            if not isinstance(block, dict):
                continue
            if block.get("type") == "text-plain" and "text" in block:
                # The mark keeps the reader from guessing the encoding a second time.
                data = block["text"].encode("utf-8-sig", "replace")
                found[block.get("title") or "attachment.txt"] = data
            elif "base64" in block:
                name = block.get("extras", {}).get("filename") or "attachment"
                found[name] = base64.b64decode(block["base64"])
    return found


def names(settings: Settings, attached: dict[str, bytes]) -> list[str]:
    """Return some of the documents' names for the planner, without opening any file."""
    folder = _folder(settings, attached)
    paths = islice(_files(folder, settings, []), _MOST_NAMED) if folder else []
    return [*attached, *(_printable(path.name) for path in paths)]


def update_index(settings: Settings, attached: dict[str, bytes]) -> Sources:
    """Index what is new or changed, and say what is left out."""
    # Only a conversation that holds these very bytes can come to these keys.
    own = {_key(name, hashlib.sha256(data).hexdigest()): name for name, data in attached.items()}
    closed: list[str] = []
    folder = _folder(settings, attached)
    with opened(settings.data_dir) as db:
        keys = _index_folder(db, folder, settings, closed) if folder else []
        for key, name in own.items():
            _add(db, key, "", name, partial(bytes, attached[name]))
        problems = list(db.problems(list(own)).values())
        problems += _shortened(settings, [*closed, *_documents_first(db.problems(keys))])
    if folder == SAMPLES:
        label = _("The sources are fictional sample documents. Attach your own to research them.")
        problems.insert(0, label)
    return Sources(keys=[*keys, *own], notes=problems)


def search(settings: Settings, keys: list[str], wanted: list[str], goal: str) -> list[Passage]:
    """Return the best passages for any of these wordings."""
    with opened(settings.data_dir) as db:
        if not any(map(splitting.terms, wanted)):
            return db.search(keys, goal, "", MOST_PASSAGES) or (
                [] if splitting.terms(goal) else db.openings(keys, MOST_PASSAGES)
            )
        context = " ".join([*wanted, goal])
        return interleaved([db.search(keys, one, context, MOST_PASSAGES) for one in wanted])


def interleaved(rankings: list[list[Passage]]) -> list[Passage]:
    """Merge the rankings by taking the best of each in rotation, with no text twice."""
    best = {p["text"]: p for row in zip_longest(*rankings) for p in row if p}
    return list(best.values())[:MOST_PASSAGES]


def _documents_first(problems: dict[str, str]) -> list[str]:
    """Order the problems so that unreadable documents come before files of other types."""
    order = sorted(problems, key=lambda name: (not name.lower().endswith(reading.SUFFIXES), name))
    return [problems[name] for name in order]


def _shortened(settings: Settings, problems: list[str]) -> list[str]:
    if (more := len(problems) - _MOST_NAMED) <= 0:
        return problems
    listed = settings.data_dir / "research-left-out.txt"
    listed.write_text("\n".join(problems), encoding="utf-8")
    rest = _(
        "And {count} more. {name} in the data folder names them all.",
        count=format(more, ","),
        name=listed.name,
    )
    return [*problems[:_MOST_NAMED], rest]


def _folder(settings: Settings, attached: dict[str, bytes]) -> Path | None:
    # Fiction must never be mixed with real sources.
    real = attached or settings.search_url or settings.search_tool
    return settings.documents or (None if real else SAMPLES)


def _index_folder(db: Index, folder: Path, settings: Settings, problems: list[str]) -> list[str]:
    keys = []
    group = f"{language()}:{folder}"
    for path in _files(folder, settings, problems):
        name = _printable(path.relative_to(folder).as_posix())
        try:
            stat = path.stat()
            key = _key(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            _add(db, key, group, name, partial(_contents, path))
        except OSError as error:
            problems.append(_("{name} cannot be opened: {cause}.", name=name, cause=_cause(error)))
        else:
            keys.append(key)
    db.keep_only(group, keys)
    return keys


def _files(folder: Path, settings: Settings, problems: list[str]) -> Iterator[Path]:
    def closed(error: OSError) -> None:
        name = _printable(Path(error.filename).name)
        problem = _("The folder {name} cannot be opened: {cause}.", name=name, cause=_cause(error))
        problems.append(problem)

    # The data directory holds the reports of other conversations.
    own = {settings.data_dir.resolve(), settings.files_dir.resolve()}
    for parent, folders, files in os.walk(folder, onerror=closed):
        folders[:] = sorted(
            name for name in folders if name[0] != "." and Path(parent, name).resolve() not in own
        )
        for name in sorted(files):
            if not name.startswith((".", "~$")) and (path := Path(parent, name)).is_file():
                yield path


def _cause(error: OSError) -> str:
    return _(str(error.strerror))


def _contents(path: Path) -> bytes:
    if reading.suffix_of(path.name) not in reading.SUFFIXES:
        return b""  # the reader refuses it by its name
    with path.open("rb") as file:
        return file.read(reading.MAX_BYTES + 1)  # enough for the reader to call it too large


def _add(db: Index, key: str, folder: str, name: str, load: Callable[[], bytes]) -> None:
    if db.has(key):
        return
    notes: list[str] = []
    try:
        sections = reading.read(name, load(), notes)
    except reading.Unreadable as error:
        db.add(key, folder, name, [], str(error))
    else:
        parts = [(section.place, section.text) for section in sections]
        is_plain = reading.suffix_of(name) == ".txt"
        db.add(key, folder, name, _joined(parts) if is_plain else parts, " ".join(notes))


def _joined(parts: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Join each heading of a plain text to the paragraph after it, which it would outrank alone."""
    joined: list[tuple[str, str]] = []
    for place, text in parts:
        if joined and len(joined[-1][1].encode()) < _HEADING_BYTES:
            joined[-1] = joined[-1][0], f"{joined[-1][1]} {text}"
        else:
            joined.append((place, text))
    return joined


def _key(*parts: str | int) -> str:
    """Return a document's key. Each language has its own, since places and notes are worded."""
    named = json.dumps([_READER_VERSION, language(), *parts])
    return hashlib.sha256(named.encode()).hexdigest()[:32]


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()
