"""Closes a review, with its record and what follows from it."""

from dataclasses import replace

import sqlalchemy as sa

from hitl.domain.review import Action, Decision, Review, sentence
from hitl.guard import recovery
from hitl.notices import posting
from hitl.reviews.validation import too_late
from hitl.runs import ending
from hitl.store import entries, records, reviews, runs, threads, timers
from hitl.store.database import log_on_commit
from hitl.store.records import Decider


def close_review(
    tx: sa.Connection, review: Review, decisions: list[Decision], deciders: list[Decider]
) -> Review:
    """Record the decisions, and queue the run that takes them to the agent."""
    review = _record(tx, review, decisions, deciders)
    if not review.asks:  # the graph never asked; its broken-off run goes on
        recovery.apply_decisions(tx, review)
        runs.requeue(tx, runs.get(tx, reviews.origin(tx, review.id).run_id))
    else:
        runs.enqueue(tx, threads.get(tx, review.thread_id), review_id=review.id)
    return review


def dismiss(tx: sa.Connection, review: Review, decider: Decider, reason: str | None = None) -> None:
    """Record every action as rejected, and end the turn without going back to the agent."""
    rejection = {"type": "reject", **({"message": reason} if reason else {})}
    count = len(review.actions)
    posting.post(tx, "settled", _record(tx, review, [rejection] * count, [decider] * count))
    ending.dismiss(tx, review.thread_id, decider.by)


def _record(
    tx: sa.Connection, review: Review, decisions: list[Decision], deciders: list[Decider]
) -> Review:
    # The record and the graph know each action as the agent proposed it.
    actions = [
        replace(a, args=a.args if a.proposed is None else a.proposed, proposed=None)
        for a in review.actions
    ]
    decisions = [_as_proposed(*pair) for pair in zip(review.actions, decisions, strict=True)]
    by = ", ".join(dict.fromkeys(decider.by for decider in deciders))
    won = reviews.close(tx, review.id, actions, decisions, by)
    review = reviews.get(tx, review.id)
    if not won:
        raise too_late(review)
    ids = {"thread_id": review.thread_id, "review_id": review.id}
    log_on_commit(tx, "review decided", **ids, by=by, decisions=[d["type"] for d in decisions])
    timers.clear(tx, review.thread_id)
    for action, made in zip(actions, records.add(tx, review, deciders), strict=True):
        text = sentence(made.people, action, made.decision)
        details = {"review": review.id, "record": made.id}
        entries.add(tx, review.thread_id, "decision", text, key=None, by=made.by, **details)
    return review


def _as_proposed(action: Action, decision: Decision) -> Decision:
    if action.proposed is None or decision["type"] != "approve":
        return decision
    return {"type": "edit", "edited_action": {"name": action.name, "args": action.args}}
