"""One attempt at a run: from a message or a decision to the next pause or the end."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from traceback import format_exception

import sqlalchemy as sa

from hitl.connectors.langgraph.loading.agent import Agent
from hitl.connectors.langgraph.messages import messages_of, turn_start
from hitl.connectors.langgraph.models import failures, model_calls
from hitl.connectors.langgraph.models.model_watch import Watch
from hitl.connectors.langgraph.running import faulty_ending, pauses
from hitl.connectors.langgraph.running.opening import opening
from hitl.connectors.langgraph.running.resuming import Resuming
from hitl.connectors.langgraph.running.streaming import RUN_MARK, GraphStream
from hitl.connectors.langgraph.tools import rehearsal
from hitl.connectors.langgraph.tools.tool_hook import Halt
from hitl.connectors.langgraph.transcript.recorder import Recorder
from hitl.connectors.langgraph.transcript.unguarded import UnguardedResults
from hitl.domain.review import Action, Review
from hitl.domain.values import title_of
from hitl.errors import StoreUnavailable
from hitl.guard import recovery
from hitl.guard.guard import ToolGuard
from hitl.i18n import N_
from hitl.runs import ending
from hitl.runs.ending import Ending
from hitl.store import reviews, runs, secrets
from hitl.store.database import Database
from hitl.store.threads import Thread

log = logging.getLogger(__name__)

# How long tools that are running get to finish, when the desk closes or a sibling fails.
GRACE_SECONDS = 30.0

# Called in the transaction that opens a review.
Opened = Callable[[sa.Connection, Review], None]


class Runner:
    """Carries out a claimed run. An attempt that commits no ending is taken up again."""

    def __init__(
        self, database: Database, agent: Agent, thread: Thread, run: runs.Run, opened: Opened
    ) -> None:
        self.run = run
        self._database = database
        self._opened = opened
        self._guard = ToolGuard(database, run, not (agent.parallel_calls or thread.rehearsal))
        self._recorder = Recorder(
            database, run, agent, UnguardedResults(run, agent, self._guard.journaled)
        )
        self._passes = GraphStream(agent, thread, self._guard, self._recorder)
        self._work = asyncio.create_task(self._advance())
        self._stopped = False

    def stop(self) -> None:
        """Break the run off for good, as a person asked."""
        if not self._stopped:
            self._stopped = self._guard.shut = True
            self._work.cancel()

    async def suspend(self) -> None:
        """Let running tools finish, start no others, and leave the rest to a later attempt."""
        self._guard.shut = True
        await self._tools_finished()
        self._guard.closed = True
        self._work.cancel()

    async def finish(self) -> bool:
        """Wait for the work, and commit how it ended. False if it is left to a later attempt."""
        try:
            if (end := await self._ending_of(self._work)) is not None:
                await asyncio.to_thread(self._commit, end)
            return end is not None
        finally:
            self._guard.shut = self._guard.closed = True

    async def _ending_of(self, work: Awaitable[Ending]) -> Ending | None:
        try:
            return await work
        except (asyncio.CancelledError, Halt, StoreUnavailable) as error:
            if self._stopped:
                return Ending(unfinished_reply=self._recorder.draft)
            if self._guard.shut or not isinstance(error, asyncio.CancelledError):
                await self._tools_finished()
                return None
            return await self._failure(error)  # the agent's own code cancelled itself
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            return await self._failure(error)
        finally:
            self._recorder.close()

    async def _advance(self) -> Ending:
        with model_calls.watched() as (watch,):
            return await self._advance_under(watch)

    async def _advance_under(self, watch: Watch) -> Ending:
        if self.run.stopped_by:
            return Ending()
        passes = self._passes
        if self.run.attempt > 1 and (doubts := await asyncio.to_thread(self._doubts)):
            return Ending(review=reviews.NewReview(doubts))
        await passes.load_decisions()
        state = await passes.state()
        begun = (state.metadata or {}).get(RUN_MARK) == self.run.id
        self._recorder.begin(state.values, begun)
        if self.run.review_id:
            review, origin = await asyncio.to_thread(self._review, self.run.review_id)
            if early := await Resuming(passes, review, origin).go(state):
                return early
        elif not begun:
            await passes.go(await opening(passes, state))
        elif not await pauses.held(passes, state):  # going on would pass a breakpoint unseen
            await passes.go(None)
        state = await passes.go_on_if_postponed()
        if unanswered := {call.key: call for call in passes.hook.unanswered}.values():
            return Ending(
                reviews.NewReview([rehearsal.question(c, passes.agent) for c in unanswered])
            )
        if not passes.made:
            await self._recorder.state(state.values)

        opened = await pauses.open_now(passes, state)
        if not opened:
            await faulty_ending.check(passes, watch, state.values)
        await self._recorder.at_rest(state.values, finished=not opened)
        if not opened:
            return Ending()
        for task in (one.task for one in opened if one.task.subagent):
            said = messages_of(task.state)
            await self._recorder.messages(said, turn_start(said), task.subagent)
        checkpoint_id = state.config["configurable"].get("checkpoint_id")
        return Ending(review=pauses.draft(opened, checkpoint_id, passes.agent))

    async def _failure(self, error: BaseException) -> Ending:
        self._guard.shut = True
        await asyncio.to_thread(self._log, error)
        await self._tools_finished()
        sentence = failures.sentence(error)
        for call, raised in self._passes.hook.failures:
            # asyncio hands on a copy of a `TimeoutError`, so identity would not do.
            if repr(raised) == repr(error) and not failures.is_from_model(error):
                sentence = N_(
                    "“{action}” failed, and may have had its effect all the same. It will not be "
                    "repeated: Try again lets the assistant go on without it."
                ).format(action=title_of(call.name))
                break
        partial = str(getattr(error, "partial_reply", ""))
        if partial and faulty_ending.has_guardrail(self._passes.graph):
            partial = ""
        return Ending(failure=sentence, detail=failures.detail(error), unfinished_reply=partial)

    async def _tools_finished(self) -> None:
        deadline = asyncio.get_running_loop().time() + GRACE_SECONDS
        while self._guard.present and not self._stopped:
            if asyncio.get_running_loop().time() > deadline:
                return
            await asyncio.sleep(0.02)

    def _doubts(self) -> list[Action]:
        return recovery.doubts(self._database, self._passes.saver, self._passes.agent, self.run)

    def _log(self, error: BaseException) -> None:
        with self._database.read() as tx:
            trace = secrets.masked(tx, self.run.thread_id, "".join(format_exception(error)))
        log.warning("A run failed.\n%s", failures.without_keys(trace, error))

    def _review(self, review_id: str) -> tuple[Review, reviews.Origin]:
        with self._database.read() as tx:
            return reviews.get(tx, review_id), reviews.origin(tx, review_id)

    def _commit(self, end: Ending) -> None:
        tools = self._passes.agent.tools
        of_tools = frozenset(
            d.record.id
            for d in self._guard.decisions
            if d.action.kind == "tool" and not d.is_whole_step and tools.find(d.action.name, None)
        )
        end = replace(end, awaiting_calls=of_tools, refused=frozenset(self._guard.refused))
        with self._database.write(flush=False) as tx:
            run = runs.if_claimed(tx, self.run)
            if run and (review := ending.commit(tx, run, end)):
                self._opened(tx, review)
        self._database.announce_ending()
