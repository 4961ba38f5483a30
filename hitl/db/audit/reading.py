"""Reads an export of the audit trail back, also after a spreadsheet or an editor has saved it."""

import csv
import io
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hitl import textfiles
from hitl.db import chain
from hitl.db.audit import export
from hitl.db.audit.replay import UNREADABLE, Facts
from hitl.domain.values import same
from hitl.errors import DeskError
from hitl.textfiles import LineError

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
        for name in export.COLUMNS if self.is_csv else facts:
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
            proof = export.unpack(values.pop("proof")) if is_csv else values.pop("proof")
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
    found.unchecked = sorted(names - {*export.COLUMNS, "" if is_csv else "position"})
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
    if wrong := [name for name in (*export.COLUMNS, "proof") if names.count(name) != 1]:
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
    if text.strip() == re.sub(r"\r+\n|\r", "\n", export.cell(value)).strip():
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
