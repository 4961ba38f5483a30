"""Reviews: opening one, and closing it exactly once."""

import uuid
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from hitl.errors import NotFound
from hitl.review import Action, Ask, Decision, Review
from hitl.store.columns import now
from hitl.store.runs import Run
from hitl.store.tables import reviews


@dataclass(frozen=True)
class Draft:
    """A pause that is about to become a review."""

    actions: list[Action]
    asks: list[Ask] = field(default_factory=list)
    unreviewed: list[str] = field(default_factory=list)
    checkpoint_id: str | None = None
    build: str | None = None


@dataclass(frozen=True)
class Origin:
    """The run, the checkpoint and the loading of the agent's code that a review came from."""

    run_id: str
    checkpoint_id: str | None
    build: str | None


def add(tx: sa.Connection, run: Run, draft: Draft) -> Review:
    """Open a review."""
    row = {"id": uuid.uuid4().hex, "thread_id": run.thread_id, "run_id": run.id, "state": "open"}
    tx.execute(reviews.insert(), {**row, **asdict(draft), "opened_at": now(), "decisions": []})
    return get(tx, row["id"])


def get(tx: sa.Connection, review_id: str) -> Review:
    """The review, open or not, or `NotFound`."""
    row = tx.execute(reviews.select().where(reviews.c.id == str(review_id))).first()
    if row is None:
        raise NotFound("There is no such review.")
    return _review(row)


def several(tx: sa.Connection, review_ids: Collection[str]) -> list[Review]:
    """These reviews, in no order."""
    return [
        _review(row) for row in tx.execute(reviews.select().where(reviews.c.id.in_(review_ids)))
    ]


def origin(tx: sa.Connection, review_id: str) -> Origin:
    """Where the review came from."""
    query = sa.select(reviews.c.run_id, reviews.c.checkpoint_id, reviews.c.build)
    return Origin(*tx.execute(query.where(reviews.c.id == review_id)).one())


def waiting(tx: sa.Connection, thread_id: str | None = None) -> list[Review]:
    """The open reviews of one thread or of all, oldest first."""
    query = reviews.select().where(reviews.c.state == "open")
    if thread_id is not None:
        query = query.where(reviews.c.thread_id == thread_id)
    else:
        query = query.order_by(reviews.c.opened_at)
    return [_review(row) for row in tx.execute(query)]


def close(
    tx: sa.Connection, review_id: str, decisions: list[Decision], by: str, at: datetime
) -> bool:
    """Compare and set: true for the one caller who finds the review open."""
    update = reviews.update().where(reviews.c.id == review_id, reviews.c.state == "open")
    values = {"state": "decided", "decisions": decisions, "decided_by": by, "decided_at": at}
    return bool(tx.execute(update.values(values)).rowcount)


def withdraw(tx: sa.Connection, review_id: str) -> None:
    """Mark a review whose decisions the agent could not take."""
    tx.execute(reviews.update().where(reviews.c.id == review_id).values(state="withdrawn"))


def _review(row: sa.Row[Any]) -> Review:
    return Review(
        id=row.id,
        thread_id=row.thread_id,
        actions=[Action(**action) for action in row.actions],
        asks=[Ask(**ask) for ask in row.asks],
        opened_at=row.opened_at,
        unreviewed=row.unreviewed,
        state=row.state,
        decisions=row.decisions,
        decided_by=row.decided_by,
        decided_at=row.decided_at,
    )
