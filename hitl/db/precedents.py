"""Reads what came before a review: its thread's messages and results, and earlier approvals."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, repeat
from typing import Any, NamedTuple

import sqlalchemy as sa

from hitl.db.tables import entries, records, runs, threads
from hitl.domain.review import StoredReview

# Only this many of a tool's latest records are searched, so that a long trail slows no card.
WINDOW = 5000

_SAID = (
    sa.select(entries.c.role, entries.c.key, entries.c.person, entries.c.text, entries.c.details)
    .where(entries.c.thread_id == sa.bindparam("thread"), entries.c.at <= sa.bindparam("until"))
    .where((entries.c.role == "user") | (entries.c.role == "tool"))
    .order_by(entries.c.id)
)
_TYPED = (
    sa.select(records.c.person, records.c.message, records.c.args, records.c.edited_args)
    .add_columns(records.c.decision)
    .where(records.c.thread_id == sa.bindparam("thread"), records.c.at <= sa.bindparam("until"))
    .where(records.c.decision != "approve", records.c.identity != "rule")
    .order_by(records.c.id)
)
_OF_TOOL = (records.c.rehearsal == sa.false()) & (records.c.name == sa.bindparam("name"))
_NEWEST_FIRST = sa.select(records.c.id).where(_OF_TOOL).order_by(records.c.id.desc())
_BEYOND_WINDOW = _NEWEST_FIRST.offset(WINDOW).limit(1).correlate(None).scalar_subquery()
_APPROVED_ARGS = sa.func.coalesce(records.c.edited_args, records.c.args)
_ARGS_TEXT = sa.func.lower(sa.type_coerce(_APPROVED_ARGS, sa.Text))
_PATTERNS = [f"like{number}" for number in range(4)]
_APPROVED = (
    sa.select(records.c.id, records.c.thread_id, records.c.at, records.c.outcome, _APPROVED_ARGS)
    .add_columns(threads.c.started_by)
    .outerjoin_from(records, threads, threads.c.id == records.c.thread_id)
    .where(_OF_TOOL, records.c.id < sa.bindparam("before"))
    .where(records.c.id > sa.func.coalesce(_BEYOND_WINDOW, 0))
    .where(records.c.agent == sa.bindparam("agent"), records.c.at <= sa.bindparam("until"))
    .where(records.c.kind != "question", records.c.kind != "plan")
    # Written as exclusions, so that no database prefers the index of decisions to that of names.
    .where(records.c.decision != "reject", records.c.decision != "respond")
    .where(records.c.outcome != "not_run")
    .where(*(_ARGS_TEXT.like(sa.bindparam(name), "!") for name in _PATTERNS))
    .order_by(records.c.id.desc())
    .limit(sa.bindparam("size"))
)


class Said(NamedTuple):
    """The transcript entry of a person's message or a tool's result."""

    role: str
    key: str
    by: str | None
    text: str
    details: dict[str, Any]


class Typed(NamedTuple):
    """A person's decision that came with a message or an edit."""

    by: str
    message: Any
    args: dict[str, Any]
    edited_args: dict[str, Any] | None
    decision: str


class Approved(NamedTuple):
    """An earlier approval, with the arguments as they were approved."""

    id: int
    thread_id: str
    at: datetime
    outcome: str
    args: dict[str, Any]
    owner: str | None  # who started its thread, or None if that was deleted


def messages_and_results(tx: sa.Connection, review: StoredReview) -> list[Said]:
    """Return what people and tools said in the review's thread, oldest first."""
    rows = tx.execute(_SAID, {"thread": review.thread_id, "until": _until(review)})
    return [Said(*row) for row in rows]


def with_typing(tx: sa.Connection, review: StoredReview) -> list[Typed]:
    """Return the thread's earlier decisions in which a person typed something."""
    rows = tx.execute(_TYPED, {"thread": review.thread_id, "until": _until(review)})
    return [Typed(*row) for row in rows]


def sent_content(tx: sa.Connection, run_id: str) -> Any:
    """Return the message that started a run, as the agent got it, or None if it is gone."""
    return tx.scalar(sa.select(runs.c.message).where(runs.c.id == run_id))


def approved(
    tx: sa.Connection, review: StoredReview, name: str, holding: Sequence[str]
) -> Iterator[Approved]:
    """Yield the agent's earlier approvals of a tool, newest first, reading only as far as needed.

    The texts in `holding` narrow the search: a record that has them all is never left out.
    """
    patterns = dict(zip(_PATTERNS, map(_pattern, chain(holding, repeat(""))), strict=False))
    values = {"name": name, "agent": review.agent, "until": _until(review), **patterns}
    before, size = 2**31 - 1, 5
    while True:
        rows = tx.execute(_APPROVED, {**values, "before": before, "size": size}).all()
        yield from (Approved(*row) for row in rows)
        if len(rows) < size:
            return
        before, size = rows[-1].id, min(size * 10, 500)


def _pattern(text: str) -> str:
    # The column escapes what is not ASCII, and then no database can ignore its case.
    stored = json.dumps(text)[1:-1].lower() if text.isascii() else ""
    return "%" + stored.replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"


def _until(review: StoredReview) -> datetime:
    """A closed review is explained by what was known when it opened."""
    return datetime(9999, 1, 1, tzinfo=UTC) if review.state == "open" else review.opened_at
