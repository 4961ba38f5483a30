"""The state of a research job, which is plain data as checkpoints need, and its author."""

from contextlib import AbstractContextManager
from typing import Annotated, Any, Literal, NotRequired, Protocol, TypedDict

from langgraph.graph import MessagesState

from hitl import i18n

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
    """Make `_` translate into a job's language, which is that of its request."""
    return i18n.using("zh_Hans" if chinese else "en")


class Author(Protocol):
    """The planner and writer of a job: a model, or the demo's rules. Call it `in_language`."""

    def label(self) -> str:
        """Return the sentence in which the report says how it was made."""

    async def plan(self, request: str, names: list[str]) -> Plan:
        """Return a first plan, given the names of some documents."""

    async def replan(self, plan: Plan, feedback: str) -> Plan | None:
        """Return the plan after feedback, or None if the feedback could not be followed."""

    async def other_queries(self, step: Step) -> list[str]:
        """Return more queries for a step whose own words found nothing."""

    async def write(self, goal: str, step: Step, found: list[Passage]) -> Section:
        """Write a step's section from its passages."""

    async def summarize(self, content: Report) -> Section | None:
        """Return a summary of the sections, if there should be one."""

    async def revise(self, content: Report, feedback: str) -> Report | None:
        """Return the report after feedback, or None if the feedback could not be followed."""
