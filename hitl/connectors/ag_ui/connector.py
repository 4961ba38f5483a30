"""Runs a thread with an AG-UI agent.

The protocol has no way to ask what became of a request, and an agent runs a tool as often as it
gets its approval. So each request is journaled first, and only a person can have one sent again.
"""

import asyncio
import json
import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import httpx
from ag_ui import core
from httpx_sse import aconnect_sse
from pydantic import TypeAdapter

from hitl.connectors.ag_ui import interrupts
from hitl.connectors.ag_ui.conversation import Conversation
from hitl.connectors.langgraph.running.opening import result_of
from hitl.connectors.langgraph.transcript.facts import AgentFacts, Snapshot
from hitl.connectors.langgraph.transcript.recorder import Recorder
from hitl.connectors.remote.connector import RemoteConnector, new_review
from hitl.connectors.remote.delivery import Delivery
from hitl.connectors.remote.server import LOOP, Server, ServerError, url_of
from hitl.domain.decisions import Reject
from hitl.domain.events import Event
from hitl.domain.review import StoredAction, StoredReview
from hitl.guard import substitutes
from hitl.runs.connector import Connector, NotResumed, ServedAgent
from hitl.runs.context import RunContext
from hitl.settings import Settings
from hitl.store import entries
from hitl.store.reviews import NewReview, Origin

PREFIX = "ag-ui+"
# How long a result waits for the event that would say that its call failed.
_RESULT_SECONDS = 0.3
_EVENT: TypeAdapter[core.Event] = TypeAdapter(core.Event)
_KNOWN_EVENTS = {kind.value for kind in core.EventType}


def is_source(source: Any) -> bool:
    """Return whether this names an AG-UI agent."""
    return isinstance(source, str) and source.startswith(PREFIX)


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
    """

    def __init__(self, server: Server, url: httpx.URL, context: RunContext) -> None:
        recorder = Recorder(context, AgentFacts(), _no_snapshot)
        super().__init__(context, server, f"{PREFIX}{url}", recorder)
        self._url = url
        self._conversation = Conversation({})
        self._has_replied = False  # whether the agent has sent any event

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
        if not delivery.is_repeat:
            if any(map(interrupts.has_expired, raised)):
                return NotResumed(Event("interrupt_expired"))
        elif question := await self.pending_answer(delivery):
            if delivery.is_given_up(question):
                return await self.give_up(delivery)
        elif doubts := await self._uncertain_actions(delivery):
            return NotResumed(review=NewReview(doubts))
        else:
            self.note_arrived()
            await self._fail_once_after_crash()
        resume = [
            await self._resume_entry(delivery, i, raised[i])
            for i in self._positions_to_send(delivery)
        ]
        await self.begin(delivery, question, run=self.context.run.id, ended=None)
        try:
            await self._request(resume, delivery)
        except ServerError as error:
            if error.refused and resume:
                await self.undo(delivery)
            elif doubts := await self._uncertain_actions(delivery):
                said, detail = error.sentence, error.detail
                await self.context.write(
                    lambda tx: entries.add(tx, self.thread_id, "error", said, detail=detail)
                )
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
        has_begun = bool(self.saved.get("run") == self.context.run.id)
        self.recorder.begin(self._conversation.as_state(), has_begun)
        return has_begun

    async def _fail_once_after_crash(self) -> None:
        """Fail after a crash, since going on unasked could repeat a call that needs no review."""
        if self.saved["ended"] is None:
            await self.note_broken_off(ended="failed")
            raise ServerError("server_cut_off")

    def _open_interrupts(self) -> list[core.Interrupt]:
        return [core.Interrupt.model_validate(one) for one in self.saved.get("interrupts") or []]

    def _review_of(self, raised: list[core.Interrupt]) -> NewReview | None:
        if len({one.id for one in raised}) < len(raised):
            raise ValueError("Several interrupts have the same id.")
        calls = self._conversation.open_calls()
        return (
            new_review([interrupts.read(one, calls) for one in raised], calls) if raised else None
        )

    async def _close_open_calls(self) -> list[core.ResumeEntry]:
        """Decline what the last turn left open, and give each of its other calls a result."""
        waiting, texts = self._open_interrupts(), {}
        left = self._conversation.open_calls()
        results = await self.context.read(
            lambda tx: [result_of(tx, self.thread_id, call) for call in left]
        )
        for call, result in zip(left, results, strict=True):
            if any(one.tool_call_id == call.id for one in waiting):
                texts[call.id] = result.text
            else:
                self._conversation.add_result(f"{call.key}:closed", call.id, result.text)
        self.recorder.mark_written(self._conversation.as_state()["messages"])
        return [interrupts.entry(i, Reject(texts.get(i.tool_call_id or ""))) for i in waiting]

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

    async def _resume_entry(
        self, delivery: Delivery, position: int, raised: core.Interrupt
    ) -> core.ResumeEntry:
        """Return a decision's entry. A call that must not run again is declined with a reason."""
        call = await self.context.read(lambda tx: delivery.call_at(tx, position))
        if call is None or call.state == "released":
            return interrupts.entry(raised, delivery.review.decisions[position])
        said = substitutes.ended(call).text
        done = f"The call has already run, and was not repeated. {said}"
        return interrupts.entry(raised, Reject(done if call.state == "succeeded" else said))

    async def _request(self, resume: list[core.ResumeEntry], delivery: Delivery | None) -> None:
        """Send the conversation once, and follow the agent's run to its end."""
        try:
            raised = await self._follow(resume)
            with self.server.plain_errors():
                self._review_of(raised)
        except ServerError as error:
            save = self.save if error.refused else self.note_broken_off
            await save(ended="failed", **({"interrupts": []} if self._has_replied else {}))
            raise
        await self._save_results()
        await self.save(
            *([delivery.confirm] if delivery else []),
            ended="finished",
            interrupts=[one.model_dump(mode="json", by_alias=True) for one in raised],
        )

    async def _follow(self, resume: list[core.ResumeEntry]) -> list[core.Interrupt]:
        """Take in the run's events, and return the interrupts that it ended with."""
        conversation, has_result = self._conversation, False
        async with aclosing(self._events(resume)) as events:
            async for event in events:
                self._has_replied = True
                if has_result and not isinstance(event, core.ReasoningEncryptedValueEvent):
                    await self._save_results()
                    has_result = False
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
                        has_result |= isinstance(event, core.ToolCallResultEvent)
                        self.context.live_reply.show(conversation.live_text)
        raise self.server.error("server_cut_off", "The stream ended before the run did.")

    async def _save_results(self) -> None:
        """Save the conversation so far, and end the calls that it has results for."""
        state = self._conversation.as_state()
        await self.save(self.results_in(state), interrupts=[], **self._conversation.to_json())
        await self.recorder.on_state(state)

    async def _events(
        self, resume: list[core.ResumeEntry]
    ) -> AsyncGenerator[core.BaseEvent | None, None]:
        """Yield the events of one run, and None whenever they pause for a moment."""
        thread = self.context.thread
        body = {
            "threadId": thread.id,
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
                        yield _EVENT.validate_python(data)


async def _no_snapshot(checkpoint_id: str | None) -> Snapshot:
    return Snapshot()
