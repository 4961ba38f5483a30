"""Notices about reviews: what they tell. They never hold an action's arguments."""

import uuid
from typing import Any, Literal

import sqlalchemy as sa

from hitl.accounts import rights
from hitl.domain.review import Review
from hitl.domain.values import plain
from hitl.rules import rulebook
from hitl.store import entries, outbox, records, secrets, timers
from hitl.store.columns import now

Event = Literal["opened", "reminder", "escalated", "settled"]
Notice = dict[str, Any]  # `id`, and the webhook's `type`, `timestamp` and `data`


def post(tx: sa.Connection, event: Event, review: Review) -> None:
    """Put a notice in the outbox, in the transaction of what it tells."""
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


def _facts(tx: sa.Connection, review: Review) -> dict[str, Any]:
    turn = entries.last_turn(tx, review.thread_id)
    made = sorted(records.of_reviews(tx, [review.id]), key=lambda record: record.position)
    deciders = (name for record in made for name in record.approvers or [record.by])
    return {
        "review_id": review.id,
        "thread_id": review.thread_id,
        "agent": review.agent,
        "actions": secrets.masked(tx, review.thread_id, [a.name for a in review.actions]),
        "asked_by": turn[0].by if turn else None,
        "roles": sorted(rights.review_needs(rulebook.in_force(tx), review).roles),
        "approved_by": [] if made else review.approved_by,
        "escalated_to": review.escalated_to,
        "deadline": timers.expiry(tx, review.thread_id),
        "decisions": [record.decision for record in made],
        "decided_by": list(dict.fromkeys(deciders)),
    }
