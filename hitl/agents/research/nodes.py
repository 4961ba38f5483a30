"""The research graph's nodes: plan, search for each step, write the report and deliver it."""

import asyncio
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict
from weakref import WeakValueDictionary

from langchain_core.messages import AIMessage, ToolCall
from langchain_core.tools import BaseTool
from langgraph.config import get_stream_writer
from langgraph.types import Command, Send

import hitl
from hitl.agents import results
from hitl.agents.markdown import escape
from hitl.agents.research import delivery, library, recipients, report, splitting, web_search
from hitl.agents.research.job import MOST_STEPS, Author, Plan, Report, Section, State, Step
from hitl.i18n import N_
from hitl.settings import Settings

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
        asked = recipients.read(state["messages"][-1].text, [])
        request, chinese = asked.rest, splitting.is_chinese(state["messages"][-1].text)
        if _SMALL_TALK.fullmatch(request):
            ask = "Tell me what to research, and I will show you a plan first."
            reply = AIMessage("请告诉我要研究什么，我会先给出计划。" if chinese else ask)
            return Command(goto="__end__", update={"messages": [reply]})
        attached = library.attachments(state["messages"])
        names = await asyncio.to_thread(library.names, self.settings, attached)
        update = {
            "job": uuid.uuid4().hex,
            "chinese": chinese,
            "email_to": asked.after,
            "plan": await self.author.plan(request, names),
            "found": None,
            "remark": asked.changes(chinese),
        }
        return Command(goto="plan_gate", update=update)

    def gate(self, state: State) -> Command[Literal["prepare", "replan", "__end__"]]:
        """Ask a person about the plan."""
        plan: dict[str, Any] = {**state["plan"]}
        decision = hitl.gate("plan", "plan", plan, description=state["remark"], schema=_PLAN)
        if decision["type"] == "respond":
            return Command(goto="replan", update={"feedback": str(decision["message"])})
        if decision["type"] == "reject":
            ended = "The job has ended. Nothing was researched."
            reply = AIMessage("任务已结束，没有进行任何研究。" if state["chinese"] else ended)
            return Command(goto="__end__", update={"messages": [reply]})
        if decision["type"] == "edit":
            plan = decision["edited_action"]["args"]
        return Command(goto="prepare", update={"plan": plan, "remark": ""})

    async def replan(self, state: State) -> dict[str, Any]:
        """Follow the feedback, or say that it was not followed."""
        asked, chinese = _read_feedback(state)
        plan: Plan | None = state["plan"]
        if asked.rest and not asked.unclear:
            plan = await self.author.replan(state["plan"], asked.rest)
        said = [asked.changes(chinese), "" if plan else _plan_unchanged(chinese)]
        if asked.after or asked.rest != state["feedback"].strip() or asked.unclear:
            to = ", ".join(asked.after) or ("无" if chinese else "nobody")
            said.append(f"收件人：{to}。" if chinese else f"The report will be emailed to {to}.")
        remark = " ".join(filter(None, said))
        return {"plan": plan or state["plan"], "email_to": asked.after, "remark": remark}


def _read_feedback(state: State) -> tuple[recipients.Reading, bool]:
    """Return what the feedback says about recipients, and whether to answer it in Chinese."""
    chinese = state["chinese"] or splitting.is_chinese(state["feedback"])
    return recipients.read(state["feedback"], state["email_to"]), chinese


def _plan_unchanged(chinese: bool) -> str:
    if chinese:
        return (
            f"我没能理解或执行这条意见，计划未改动。计划须有 1 到 {MOST_STEPS} 步。"
            "可以说“增加竞争对手分析”或“删除第2步”，也可以直接编辑。"
        )
    return (
        "I did not understand that, or could not do it, so the plan is unchanged. A plan has 1 to "
        f"{MOST_STEPS} steps. Try “add a competitor analysis” or “remove step 2”, or press Edit."
    )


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
        sources = await asyncio.to_thread(
            library.update_index, self.settings, attached, state["chinese"]
        )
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
        slots = self._slots.setdefault(
            state["job"], asyncio.Semaphore(self.settings.parallel_steps)
        )
        async with slots:
            _show_progress(state["number"], state["step"], "running")
            section = await self._research(state)
            _show_progress(state["number"], state["step"], section["state"])
        return {"found": {state["number"]: section}}

    async def _research(self, task: StepTask) -> Section:
        step, goal, chinese = task["step"], task["goal"], task["chinese"]
        wanted = [step["title"], step.get("description") or ""]
        own = await asyncio.to_thread(library.search, self.settings, task["keys"], wanted, goal)
        if not own and task["keys"] and (wanted := await self.author.other_queries(step)):
            own = await asyncio.to_thread(library.search, self.settings, task["keys"], wanted, goal)
        # A title such as "Prices" means nothing to the web without the goal's subject.
        query = splitting.clip(f"{splitting.subject(goal)}: {step['title']}", 400)
        call_id = f"search-{task['job']}-{task['number']}"
        answers = [await search.find(query, call_id) for search in self.searches]

        section = Section(title=step["title"], text="", passages=[], notes=[], state="empty")
        if found := library.interleaved([own, *(one for one in answers if isinstance(one, list))]):
            section = await self.author.write(goal, step, found, chinese)
        if section["state"] == "empty":
            section["text"] = "这一步没有找到相关内容。" if chinese else "This step found nothing."
        if failures := [one for one in answers if isinstance(one, web_search.Failure)]:
            failed = "The web search failed for this step."
            section["notes"].append("这一步的网络搜索失败了。" if chinese else failed)
            section["notes"] += [failure.cause for failure in failures if failure.cause]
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
        content = Report(
            title=splitting.clip(splitting.subject(state["plan"]["goal"]), 190),
            summary=None,
            sections=[state["found"][number] for number in sorted(state["found"], key=int)],
            chinese=state["chinese"],
        )
        content["summary"] = await self.author.summarize(content)
        asks = delivery.needs_review(self.settings, state["email_to"])
        update = self._proposal(state, content, state["email_to"])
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
            reply = AIMessage("报告没有交付。" if state["chinese"] else "Nothing was delivered.")
            return Command(goto="__end__", update={"messages": [reply]})
        if decision["type"] == "edit":
            args = decision["edited_action"]["args"]
        return Command(goto="deliver", update={"delivery": args})

    async def revise(self, state: State) -> dict[str, Any]:
        """Follow the feedback with the passages already found, or say that it was not followed."""
        asked, chinese = _read_feedback(state)
        content: Report | None = state["draft"]
        if asked.rest and not asked.unclear:
            content = await self.author.revise(state["draft"], asked.rest)
        said = [
            asked.changes(chinese),
            "" if content else _report_unchanged(chinese),
            delivery.destination(self.settings, asked.after, chinese),
        ]
        update = self._proposal(state, content or state["draft"], asked.after)
        return {**update, "remark": " ".join(filter(None, said))}

    async def deliver(self, state: State) -> dict[str, Any]:
        """Call the tool with exactly what was approved."""
        args, call_id = state["delivery"], f"deliver-{state['job']}"
        call = ToolCall(name=self.tool.name, args=dict(args), id=call_id, type="tool_call")
        result = await self.tool.ainvoke(call)
        said = results.in_chinese(result.text) if state["chinese"] else result.text
        # The card has gone, and this keeps the report in the conversation.
        shown = f"# {escape(args['title'])}\n\n{args['report']}\n\n---\n\n{escape(said)}"
        return {"messages": [AIMessage(shown)]}

    def _proposal(self, state: State, content: Report, email_to: list[str]) -> dict[str, Any]:
        label = self.author.label(content["chinese"])
        text = report.markdown(content, label, state["shelf"]["notes"])
        return {
            "draft": content,
            "email_to": email_to,
            "delivery": {"title": content["title"], "report": text, "email_to": email_to},
            "remark": delivery.destination(self.settings, email_to, content["chinese"]),
        }


def _report_unchanged(chinese: bool) -> str:
    if chinese:
        return (
            "我没能理解或执行这条意见，报告未改动。"
            "可以说“缩短一点”“删除第2节”或“标题改为……”，也可以直接编辑。"
        )
    return (
        "I did not understand that, or could not do it, so the report is unchanged. Try “make it "
        "shorter”, “remove section 2” or “change the title to …”, or press Edit."
    )
