"""Closes a review: records its decisions, then resumes the agent or ends the turn."""

from dataclasses import replace

import sqlalchemy as sa

from hitl.db import actions, calls, entries, records, reviews, runs, threads, timers, workspace
from hitl.db.database import log_on_commit
from hitl.domain.decisions import Approve, Decision, Edit, Reject, Respond, verb
from hitl.domain.events import Event, Text
from hitl.domain.records import Decider, Record
from hitl.domain.review import StoredAction, StoredReview
from hitl.reviews.validation import already_decided
from hitl.team.notices import posting


def close_and_resume(
    tx: sa.Connection, review: StoredReview, decisions: list[Decision], deciders: list[Decider]
) -> StoredReview:
    """Record the decisions, queue the run that takes them to the agent, and return the review."""
    review = _close(tx, review, decisions, deciders)
    if review.interrupts:
        runs.enqueue(tx, threads.get(tx, review.thread_id), review_id=review.id)
    else:  # the desk asked about calls of an unfinished run, which can now go on
        _apply_to_journal(tx, review)
        runs.requeue(tx, runs.get(tx, reviews.origin(tx, review.id).run_id))
    return review


def dismiss(
    tx: sa.Connection,
    review: StoredReview,
    decider: Decider,
    warnings: list[list[str]] | None = None,
) -> None:
    """Record every action as rejected, and end the turn without resuming the agent."""
    count, rejection = len(review.actions), Reject(str(decider.reason) if decider.reason else None)
    deciders = [replace(decider, warnings=codes) for codes in warnings or [[]] * count]
    posting.post(tx, "settled", _close(tx, review, [rejection] * count, deciders))
    end_turn(tx, review.thread_id, decider.by)


def end_turn(tx: sa.Connection, thread_id: str, by: Text) -> None:
    """Make the thread idle because someone stopped the agent. No earlier approval stays usable."""
    actions.void_approvals(tx, thread_id)
    workspace.end(tx, thread_id)
    entries.add(tx, thread_id, "decision", Event("stopped", sentence=by), by=str(by))
    threads.touch(tx, thread_id, status="idle", draft="")


def _close(
    tx: sa.Connection, review: StoredReview, decisions: list[Decision], deciders: list[Decider]
) -> StoredReview:
    # The record and the agent know each action as it was proposed. To approve an earlier
    # reviewer's version is therefore an edit.
    chosen: list[str] = [decision.type for decision in decisions]
    proposed, decisions = list(review.actions), list(decisions)
    for position, action in enumerate(review.actions):
        if action.original_args is not None:
            proposed[position] = replace(action, args=action.original_args, original_args=None)
            if isinstance(decisions[position], Approve):
                decisions[position] = Edit(action.name, action.args)

    names = list(dict.fromkeys(decider.by for decider in deciders))
    closed = reviews.close(tx, replace(review, actions=proposed), decisions, names, deciders)
    if closed is None:
        raise already_decided(reviews.get(tx, review.id))
    review = closed
    ids = {"thread_id": review.thread_id, "review_id": review.id}
    types = [decision.type for decision in decisions]
    log_on_commit(tx, "review decided", **ids, by=review.decided_by, decisions=types)
    timers.clear(tx, review.thread_id)

    added = records.add(tx, review, deciders, chosen)
    sentences = map(_sentence, proposed, deciders, added)
    entries.add_decisions(tx, review, zip(added, sentences, strict=True))
    return review


def _sentence(action: StoredAction, decider: Decider, record: Record) -> Event:
    """Return what the transcript says of a decision."""
    code = verb(action.kind, record.decision).replace(" ", "_")
    who = record.people if record.approvers else decider.by
    event = Event(code, sentence=who, action=action.title)
    if record.edited_by_another:
        return Event("approved_an_edit", name=" and ".join(record.editors), **event.params)
    return event


def _apply_to_journal(tx: sa.Connection, review: StoredReview) -> None:
    """End the calls that the desk asked about, in the way that the reviewer chose."""
    for action, decision in zip(review.actions, review.decisions, strict=True):
        call = calls.get(tx, action.running_call or "")
        if call and action.kind == "question" and isinstance(decision, Respond):
            typed = decision.message  # the result that a tester made up in a rehearsal
            calls.end(tx, call, "failed" if typed.get("failed") else "succeeded", typed["result"])
        elif call is None or call.state != "unknown":  # its result came in after all
            continue
        elif isinstance(decision, Approve):
            calls.end(tx, call, "released")
        elif isinstance(decision, Respond):
            calls.end(tx, call, "succeeded", decision.message)
        else:
            name = review.deciders[0] if len(review.deciders) == 1 else review.decided_by
            calls.end(tx, call, "unknown", Event("call_given_up", name=name))
