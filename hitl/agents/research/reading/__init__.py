"""Reads a document into sections of text that a citation can point to."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import PurePath

from hitl import textfiles
from hitl.agents.research.reading.markup import read_html, read_markdown
from hitl.agents.research.reading.sections import (
    MAX_BYTES,
    ReadError,
    Section,
    Unreadable,
    capped,
    read_csv,
    tidy,
)
from hitl.agents.research.reading.word import read_word
from hitl.i18n import _

__all__ = ["MAX_BYTES", "SUFFIXES", "Section", "Unreadable", "read", "suffix_of"]


def read(name: str, data: bytes, notes: list[str] | None = None) -> list[Section]:
    """Return the file's sections in order, at least one. The name's suffix picks the format.

    If pages of a PDF are skipped, a sentence that names them is added to `notes`.
    """
    suffix = suffix_of(name)
    try:
        found = _sections(suffix, data)
    except ReadError as error:
        raise Unreadable(_("{name} cannot be read: {cause}.", name=name, cause=error)) from None
    skipped = [number for number, section in enumerate(found, 1) if not section.text]
    if skipped and suffix == ".pdf" and notes is not None:
        note = _("{name} has scanned or blank pages, which were skipped: {pages}.")
        notes.append(note.format(name=name, pages=_ranges(skipped)))
    return [section for section in found if section.text]


def suffix_of(name: str) -> str:
    """Return the name's suffix, or ".txt" for a name such as README or Apache-2.0."""
    suffix = PurePath(name).suffix.lower()
    return suffix if any(map(str.isalpha, suffix)) else ".txt"


def _ranges(numbers: list[int]) -> str:
    """Return rising numbers in the form "2, 5–7"."""
    grouped = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = ([n for _index, n in run] for _offset, run in grouped)
    return ", ".join(f"{run[0]}–{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def _sections(suffix: str, data: bytes) -> list[Section]:
    if suffix == ".doc":
        raise ReadError(_("it is in the old Word format, so save it as .docx"))
    if suffix not in _READERS:
        raise ReadError(_("it is not a PDF, Word, Markdown, text, HTML or CSV file"))
    if len(data) > MAX_BYTES:
        raise ReadError(_("it is larger than {size} MB", size=MAX_BYTES // 2**20))
    if not data:
        raise ReadError(_("it is empty"))
    try:
        found = [Section(tidy(s.text), tidy(s.place)) for s in _READERS[suffix](data)]
    except ReadError:
        raise
    except textfiles.NotText:
        raise ReadError(_("it is not text in a known encoding, so save it as UTF-8")) from None
    except Exception as error:
        # On a damaged file the parsers raise nearly every built-in exception.
        cause = _("it is damaged, or it is not really a {suffix} file", suffix=suffix)
        raise ReadError(cause) from error
    if not any(section.text for section in found):
        raise ReadError(_("it has no text"))
    return found


def read_plain(data: bytes) -> Iterator[Section]:
    """Yield a section for each paragraph. Lines are not counted, since editors wrap them."""
    for number, text in enumerate(tidy(textfiles.decode(data)).split("\n\n"), 1):
        yield Section(text, _("paragraph {number}", number=number))


_MOST_PAGES = 2_000
_CHINESE = "[\u3001-\u9fff\uff00-\uffef]"
_WRAP = re.compile(f"(?<=.{{19}}{_CHINESE})(?<![。！？：])\n(?={_CHINESE})")


def read_pdf(data: bytes) -> list[Section]:
    """Return the text layer of each page."""
    from pypdf import PdfReader  # It is slow to load, and most jobs read no PDF.
    from pypdf.errors import LimitReachedError

    try:
        reader = PdfReader(io.BytesIO(data))
        # A file that only forbids printing or editing opens with the empty password.
        if reader.is_encrypted and not reader.decrypt(""):
            raise ReadError(_("it is protected by a password"))
        if len(reader.pages) > _MOST_PAGES:
            raise ReadError(_("it has more than {count} pages", count=format(_MOST_PAGES, ",")))
        pages = (
            Section(_unwrapped(page.extract_text()), _("page {number}", number=number))
            for number, page in enumerate(reader.pages, 1)
        )
        found = list(capped(pages))
    except LimitReachedError:
        raise ReadError(_("it unpacks to far more than a document would")) from None
    if not any(section.text for section in found):
        raise ReadError(_("it has no text, so it is probably a scan"))
    return found


def _unwrapped(text: str) -> str:
    """Join wrapped lines of Chinese, which may break inside a word that a search needs."""
    return _WRAP.sub("", tidy(text))


_READERS: dict[str, Callable[[bytes], Iterable[Section]]] = {
    ".pdf": read_pdf,
    ".docx": read_word,
    ".md": read_markdown,
    ".markdown": read_markdown,
    ".txt": read_plain,
    ".html": read_html,
    ".htm": read_html,
    ".csv": read_csv,
    ".tsv": read_csv,
}
SUFFIXES = tuple(_READERS)
