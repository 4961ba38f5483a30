"""Commits how a run ended: its status, its review if it paused, and its approvals' outcomes."""

from dataclasses import dataclass, replace

import sqlalchemy as sa

from hitl.db import actions, calls, chain, entries, metrics, progress, reviews, runs, threads
from hitl.db.database import log_on_commit
from hitl.db.reviews import NewReview
from hitl.domain.events import Event
from hitl.domain.records import Outcome
from hitl.domain.thread import Status
from hitl.domain.values import title_of
from hitl.reviews.closing import end_turn
from hitl.reviews.opening import open_review
from hitl.runs.connector import Connector, Failure
from hitl.runs.guard import substitutes
from hitl.runs.guard.guard import is_on_a_call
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
        progress.pause(tx, run.thread_id)
        open_review(tx, run, ending.review)
        return
    progress.end(tx, run.thread_id)
    if failure := ending.failure:
        entries.add(tx, run.thread_id, "error", failure.sentence, detail=failure.detail)
    threads.touch(tx, run.thread_id, status=ending.status, draft="")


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
    if ending.review is None:
        actions.void_approvals(tx, run.thread_id)
