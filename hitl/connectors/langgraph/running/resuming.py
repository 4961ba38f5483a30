"""Gives a decided review's answers to the graph, each only to the interrupt it was made for.

LangGraph hands an answer to whatever `interrupt()` the node reaches, without comparing payloads.
So where the code may have changed, the node is first asked again.
"""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import sqlalchemy as sa
from langchain_core.runnables import RunnableConfig
from langgraph import types
from langgraph.errors import is_invalid_resume
from langgraph.types import Command, StateSnapshot

from hitl.connectors.langgraph import failures
from hitl.connectors.langgraph.patches import ERROR, RESUME
from hitl.connectors.langgraph.running import breakpoints, pauses, state_edits
from hitl.connectors.langgraph.running.streaming import GraphStream
from hitl.connectors.langgraph.tools.answers import Answers
from hitl.connectors.langgraph.tools.passes import Halt
from hitl.db import actions as stored
from hitl.db import entries
from hitl.db.reviews import Origin
from hitl.domain.decisions import Edit
from hitl.domain.events import Event
from hitl.domain.review import Interrupt, StoredReview
from hitl.errors import StoreUnavailable
from hitl.reviews import formats
from hitl.runs.connector import NotResumed
from hitl.runs.guard import substitutes
from hitl.runs.guard.guard import RunOver

GONE = Event("no_longer_asked")
DIFFERENT = Event("asks_differently")
REWRITTEN = Event("tool_changed")


@dataclass(frozen=True)
class Recheck:
    """What the agent asks now. With a `reason`, the review's decisions cannot be given to it."""

    opened: list[pauses.OpenInterrupt] = field(default_factory=list)
    reason: Event | None = None
    unasked: set[str] = field(default_factory=set)  # the ids of those that it no longer raises


def needed(stream: GraphStream, review: StoredReview, origin: Origin) -> bool:
    """Return whether the code was loaded anew, or a `when` could have turned to another call."""
    return origin.build != stream.agent.build or bool(review.unreviewed)


async def compare(
    stream: GraphStream, review: StoredReview, origin: Origin, state: StateSnapshot
) -> Recheck:
    """Run the paused nodes up to their interrupts again, with no answer and no new tool call."""
    approved = {d.call_key for d in stream.guard.decisions if not d.action.running_call}
    parts, entered = [], set[str]()
    for interrupt, actions, decisions in review.parts():
        if interrupt.is_added_review:
            continue  # its decision is bound to one call with exactly those arguments
        first, within = actions[0], interrupt.within
        code = pauses.code_of(first.reenters or first.name, first.subagent, stream.agent)
        unchanged = interrupt.code is not None and interrupt.code == code
        # Where the tool itself asks, only its own code stands between a refusal and the effect.
        heeded = all(decision.type == "approve" for decision in decisions)
        if (
            first.running_call
            and first.kind == "tool"
            and interrupt.code
            and not (heeded or unchanged)
        ):
            return Recheck(reason=REWRITTEN)
        # A call that a person approved is not entered merely to hear its question again.
        if not (unchanged and approved.intersection(within)):
            parts.append((interrupt, actions))
            entered.update(within)
    if not state.tasks:
        return Recheck(reason=GONE)
    if not parts or any(interrupt.format == "breakpoint" for interrupt in review.interrupts):
        return Recheck()  # any pass would go through it; the guard holds its calls to the decisions

    in_place = state.config["configurable"].get("checkpoint_id") == origin.checkpoint_id
    now = await _asked_now(stream, entered) if in_place else {}
    again: dict[str, pauses.OpenInterrupt] = {}
    found = Recheck()
    for interrupt, actions in parts:
        key = interrupt.scope or interrupt.id
        if key in now and not now[key].asks_the_same(interrupt, actions):
            again = again or await _asked_now(stream, entered)
            asked_a_model = interrupt.task in stream.asked_a_model
            if not now[key].asks_the_same(interrupt, actions, again.get(key), asked_a_model):
                return Recheck(await _left_open(stream), DIFFERENT)
        elif key not in now:
            # A model's call that is no longer paused for still comes to the guard.
            if not all(action.proposal for action in actions):
                opened = await _left_open(stream) if now else []
                return Recheck(opened, DIFFERENT if opened else GONE)
            found.unasked.add(interrupt.id)
    return found


async def _asked_now(stream: GraphStream, entered: set[str]) -> dict[str, pauses.OpenInterrupt]:
    await stream.ask_again(entered)
    of_calls = [asked.raised for asked in stream.current_pass.asked.values()]
    return {one.key: one for one in await _left_open(stream, *of_calls)}


async def _left_open(stream: GraphStream, *more: types.Interrupt) -> list[pauses.OpenInterrupt]:
    raised = [one for one in (await stream.state()).interrupts if one.id in stream.paused]
    return pauses.interrupts(stream, [*raised, *more], anew=False)


class Resuming:
    """Resumes one thread from its decided review."""

    def __init__(self, stream: GraphStream, review: StoredReview, origin: Origin) -> None:
        self._stream = stream
        self._run = stream.guard.run
        self._review = review
        self._has_continued = False
        self._edited: set[str] = set()  # the ids that edits of the state gave their breakpoints
        stream.current_pass.answers = Answers(stream.guard.decisions, stream.saver.serde)
        self._origin = origin
        self._parts = {
            interrupt.id: (interrupt, acts, said) for interrupt, acts, said in review.parts()
        }

    async def resume(self, state: StateSnapshot) -> NotResumed | None:
        """Run the graph to its next pause or its end, or return why it cannot be resumed."""
        stream = self._stream
        stops = await pauses.at_breakpoints(stream, state)
        if any(not self._is_decided(one) for one in stops):
            return None  # an earlier attempt got as far as the next breakpoint
        for interrupt, actions, decisions in self._parts.values():
            whole_step = interrupt.format == "breakpoint" and not actions[0].proposal
            if whole_step and decisions[0].type == "reject":
                return NotResumed()
            if not actions[0].running_call and self._is_unanswerable(interrupt):
                return NotResumed()
        if refusal := await self._edit_states(state):
            opened = await pauses.open_now(stream, await stream.state())
            again = pauses.new_review(opened, state, stream.agent)
            return NotResumed(refusal, again if opened else None)
        if self._edited:
            state = await stream.state()
            if not all(map(self._is_decided, await pauses.at_breakpoints(stream, state))):
                return None  # the edit has led to another breakpoint
        await self._close_unanswerable()
        if stops and not self._run.resumed and await self._tell(state):
            return None
        if self._run.resumed:
            # Some answers may be in already, and one given twice would answer the next question.
            await self._continue_with({})
            state = await stream.state()
            still_open = {one.id for one in state.interrupts}
            self._parts = {key: part for key, part in self._parts.items() if key in still_open}
            await self._answer_all(state)
            return None
        if needed(stream, self._review, self._origin):
            found = await compare(stream, self._review, self._origin, state)
            if found.reason:
                again = pauses.new_review(found.opened, state, stream.agent)
                return NotResumed(found.reason, again if found.opened else None)
            if found.unasked:
                self._parts = {k: part for k, part in self._parts.items() if k not in found.unasked}
                await self._stream.context.write(self._note_unasked)
        if self._waiting(state):
            await self._answer_all(state)
        else:
            await self._continue_with({})  # breakpoints take no answer, and calls fetch their own
            if any(one.pause.value.reason for one in stops):
                await self._note_unfinished_steps()
        return None

    async def _note_unfinished_steps(self) -> None:
        """Record that a node which has paused itself again did not do what was approved."""
        stream = self._stream
        stops = await pauses.at_breakpoints(stream, await stream.state())
        reasons = {s.actions[0].name: s.pause.value.reason for s in stops if self._is_decided(s)}
        for one in stream.guard.decisions:
            if one.review_id == self._review.id and (reason := reasons.get(one.action.name)):
                await stream.context.write(
                    partial(stored.note_outcome, decided=one, outcome="not_run", result=reason)
                )

    async def _edit_states(self, state: StateSnapshot) -> Event | None:
        """Write each edit of a state, or return why the graph does not take it."""
        stream = self._stream
        for interrupt, actions, (edit, *_) in self._parts.values():
            is_step = interrupt.format == "breakpoint" and not actions[0].proposal
            if not (is_step and isinstance(edit, Edit)):
                continue
            stops = await breakpoints.find(stream, state, at_rest=False)
            found = next((one for one in stops if one.id == interrupt.id), None)
            if not (found and found.held):
                if self._run.resumed:
                    continue  # an earlier attempt has written it
                return GONE
            try:
                await state_edits.write(stream, found.held, edit.args, self._review.id)
            except (RunOver, StoreUnavailable):
                raise
            except Exception as error:  # the state's validators and the edges are the agent's code
                return Event("state_refused", reason=failures.cause(error))
            await stream.context.note_resumed()
            now = await breakpoints.find(stream, await stream.state(), at_rest=False)
            place = found.value.node, found.task.subagent
            same = (one.id for one in now if (one.value.node, one.task.subagent) == place)
            self._edited |= {found.id, *same}
        return None

    async def _tell(self, state: StateSnapshot) -> bool:
        """Write the decisions into the state. Return whether that led to another breakpoint."""
        for found in await breakpoints.find(self._stream, state, at_rest=False):
            if found.held and found.value.calls:
                await breakpoints.tell(self._stream, found.held)
        stops = await pauses.at_breakpoints(self._stream, await self._stream.state())
        return not all(map(self._is_decided, stops))

    def _is_decided(self, stop: pauses.OpenInterrupt) -> bool:
        """Return whether this is a breakpoint of the review. Telling the graph changes its id."""
        reviewed = {action.proposal for action in self._review.actions} - {None}
        is_told = stop.is_told and all(action.proposal in reviewed for action in stop.actions)
        return is_told or stop.interrupt.id in {*self._parts, *self._edited}

    def _waiting(self, state: StateSnapshot) -> list[types.Interrupt]:
        """Return the open interrupts whose answers go to LangGraph, in the order of their cards."""
        raised = {one.id: one for one in state.interrupts}
        return [
            raised[interrupt.id]
            for interrupt, _, _ in self._parts.values()
            if interrupt.id in raised and not interrupt.scope
        ]

    def _answer(self, interrupt: Interrupt, payload: Any) -> Any:
        return formats.FORMATS[interrupt.format].answer(
            formats.RaisedInterrupt(payload), self._parts[interrupt.id][2]
        )

    def _is_unanswerable(self, interrupt: Interrupt) -> bool:
        return self._answer(interrupt, interrupt.payload) is formats.UNANSWERABLE

    async def _close_unanswerable(self) -> None:
        """End each rejected call whose interrupt takes no rejection, without resuming it."""
        guard = self._stream.guard
        for one in reversed(guard.decisions):
            interrupt, call = one.interrupt, one.action.running_call
            refused = one.review_id == self._review.id and one.approved is None
            if interrupt and call and refused and self._is_unanswerable(interrupt):
                result = substitutes.declined(one, None)
                await asyncio.to_thread(guard.close_paused, call, result)

    def _note_unasked(self, tx: sa.Connection) -> None:
        text = Event("followed_anyway", sentence=GONE)
        entries.add(tx, self._run.thread_id, "error", text, key=f"unasked:{self._review.id}")

    async def _answer_all(self, state: StateSnapshot) -> None:
        while waiting := self._waiting(state):
            if self._stream.current_pass.unanswered:
                return
            # Any resume would also pass a breakpoint that nobody has seen.
            if self._has_continued and await pauses.at_breakpoints(
                self._stream, state, at_rest=True
            ):
                return
            # A node that raises has its siblings cancelled, and later run again from the top. The
            # guard protects tools from that; other nodes get their answers one after the other.
            guarded = all(self._parts[i.id][0].format == "middleware" for i in waiting)
            answers = {}
            for one in waiting if guarded else waiting[:1]:
                answers[one.id] = self._answer(self._parts[one.id][0], one.value)
            if await self._continue_with(answers):
                self._parts = {i: part for i, part in self._parts.items() if i not in answers}
            if not self._parts:
                return
            state = await self._stream.state()

    async def _continue_with(self, answers: dict[str, Any]) -> bool:
        """Run the graph with these answers. Return false if a node refused one of them."""
        await self._stream.context.note_resumed()
        self._has_continued = True
        self._stream.current_pass.wake(answers)
        try:
            await self._stream.stream_until_pause(Command(resume=answers) if answers else None)
        except Exception as error:
            if (refused := await self._refused_by(error)) is None:
                raise
            cause = failures.cause(error)
            await self._stream.context.write(lambda tx: self._note_refusal(tx, refused, cause))
            del self._parts[refused.id]
            await self._continue_with({})
            return False
        return True

    async def _refused_by(self, error: Exception) -> Interrupt | None:
        """If the error is a node's refusal of an answer, reopen and return that interrupt."""
        if failures.is_from_model(error) or isinstance(error, Halt | RunOver | StoreUnavailable):
            return None
        if self._stream.guard.refused:  # the node raised over a call, and not over its answer
            return None
        last_pass = self._stream.current_pass
        tools_failed = {call.task for call, _ in last_pass.failures}
        for interrupt, _, _ in self._parts.values():
            own = not any(task.startswith(interrupt.task) for task in tools_failed)
            if scope := interrupt.scope:
                if scope in last_pass.refused_answers:
                    last_pass.answers.take_back(scope)
                    return interrupt
            elif own and await self._take_back(interrupt, error):
                return interrupt
        return None

    def _note_refusal(self, tx: sa.Connection, refused: Interrupt, cause: str) -> None:
        for one in self._stream.guard.decisions:
            is_refused = one.interrupt and one.interrupt.id == refused.id
            if is_refused and one.review_id == self._review.id:
                state = stored.of_review(tx, one.review_id)[one.position].state
                if state == "unused" or refused.scope:
                    stored.take_back(tx, one, "failed" if one.goes_on else "not_run", cause)
        text = Event("answer_refused")
        entries.add(tx, self._run.thread_id, "error", text, detail=cause)

    async def _take_back(self, interrupt: Interrupt, error: Exception) -> bool:
        """If the task that asked raised this error, remove its last answer and return true.

        LangGraph saves an answer and replays it for ever. Its own remedy, replaying the checkpoint,
        also forgets the branches that had finished.
        """
        saver, thread_id = self._stream.saver, self._run.thread_id
        graph, _, task = interrupt.task.rpartition("|")
        task_id = task.rpartition(":")[2]
        where: RunnableConfig = {"configurable": {"thread_id": thread_id, "checkpoint_ns": graph}}
        if (saved := await saver.aget_tuple(where)) is None:
            return False
        writes = {name: value for who, name, value in saved.pending_writes or [] if who == task_id}
        if ERROR not in writes or str(writes[ERROR]) not in (repr(error), str(error)):
            return False
        if is_invalid_resume(error):  # refused by its schema, and so never saved
            return True
        if not writes.get(RESUME):
            return False
        await saver.aput_writes(saved.config, [(RESUME, writes[RESUME][:-1])], task_id)
        return True
