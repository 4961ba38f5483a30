"""Reads a document into sections of text that a citation can point to."""

from importlib import import_module
from pathlib import PurePath

from hitl import textfiles
from hitl.agents.research.reading.sections import MAX_BYTES, Refused, Section, Unreadable, tidy

__all__ = ["MAX_BYTES", "SUFFIXES", "Section", "Unreadable", "read"]

# By name, so that a format's library loads only when a file needs it.
_READERS = {
    ".pdf": "pdf",
    ".docx": "word",
    ".md": "markdown",
    ".markdown": "markdown",
    ".txt": "plain",
    ".html": "web",
    ".htm": "web",
    ".csv": "rows",
    ".tsv": "rows",
}
SUFFIXES = tuple(_READERS)


def read(name: str, data: bytes) -> list[Section]:
    """The file's sections in order, at least one. The name's suffix picks the format."""
    try:
        return _sections(PurePath(name).suffix.lower(), data)
    except Refused as error:
        raise Unreadable(f"{name} cannot be read: {error}.") from None
    except textfiles.Unreadable as error:
        line = str(error).partition(":")[0]
        cause = f"{line} is not text in a known encoding, so save the file as UTF-8"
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
    reader = import_module(f"{__name__}.{_READERS[suffix]}")
    try:
        found = [Section(tidy(s.text), tidy(s.place)) for s in reader.sections(data)]
    except (Refused, textfiles.Unreadable):
        raise
    except Exception as error:
        # On a damaged file the parsers raise nearly every built-in exception.
        raise Refused(f"it is damaged, or it is not really a {suffix} file") from error
    if not (found := [section for section in found if section.text]):
        raise Refused("it has no text")
    return found
