"""Reads the text layer of a PDF, a section for each page."""

import io

from pypdf import PdfReader
from pypdf.errors import LimitReachedError

from hitl.agents.research.reading.sections import Refused, Section, capped, tidy

_MOST_PAGES = 2_000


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
        found = list(capped(Section(tidy(page.extract_text()), f"page {n}") for n, page in pages))
    except LimitReachedError:
        raise Refused("it unpacks to far more than a document would") from None
    if not any(section.text for section in found):
        raise Refused("it has no text, so it is probably a scan")
    return found
