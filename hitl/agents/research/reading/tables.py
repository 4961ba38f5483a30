"""Reads CSV and TSV as spreadsheets save them, and turns any table's rows into text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, repeat

from hitl import textfiles
from hitl.agents.research.reading.sections import ReadError, Section, capped, tidy
from hitl.i18n import _

_SEPARATORS = "\t;,|"
_SAMPLE = 200


def read_csv(data: bytes) -> Iterator[Section]:
    """Return a section for each row, under the number that a spreadsheet shows for it."""
    return capped(_sections(textfiles.decode(data)))


def table_text(rows: list[list[str]], *, headed: bool) -> str:
    """Return a table as text, with a paragraph for each row."""
    header, body = (rows[0], rows[1:]) if headed and len(rows) > 1 else ([], rows)
    spelled = capped(Section(_row_text(header, row), "") for row in body)
    return "\n\n".join(row.text for row in spelled)


def _sections(text: str) -> Iterator[Section]:
    # A table copied from a chat comes inside a Markdown fence.
    if fenced := re.fullmatch(r"\s*```\w*(\n.*\n)```\s*", text, re.DOTALL):
        text = fenced[1]
    if declared := re.match(r'\s*"?sep=(.)"?[,;\t ]*\n', text, re.IGNORECASE):
        text, separator = text[declared.end() :], declared[1]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(text, candidate))
    rows = _rows(text, separator)
    sample = list(islice(rows, _SAMPLE))
    start = _header_index([cells for _number, cells in sample])
    if start >= len(sample) - 1 or _is_data(sample[start][1]):
        start, header = len(sample), []
    else:
        header = sample.pop(start)[1]
    for index, (number, cells) in enumerate(chain(sample, rows)):
        if cells != header:
            place = _("row {number}", number=number)
            yield Section(_row_text(header if index >= start else [], cells), place)


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that are not empty, without the empty cells at their end."""
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        yield from io.StringIO(text)
        ended = True

    number = 0
    try:
        for number, row in enumerate(
            csv.reader(lines(), delimiter=separator, skipinitialspace=True), 1
        ):
            if ended:
                raise ReadError(_("a quote in row {number} is never closed", number=number))
            cells = [" ".join(tidy(cell).split()) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield number, cells
    except csv.Error:
        cause = _("row {number} has an unclosed quote or a very long cell", number=number + 1)
        raise ReadError(cause) from None


def _fit(text: str, separator: str) -> tuple[int, int]:
    """Return how many rows this separator cuts to the width of their header, and that width."""
    rows: list[list[str]] = []
    with suppress(ReadError):
        for _number, cells in islice(_rows(text, separator), _SAMPLE):
            rows.append(cells)
    start = _header_index(rows)
    width = len(rows[start]) if rows else 0
    fitting = sum(1 < len(row) <= width for row in rows[start:])
    # One row that fits is chance, unless every row below it is cut too.
    return (fitting, width) if fitting > 1 or all(len(r) > 1 for r in rows[start:]) else (0, 0)


def _header_index(rows: list[list[str]]) -> int:
    """Return the header's index, skipping titles and notes, which are narrower than the table."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    usual = max(widths, key=lambda width: (widths[width], width), default=1)
    wide = (
        i for i, row in enumerate(rows) if len(row) >= usual and sum(map(bool, row)) > usual / 2
    )
    index = next(wide, 0)
    # A header is narrower too when its last column has no name.
    if index and _is_data(rows[index]) and len(rows[index - 1]) > max(1, usual / 2):
        return index - 1
    return index


def _is_data(cells: list[str]) -> bool:
    """Return whether the row holds an amount, and so is no header. A year may head a column."""
    return any(re.fullmatch(r"(?!(19|20)\d\d$)[-+$€£¥]?\d[\d.,]*", cell) for cell in cells)


def _row_text(header: list[str], cells: list[str]) -> str:
    pairs = zip(chain(header, repeat("")), cells, strict=False)
    return "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)
