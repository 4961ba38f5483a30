"""The connector for a LangGraph graph that runs in this process."""

import asyncio
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import format_exception
from typing import Any

import sqlalchemy as sa
from langgraph.types import StateSnapshot

from hitl.connectors.langgraph import failures, patches
from hitl.connectors.langgraph.loading.agent import LoadedGraph
from hitl.connectors.langgraph.messages import messages_of, turn_start
from hitl.connectors.langgraph.running import faulty_ending, left_calls, pauses, state_edits
from hitl.connectors.langgraph.running.opening import opening
from hitl.connectors.langgraph.running.resuming import Resuming
from hitl.connectors.langgraph.running.streaming import RUN_MARK, GraphStream
from hitl.connectors.langgraph.tools import passes, rehearsal, shortening, tool_hook
from hitl.db import entries
from hitl.db.actions import DecidedAction
from hitl.db.calls import Call
from hitl.db.reviews import NewReview, Origin
from hitl.domain.events import Event, Text
from hitl.domain.review import StoredAction, StoredReview
from hitl.domain.values import title_of
from hitl.forms import Problem
from hitl.runs import loop
from hitl.runs.connector import Connector, Failure, NotResumed, RunContext, ServedAgent
from hitl.runs.guard import recovery
from hitl.runs.guard.guard import RunOver


class GraphAgent(LoadedGraph, ServedAgent):
    """A graph that a desk serves."""

    def connector(self, context: RunContext) -> Connector:
        return GraphConnector(self, context)

    def state_problems(
        self, thread_id: str, edited: dict[str, Any], original: dict[str, Any]
    ) -> list[Problem]:
        return state_edits.problems(self.graph, thread_id, edited, original)

    def abandon_threads(self) -> None:
        patches.abandon_threads()


def prepare() -> None:
    """Put the tool hook in place, or raise `SetupError` if the libraries have changed under it."""
    check_versions()
    tool_hook.install()
    loop.call(tool_hook.check())  # each time, since other code may have replaced the hook


@functools.cache
def check_versions() -> None:
    """Check the private APIs that the desk uses. A success is remembered for the process."""
    loop.call(patches.check())


class GraphConnector(Connector):
    """Runs the graph with the desk's checkpointer, and its tools under the guard."""

    def __init__(self, agent: LoadedGraph, context: RunContext) -> None:
        super().__init__(context)
        self._agent = agent
        self._stream = GraphStream(agent, context)

    @contextmanager
    def connected(self) -> Iterator[None]:
        try:
            yield
        except passes.Halt as error:
            raise RunOver from error

    async def uncertain_calls(self) -> list[StoredAction]:
        guard, find = self.context.guard, self._agent.tools.find
        left = await asyncio.to_thread(recovery.calls_in_doubt, guard, self._has_unfinished_graph)
        found = [(call, find(call.name, None, call.thread_id)) for call in left]
        return [recovery.question(call, tool.schema if tool else None) for call, tool in found]

    async def start_turn(self) -> None:
        state, has_begun = await self._begin()
        if not has_begun:
            await self._stream.stream_until_pause(await opening(self._stream, state))
        # Going on would pass a breakpoint that nobody has seen.
        elif not await pauses.at_breakpoints(self._stream, state):
            await self._stream.stream_until_pause(None)

    async def resume(self, review: StoredReview, origin: Origin) -> NotResumed | None:
        state, has_begun = await self._begin()
        if any(one.format in (left_calls.LEFT, left_calls.HOSTED) for one in review.interrupts):
            return await left_calls.resume(self._stream, review, state, has_begun)
        return await Resuming(self._stream, review, origin).resume(state)

    async def open_interrupts(self) -> NewReview | None:
        stream, recorder = self._stream, self._stream.recorder
        state = await stream.start_postponed_calls()
        if unanswered := {call.key: call for call in stream.current_pass.unanswered}.values():
            return NewReview([rehearsal.question(call, self._agent) for call in unanswered])
        if not stream.passes:
            await recorder.on_state(state.values)
        opened = await pauses.open_now(stream, state)
        if stuck := await self._cannot_repeat(opened):
            await self.context.write(lambda tx: self._give_up(tx, stuck))
            return None
        if not opened:
            await faulty_ending.check(stream, state.values)
        await recorder.write_final_replies(state.values, finished=not opened)
        for task in (one.task for one in opened if one.task.subagent):
            said = messages_of(task.state)
            await recorder.write_messages(said, turn_start(said), task.subagent)
        if not opened:
            return await left_calls.review_of(stream, state)
        return pauses.new_review(opened, state, self._agent)

    def explain_failure(self, error: BaseException) -> Failure:
        shortening.shorten_error(error)
        sentence: Text = failures.sentence(error)
        for call, raised in self._stream.current_pass.failures:
            # asyncio hands on a copy of a `TimeoutError`, so identity would not do.
            if repr(raised) == repr(error) and not failures.is_from_model(error):
                is_repeated = call.read_only and not self.context.guard.decisions_on(call.name)
                sentence = Event(
                    "read_failed" if is_repeated else "call_failed", action=title_of(call.name)
                )
                break
        partial = str(getattr(error, "partial_reply", ""))
        if partial and faulty_ending.has_guardrail(self._stream.graph):
            partial = ""
        trace = failures.without_keys("".join(format_exception(error)), error)
        return Failure(sentence, failures.detail(error), trace, partial)

    def guards(self, tool: str) -> bool:
        return self._agent.tools.find(tool, None) is not None

    async def _cannot_repeat(self, opened: list[pauses.OpenInterrupt]) -> DecidedAction | None:
        """Return a decided `--review` action whose node, run again, makes a different call."""
        guard = self.context.guard
        asked = {
            (one.interrupt.task, one.actions[0].name): one.key
            for one in opened
            if one.interrupt.is_added_review
        }
        for decided in guard.decisions:
            interrupt, action = decided.interrupt, decided.action
            if not (interrupt and interrupt.is_added_review) or action.proposal:
                continue
            scope = asked.get((interrupt.task, action.name))
            if scope and decided.review_id == guard.run.review_id:
                if interrupt.scope in guard.scopes:
                    continue
                guard.scopes.clear()  # it may only have been slower than the new call
                await self._stream.stream_until_pause(None)
                return None if {scope, interrupt.scope} & guard.scopes else decided
        return None

    def _give_up(self, tx: sa.Connection, decided: DecidedAction) -> None:
        said = Event("call_not_repeatable", action=title_of(decided.action.name))
        entries.add(tx, self.context.thread.id, "error", said, key=f"stuck:{decided.review_id}")

    async def _begin(self) -> tuple[StateSnapshot, bool]:
        """Return the thread's state, and whether an earlier attempt at this run has changed it."""
        state = await self._stream.state()
        has_begun = (state.metadata or {}).get(RUN_MARK) == self.context.run.id
        self._stream.recorder.begin(state.values, has_begun)
        return state, has_begun

    def _has_unfinished_graph(self, call: Call) -> bool:
        """Return whether the call ran a subagent, which can go on from its own checkpoint."""
        for place in (call.task, f"{call.task}|{tool_hook.first_number(call.key)}"):
            where = {"thread_id": call.thread_id, "checkpoint_ns": place}
            saved = self._agent.saver.get_tuple({"configurable": where})
            if saved and patches.has_steps_left(saved):
                return True
        return False
