"""The research graph's nodes: plan, search for each step, write the report and deliver it."""

import asyncio
import re
import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, TypeVar
from weakref import WeakValueDictionary

from langchain_core.messages import AIMessage, ToolCall
from langchain_core.tools import BaseTool
from langgraph.config import get_stream_writer
from langgraph.types import Command, Send

import hitl
from hitl.agents import language
from hitl.agents.markdown import escape
from hitl.agents.research import delivery, library, splitting, web_search
from hitl.agents.research.demo_author import Author
from hitl.agents.research.job import (
    MOST_STEPS,
    Passage,
    Report,
    Section,
    State,
    Step,
    in_language,
    markdown,
)
from hitl.i18n import N_, _
from hitl.settings import Settings

T = TypeVar("T")

_TEXT = {"type": "string", "format": "multiline"}
_STEP = {
    "type": "object",
    "title": N_("Step"),
    "properties": {
        "title": {"type": "string", "title": N_("Title"), "minLength": 1, "maxLength": 200},
        "description": {**_TEXT, "title": N_("Description")},
    },
    "required": ["title"],
}
_PLAN = {
    "type": "object",
    "properties": {
        "goal": {"type": "string", "title": N_("Goal"), "minLength": 1},
        "reasoning": {**_TEXT, "title": N_("Reasoning")},
        "steps": {
            "type": "array",
            "title": N_("Steps"),
            "description": N_("From 1 to 10. Each searches for its own words."),
            "items": _STEP,
            "minItems": 1,
            "maxItems": MOST_STEPS,
        },
    },
    "required": ["goal", "steps"],
}
_PLAN_UNCHANGED = N_(
    "I did not understand that, or could not do it, so the plan is unchanged. A plan has 1 to "
    "{most} steps. Try “add a competitor analysis” or “remove step 2”, or press Edit. Put "
    "more than two new words in quotation marks."
)
_REPORT_UNCHANGED = N_(
    "I did not understand that, or could not do it, so the report is unchanged. Try “make it "
    "shorter”, “remove section 2” or “change the title to …”, or press Edit. Put more than two "
    "new words in quotation marks."
)
_SMALL_TALK = re.compile(
    r"\W*(?:hi|hello|hey|help|thanks|thank you|ok|你好|您好|谢谢|好的)?\W*", re.I
)


@dataclass(frozen=True)
class Planner:
    """Starts a job, and plans until a person accepts or rejects."""

    settings: Settings
    author: Author

    async def plan(self, state: State) -> Command[Literal["plan_gate", "__end__"]]:
        """Plan for the last message, and forget the job before."""
        request, named = delivery.take_recipients(state["messages"][-1].text)
        chinese = (
            splitting.opening_language(request) or language.of_request(state["messages"])
        ) != "en"
        if _SMALL_TALK.fullmatch(request):
            return _end(N_("Tell me what to research, and I will show you a plan first."), chinese)
        attached = library.attachments(state["messages"])
        with in_language(chinese):
            names = await asyncio.to_thread(library.names, self.settings, attached)
            update = {
                "job": uuid.uuid4().hex,
                "chinese": chinese,
                "email_to": delivery.with_recipients([], named),
                "plan": await self.author.plan(request, names),
                "found": None,
                "remark": _sentences(delivery.unclear_recipient(request), _emailed_to(named)),
            }
        return Command(goto="plan_gate", update=update)

    def gate(self, state: State) -> Command[Literal["prepare", "replan", "__end__"]]:
        """Ask a person about the plan."""
        plan: dict[str, Any] = {**state["plan"]}
        decision = hitl.gate("plan", "plan", plan, description=state["remark"], schema=_PLAN)
        if decision["type"] == "respond":
            return Command(goto="replan", update={"feedback": str(decision["message"])})
        if decision["type"] == "reject":
            return _end(N_("The job has ended. Nothing was researched."), state["chinese"])
        if decision["type"] == "edit":
            plan = decision["edited_action"]["args"]
        return Command(goto="prepare", update={"plan": plan, "remark": ""})

    async def replan(self, state: State) -> dict[str, Any]:
        """Follow the feedback, or say that it was not followed."""
        with in_language(state["chinese"]):
            unchanged = _(_PLAN_UNCHANGED, most=MOST_STEPS)
            plan, email_to, said = await _follow(
                state, state["plan"], self.author.replan, unchanged
            )
            remark = _sentences(said, _emailed_to(email_to))
        return {"plan": plan, "email_to": email_to, "remark": remark}


async def _follow(
    state: State, old: T, change: Callable[[T, str], Awaitable[T | None]], unchanged: str
) -> tuple[T, list[str], str]:
    """Return the plan or report after feedback, the recipients, and what was not followed.

    Only a person's own words add a recipient, so the author never sees feedback about one.
    """
    rest, named = delivery.take_recipients(feedback := state["feedback"])
    if not rest:
        return old, delivery.with_recipients(state["email_to"], named), ""
    unclear = delivery.unclear_recipient(feedback)
    new = None if unclear else await change(old, feedback)
    return new or old, state["email_to"], "" if new else _sentences(unchanged, unclear)


def _emailed_to(addresses: list[str]) -> str:
    return _("The report will be emailed to {to}.", to=", ".join(addresses)) if addresses else ""


def _sentences(*said: str) -> str:
    return " ".join(filter(None, said))


def _end(reply: str, chinese: bool) -> Command[Any]:
    """Return the command that ends the turn with this reply, in the job's language."""
    with in_language(chinese):
        return Command(goto="__end__", update={"messages": [AIMessage(_(reply))]})


class StepTask(TypedDict):
    """The input of one step."""

    job: str
    number: str
    step: Step
    goal: str
    keys: list[str]
    chinese: bool


@dataclass(frozen=True)
class Steps:
    """Runs the steps side by side, up to the limit."""

    settings: Settings
    author: Author
    searches: Sequence[web_search.Search]
    _slots: WeakValueDictionary[str, asyncio.Semaphore] = field(default_factory=WeakValueDictionary)

    async def prepare(self, state: State) -> dict[str, Any]:
        """Show the steps, and bring the index up to date."""
        for number, step in enumerate(state["plan"]["steps"], 1):
            _show_progress(str(number), step, "waiting")
        attached = library.attachments(state["messages"])
        with in_language(state["chinese"]):
            sources = await asyncio.to_thread(library.update_index, self.settings, attached)
        return {"shelf": sources}

    def send_tasks(self, state: State) -> list[Send]:
        """Start one task for each step, so that each saves its own result."""
        job, goal, keys = state["job"], state["plan"]["goal"], state["shelf"]["keys"]
        chinese = state["chinese"]
        tasks = (
            StepTask(job=job, number=str(n), step=step, goal=goal, keys=keys, chinese=chinese)
            for n, step in enumerate(state["plan"]["steps"], 1)
        )
        return [Send("step", task) for task in tasks]

    async def run(self, state: StepTask) -> dict[str, Any]:
        """Research one step, waiting while the most steps allowed are running."""
        # Not LangGraph's `max_concurrency`, under which saving a step waits behind the others.
        slots = self._slots.setdefault(
            state["job"], asyncio.Semaphore(self.settings.parallel_steps)
        )
        async with slots:
            _show_progress(state["number"], state["step"], "running")
            section = await self._research(state)
            _show_progress(state["number"], state["step"], section["state"])
        return {"found": {state["number"]: section}}

    async def _research(self, task: StepTask) -> Section:
        step, goal = task["step"], task["goal"]
        wanted = [step["title"], step.get("description") or ""]
        own = await asyncio.to_thread(library.search, self.settings, task["keys"], wanted, goal)
        if not own and task["keys"] and (wanted := await self.author.other_queries(step)):
            own = await asyncio.to_thread(library.search, self.settings, task["keys"], wanted, goal)
        # A title such as "Prices" means nothing to the web without the goal's subject.
        query = splitting.clip(f"{splitting.subject(goal)}: {step['title']}", 400)
        call_id = f"search-{task['job']}-{task['number']}"
        with in_language(task["chinese"]):
            answers = [await search.find(query, call_id) for search in self.searches]
            return await self._section(task, [own, *answers])

    async def _section(
        self, task: StepTask, answers: list[list[Passage] | web_search.Failure]
    ) -> Section:
        """Write a step's section from what its searches found, and note those that failed."""
        step = task["step"]
        section = Section(title=step["title"], text="", passages=[], notes=[], state="empty")
        if found := library.interleaved([one for one in answers if isinstance(one, list)]):
            section = await self.author.write(task["goal"], step, found)
        if section["state"] == "empty":
            section["text"] = _("This step found nothing.")
        if failures := [one for one in answers if isinstance(one, web_search.Failure)]:
            section["notes"].append(_("The web search failed for this step."))
            section["notes"] += [one.cause for one in failures if one.cause]
            if not section["passages"]:
                section["text"], section["state"] = "", "failed"
        return section


def _show_progress(number: str, step: Step, state: str) -> None:
    get_stream_writer()({"step": {"id": number, "title": step["title"], "state": state}})


@dataclass(frozen=True)
class Reporter:
    """Writes the report, and revises it until a person accepts or rejects."""

    settings: Settings
    author: Author
    tool: BaseTool

    async def write(self, state: State) -> Command[Literal["delivery_gate", "deliver"]]:
        """Put the sections together, in the plan's order."""
        with in_language(state["chinese"]):
            content = Report(
                title=splitting.clip(splitting.subject(state["plan"]["goal"]), 190),
                summary=None,
                sections=[state["found"][number] for number in sorted(state["found"], key=int)],
            )
            content["summary"] = await self.author.summarize(content)
            # Said again here, because nobody reads a plan that is accepted automatically.
            request, _named = delivery.take_recipients(state["messages"][-1].text)
            unclear = "" if state["email_to"] else delivery.unclear_recipient(request)
            update = self._proposal(state, content, state["email_to"], unclear)
        asks = unclear or delivery.needs_review(self.settings, state["email_to"])
        return Command(goto="delivery_gate" if asks else "deliver", update=update)

    def gate(self, state: State) -> Command[Literal["deliver", "revise", "__end__"]]:
        """Ask a person about the report."""
        args, said = state["delivery"], state["remark"]
        decision = hitl.gate(
            "delivery", self.tool.name, args, description=said, schema=delivery.SCHEMA
        )
        if decision["type"] == "respond":
            return Command(goto="revise", update={"feedback": str(decision["message"])})
        if decision["type"] == "reject":
            return _end(N_("Nothing was delivered."), state["chinese"])
        if decision["type"] == "edit":
            args = decision["edited_action"]["args"]
        return Command(goto="deliver", update={"delivery": args})

    async def revise(self, state: State) -> dict[str, Any]:
        """Follow the feedback with the passages already found, or say that it was not followed."""
        with in_language(state["chinese"]):
            followed = await _follow(
                state, state["draft"], self.author.revise, _(_REPORT_UNCHANGED)
            )
            return self._proposal(state, *followed)

    async def deliver(self, state: State) -> dict[str, Any]:
        """Call the tool with exactly what was approved."""
        args, call_id = state["delivery"], f"deliver-{state['job']}"
        call = ToolCall(name=self.tool.name, args=dict(args), id=call_id, type="tool_call")
        with in_language(state["chinese"]):
            said = (await self.tool.ainvoke(call)).text
        # The card has gone, and this keeps the report in the conversation.
        shown = f"# {escape(args['title'])}\n\n{args['report']}\n\n---\n\n{escape(said)}"
        return {"messages": [AIMessage(shown)]}

    def _proposal(self, state: State, content: Report, to: list[str], said: str) -> dict[str, Any]:
        """Return the update that puts this report before the delivery gate."""
        text = markdown(content, self.author.label(), state["shelf"]["notes"])
        return {
            "draft": content,
            "email_to": to,
            "delivery": {"title": content["title"], "report": text, "email_to": to},
            "remark": _sentences(said, delivery.destination(self.settings, to)),
        }
