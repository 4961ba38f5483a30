"""One attempt at a run: from a message or a decision to the next pause or the end."""

import asyncio
import logging
from dataclasses import replace

import sqlalchemy as sa

from hitl.db import reviews, runs, secrets
from hitl.db.database import Database
from hitl.domain import limits
from hitl.domain.events import Event
from hitl.domain.review import StoredReview
from hitl.domain.thread import Thread
from hitl.errors import StoreUnavailable
from hitl.explain.explainer import Explainer
from hitl.reviews import opening
from hitl.runs import ending
from hitl.runs.connector import Failure, ServedAgent
from hitl.runs.context import RunContext
from hitl.runs.ending import Ending
from hitl.runs.guard.guard import RunOver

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
        while self._guard.present and not self._stopped and clock.time() < deadline:
            await asyncio.sleep(0.02)

    def _commit(self, end: Ending) -> bool:
        database = self._context.database
        if end.review:
            end = replace(end, review=opening.checked(self._explainer, self.run, end.review))
        with database.write(self.run.thread_id, flush=False) as tx:
            if run := runs.if_claimed(tx, self.run):
                ending.commit(tx, run, end, self._connector)
        database.notify_run_ended()
        return run is not None
