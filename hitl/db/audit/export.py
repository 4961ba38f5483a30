"""Exports the audit trail as JSON Lines or CSV, and reads an export back.

Every line or row is one record. Its `proof` says what was exported, and carries entries of the
hash chain, so that the file can be verified without the database.
"""

import base64
import csv
import io
import json
import math
import re
import tempfile
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from hitl import textfiles
from hitl.db import chain, records
from hitl.db.audit.replay import UNREADABLE, Facts, Replay
from hitl.db.columns import storable
from hitl.domain.records import Filter, Record
from hitl.domain.values import plain, same
from hitl.errors import DeskError
from hitl.textfiles import LineError

COLUMNS = (
    *("at", "by", "identity", "approvers", "agent", "kind", "name", "decision", "args"),
    *("edited_args", "message", "outcome", "result", "description", "asked_at", "thread_id"),
    *("review_id", "id", "starts", "asked_by", "edited_by", "warnings", "steps"),
)
_CELL_CHARACTERS = 32_000  # Excel spills a longer cell into the next rows
_BATCH = 500


def with_proof(tx: sa.Connection, wanted: Filter) -> Iterator[Facts]:
    """Yield the facts of each matching record, oldest first, with its `proof`."""
    given = {name: plain(value) for name, value in vars(wanted).items() if value is not None}
    (length, head), count = chain.last(tx), records.count(tx, wanted)
    found = records.stream(tx, wanted)
    if given:
        carried = _with_own_entries(tx, found)
    else:  # the whole chain is divided evenly among the records
        rows, share = chain.rows(tx), math.ceil(length / max(count, 1))
        carried = ((record, list(islice(rows, share))) for record in found)
    for record, own in carried:
        entries = [{"number": row.number, "hash": row.hash, "body": row.body} for row in own]
        proof = {"head": head, "records": count, "filter": given, "entries": entries}
        yield {**record.facts(), "starts": record.starts, "proof": proof}


def as_jsonl(found: Iterable[Facts]) -> Iterator[bytes]:
    """Yield one line for each record."""
    for facts in found:
        line = json.dumps(facts, ensure_ascii=False)
        for separator in "\u2028\u2029\x85":  # some readers split lines at these too
            line = line.replace(separator, f"\\u{ord(separator):04x}")
        yield (line + "\n").encode("utf-8", "backslashreplace")


def as_csv(found: Iterable[Facts]) -> Iterator[bytes]:
    """Yield a header and one row for each record. A byte-order mark tells Excel it is UTF-8.

    A long proof takes several columns. The header depends on the longest, so the rows wait in a
    temporary file.
    """
    width = len(COLUMNS) + 1
    with tempfile.TemporaryFile("w+", encoding="ascii") as rows:
        for facts in found:
            cells = [*(cell(facts[column]) for column in COLUMNS), *_pack(facts["proof"])]
            width = max(width, len(cells))
            print(json.dumps(cells), file=rows)
        more = [f"proof_{number}" for number in range(2, width - len(COLUMNS) + 1)]
        yield "\ufeff".encode() + _row([*COLUMNS, "proof", *more], width)
        rows.seek(0)
        yield from (_row(json.loads(line), width) for line in rows)


FORMATS: dict[str, Callable[[Iterable[Facts]], Iterator[bytes]]] = {
    "jsonl": as_jsonl,
    "csv": as_csv,
}


def cell(value: Any) -> str:
    """Return a value as text that fits in a cell, and that no spreadsheet runs as a formula."""
    if value is None:
        return ""
    text = _text(value)
    if len(text) > _CELL_CHARACTERS // 2 and len(text.encode("utf-16")) > _CELL_CHARACTERS * 2:
        # The chain sorts keys, and what is left must still be comparable with it.
        text = _text(value, sort_keys=True)[: _CELL_CHARACTERS // 2]
        text += "… (cut short; the JSON Lines export has it all)"
    start = unicodedata.normalize("NFKC", text[:200]).lstrip()
    risky = start.startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r", "\n"))
    return f"'{text}" if risky or (not start and text) else text


def unpack(cells: Iterable[str]) -> Any:
    """Return the proof that these cells of a CSV row hold."""
    packed = "".join(text.strip().removeprefix("z") for text in cells)
    return json.loads(zlib.decompress(base64.b64decode(packed)))


def _pack(proof: Facts) -> list[str]:
    """Return a proof as cells that no spreadsheet or change of encoding alters."""
    packed = base64.b64encode(zlib.compress(json.dumps(proof).encode())).decode()
    starts = range(0, len(packed), _CELL_CHARACTERS)
    # The letter keeps a cell from starting with a plus sign, or from being a number.
    return ["z" + packed[start : start + _CELL_CHARACTERS] for start in starts]


def _with_own_entries(
    tx: sa.Connection, found: Iterator[Record]
) -> Iterator[tuple[Record, list[chain.Row]]]:
    """Yield each record with the entries about it, and none about another thread."""
    while batch := list(islice(found, _BATCH)):
        rows = {row.number: row for row in chain.of_threads(tx, {r.thread_id for r in batch})}
        log = Replay(bool)
        for row in rows.values():
            with suppress(*UNREADABLE):  # verifying the export then finds the record unproven
                log.read({**json.loads(row.body), "number": row.number})
        for record in batch:
            known = log.records.get(record.id)
            yield record, [rows[number] for number in known.entries] if known else []


def _text(value: Any, sort_keys: bool = False) -> str:
    if isinstance(value, str):
        return storable(value)
    return storable(json.dumps(value, ensure_ascii=False, sort_keys=sort_keys))


def _row(cells: list[str], width: int) -> bytes:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells + [""] * (width - len(cells)))
    return line.getvalue().encode()


_JSON_START = re.compile(r'\s*[{\[]|(.*\n){1,5}\{"')  # a few lines may stand above it
_HEADER = re.compile(r"^.*\bproof\b.*$", re.MULTILINE | re.IGNORECASE)
_NO_PROOF = "there is no proof in it. Export the trail again, and keep every column"


@dataclass(frozen=True)
class Row:
    """One record of an export. The values of a CSV row are the texts of its cells."""

    line: int
    id: int
    values: Facts
    is_csv: bool

    def first_difference(self, logged: Facts, starts: int | None) -> str | None:
        """Return the name of the first fact that differs from what the chain says."""
        facts = {**logged, "starts": starts}
        del facts["events"]
        for name in COLUMNS if self.is_csv else facts:
            matches = _shows if self.is_csv else _agrees
            if name not in self.values or not matches(self.values[name], name, facts[name]):
                return name
        return None


@dataclass
class Export:
    """An export's records, the entries that they carry, and what it says of itself."""

    head: str = ""
    filter: Facts = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    entries: list[chain.Row] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # the columns that someone has added
    fault: str | None = None


def read(path: Path) -> Export:
    """Return the export in a file, or raise a `DeskError` that says why it is none."""
    with textfiles.opened(path) as text:
        is_csv = not _JSON_START.match(text)
        lines = list(_csv_rows(text) if is_csv else _json_rows(text))
    if not lines:
        raise DeskError(f"{path} holds no records, so there is nothing to verify.")
    found, entries, claims = Export(), set(), set()
    for line, values in lines:
        try:
            proof = unpack(values.pop("proof")) if is_csv else values.pop("proof")
            found.head, found.filter = proof["head"], dict(proof["filter"])
            claims.add(
                (found.head, json.dumps(found.filter, sort_keys=True), int(proof["records"]))
            )
            entries |= {chain.Row(int(e["number"]), e["body"], e["hash"]) for e in proof["entries"]}
            found.rows.append(Row(line, int(float(values["id"])), values, is_csv))
        except (*UNREADABLE, OverflowError, zlib.error):
            found.fault = f"Line {line} was added or changed: its id or its proof cannot be read."
            return found
    found.entries = sorted(entries, key=lambda entry: entry.number)
    names = {name for row in found.rows for name in row.values}
    found.unchecked = sorted(names - {*COLUMNS, "" if is_csv else "position"})
    if len(claims) > 1:
        found.fault = "Its records come from different exports."
    elif (count := claims.pop()[2]) != len(lines):
        found.fault = f"It was exported with {count} records, and now has {len(lines)}."
    return found


def _json_rows(text: str) -> Iterator[tuple[int, Facts]]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            values = json.loads(line, object_pairs_hook=_unique)
        except ValueError as error:
            cause = getattr(error, "msg", error)
            raise LineError(number, f"it is not one record in JSON ({cause})") from None
        if not isinstance(values, dict):
            raise LineError(number, "it is not one record in JSON")
        if "proof" not in values:
            raise LineError(number, _NO_PROOF)
        yield number, values


def _unique(pairs: list[tuple[str, Any]]) -> Facts:
    """Refuse a repeated key, since a reader might see the value that was not checked."""
    if len(values := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return values


def _csv_rows(text: str) -> Iterator[tuple[int, Facts]]:
    if not text.strip():
        return
    if not (header := _HEADER.search(text)):
        raise LineError(1, _NO_PROOF)
    above = text.count("\n", 0, header.start())
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    body = io.StringIO(text[header.start() :])
    reader = csv.reader(body, delimiter=max(",;\t|", key=header[0].count), skipinitialspace=True)
    names = ["_".join(name.lower().split()) for name in next(reader)]
    if wrong := [name for name in (*COLUMNS, "proof") if names.count(name) != 1]:
        raise LineError(above + 1, f"it must have exactly one column named “{wrong[0]}”")
    parts = ["proof", *(f"proof_{number}" for number in range(2, len(names)))]
    line = above + 2
    for cells in reader:
        if any(cell.strip() for cell in cells):
            values = dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
            proof = [values.pop(name) for name in parts if name in values]
            yield line, {**values, "proof": proof}
        line = above + reader.line_num + 1


def _shows(text: str, name: str, value: Any) -> bool:
    """Return whether a cell shows this fact. Line endings and outer spaces do not count."""
    if text.strip() == re.sub(r"\r+\n|\r", "\n", cell(value)).strip():
        return True
    try:
        shown = text if isinstance(value, str) else json.loads(text, object_pairs_hook=_unique)
    except UNREADABLE:
        return False
    return _agrees(shown, name, value)


def _agrees(shown: Any, name: str, value: Any) -> bool:
    """Return whether this is the same fact, though a program may have respelled it."""
    try:
        return same(_respelled(shown, name), _respelled(value, name))
    except (*UNREADABLE, OverflowError):
        return False


def _respelled(value: Any, name: str = "") -> Any:
    """Return a fact with 12 for 12.0, and with the desk's own times in UTC."""
    if name in ("at", "asked_at"):
        moment = datetime.fromisoformat(value)
        return moment.tzinfo and moment.astimezone(UTC).isoformat()
    if isinstance(value, list):
        return [_respelled(item, "step" if name == "steps" else "") for item in value]
    if isinstance(value, dict):
        return {k: _respelled(item, k if name == "step" else "") for k, item in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value
