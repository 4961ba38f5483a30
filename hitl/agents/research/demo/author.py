"""The demo model as an author: it quotes what was found, and writes nothing of its own."""

from hitl.agents.research import report
from hitl.agents.research.demo import planning, revising
from hitl.agents.research.job import Draft, Passage, Plan, Section, Step


class DemoAuthor:
    """An `Author` that follows rules."""

    def label(self, chinese: bool) -> str:
        if chinese:
            return "这是演示模型生成的摘录式报告：只引用检索到的原文，不作归纳。"
        return "This is an extractive report: the demo model quotes the passages that it found."

    async def plan(self, request: str, names: list[str]) -> Plan:
        return planning.plan(request)

    async def replan(self, plan: Plan, feedback: str) -> Plan | None:
        return planning.replan(plan, feedback)

    async def other_words(self, step: Step) -> list[str]:
        return []

    async def write(self, goal: str, step: Step, found: list[Passage], chinese: bool) -> Section:
        text = report.quoted(found)
        return Section(title=step["title"], text=text, passages=found, notes=[], state="done")

    async def sum_up(self, draft: Draft) -> Section | None:
        return None

    async def revise(self, draft: Draft, feedback: str) -> Draft | None:
        return revising.revise(draft, feedback)
