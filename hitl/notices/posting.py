"""Queues notices about reviews. A notice never holds an action's arguments."""

import uuid
from typing import Any, Literal

import sqlalchemy as sa

from hitl.domain.review import StoredReview
from hitl.domain.values import plain
from hitl.rules import rulebook
from hitl.rules.rule import Requirements
from hitl.store import entries, outbox, records, secrets, timers
from hitl.store.columns import now

Event = Literal["opened", "reminder", "escalated", "settled"]
Notice = dict[str, Any]  # `id`, and the webhook's `type`, `timestamp` and `data`


def post(tx: sa.Connection, event: Event, review: StoredReview) -> None:
    """Put a notice in every channel's outbox, in the transaction of the event itself."""
    if review.rehearsal or not (channels := outbox.labels(tx)):
        return
    notice = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": f"review.{event}",
        "timestamp": now(),
        "data": _facts(tx, review),
    }
    for channel in channels:
        outbox.add(tx, channel, plain(notice))


def _facts(tx: sa.Connection, review: StoredReview) -> dict[str, Any]:
    turn = entries.last_turn(tx, review.thread_id)
    decided = sorted(records.of_reviews(tx, [review.id]), key=lambda record: record.position)
    deciders = (name for record in decided for name in record.approvers or [record.by])
    return {
        "review_id": review.id,
        "thread_id": review.thread_id,
        "agent": review.agent,
        "actions": secrets.masked(tx, review.thread_id, [a.name for a in review.actions]),
        "asked_by": turn[0].by if turn else None,
        "roles": sorted(Requirements.of_review(rulebook.in_force(tx), review).roles),
        "approved_by": [] if decided else review.approved_by,
        "escalated_to": review.escalated_to,
        "deadline": timers.expiry(tx, review.thread_id),
        "decisions": [record.decision for record in decided],
        "decided_by": list(dict.fromkeys(deciders)),
    }
