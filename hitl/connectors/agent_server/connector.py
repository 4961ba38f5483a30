"""Runs a thread on an Agent Server, and finds out there how far an earlier attempt got.

Each of the server's runs carries the id of the desk's run that made it. Before anything is sent a
second time, the server's list of runs is searched for that mark.
"""

import asyncio
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from langchain_core.messages import AIMessageChunk, BaseMessage

from hitl.connectors.agent_server import pauses
from hitl.connectors.agent_server.api import Run, State, with_short_results
from hitl.connectors.agent_server.pauses import ServerThread
from hitl.connectors.langgraph.messages import as_mapping, messages_of, proposals
from hitl.connectors.langgraph.running.opening import result_of
from hitl.connectors.langgraph.transcript import content
from hitl.connectors.langgraph.transcript.facts import Snapshot
from hitl.connectors.langgraph.transcript.recorder import Recorder
from hitl.connectors.remote.connector import Delivery, RemoteConnector
from hitl.connectors.remote.server import TOO_MUCH, ServerError, within_short_limit
from hitl.db import entries, runs, threads
from hitl.db.reviews import NewReview, Origin
from hitl.domain.events import Event
from hitl.domain.review import StoredReview
from hitl.errors import SetupError
from hitl.runs import runner
from hitl.runs.connector import NotResumed, RunContext

if TYPE_CHECKING:
    from hitl.connectors.agent_server.agent import ServerAgent

_TITLE_LENGTH = 80
# How long a request whose answer was lost gets to show up among the server's runs.
SETTLE_SECONDS = 2.0
# The pauses between tries at a server that stopped answering in the middle of a run.
RETRY_SECONDS = (0.2, 1.0, 3.0)


class ServerConnector(RemoteConnector):
    """One attempt at a run on an Agent Server. The server's thread has the desk's thread id.

    It saves `sent`, the desk's run whose message may have been sent, and `failed`, the server's run
    whose failure the person has been shown.
    """

    def __init__(self, agent: "ServerAgent", context: RunContext) -> None:
        recorder = Recorder(context, agent.facts, self._snapshot)
        super().__init__(context, agent.api.server, agent.address, recorder)
        self._agent = agent
        self._api = agent.api
        self._mark = context.run.id
        self._subgraphs: dict[str, Any] = {}  # the last state that each one streamed
        self._values: Any = None  # the last state that the graph itself streamed
        self._error: Any = None  # as the stream reported it
        self._creating: asyncio.Future[Run] | None = None
        self._thread = ServerThread([], State(values={}, next=[]))

    async def start_turn(self) -> None:
        own = await self._load_thread()
        await self._continue(own[0] if own else None, None)

    async def resume(self, review: StoredReview, origin: Origin) -> NotResumed | None:
        if (answers := pauses.answers_to(review)) is None:
            return NotResumed()
        delivery, own = Delivery(self.context.run, review), await self._load_thread()
        if own:
            self.note_arrived()
            return await self._continue(own[0], delivery, origin.build)
        known = {run.run_id for run in self._thread.runs}
        if delivery.is_repeat and pauses.run_of(origin.build) not in known:
            # The server has lost the runs that could tell whether the decisions arrived.
            if await self.pending_answer(delivery) is None and (
                doubts := await self.context.write(lambda tx: delivery.calls_in_doubt(tx, False))
            ):
                return NotResumed(review=NewReview(doubts))
            return await self.give_up(delivery)
        if delivery.is_repeat:
            await self.forget(delivery)
        if self._thread.pause != origin.build:
            return await self._withdraw(review)
        resume = {"command": {"resume": answers}} if answers else {}
        try:
            run = await self._create(delivery, None, **resume)
        except ServerError as error:
            if error.status == 409:  # the thread is busy, perhaps with another program's answer
                await self._read_thread()
                if self._thread.pause != origin.build:
                    return await self._withdraw(review)
            raise
        return await self._finish(run, delivery, origin.build, is_new=True)

    async def catch_up(self) -> None:
        await self.load()
        await self.save()
        await self._read_thread()
        await self._write_history()
        if self._thread.runs and self._thread.runs[0].is_active:
            await self._follow(self._thread.runs[0], is_new=False)
            await self._read_thread()
            await self._write_history()

    async def open_interrupts(self) -> NewReview | None:
        review = pauses.review_of(self._thread, self._subgraphs.values())
        await self.recorder.write_final_replies(self._thread.state.values, finished=not review)
        return review

    async def cancel(self) -> Event | None:
        try:
            await within_short_limit(self._cancel_own_runs())
        except ServerError as error:
            if error.status != 404:  # the run has ended by itself
                return Event("server_not_stopped", sentence=error.sentence)
        return None

    async def _cancel_own_runs(self) -> None:
        if self._creating:
            with suppress(ServerError):
                await self._creating
        for run in await self._api.runs(self.thread_id):
            if run.mark == self._mark and run.is_active:
                await self._api.cancel(self.thread_id, run.run_id)

    async def _load_thread(self) -> list[Run]:
        """Read where the thread stands, and return the runs that earlier attempts made."""
        await self.load()
        await self._read_thread()
        run = self.context.run
        if not self._own_runs() and (run.resumed or self.saved.get("sent") == run.id):
            await asyncio.sleep(SETTLE_SECONDS)
            await self._read_thread()
        self.recorder.begin(self._thread.state.values, has_begun=bool(self._own_runs()))
        return self._own_runs()

    def _own_runs(self) -> list[Run]:
        return [run for run in self._thread.runs if run.mark == self._mark]

    async def _read_thread(self) -> None:
        try:
            await self._agent.assistant_id()
        except SetupError as error:
            raise self.server.error("server_refused", str(error)) from None
        found = await self._api.runs(self.thread_id)
        state = await self._api.state(self.thread_id) if found else State(values={}, next=[])
        self._thread = ServerThread(found, state)

    async def _continue(
        self, run: Run | None, delivery: Delivery | None, pause: str | None = None
    ) -> NotResumed | None:
        """Follow the run of an earlier attempt. Start one if there is none, or on Try again."""
        if run is None:
            if not self._thread.runs:
                await self._api.create_thread(self.thread_id)
            run = await self._create(None, None, input=await self._turn_input())
        elif self.saved.get("failed") != run.run_id:
            return await self._finish(run, delivery, pause, is_new=False)
        elif run != self._thread.runs[0]:  # another program has taken the thread on since
            await self.catch_up()
            return None
        elif delivery is None:
            made = {one.run_id for one in self._own_runs()}
            has_message = (self._thread.state.metadata or {}).get("run_id") in made
            run = await self._create(
                None, None, input=None if has_message else await self._turn_input()
            )
        else:
            # The server would run the failed step again, with each call that has no result.
            question = await self.pending_answer(delivery)
            if question and any(one.type != "approve" for one in question.decisions):
                return await self.give_up(delivery)
            if not question and (doubts := await self.context.write(delivery.calls_in_doubt)):
                return NotResumed(review=NewReview(doubts))
            run = await self._create(delivery, question)
        return await self._finish(run, delivery, pause, is_new=True)

    async def _create(
        self, delivery: Delivery | None, question: StoredReview | None, **options: Any
    ) -> Run:
        """Journal a run, and ask the server for it once."""
        options = {**await self._run_options(resumes=delivery is not None), **options}
        known = {run.run_id for run in self._thread.runs}
        await (self.begin(delivery, question) if delivery else self.save(sent=self._mark))
        creating = self._api.create_run(self.thread_id, self._mark, **options)
        self._creating = asyncio.ensure_future(creating)
        try:
            run = await asyncio.shield(self._creating)  # so that Stop finds the run to cancel
        except ServerError as error:
            if error.refused:
                await (self.undo(delivery) if delivery else self.save(sent=None))
                raise
            for seconds in (0, SETTLE_SECONDS):
                await asyncio.sleep(seconds)
                await self._read_thread()
                if made := [run for run in self._own_runs() if run.run_id not in known]:
                    break
            else:
                raise
            run = made[0]
        self.note_arrived()
        return run

    async def _run_options(self, resumes: bool) -> dict[str, Any]:
        """Return how to run. A resume goes on as the run that paused did, whoever started that."""
        if not resumes:
            # The server copies `configurable` to the context whole, but not the other way round.
            thread = self.context.thread
            values = self._agent.context.build(thread.context or {}, thread.started_by)
            assistant_id = await self._agent.assistant_id()
            return {"assistant_id": assistant_id, "config": {"configurable": values}}
        last = self._thread.runs[0]
        given, is_reserved = last.kwargs or {}, self._agent.context.is_reserved
        config, context = as_mapping(given.get("config")), as_mapping(given.get("context"))
        configurable = as_mapping(config.get("configurable"))
        values = {k: v for k, v in {**configurable, **context}.items() if not is_reserved(k)}
        kept = {key: config[key] for key in ("recursion_limit", "tags") if key in config}
        # A run takes its settings in one of two forms. Of a context, the server either keeps a
        # mark, or has already dropped from the copy what the graph does not declare.
        was_context = configurable.get("__context_provided__") or values.keys() - configurable
        return {
            "assistant_id": last.assistant_id,
            "context": values if was_context else None,
            "config": kept if was_context else {**kept, "configurable": values},
            **{key: given.get(key) for key in ("interrupt_before", "interrupt_after")},
        }

    async def _turn_input(self) -> Any:
        """Return the person's message, after a result for each call that has none."""
        run, state = self.context.run, self._thread.state
        at = state.checkpoint_id
        await self.context.write(lambda tx: runs.change(tx, run.id, checkpoint_id=at))
        if self._agent.start_form is not None:
            return run.message
        said = messages_of(state.values)
        left_open = proposals(said) if said and said[-1].type in ("ai", "tool") else []
        results: list[BaseMessage] = await self.context.read(
            lambda tx: [result_of(tx, self.thread_id, proposal) for proposal in left_open]
        )
        self.recorder.mark_written(results)
        if left_open:  # new input drops the results that the unfinished step had written
            results = [*said[len(said) - _results_at_end(said) :], *results]
        given = run.message if isinstance(run.message, dict) else {"messages": run.message}
        new = [{"type": "human", "content": given.get("messages"), "id": run.id}]
        sent = [result.model_dump(exclude_none=True) for result in results]
        return {**given, "messages": [*sent, *(new if "messages" in given else [])]}

    async def _finish(
        self, run: Run, delivery: Delivery | None, pause: str | None, *, is_new: bool
    ) -> NotResumed | None:
        """Stream one of the desk's own runs to its end, and raise if it failed."""
        if delivery and pause:
            await self._check_for_other_answer(delivery, pauses.run_of(pause))
        run = await self._follow(run, is_new=is_new)
        await self._read_thread()
        state = self._thread.state
        for inner in reversed(list(state.nested())):
            await self.note_results(inner.values)
        await self.recorder.on_state(state.values)
        if run.status == "success" or (run.status == "interrupted" and self._thread.interrupts):
            if delivery:
                await self.context.write(delivery.confirm)
            if self._thread.runs and self._thread.runs[0].run_id != run.run_id:
                await self.catch_up()  # another program had queued a run behind this one
            return None
        await self.note_broken_off(*([delivery.give_up] if delivery else []), failed=run.run_id)
        code = "server_run_cancelled" if run.status == "interrupted" else "server_run_failed"
        cause = self._error or next((task.error for task in state.tasks if task.error), run.status)
        raise self.server.error(code, cause)

    async def _check_for_other_answer(self, delivery: Delivery, paused_run: str) -> None:
        """Give up on the outcomes if another program's run came between the pause and ours."""
        found = await self._api.runs(self.thread_id)
        before = [b for a, b in pairwise(found) if a.mark == self._mark]
        if before and before[-1].run_id != paused_run:
            at_once, key = Event("answered_at_once"), f"rival:{self._mark}"
            await self.save(
                lambda tx: delivery.give_up(tx, at_once),
                lambda tx: entries.add(tx, self.thread_id, "error", at_once, key=key),
            )

    async def _follow(self, run: Run, *, is_new: bool) -> Run:
        """Stream a run until the server says that it has ended. Its stream alone proves nothing."""
        failures = 0
        while True:
            try:
                if run.is_active:
                    await self._stream(run, replay=is_new)
            except ServerError as error:
                if error.sentence.code == TOO_MUCH:
                    raise
            is_new = False
            try:
                run, failures = await self._api.run(self.thread_id, run.run_id), 0
            except ServerError:
                if (failures := failures + 1) == len(RETRY_SECONDS):
                    raise
            if not run.is_active:
                return run
            await asyncio.sleep(RETRY_SECONDS[failures])

    async def _stream(self, run: Run, *, replay: bool) -> None:
        parts = self._api.client.runs.join_stream(
            self.thread_id, run.run_id, last_event_id="-1" if replay else None
        )
        while True:
            with self.server.plain_errors():
                if (part := await anext(parts, None)) is None:
                    return
                mode, _, subgraph = part.event.partition("|")
                if mode == "messages":
                    chunk, metadata = part.data
                    self._on_chunk(chunk, metadata)
            if mode == "messages" and as_mapping(chunk).get("type") == "tool":
                # The state has this result only once its whole step has ended.
                state = self._subgraphs.get(subgraph) if subgraph else self._values
                said = messages_of(with_short_results({"messages": [chunk]}))
                await self.note_results({"messages": [*messages_of(state), *said]})
            elif mode == "error":
                error = as_mapping(part.data)
                self._error = f"{error.get('error')}: {error.get('message')}"
            elif mode == "custom":
                await self.recorder.on_custom(part.data)
            elif mode == "values" and list(as_mapping(part.data)) != ["__interrupt__"]:
                await self.note_results(with_short_results(part.data))
                if subgraph:
                    self._subgraphs[subgraph] = part.data
                else:
                    self._values = part.data
                    await self.recorder.on_state(part.data)

    def _on_chunk(self, chunk: Any, metadata: Any) -> None:
        given = as_mapping(chunk)
        if given.get("type") in ("AIMessageChunk", "ai"):
            fields = {key: given[key] for key in ("id", "additional_kwargs") if given.get(key)}
            piece = AIMessageChunk(content=given.get("content") or "", **fields)
            self.count_kept(len(piece.text))
            self.recorder.on_chunk(piece, as_mapping(metadata))

    async def _withdraw(self, review: StoredReview) -> NotResumed:
        """Leave the decisions unsent, since the thread no longer stands at their pause."""
        if not self._thread.runs:
            return NotResumed(Event("thread_lost"))
        reason = Event("answered_elsewhere")
        # This comes first, or the results of the other answer would count as this one's.
        await self.save(lambda tx: runner.withdraw(tx, self.thread_id, review.id, reason))
        await self.catch_up()
        return NotResumed(reason, await self.open_interrupts())

    async def _write_history(self) -> None:
        """Write the messages that follow the last request which the transcript already has."""
        values, run_id = self._thread.state.values, self.context.run.id
        await self.note_results(values)
        earlier = await self.context.read(lambda tx: entries.latest(tx, self.thread_id))
        known = {e.details.get("message_id", e.key) for e in earlier if e.role == "user"}
        said = messages_of(values)
        place = {id(message): position for position, message in enumerate(said)}
        requests = {k: place[id(m)] for k, m in content.by_key(said).items() if m.type == "human"}
        start = max((at for key, at in requests.items() if key in known), default=0)
        new = {key: at for key, at in requests.items() if key not in known and at >= start}
        for key, at in new.items():
            await self.recorder.write_messages(said[:at], start)
            # The request that began the current turn is stored under its run's id.
            entry_key = run_id if at == max(new.values()) else key
            await self._add_request(said[at].text, entry_key, message_id=key)
            start = at
        if not (known or new):
            await self._add_request(Event("started_elsewhere"), run_id)
        await self.recorder.write_messages(said, start)
        self.recorder.begin(values, has_begun=False)

    async def _add_request(self, text: str | Event, key: str, **details: Any) -> None:
        """Add a message that another program sent. It gives the thread a title, if it has none."""
        thread_id, by = self.thread_id, str(Event("another_program"))

        def add(tx: sa.Connection) -> None:
            threads.begin_turn(tx, thread_id, key, by)
            entries.add(tx, thread_id, "user", text, key=key, by=by, **details)
            title = threads.get(tx, thread_id).title or " ".join(str(text).split())
            threads.touch(tx, thread_id, title=title[:_TITLE_LENGTH] or by)

        await self.context.write(add)

    async def _snapshot(self, checkpoint_id: str | None) -> Snapshot:
        if checkpoint_id is None:
            state = self._thread.state
        else:
            state = await self._api.state(self.thread_id, checkpoint_id)
        return Snapshot(as_mapping(state.values), paused=bool(state.tasks))


def _results_at_end(messages: list[BaseMessage]) -> int:
    return next(i for i, message in enumerate(reversed(messages)) if message.type != "tool")
