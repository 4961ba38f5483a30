"""The nodes that carry out an accepted plan. Each step is a task with its own saved result."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict
from weakref import WeakValueDictionary

from langgraph.config import get_stream_writer
from langgraph.types import Send

from hitl.agents.research import library, web, words
from hitl.agents.research.job import Author, Section, State, Step
from hitl.settings import Settings


class Task(TypedDict):
    """All that one step needs."""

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
    searches: Sequence[web.Search]
    _slots: WeakValueDictionary[str, asyncio.Semaphore] = field(default_factory=WeakValueDictionary)

    async def prepare(self, state: State) -> dict[str, Any]:
        """Show the steps, and bring the index up to date."""
        for number, step in enumerate(state["plan"]["steps"], 1):
            _show(str(number), step, "waiting")
        attached = library.attachments(state["messages"])
        shelf = await asyncio.to_thread(library.stock, self.settings, attached, state["chinese"])
        return {"shelf": shelf}

    def hand_out(self, state: State) -> list[Send]:
        """One task for each step."""
        job, goal, keys = state["job"], state["plan"]["goal"], state["shelf"]["keys"]
        return [
            Send(
                "step",
                Task(
                    job=job, number=str(n), step=s, goal=goal, keys=keys, chinese=state["chinese"]
                ),
            )
            for n, s in enumerate(state["plan"]["steps"], 1)
        ]

    async def run(self, state: Task) -> dict[str, Any]:
        """Research one step, once it has a slot."""
        slots = self._slots.setdefault(
            state["job"], asyncio.Semaphore(self.settings.parallel_steps)
        )
        async with slots:
            _show(state["number"], state["step"], "running")
            section = await self._research(state)
            _show(state["number"], state["step"], section["state"])
        return {"found": {state["number"]: section}}

    async def _research(self, task: Task) -> Section:
        step, goal, chinese = task["step"], task["goal"], task["chinese"]
        wanted = [step["title"], step.get("description") or ""]
        own = await asyncio.to_thread(library.search, self.settings, task["keys"], wanted, goal)
        if not own and task["keys"] and (wanted := await self.author.other_words(step)):
            own = await asyncio.to_thread(library.search, self.settings, task["keys"], wanted, goal)
        # A title such as "Prices" means nothing to the web without the goal's subject.
        query = words.clip(f"{words.subject(goal)}: {step['title']}", 400)
        call_id = f"search-{task['job']}-{task['number']}"
        answers = [await search.find(query, call_id) for search in self.searches]

        section = Section(title=step["title"], text="", passages=[], notes=[], state="empty")
        if found := library.interleaved([own, *filter(None, answers)]):
            section = await self.author.write(goal, step, found, chinese)
        if section["state"] == "empty":
            section["text"] = "这一步没有找到相关内容。" if chinese else "This step found nothing."
        if None in answers:
            failed = "The web search failed for this step."
            section["notes"].append("这一步的网络搜索失败了。" if chinese else failed)
            section["state"] = "done" if section["passages"] else "failed"
        return section


def _show(number: str, step: Step, state: str) -> None:
    get_stream_writer()({"step": {"id": number, "title": step["title"], "state": state}})
