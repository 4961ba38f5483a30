"""The nodes up to the plan gate. Nothing is searched or opened here."""

import asyncio
import re
import uuid
from dataclasses import dataclass
from typing import Any, Literal

from langchain_core.messages import AIMessage
from langgraph.types import Command

import hitl
from hitl.agents.research import library, recipients, words
from hitl.agents.research.job import MOST_STEPS, Author, State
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
            "description": N_("From 1 to {most}. Each searches for its own words.").format(
                most=MOST_STEPS
            ),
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
        request, email_to = recipients.take(state["messages"][-1].text, [])
        chinese = words.is_chinese(request)
        if _SMALL_TALK.fullmatch(request):
            ask = "Tell me what to research, and I will show you a plan first."
            reply = AIMessage("请告诉我要研究什么，我会先给出计划。" if chinese else ask)
            return Command(goto="__end__", update={"messages": [reply]})
        attached = library.attachments(state["messages"])
        names = await asyncio.to_thread(library.names, self.settings, attached)
        update = {
            "job": uuid.uuid4().hex,
            "chinese": chinese,
            "email_to": email_to,
            "plan": await self.author.plan(request, names),
            "found": None,
            "remark": "",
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
        feedback, email_to = recipients.take(state["feedback"], state["email_to"])
        plan = await self.author.replan(state["plan"], feedback) if feedback else state["plan"]
        chinese = words.is_chinese(state["feedback"])
        remark = "" if plan else _not_followed(chinese)
        if email_to != state["email_to"]:
            to = ", ".join(email_to) or ("无" if chinese else "nobody")
            remark += f"收件人：{to}。" if chinese else f" The report will be emailed to {to}."
        return {"plan": plan or state["plan"], "email_to": email_to, "remark": remark.strip()}


def _not_followed(chinese: bool) -> str:
    if chinese:
        return (
            f"我没能理解或执行这条意见，计划未改动。计划须有 1 到 {MOST_STEPS} 步。"
            "可以说“增加竞争对手分析”或“删除第2步”，也可以直接编辑。"
        )
    return (
        "I did not understand that, or could not do it, so the plan is unchanged. A plan has 1 to "
        f"{MOST_STEPS} steps. Try “add a competitor analysis” or “remove step 2”, or press Edit."
    )
