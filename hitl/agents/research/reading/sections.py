"""The sections that every reader returns, their limits, and tables as sections."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import NamedTuple

from hitl import textfiles
from hitl.i18n import _

MAX_BYTES = 20 * 2**20
MAX_CHARACTERS = 20_000_000
_LONGEST_PLACE = 80
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_HIDDEN = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\ufeff\ud800-\udfff]")
# PDFs hold "fi" as one ligature, and some Chinese characters as look-alike radicals.
_LOOK_ALIKE = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")


@dataclass(frozen=True)
class Section:
    """A stretch of a document, and where a person finds it: "page 3", a heading, "row 12"."""

    text: str
    place: str


class Unreadable(Exception):
    """A file cannot be read. The text is one sentence that names the file and the cause."""


class ReadError(Exception):
    """The cause of a failure, raised by a reader, which does not know the file's name."""


class Paragraph(NamedTuple):
    """A piece of a document that has headings."""

    text: str
    is_heading: bool = False


def tidy(text: str) -> str:
    """Remove invisible characters and normalise the rest, so that a search can match the text."""
    text = _HIDDEN.sub("", re.sub("[\xa0\u202f]", " ", _COLOUR.sub("", text)))
    text = _LOOK_ALIKE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = "\n".join(line.rstrip() for line in text.splitlines())
    return unicodedata.normalize("NFC", re.sub(r"\n{3,}", "\n\n", text).strip())


def capped(sections: Iterable[Section]) -> Iterator[Section]:
    """Yield the sections, and stop with an error if they hold too much text in all."""
    total = 0
    for section in sections:
        if (total := total + len(section.text)) > MAX_CHARACTERS:
            raise ReadError(
                _("it holds more than {count} characters", count=format(MAX_CHARACTERS, ","))
            )
        yield section


def by_heading(paragraphs: Iterable[Paragraph]) -> Iterator[Section]:
    """Yield one section for each heading. A heading with nothing under it is its own text."""
    groups: list[tuple[str, list[str]]] = [("", [])]
    for text, is_heading in paragraphs:
        if not (text := tidy(text)):
            continue
        if is_heading:
            groups.append((" ".join(text.split()), []))
        else:
            groups[-1][1].append(text)
    for heading, body in groups:
        long = len(heading) > _LONGEST_PLACE
        place = f"{heading[:_LONGEST_PLACE]}…" if long else heading or _("start")
        yield Section("\n\n".join([heading, *body] if long or not body else body), place)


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
