"""Queues notices about reviews and failures. A notice never holds arguments or an error's text."""

import uuid
from typing import Any, Literal

import sqlalchemy as sa

from hitl.db import entries, inbox, outbox, records, secrets, threads, timers
from hitl.db.columns import now
from hitl.domain.records import Record
from hitl.domain.review import StoredReview
from hitl.domain.thread import Thread
from hitl.domain.values import plain
from hitl.team.rules import rulebook
from hitl.team.rules.rule import Requirements

Event = Literal["opened", "reminder", "escalated", "settled"]
Notice = dict[str, Any]  # `id`, and the webhook's `type`, `timestamp` and `data`


def post(tx: sa.Connection, event: Event, review: StoredReview) -> None:
    """Put a notice in every channel's outbox, in the transaction of the event itself."""
    if review.rehearsal or not outbox.labels(tx):
        return
    decided = sorted(records.of_reviews(tx, [review.id]), key=lambda record: record.position)
    names = [action.name for action in review.actions]
    _add(
        tx,
        f"review.{event}",
        _facts(tx, threads.get(tx, review.thread_id), names, decided),
        review_id=review.id,
        roles=sorted(Requirements.of_review(rulebook.in_force(tx), review).roles),
        approved_by=[] if decided else review.approved_by,
        escalated_to=review.escalated_to,
        deadline=timers.expiry(tx, review.thread_id),
    )


def post_failures(tx: sa.Connection, thread_id: str, run_failed: bool) -> None:
    """Post what went wrong in a run that has just ended. Each call's outcome is posted once."""
    if not outbox.labels(tx) or (thread := threads.get(tx, thread_id)).rehearsal:
        return
    for record in filter(inbox.went_wrong, records.of_turn(tx, thread_id)):
        kind = "call.failed" if record.outcome == "failed" else "call.uncertain"
        key = f"{kind} {record.call_key or record.id}"
        if not entries.details(tx, thread_id, key):
            entries.attach(tx, thread_id, key, posted=True)
            _add(tx, kind, _facts(tx, thread, [record.name], [record]), review_id=record.review_id)
    if run_failed:
        _add(tx, "run.failed", _facts(tx, thread, [], []))


def _add(tx: sa.Connection, kind: str, facts: dict[str, Any], **more: Any) -> None:
    notice = {"id": f"msg_{uuid.uuid4().hex}", "type": kind, "timestamp": now()}
    for channel in outbox.labels(tx):
        outbox.add(tx, channel, plain({**notice, "data": facts | more}))


def _facts(
    tx: sa.Connection, thread: Thread, actions: list[str], decided: list[Record]
) -> dict[str, Any]:
    """Return a notice's data. Every type of notice has the same keys."""
    deciders = (name for record in decided for name in record.approvers or [record.by])
    return {
        "review_id": None,
        "thread_id": thread.id,
        "agent": thread.agent,
        "actions": secrets.masked(tx, thread.id, actions),
        "asked_by": thread.requester,
        "roles": [],
        "approved_by": [],
        "escalated_to": [],
        "deadline": None,
        "decisions": [record.decision for record in decided],
        "decided_by": list(dict.fromkeys(deciders)),
    }
