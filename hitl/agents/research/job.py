"""What a job keeps in the graph's state. All of it is plain data, as checkpoints need."""

from typing import Annotated, Any, Literal, NotRequired, Protocol, TypedDict

from langgraph.graph import MessagesState

MOST_STEPS = 10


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
    """Text that a search really found, and where it stands."""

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


class Draft(TypedDict):
    """A report before its citations are numbered."""

    title: str
    summary: Section | None
    sections: list[Section]
    chinese: bool


class Shelf(TypedDict):
    """What one job may search, and what its report must say about that."""

    keys: list[str]
    notes: list[str]


def _gather(old: dict[str, Section], new: dict[str, Section] | None) -> dict[str, Section]:
    return {} if new is None else {**old, **new}


class State(MessagesState):
    """The conversation, and its latest job."""

    job: str
    chinese: bool
    email_to: list[str]
    plan: Plan
    feedback: str
    remark: str
    shelf: Shelf
    found: Annotated[dict[str, Section], _gather]  # by step number; None empties it
    draft: Draft
    delivery: dict[str, Any]


class Author(Protocol):
    """Who plans and writes: a model, or the demo's rules."""

    def label(self, chinese: bool) -> str:
        """What the report says about how it was made."""

    async def plan(self, request: str, names: list[str]) -> Plan:
        """A first plan, given the names of some documents."""

    async def replan(self, plan: Plan, feedback: str) -> Plan | None:
        """The plan after feedback, or None if the feedback could not be followed."""

    async def other_words(self, step: Step) -> list[str]:
        """More searches for a step whose own words found nothing."""

    async def write(self, goal: str, step: Step, found: list[Passage], chinese: bool) -> Section:
        """A step's section, from its passages."""

    async def sum_up(self, draft: Draft) -> Section | None:
        """A summary of the sections."""

    async def revise(self, draft: Draft, feedback: str) -> Draft | None:
        """The draft after feedback, or None if the feedback could not be followed."""
