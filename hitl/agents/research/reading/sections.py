"""The sections that every reader returns, and the limits that the readers share."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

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
