"""Exports audit records as JSON Lines, or as CSV that is safe to open in Excel.

Every line or row is one record. Its `proof` says what was exported, and carries entries of the
hash chain, so that the file can be verified without the database.
"""

import base64
import csv
import io
import json
import math
import tempfile
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import sqlalchemy as sa

from hitl.db import chain, records
from hitl.db.audit.replay import UNREADABLE, Facts, Replay
from hitl.db.columns import storable
from hitl.domain.records import Filter, Record
from hitl.domain.values import plain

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
