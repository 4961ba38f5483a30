"""Reads plain text, a section for each paragraph."""

from collections.abc import Iterator

from hitl.agents.research.reading.sections import Section, text_of, tidy


def sections(data: bytes) -> Iterator[Section]:
    """Paragraphs are counted, not lines, because editors wrap lines differently."""
    for number, text in enumerate(tidy(text_of(data)).split("\n\n"), 1):
        yield Section(text, f"paragraph {number}")
