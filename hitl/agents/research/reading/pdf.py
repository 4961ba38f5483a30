"""Reads the text layer of a PDF, a section for each page."""

import io
import re

from pypdf import PdfReader
from pypdf.errors import LimitReachedError

from hitl.agents.research.reading.sections import Refused, Section, capped, tidy

_MOST_PAGES = 2_000
_CHINESE = "[\u3001-\u9fff\uff00-\uffef]"
_WRAP = re.compile(f"(?<=.{{19}}{_CHINESE})(?<![。！？：])\n(?={_CHINESE})")


def sections(data: bytes) -> list[Section]:
    """The pages that have text."""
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
