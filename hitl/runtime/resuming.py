"""Gives a decided review's answers to the graph, each only to the interrupt it was made for."""

import asyncio
from typing import Any

from langgraph.types import Command, StateSnapshot

from hitl import formats
from hitl.review import Review
from hitl.runtime import pauses
from hitl.runtime.guard import Halt
from hitl.runtime.passes import Passes
from hitl.store import runs
from hitl.store.reviews import Origin


class Resuming:
    """Takes one thread on from its decided review."""

    def __init__(self, passes: Passes, review: Review, origin: Origin) -> None:
        self._passes = passes
        self._review = review
        self._origin = origin
        self._parts = {ask.id: (ask, acts, said) for ask, acts, said in review.parts()}

    async def go(self, state: StateSnapshot) -> None:
        """Run the graph to its next pause or its end."""
        if self._passes.guard.run.resumed:
            # Some answers may be in already, and one given twice would answer the next question.
            await self._passes.go(None)
            await self._answer_what_is_open()
        else:
            open_ids = {i.id: formats.Pause(i.value) for i in state.interrupts}
            await self._answer({k: v for k, v in open_ids.items() if k in self._parts})

    async def _answer_what_is_open(self) -> None:
        opened = pauses.open_now((await self._passes.state()).interrupts, self._passes)
        ours = {
            one.ask.id: one.pause
            for one in opened
            if one.ask.id in self._parts and one.asks_the_same(self._parts[one.ask.id][1])
        }
        if ours:
            await self._answer(ours)

    async def _answer(self, asking: dict[str, formats.Pause]) -> None:
        answers: dict[str, Any] = {}
        for interrupt_id, pause in asking.items():
            ask, _, decisions = self._parts[interrupt_id]
            answers[interrupt_id] = formats.FORMATS[ask.format].answer(pause, decisions)
        await asyncio.to_thread(self._mark_resumed)
        await self._passes.go(Command(resume=answers) if answers else None)

    def _mark_resumed(self) -> None:
        guard = self._passes.guard
        with guard.database.write() as tx:
            if not runs.held(tx, guard.run):
                raise Halt
            runs.change(tx, guard.run.id, resumed=True)
