"""Exports audit records as JSON Lines, or as CSV that is safe to open in Excel."""

import csv
import io
import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from hitl.domain.records import Record

COLUMNS = (
    *("at", "by", "identity", "approvers", "agent", "kind", "name", "decision", "args"),
    *("edited_args", "message", "outcome", "result", "description", "asked_at", "thread_id"),
    *("review_id", "id", "starts"),
)
_CELL_CHARACTERS = 32_000  # Excel spills a longer cell into the next rows


def as_jsonl(found: Iterable[Record]) -> Iterator[bytes]:
    """Yield one line for each record."""
    for record in found:
        line = json.dumps(_facts(record), ensure_ascii=False)
        for separator in "\u2028\u2029\x85":  # some readers split lines at these too
            line = line.replace(separator, f"\\u{ord(separator):04x}")
        yield _encoded(line + "\n")


def as_csv(found: Iterable[Record]) -> Iterator[bytes]:
    """Yield a header and one row for each record. A byte-order mark tells Excel it is UTF-8."""
    yield _encoded("\ufeff" + _row(COLUMNS))
    for record in found:
        facts = _facts(record)
        yield _encoded(_row(_cell(facts[column]) for column in COLUMNS))


FORMATS: dict[str, Callable[[Iterable[Record]], Iterator[bytes]]] = {
    "jsonl": as_jsonl,
    "csv": as_csv,
}


def _facts(record: Record) -> dict[str, Any]:
    return {**record.facts(), "starts": record.starts}


def _row(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)
    return line.getvalue()


def _cell(value: Any) -> str:
    """Return a value as text that fits in a cell, and that no spreadsheet runs as a formula."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if (
        len(text) > _CELL_CHARACTERS // 2
        and len(text.encode("utf-16", "replace")) > _CELL_CHARACTERS * 2
    ):
        text = text[: _CELL_CHARACTERS // 2] + "… (cut short; the JSON Lines export has it all)"
    start = unicodedata.normalize("NFKC", text[:200]).lstrip()
    risky = start.startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r", "\n"))
    return f"'{text}" if risky or (not start and text) else text


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")
