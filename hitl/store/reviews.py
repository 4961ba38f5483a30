"""Reviews: opening one, and closing it exactly once."""

import json
import uuid
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from hitl.errors import NotFound
from hitl.fields.veil import Veil
from hitl.review import Action, Ask, Decision, Review
from hitl.store import secrets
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
    names = sorted({action.name for action in draft.actions})
    for action in (action for action in draft.actions if action.kind != "question"):
        secrets.learn(tx, run.thread_id, Veil(action.schema, action.args).texts)
    tx.execute(
        reviews.insert(),
        {
            **row,
            **asdict(draft),
            "agent": run.agent,
            "names": names,
            "opened_at": now(),
            "decisions": [],
        },
    )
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


def state(tx: sa.Connection, review_id: str) -> str:
    """Open, decided or withdrawn."""
    return str(tx.scalar(sa.select(reviews.c.state).where(reviews.c.id == review_id)))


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


def oldest(
    tx: sa.Connection, agent: str | None, name: str | None, limit: int, skip: int = 0
) -> list[Review]:
    """A page of the open reviews, of one agent or with one action if these are given."""
    query = reviews.select().where(reviews.c.state == "open")
    if agent:
        query = query.where(reviews.c.agent == agent)
    if name:
        names = sa.type_coerce(reviews.c.names, sa.Text)
        query = query.where(names.contains(json.dumps(name), autoescape=True))
    rows = tx.execute(query.order_by(reviews.c.opened_at).limit(limit).offset(skip))
    return [_review(row) for row in rows]


def count_open(tx: sa.Connection) -> int:
    """How many reviews wait."""
    return tx.execute(sa.select(sa.func.count()).where(reviews.c.state == "open")).scalar_one()


def kinds_open(tx: sa.Connection) -> tuple[list[str], list[str]]:
    """The agents and the names of the actions that wait."""
    query = sa.select(reviews.c.agent, reviews.c.names).where(reviews.c.state == "open")
    rows = tx.execute(query.distinct()).all()
    return sorted({row.agent for row in rows}), sorted({n for row in rows for n in row.names})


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
