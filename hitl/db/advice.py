"""Queries on the advice that cards show: admins' guidance, and the judge model's opinions."""

import sqlalchemy as sa

from hitl.db import lookups, tables
from hitl.db.inbox import IS_WAITING
from hitl.db.tables import opinions, reviews

_UNJUDGED = (
    sa.select(reviews.c.id, reviews.c.thread_id)
    .where(IS_WAITING, ~sa.exists().where(opinions.c.review_id == reviews.c.id))
    .order_by(reviews.c.opened_at.desc())
    .limit(1)
)


def guidance(tx: sa.Connection) -> dict[str, str]:
    """Return the guidance that admins have written, by the tool's name."""
    return {row.tool: row.text for row in lookups.find(tx, tables.guidance)}


def set_guidance(tx: sa.Connection, tool: str, text: str) -> None:
    """Replace a tool's guidance. An empty text removes it."""
    lookups.remove(tx, tables.guidance, tool=tool)
    if text:
        lookups.add(tx, tables.guidance, {"tool": tool, "text": text})


def unjudged(tx: sa.Connection) -> tuple[str, str] | None:
    """Return the ids of the newest waiting review that no judge has taken, and of its thread."""
    row = tx.execute(_UNJUDGED).first()
    return (row.id, row.thread_id) if row else None


def claim(tx: sa.Connection, review_id: str, thread_id: str) -> bool:
    """Take a review for judging. Return False if another process has taken it."""
    row = {"review_id": review_id, "thread_id": thread_id, "objections": {}}
    return bool(lookups.put(tx, opinions, row))


def objections(tx: sa.Connection, review_id: str) -> dict[int, str]:
    """Return what the judge has said against a review's actions, by their positions."""
    rows = lookups.find(tx, opinions, review_id=review_id)
    return {int(position): text for row in rows for position, text in row.objections.items()}


def add_objection(tx: sa.Connection, review_id: str, position: int, text: str) -> None:
    found = {**objections(tx, review_id), position: text}
    stored = {str(position): text for position, text in found.items()}
    lookups.change(tx, opinions, {"objections": stored}, review_id=review_id)
