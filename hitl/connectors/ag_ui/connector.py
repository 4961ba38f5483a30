"""Runs a thread with an AG-UI agent.

The protocol has no way to ask what became of a request, and an agent runs a tool as often as it
gets its approval. So each request is journaled first, and only a person can have one sent again.
"""

import asyncio
import json
import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import Any

import httpx
import sqlalchemy as sa
from ag_ui import core
from httpx_sse import aconnect_sse
from pydantic import TypeAdapter

from hitl.connectors.ag_ui import PREFIX, interrupts
from hitl.connectors.ag_ui.adapters import adapter_of, named_call
from hitl.connectors.ag_ui.conversation import Conversation
from hitl.connectors.langgraph.messages import as_mapping
from hitl.connectors.langgraph.running.opening import result_of
from hitl.connectors.langgraph.transcript.facts import AgentFacts, Snapshot
from hitl.connectors.langgraph.transcript.recorder import Recorder
from hitl.connectors.remote.connector import Delivery, RemoteConnector, new_review
from hitl.connectors.remote.server import LOOP, Server, ServerError, url_of
from hitl.db import entries
from hitl.db.reviews import NewReview, Origin
from hitl.domain.decisions import Decision, Reject
from hitl.domain.events import Event
from hitl.domain.review import StoredAction, StoredReview
from hitl.domain.values import title_of
from hitl.runs.connector import Connector, NotResumed, RunContext, ServedAgent
from hitl.runs.guard import substitutes
from hitl.runs.guard.matching import Proposal
from hitl.settings import Settings

# How long a result waits for the event that would say that its call failed.
_RESULT_SECONDS = 0.3
_EVENT: TypeAdapter[core.Event] = TypeAdapter(core.Event)
_KNOWN_EVENTS = {kind.value for kind in core.EventType}


def name_of(spec: str) -> str:
    """Return the agent's name: the one after `#`, or else the last part of its path."""
    url = url_of(spec)
    return url.fragment or url.path.strip("/").rpartition("/")[2] or "assistant"


class AgUiAgent(ServedAgent):
    """An agent behind one AG-UI endpoint, which says nothing about itself."""

    def __init__(self, name: str, spec: str, settings: Settings) -> None:
        super().__init__(name, {})
        self.url = url_of(spec).copy_with(fragment=None)
        self.server = Server.at(self.url, settings)
        self.loop_name = LOOP
        self.no_rehearsal = Event("no_remote_rehearsal")

    def connector(self, context: RunContext) -> Connector:
        return AgUiConnector(self.server, self.url, context)

    def notes(self) -> list[str]:
        return ["It speaks AG-UI, which cannot list its tools. Its server was not contacted."]


class AgUiConnector(RemoteConnector):
    """One attempt at a run.

    Beside the conversation it saves `interrupts`, which the agent is not known to have had an
    answer to, `run`, which sent the last request, and `ended`, which says how that request ended.
    `holds_pause` says that a LangGraph agent may be paused, in which case it takes no message.
    A pause that cannot be declined is left behind, and the agent gets a new id for the `thread`.
    """

    def __init__(self, server: Server, url: httpx.URL, context: RunContext) -> None:
        recorder = Recorder(context, AgentFacts(), _no_snapshot)
        super().__init__(context, server, f"{PREFIX}{url}", recorder)
        self._url = url
        self._conversation = Conversation({})
        self._has_replied = False  # whether the agent has sent any event
        self._has_new_result = False  # whether one may have come that is not saved

    async def start_turn(self) -> None:
        run, has_begun = self.context.run, await self._load_thread()
        if has_begun and self.saved["ended"] == "finished":
            return
        if has_begun:
            await self._fail_once_after_crash()
        before = {"run": self.saved.get("run"), **self._conversation.to_json()}
        resume = await self._close_open_calls()
        if not has_begun:
            self._conversation.add_request(run.id, run.message)
        await self.save(run=run.id, ended=None, **self._conversation.to_json())
        try:
            await self._request(resume, None)
        except ServerError as error:
            if error.refused:  # a message that is too large, say, must not go with every later one
                await self.save(**before)
            raise

    async def resume(self, review: StoredReview, origin: Origin) -> NotResumed | None:
        delivery, question = Delivery(self.context.run, review), None
        if await self._load_thread() and self.saved["ended"] == "finished":
            return None
        raised = [core.Interrupt.model_validate(one.payload) for one in review.interrupts]
        has_expired = any(map(interrupts.has_expired, raised))
        is_sent_once = not all(map(interrupts.can_be_answered_again, review.interrupts))
        if not delivery.is_repeat:
            if has_expired:
                return NotResumed(Event("interrupt_expired"))
            if anew := await self._read_better(review, raised):
                return NotResumed(Event("asked_anew"), anew)
        elif is_sent_once:
            return await self.give_up(delivery)
        elif question := await self.pending_answer(delivery):
            if has_expired:  # the next message cancels them
                await self.save(interrupts=[one.payload for one in review.interrupts])
            if has_expired or delivery.is_given_up(question):
                return await self.give_up(delivery)
        elif doubts := await self._uncertain_actions(delivery):
            return NotResumed(review=NewReview(doubts))
        else:
            self.note_arrived()
            await self._fail_once_after_crash()
        if (resume := await self._resume_entries(delivery, raised)) is None:
            return await self.give_up(delivery)
        await self.begin(delivery, question, run=self.context.run.id, ended=None)
        try:
            await self._request(resume, delivery)
        except ServerError as error:
            if error.refused and resume:
                await self.undo(delivery)
            elif is_sent_once:
                await self._show(error)
                return await self.give_up(delivery)
            elif doubts := await self._uncertain_actions(delivery):
                await self._show(error)
                return NotResumed(review=NewReview(doubts))
            else:
                self.note_arrived()
            raise
        return None

    async def open_interrupts(self) -> NewReview | None:
        state = self._conversation.as_state()
        await self.recorder.on_state(state)
        review = self._review_of(self._open_interrupts())
        await self.recorder.write_final_replies(state, finished=review is None)
        return review

    async def _load_thread(self) -> bool:
        """Read the conversation, and return whether an earlier attempt at this run sent it."""
        await self.load()
        self._conversation = Conversation(self.saved)
        self.marks_failures = self._conversation.adapter != "agent_framework"
        has_begun = bool(self.saved.get("run") == self.context.run.id)
        self.recorder.begin(self._conversation.as_state(), has_begun)
        return has_begun

    async def _show(self, error: ServerError) -> None:
        await self.context.write(
            lambda tx: entries.add(tx, self.thread_id, "error", error.sentence, detail=error.detail)
        )

    async def _fail_once_after_crash(self) -> None:
        """Fail after a crash, since going on unasked could repeat a call that needs no review."""
        if self.saved["ended"] is None:
            await self.note_broken_off(ended="failed")
            raise ServerError("server_cut_off")

    def _open_interrupts(self) -> list[core.Interrupt]:
        return [core.Interrupt.model_validate(one) for one in self.saved.get("interrupts") or []]

    def _review_of(self, raised: list[core.Interrupt]) -> NewReview | None:
        talk, calls = self._conversation, self._conversation.open_calls()
        asked = interrupts.read(raised, {**as_mapping(talk.state), **talk.as_state()}, calls)
        return new_review(asked, calls) if raised else None

    async def _read_better(
        self, review: StoredReview, raised: list[core.Interrupt]
    ) -> NewReview | None:
        """Return the review anew if it was stored with other cards than it would have now."""
        if not any(map(adapter_of, raised)):
            return None
        now = self._review_of(self._conversation.end_run(raised))
        if now is None or [a.kind for a in now.actions] == [a.kind for a in review.actions]:
            return None
        await self._save_results(interrupts=self.saved.get("interrupts"))
        return now

    async def _close_open_calls(self) -> list[core.ResumeEntry]:
        """Decline what the last turn left open, and give each of its other calls a result."""
        waiting = self._open_interrupts()
        left = self._conversation.open_calls()
        results = await self.context.read(
            lambda tx: [result_of(tx, self.thread_id, call) for call in left]
        )
        reasons = {call.id: result.text for call, result in zip(left, results, strict=True)}
        resume = interrupts.refusals(waiting, reasons)
        if resume is None or self.saved.get("holds_pause"):
            await self.save(thread=str(uuid.uuid4()), interrupts=[], holds_pause=False)
            resume, waiting = [], []
        asked = {named.id if (named := named_call(one)) else one.tool_call_id for one in waiting}
        for call in left:
            if call.id not in asked:
                self._conversation.add_result(f"{call.key}:closed", call.id, reasons[call.id])
        self.recorder.mark_written(self._conversation.as_state()["messages"])
        return resume

    def _positions_to_send(self, delivery: Delivery) -> list[int]:
        """Return the positions of the review's actions, but for calls that have their result."""
        waiting = {call.key for call in Conversation(self.saved).open_calls()}
        actions = enumerate(delivery.review.actions)
        return [i for i, action in actions if action.proposal in (None, *waiting)]

    async def _uncertain_actions(self, delivery: Delivery) -> list[StoredAction]:
        """Return what a person must be asked before the decisions could be sent again."""
        doubts = await self.context.write(delivery.calls_in_doubt)
        asked = {action.running_call for action in doubts}
        if others := [
            i for i in self._positions_to_send(delivery) if delivery.key_at(i) not in asked
        ]:
            doubts.append(delivery.decisions_in_doubt(others))
        return doubts

    async def _resume_entries(
        self, delivery: Delivery, raised: list[core.Interrupt]
    ) -> list[core.ResumeEntry] | None:
        """Return the resume, or None if the decisions cannot be said to this agent."""
        review, positions = delivery.review, self._positions_to_send(delivery)
        decisions = {i: await self._decision_to_send(delivery, i) for i in positions}
        is_changed = decisions and list(decisions.values()) != review.decisions
        if is_changed and adapter_of(raised[0]) == "langgraph":
            return None  # once a graph has had its answer, even a no would run the rest of its step
        answers, start = [], 0
        for stored, one in zip(review.interrupts, raised, strict=True):
            own = [decisions[i] for i in range(start, start + stored.count) if i in decisions]
            answers += [interrupts.Answer(one, stored.format, own)] if own else []
            start += stored.count
        return interrupts.entries(answers)

    async def _decision_to_send(self, delivery: Delivery, position: int) -> Decision:
        """Return the person's decision, or a rejection for a call that must not run again."""
        call = await self.context.read(lambda tx: delivery.call_at(tx, position))
        if call is None or call.state == "released":
            return delivery.review.decisions[position]
        said = substitutes.ended(call).text
        done = f"The call has already run, and was not repeated. {said}"
        return Reject(done if call.state == "succeeded" else said)

    async def _request(self, resume: list[core.ResumeEntry], delivery: Delivery | None) -> None:
        """Send the conversation once, and follow the agent's run to its end."""
        known = {call.key for call in self._conversation.open_calls()}
        try:
            reported = await self._follow(resume)
            with self.server.plain_errors():
                raised = self._conversation.end_run(reported)
                self._review_of(raised)
        except ServerError as error:
            if self._has_new_result:
                await self._save_results()
            save = self.save if error.refused else self.note_broken_off
            await save(ended="failed", **({"interrupts": []} if self._has_replied else {}))
            raise
        await self._save_results()
        left = [call for call in self._conversation.open_calls() if call.key not in known]
        await self.save(
            *([delivery.confirm] if delivery else []),
            *(partial(self._say_left_open, call) for call in left if not raised),
            ended="finished",
            interrupts=[one.model_dump(mode="json", by_alias=True) for one in raised],
            holds_pause=any(adapter_of(one) == "langgraph" for one in raised),
        )

    def _say_left_open(self, call: Proposal, tx: sa.Connection) -> None:
        said = Event("call_left_open", action=title_of(call.name))
        entries.add(tx, self.thread_id, "error", said)

    async def _follow(self, resume: list[core.ResumeEntry]) -> list[core.Interrupt]:
        """Take in the run's events, and return the interrupts that it ended with."""
        conversation = self._conversation
        async with aclosing(self._events(resume)) as events:
            async for event in events:
                self._has_replied = True
                may_mark_result = isinstance(event, core.ReasoningEncryptedValueEvent)
                if self._has_new_result and not may_mark_result:
                    await self._save_results()
                match event:
                    case core.RunErrorEvent():
                        raise self.server.error("server_run_failed", event.message)
                    case core.RunFinishedEvent(outcome=core.RunFinishedCancelledOutcome()):
                        raise ServerError("server_run_cancelled")
                    case core.RunFinishedEvent(outcome=core.RunFinishedInterruptOutcome() as ended):
                        return ended.interrupts
                    case core.RunFinishedEvent():
                        return []
                    case core.TextMessageEndEvent():
                        conversation.live_text = ""
                        await self.recorder.on_state(conversation.as_state())
                    case core.BaseEvent():
                        with self.server.plain_errors():
                            conversation.apply(event)
                        self._has_new_result |= _brings_result(event)
                        self.context.live_reply.show(conversation.live_text)
        raise self.server.error("server_cut_off", "The stream ended before the run did.")

    async def _save_results(self, interrupts: Any = ()) -> None:
        """Save the conversation so far, and end the calls that it has results for."""
        talk, self._has_new_result = self._conversation, False
        state, saved = talk.as_state(), {**talk.to_json(), "adapter": talk.adapter}
        await self.save(self.results_in(state), interrupts=list(interrupts or ()), **saved)
        await self.recorder.on_state(state)

    async def _events(
        self, resume: list[core.ResumeEntry]
    ) -> AsyncGenerator[core.BaseEvent | None, None]:
        """Yield the events of one run, and None whenever they pause for a moment."""
        thread = self.context.thread
        body = {
            "threadId": self.saved.get("thread") or thread.id,
            "runId": str(uuid.uuid4()),
            "protocolVersion": core.PROTOCOL_VERSION,
            **self._conversation.to_json(),
            "tools": [],
            "context": [],
            "forwardedProps": {"user_id": thread.started_by, **(thread.context or {})},
            **({"resume": [one.model_dump(by_alias=True) for one in resume]} if resume else {}),
        }
        request = {"content": json.dumps(body), "headers": {"content-type": "application/json"}}
        with self.server.plain_errors():
            async with aconnect_sse(self.server.http, "POST", str(self._url), **request) as source:
                sent = source.aiter_sse()
                while True:
                    coming = asyncio.ensure_future(anext(sent, None))
                    try:
                        await asyncio.wait([coming], timeout=_RESULT_SECONDS)
                        if not coming.done() and self._has_replied:
                            yield None
                        if (item := await coming) is None:
                            return
                    finally:
                        coming.cancel()
                    # A later version of the protocol may have more kinds of event.
                    if item.data and (data := item.json())["type"] in _KNOWN_EVENTS:
                        if not data["type"].endswith(("RAW", "_SNAPSHOT")):
                            self.count_kept(len(str({**data, "rawEvent": None})))
                        yield _EVENT.validate_python(data)


def _brings_result(event: core.BaseEvent) -> bool:
    if isinstance(event, core.MessagesSnapshotEvent):
        return any(message.role == "tool" for message in event.messages)
    return isinstance(event, core.ToolCallResultEvent)


async def _no_snapshot(checkpoint_id: str | None) -> Snapshot:
    return Snapshot()
