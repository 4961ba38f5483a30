"""One attempt at a run, from a message or a decision to the commit of how it ended."""

import asyncio
import logging
from dataclasses import dataclass, replace

import sqlalchemy as sa

from hitl.db import (
    actions,
    calls,
    chain,
    entries,
    metrics,
    reviews,
    runs,
    secrets,
    threads,
    workspace,
)
from hitl.db.database import Database, log_on_commit
from hitl.db.reviews import NewReview
from hitl.domain import limits
from hitl.domain.events import Event
from hitl.domain.records import Outcome
from hitl.domain.review import StoredReview
from hitl.domain.thread import Status, Thread
from hitl.domain.values import title_of
from hitl.errors import StoreUnavailable
from hitl.explain.explainer import Explainer
from hitl.reviews import opening
from hitl.reviews.closing import end_turn
from hitl.reviews.opening import open_review
from hitl.runs.connector import Connector, Failure, RunContext, ServedAgent
from hitl.runs.guard import substitutes
from hitl.runs.guard.guard import RunOver, is_on_a_call
from hitl.team.notices import posting


@dataclass(frozen=True)
class Ending:
    """How a run ended. With nothing set, the agent finished its turn."""

    review: NewReview | None = None
    failure: Failure | None = None
    unfinished_reply: str = ""
    withdrawn: Event | None = None  # why the run's own review could not be applied
    not_stopped: Event | None = None  # why the agent may go on, though a person stopped it

    @property
    def status(self) -> Status:
        """The status of the thread after this ending."""
        return "failed" if self.failure else "waiting" if self.review else "idle"


def commit(tx: sa.Connection, run: runs.Run, ending: Ending, connector: Connector) -> None:
    """End the run, and open its review if it paused."""
    if run.stopped_by:
        ending = replace(ending, review=None, failure=None, withdrawn=None)
    for call in (broken_off := calls.of_run(tx, run.id, "started")):
        calls.end(tx, call, "unknown", substitutes.MAY_HAVE_RUN)
    if ending.withdrawn and run.review_id:
        withdraw(tx, run.thread_id, run.review_id, ending.withdrawn)
    if not (ending.review and not ending.review.interrupts):  # the desk asks; the run is not over
        _record_outcomes(tx, run, ending, connector)
    runs.change(tx, run.id, state="done")
    posting.post_failures(tx, run.thread_id, run_failed=bool(ending.failure))
    how = "stopped" if run.stopped_by else ending.status
    seconds = round(metrics.count_run(tx, run, how), 3)
    log_on_commit(tx, "run ended", **run.ids, agent=run.agent, status=how, seconds=seconds)

    if ending.unfinished_reply.strip():
        entries.add(tx, run.thread_id, "assistant", ending.unfinished_reply)
    if run.stopped_by:
        end_turn(tx, run.thread_id, run.stopped_by)
        if ending.not_stopped:
            entries.add(tx, run.thread_id, "error", ending.not_stopped)
        for call in broken_off:
            entries.add(
                tx, run.thread_id, "error", Event("call_stopped", action=title_of(call.name))
            )
        return
    if ending.review:
        workspace.pause(tx, run.thread_id)
        open_review(tx, _labelled(run, connector), ending.review)
        return
    workspace.end(tx, run.thread_id)
    if failure := ending.failure:
        entries.add(tx, run.thread_id, "error", failure.sentence, detail=failure.detail)
    threads.touch(tx, run.thread_id, status=ending.status, draft="")


def _labelled(run: runs.Run, connector: Connector) -> runs.Run:
    return replace(run, agent=connector.label or run.agent)


def withdraw(tx: sa.Connection, thread_id: str, review_id: str, reason: Event) -> None:
    """Withdraw a closed review, whose decisions the agent will not get."""
    if reviews.get(tx, review_id).state == "withdrawn":
        return
    reviews.change(tx, review_id, state="withdrawn")
    for decided in actions.of_review(tx, review_id):
        outcome: Outcome | None = "not_run" if decided.state in ("unused", "in_use") else None
        actions.take_back(tx, decided, outcome, Event("decision_withdrawn", sentence=reason))
    if not threads.get(tx, thread_id).rehearsal:
        chain.append(tx, "withdrawal", review_id=review_id, reason=reason)
    entries.add(tx, thread_id, "error", Event("review_withdrawn", sentence=reason))


def _record_outcomes(
    tx: sa.Connection, run: runs.Run, ending: Ending, connector: Connector
) -> None:
    """Give an outcome to each approval for which the journal will never have one."""
    guard, broke_off = connector.context.guard, bool(run.stopped_by or ending.failure)
    decisions = actions.of_turn(tx, run.thread_id) if run.review_id else []
    without_call = [d for d in decisions if d.state == "unused" and not d.call_key]
    for one in actions.with_interrupts(tx, [d for d in without_call if not d.action.proposal]):
        action = one.action
        if one.interrupt and one.interrupt.is_added_review:
            continue  # it can only ever run through the guard
        if action.kind == "tool" and is_on_a_call(one) and connector.guards(action.name):
            # A node was told to go on, and may have done the work without calling the tool.
            finished = run.resumed and not (broke_off or ending.review)
            if finished and action.name not in guard.refused:
                actions.note_outcome(tx, one, "unknown")
        elif one.review_id != run.review_id:
            continue
        elif run.resumed:  # no tool stands for it, so the run that it let go on is its outcome
            is_open = broke_off and action.kind != "question"
            actions.note_outcome(tx, one, "unknown" if is_open else "succeeded")
        else:
            actions.note_outcome(tx, one, "not_run")
    if ending.review is None and not connector.keeps_approvals:
        actions.void_approvals(tx, run.thread_id)


log = logging.getLogger(__name__)

# How long tools that are running get to finish, when the desk closes or a sibling fails.
GRACE_SECONDS = 30.0
# A run is set aside as failed once its worker has died this often.
MOST_CRASHES = 5


class Runner:
    """Carries out a claimed run. An attempt that commits no ending is taken up again."""

    def __init__(
        self,
        database: Database,
        agent: ServedAgent,
        thread: Thread,
        run: runs.Run,
        explainer: Explainer,
    ) -> None:
        self.run = run
        self._explainer = explainer
        in_order = not (agent.parallel_calls or thread.rehearsal)
        self._context = RunContext(database, run, thread, calls_in_order=in_order)
        self._guard = self._context.guard
        self._connector = agent.connector(self._context)
        self._stopped = False

    async def stop(self) -> None:
        """Break the run off for good, as a person asked."""
        if not self._stopped:
            self._stopped = True
            self._guard.refuse_new_calls()
            self._work.cancel()

    async def suspend(self) -> None:
        """Let running tools finish, start no others, and leave the rest to a later attempt."""
        await self._let_tools_finish()
        self._guard.close()
        self._work.cancel()

    async def carry_out(self) -> bool:
        """Do the work and commit how it ended. Return false if it is left for a later attempt."""
        self._work = asyncio.create_task(self._advance())
        try:
            end = await self._ending()
            return end is not None and await asyncio.to_thread(self._commit, end)
        finally:
            self._guard.close()

    async def _advance(self) -> Ending:
        if self.run.stopped_by:
            self._stopped = True
            raise asyncio.CancelledError
        if self.run.crashes >= MOST_CRASHES:
            detail = f"Its worker died {self.run.crashes} times."
            return Ending(failure=Failure(Event("run_set_aside"), detail, detail))
        connector, review_id = self._connector, self.run.review_id
        with connector.connected():
            if self.run.attempt > 1 and (uncertain := await connector.uncertain_calls()):
                return Ending(review=reviews.NewReview(uncertain))
            if review_id is None and self.run.message is None:
                await connector.catch_up()
            elif review_id is None:
                await connector.start_turn()
            else:
                review, origin = await self._context.read(lambda tx: self._decided(tx, review_id))
                if not_resumed := await connector.resume(review, origin):
                    return Ending(review=not_resumed.review, withdrawn=not_resumed.reason)
            return Ending(review=await connector.open_interrupts())

    def _decided(self, tx: sa.Connection, review_id: str) -> tuple[StoredReview, reviews.Origin]:
        self._guard.load_decisions(tx)
        return reviews.get(tx, review_id), reviews.origin(tx, review_id)

    async def _ending(self) -> Ending | None:
        try:
            return await self._work
        except (asyncio.CancelledError, RunOver, StoreUnavailable) as error:
            if self._stopped:
                reply = self._context.live_reply.text
                return Ending(unfinished_reply=reply, not_stopped=await self._connector.cancel())
            if self._guard.takes_calls and isinstance(error, asyncio.CancelledError):
                return await self._failure(error)  # the agent's own code cancelled itself
            await self._let_tools_finish()
            return None
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            return await self._failure(error)
        finally:
            self._context.live_reply.close()

    async def _failure(self, error: BaseException) -> Ending:
        await self._let_tools_finish()
        failure, thread_id = self._connector.explain_failure(error), self.run.thread_id
        trace = await self._context.read(lambda tx: secrets.masked(tx, thread_id, failure.trace))
        log.warning("A run failed.\n%s", trace[: limits.SHORTENED_CHARACTERS])
        return Ending(failure=failure, unfinished_reply=failure.partial_reply)

    async def _let_tools_finish(self) -> None:
        self._guard.refuse_new_calls()
        clock = asyncio.get_running_loop()
        deadline = clock.time() + GRACE_SECONDS
        while not self._stopped and clock.time() < deadline:
            if not (self._guard.present or self._connector.is_calling):
                return
            await asyncio.sleep(0.02)

    def _commit(self, end: Ending) -> bool:
        database = self._context.database
        if end.review:
            asking = _labelled(self.run, self._connector)
            end = replace(end, review=opening.checked(self._explainer, asking, end.review))
        with database.write(self.run.thread_id, flush=False) as tx:
            if run := runs.if_claimed(tx, self.run):
                commit(tx, run, end, self._connector)
        database.notify_run_ended()
        return run is not None
