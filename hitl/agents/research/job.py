"""The state of a research job, and its report as Markdown with citations."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from langgraph.graph import MessagesState

from hitl import i18n
from hitl.agents.markdown import escape
from hitl.agents.research import splitting
from hitl.i18n import _

MOST_STEPS = 10  # The hint on the plan form repeats this number.


class Step(TypedDict):
    """One thing to find out."""

    title: str
    description: NotRequired[str]


class Plan(TypedDict):
    """The arguments of the plan gate."""

    goal: str
    reasoning: str
    steps: list[Step]


class Passage(TypedDict):
    """A piece of text that a search found, and its place in its source."""

    source: str
    place: str
    text: str


class Section(TypedDict):
    """A part of the report. In its text, [1] is the first of its own passages."""

    title: str
    text: str
    passages: list[Passage]
    notes: list[str]
    state: Literal["done", "empty", "failed"]


class Report(TypedDict):
    """A report before its citations are numbered."""

    title: str
    summary: Section | None
    sections: list[Section]


class Sources(TypedDict):
    """The index keys of the documents that a job may search, and notes on those left out."""

    keys: list[str]
    notes: list[str]


def _merge_sections(old: dict[str, Section], new: dict[str, Section] | None) -> dict[str, Section]:
    return {} if new is None else {**old, **new}


class State(MessagesState):
    """The conversation, and its latest job."""

    job: str
    chinese: bool
    email_to: list[str]
    plan: Plan
    feedback: str
    remark: str
    shelf: Sources  # Stored checkpoints hold this key and `draft`, so both keep their names.
    found: Annotated[dict[str, Section], _merge_sections]  # by step number; None empties it
    draft: Report
    delivery: dict[str, Any]


def in_language(chinese: bool) -> AbstractContextManager[None]:
    """Make `_` translate into a job's language."""
    return i18n.using("zh_Hans" if chinese else "en")


_CITATION = re.compile(r" ?(?<!\\)[\[【]\^?(\d{1,6}(?:\s*[,，、–-]\s*\d{1,6})*)[\]】]")
_EXCERPT_BYTES = 160


def cited(text: str) -> list[int]:
    """Return the numbers that the text cites."""
    return [number for match in _CITATION.finditer(text) for number in _numbers(match[1])]


def replace_citations(text: str, new: Callable[[int], str]) -> str:
    """Return the text, with `new(number)` in place of each citation."""
    return _CITATION.sub(
        lambda match: " " + "".join(dict.fromkeys(map(new, _numbers(match[1])))), text
    )


def renumbered(section: Section, sources: list[Passage]) -> str:
    """Return the section's text with citations into `sources`, adding the passages it lacks."""

    def new(number: int) -> str:
        if not 1 <= number <= len(section["passages"]):
            return _("(no such source)")
        if (passage := section["passages"][number - 1]) not in sources:
            sources.append(passage)
        return f"[{sources.index(passage) + 1}]"

    return replace_citations(section["text"], new)


def quoted(passages: list[Passage]) -> str:
    """Return the passages word for word, each with its citation."""
    return "\n\n".join(f"> {escape(p['text'])} [{n}]" for n, p in enumerate(passages, 1))


def markdown(content: Report, label: str, notes: list[str]) -> str:
    """Return the report's Markdown, without its title."""
    sources: list[Passage] = []
    blocks = [f"*{label}*"]
    for section in filter(None, [content["summary"], *content["sections"]]):
        blocks += [f"## {_line(section['title'])}", renumbered(section, sources)]
        blocks += [f"*{_line(note)}*" for note in section["notes"]]
    if notes:
        blocks += ["## " + _("About the sources")]
        blocks += ["\n".join(f"- {_line(note)}" for note in notes)]
    if sources:
        blocks += ["## " + _("Sources")]
        blocks += ["\n".join(f"{n}. {_source(p)}" for n, p in enumerate(sources, 1))]
    return "\n\n".join(filter(None, blocks))


def _source(passage: Passage) -> str:
    place = passage["place"]
    place = f"<{place}>" if re.fullmatch(r"https?://[^\s<>]+", place) else _line(place)
    where = ", ".join(filter(None, [_line(passage["source"]), place]))
    return f"{where}: “{_line(splitting.clip(passage['text'], _EXCERPT_BYTES))}”"


def _line(text: str) -> str:
    return escape(splitting.one_line(text))


def _numbers(group: str) -> list[int]:
    numbers: list[int] = []
    for first, last in re.findall(r"(\d+)(?:\s*[–-]\s*(\d+))?", group):
        start, end = int(first), int(last or first)
        numbers += range(start, end + 1) if 0 <= end - start < 20 else [start, end]
    return numbers
