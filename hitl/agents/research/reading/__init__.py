"""Reads a document into sections of text that a citation can point to."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath

from hitl import textfiles
from hitl.agents.research.reading.markup import read_html, read_markdown
from hitl.agents.research.reading.sections import (
    MAX_BYTES,
    Refused,
    Section,
    Unreadable,
    capped,
    tidy,
)
from hitl.agents.research.reading.tables import read_csv
from hitl.agents.research.reading.word import read_word

__all__ = ["MAX_BYTES", "SUFFIXES", "Section", "Unreadable", "read"]


def read(name: str, data: bytes) -> list[Section]:
    """The file's sections in order, at least one. The name's suffix picks the format."""
    try:
        return _sections(PurePath(name).suffix.lower(), data)
    except Refused as error:
        raise Unreadable(f"{name} cannot be read: {error}.") from None
    except textfiles.LineError as error:
        cause = f"line {error.line} is not text in a known encoding, so save the file as UTF-8"
        raise Unreadable(f"{name} cannot be read: {cause}.") from None


def _sections(suffix: str, data: bytes) -> list[Section]:
    if suffix == ".doc":
        raise Refused("it is in the old Word format, so save it as .docx")
    if suffix not in _READERS:
        raise Refused("it is not a PDF, Word, Markdown, text, HTML or CSV file")
    if len(data) > MAX_BYTES:
        raise Refused(f"it is larger than {MAX_BYTES // 2**20} MB")
    if not data:
        raise Refused("it is empty")
    try:
        found = [Section(tidy(s.text), tidy(s.place)) for s in _READERS[suffix](data)]
    except (Refused, textfiles.LineError):
        raise
    except Exception as error:
        # On a damaged file the parsers raise nearly every built-in exception.
        raise Refused(f"it is damaged, or it is not really a {suffix} file") from error
    if not (found := [section for section in found if section.text]):
        raise Refused("it has no text")
    return found


def read_plain(data: bytes) -> Iterator[Section]:
    """Paragraphs are counted, not lines, because editors wrap lines differently."""
    for number, text in enumerate(tidy(textfiles.decode(data)).split("\n\n"), 1):
        yield Section(text, f"paragraph {number}")


_MOST_PAGES = 2_000
_CHINESE = "[\u3001-\u9fff\uff00-\uffef]"
_WRAP = re.compile(f"(?<=.{{19}}{_CHINESE})(?<![。！？：])\n(?={_CHINESE})")


def read_pdf(data: bytes) -> list[Section]:
    """The pages that have text."""
    from pypdf import PdfReader  # It is slow to load, and most jobs read no PDF.
    from pypdf.errors import LimitReachedError

    try:
        reader = PdfReader(io.BytesIO(data))
        # A file that only forbids printing or editing opens with the empty password.
        if reader.is_encrypted and not reader.decrypt(""):
            raise Refused("it is protected by a password")
        if len(reader.pages) > _MOST_PAGES:
            raise Refused(f"it has more than {_MOST_PAGES:,} pages")
        pages = enumerate(reader.pages, 1)
        found = list(
            capped(Section(_unwrapped(page.extract_text()), f"page {n}") for n, page in pages)
        )
    except LimitReachedError:
        raise Refused("it unpacks to far more than a document would") from None
    if not any(section.text for section in found):
        raise Refused("it has no text, so it is probably a scan")
    return found


def _unwrapped(text: str) -> str:
    """A full line of Chinese may end in mid-word, where a search would miss the word."""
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
