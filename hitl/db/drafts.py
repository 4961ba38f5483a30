"""Stores each person's draft of an open review."""

from typing import Any

import sqlalchemy as sa

from hitl.db import lookups
from hitl.db.tables import drafts
from hitl.domain.review import StoredReview


def get(tx: sa.Connection, review_id: str, owner: str) -> dict[str, Any]:
    """Return the owner's draft of the review, which is empty if there is none."""
    rows = lookups.find(tx, drafts, owner=owner, review_id=review_id)
    return dict(rows[0].body) if rows else {}


def put(
    tx: sa.Connection, review: StoredReview, owner: str, body: dict[str, Any], edited: bool
) -> None:
    """Replace the owner's draft of the review. An empty one is deleted."""
    key = {"owner": owner, "review_id": review.id}
    lookups.remove(tx, drafts, **key)
    if body:
        row = {"thread_id": review.thread_id, "body": body, "edited": edited}
        lookups.add(tx, drafts, key | row)


def with_edits(tx: sa.Connection, owner: str) -> set[str]:
    """Return the ids of the reviews in which the owner has an edit pending."""
    return set(tx.scalars(sa.select(drafts.c.review_id).filter_by(owner=owner, edited=True)))


def delete_all(tx: sa.Connection, review_id: str) -> None:
    """Delete everyone's drafts of the review."""
    lookups.remove(tx, drafts, review_id=review_id)
