"""The nodes from the finished steps to the delivered report."""

from dataclasses import dataclass
from typing import Any, Literal

from langchain_core.messages import AIMessage, ToolCall
from langchain_core.tools import BaseTool
from langgraph.types import Command

import hitl
from hitl.agents.demo.markdown import escape
from hitl.agents.research import delivery, recipients, report, words
from hitl.agents.research.job import Author, Draft, State
from hitl.settings import Settings


@dataclass(frozen=True)
class Reporter:
    """Writes the report, and revises it until a person accepts or rejects."""

    settings: Settings
    author: Author
    tool: BaseTool

    async def write(self, state: State) -> Command[Literal["delivery_gate", "deliver"]]:
        """Put the sections together, in the plan's order."""
        draft = Draft(
            title=words.clip(words.subject(state["plan"]["goal"]), 190),
            summary=None,
            sections=[state["found"][number] for number in sorted(state["found"], key=int)],
            chinese=state["chinese"],
        )
        draft["summary"] = await self.author.sum_up(draft)
        asks = delivery.needs_review(self.settings, state["email_to"])
        update = self._proposal(state, draft, state["email_to"])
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
        feedback, email_to = recipients.take(state["feedback"], state["email_to"])
        draft = await self.author.revise(state["draft"], feedback) if feedback else state["draft"]
        update = self._proposal(state, draft or state["draft"], email_to)
        if draft is None:
            update["remark"] = f"{_not_followed(state['feedback'])} {update['remark']}"
        return update

    async def deliver(self, state: State) -> dict[str, Any]:
        """Call the tool with exactly what was approved."""
        args, call_id = state["delivery"], f"deliver-{state['job']}"
        call = ToolCall(name=self.tool.name, args=dict(args), id=call_id, type="tool_call")
        result = await self.tool.ainvoke(call)
        # The card has gone, and this keeps the report in the conversation.
        shown = f"# {escape(args['title'])}\n\n{args['report']}\n\n---\n\n{escape(result.text)}"
        return {"messages": [AIMessage(shown)]}

    def _proposal(self, state: State, draft: Draft, email_to: list[str]) -> dict[str, Any]:
        label = self.author.label(draft["chinese"])
        text = report.markdown(draft, label, state["shelf"]["notes"])
        return {
            "draft": draft,
            "email_to": email_to,
            "delivery": {"title": draft["title"], "report": text, "email_to": email_to},
            "remark": delivery.destination(self.settings, email_to, draft["chinese"]),
        }


def _not_followed(feedback: str) -> str:
    if words.is_chinese(feedback):
        return (
            "我没能理解或执行这条意见，报告未改动。"
            "可以说“缩短一点”“删除第2节”或“标题改为……”，也可以直接编辑。"
        )
    return (
        "I did not understand that, or could not do it, so the report is unchanged. Try “make it "
        "shorter”, “remove section 2” or “change the title to …”, or press Edit."
    )
