"""Stores reviews, and closes each of them exactly once."""

import json
import uuid
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import sqlalchemy as sa

from hitl.db import actions, branching, drafts, lookups, secrets, threads
from hitl.db.columns import now, storable
from hitl.db.database import log_on_commit
from hitl.db.inbox import IS_WAITING, ORDERS, Order
from hitl.db.runs import Run
from hitl.db.tables import records, reviews
from hitl.domain import events
from hitl.domain.decisions import Decision, from_dict
from hitl.domain.events import Text
from hitl.domain.records import Decider
from hitl.domain.review import Interrupt, StoredAction, StoredReview
from hitl.errors import NotFound
from hitl.forms.masking import SecretMask
from hitl.i18n import N_

_COLUMNS = (  # as `_reviews` unpacks them
    *("id", "thread_id", "asks", "deciders", "agent", "opened_at"),
    *("unreviewed", "state", "rehearsal", "approved_by", "escalated_to", "escalations"),
    *("decided_by", "decided_at"),
)
_SELECT = sa.select(*(reviews.c[name] for name in _COLUMNS))
_BY_ID = _SELECT.where(reviews.c.id.in_(sa.bindparam("ids", expanding=True)))
_ONE = _SELECT.where(reviews.c.id == sa.bindparam("id"))
_ORIGIN = _ONE.with_only_columns(*reviews.c["run_id", "checkpoint_id", "build", "pause"])
_PROGRESS = _ONE.with_only_columns(
    *reviews.c["state", "approved_by", "escalated_to", "escalations"]
)
_OPEN = _SELECT.where(reviews.c.thread_id == sa.bindparam("thread"), reviews.c.state == "open")
_COUNT = sa.select(sa.func.count()).where(IS_WAITING)
MISSING = N_("There is no such review.")
_UNDECIDED: dict[str, Any] = {
    "state": "open",
    "decided_by": None,
    "decided_at": None,
    "deciders": None,
}


@dataclass(frozen=True)
class NewReview:
    """What a run reports when it pauses. `build` tells which loading of the agent's code ran."""

    actions: list[StoredAction]
    interrupts: list[Interrupt] = field(default_factory=list)
    unreviewed: list[str] = field(default_factory=list)
    checkpoint_id: str | None = None
    build: str | None = None
    latest_replies: list[str] = field(default_factory=list)  # the keys of the models' messages


@dataclass(frozen=True)
class Origin:
    """The run, the checkpoint and the loading of the agent's code that a review came from."""

    run_id: str
    checkpoint_id: str | None
    build: str | None
    pause: str | None


def add(tx: sa.Connection, run: Run, new: NewReview) -> StoredReview:
    """Store an open review, and return it."""
    row = {
        "thread_id": run.thread_id,
        "run_id": run.id,
        "agent": run.agent,
        "names": sorted({action.name for action in new.actions}),
        "asks": [vars(interrupt) for interrupt in new.interrupts],
        "unreviewed": new.unreviewed,
        "checkpoint_id": new.checkpoint_id,
        "pause": new.checkpoint_id
        and branching.save_paused_writes(tx, run.thread_id, new.checkpoint_id),
        "build": new.build,
        "rehearsal": bool(threads.get(tx, run.thread_id).rehearsal),
        "opened_at": now(),
        "approved_by": [],
        "escalated_to": [],
    }
    return _insert(tx, row, new.actions, new.latest_replies)


def get(tx: sa.Connection, review_id: str) -> StoredReview:
    """Return the review, open or closed, or raise `NotFound`."""
    for review in _reviews(tx, tx.execute(_ONE, {"id": str(review_id)})):
        return review
    raise NotFound(MISSING)


def refreshed(tx: sa.Connection, review: StoredReview) -> StoredReview:
    """Return the review as it is now. Its actions, which may be many, stay while it is open."""
    row = tx.execute(_PROGRESS, {"id": review.id}).first()
    return replace(review, **row._mapping) if row and row.state == "open" else get(tx, review.id)


def several(tx: sa.Connection, review_ids: Collection[str]) -> list[StoredReview]:
    """Return these reviews, in no particular order."""
    return _reviews(tx, tx.execute(_BY_ID, {"ids": list(review_ids)}))


def origin(tx: sa.Connection, review_id: str) -> Origin:
    return Origin(*tx.execute(_ORIGIN, {"id": review_id}).one())


def waiting(tx: sa.Connection, thread_id: str) -> list[StoredReview]:
    """Return the thread's open review, as a list of one or none."""
    return _reviews(tx, tx.execute(_OPEN, {"thread": thread_id}))


def in_inbox(
    tx: sa.Connection,
    agent: str | None = None,
    name: str | None = None,
    skip: int = 0,
    order: Order = "oldest",
) -> Iterator[StoredReview]:
    """Yield the open reviews in this order. `agent` and an action's `name` filter them."""
    query = _SELECT.where(IS_WAITING)
    if agent:
        query = query.where(reviews.c.agent == agent)
    if name:
        names = sa.type_coerce(reviews.c.names, sa.Text)
        query = query.where(names.contains(json.dumps(name), autoescape=True))
    query, size = query.order_by(*ORDERS[order]), 32
    while rows := tx.execute(query.limit(size).offset(skip)).all():
        yield from _reviews(tx, rows)
        skip, size = skip + len(rows), min(size * 4, 4096)


def latest(tx: sa.Connection, thread_id: str) -> list[StoredReview]:
    """Return the thread's last few reviews, open or closed, newest first."""
    query = _SELECT.filter_by(thread_id=thread_id).order_by(reviews.c.opened_at.desc())
    return _reviews(tx, tx.execute(query.limit(20)))


def recent(tx: sa.Connection, limit: int) -> list[StoredReview]:
    """Return the newest open reviews and then the newest decided ones, up to `limit` of each."""
    query = _SELECT.where(reviews.c.rehearsal == sa.false()).order_by(reviews.c.opened_at.desc())
    queries = (query.where(reviews.c.state == state).limit(limit) for state in ("open", "decided"))
    return _reviews(tx, [row for each in queries for row in tx.execute(each)])


def had_recent_plan(tx: sa.Connection, agent: str) -> bool:
    """Return whether a plan of this agent is among the desk's last 1,000 decided actions."""
    recent = records.c.id > sa.select(sa.func.max(records.c.id) - 1000).scalar_subquery()
    plans = sa.select(records.c.id).where(
        recent, records.c.agent == agent, records.c.kind == "plan"
    )
    return tx.execute(plans.limit(1)).first() is not None


def count_open(tx: sa.Connection) -> int:
    """Return the number of open reviews, without those of rehearsals."""
    return tx.execute(_COUNT).scalar_one()


def kinds_open(tx: sa.Connection) -> tuple[list[str], list[str]]:
    """Return the agents that have open reviews, and the names of those reviews' actions."""
    query = sa.select(reviews.c.agent, reviews.c.names).where(IS_WAITING)
    rows = tx.execute(query.distinct()).all()
    return sorted({row.agent for row in rows}), sorted({n for row in rows for n in row.names})


def close(
    tx: sa.Connection,
    review: StoredReview,
    decisions: list[Decision],
    by: list[Text],
    deciders: Sequence[Decider] = (),
) -> StoredReview | None:
    """Store the review as decided, with its actions as given, and drop its drafts.

    The decisions take effect only with their `deciders`. Return the closed review, or None if it
    was no longer open.
    """
    ending: dict[str, Any] = {
        "state": "decided",
        "decided_by": storable(", ".join(map(str, by))),
        "decided_at": now(),
    }
    drafts.delete_all(tx, review.id)
    values = {**ending, "deciders": list(map(events.to_json, by))}
    if not lookups.change(tx, reviews, values, id=review.id, state="open"):
        return None
    closed = replace(review, decisions=decisions, deciders=by, **ending)
    actions.rewrite(tx, closed, deciders)
    return closed


def follow_up(
    tx: sa.Connection, review_id: str, changed: list[StoredAction], approved_by: list[str]
) -> StoredReview:
    """Open a copy of a closed review with changed actions, and return it."""
    row = tx.execute(reviews.select().where(reviews.c.id == review_id)).one()._asdict()
    replies = actions.latest_replies(tx, review_id)
    return _insert(tx, {**row, "approved_by": approved_by}, changed, replies)


def change(tx: sa.Connection, review_id: str, **changes: Any) -> None:
    """Set columns of a review."""
    lookups.change(tx, reviews, changes, id=review_id)


def _insert(
    tx: sa.Connection, row: dict[str, Any], new: list[StoredAction], latest_replies: list[str]
) -> StoredReview:
    review_id, thread_id = uuid.uuid4().hex, row["thread_id"]
    for action in (action for action in new if action.kind != "question"):
        secrets.learn(tx, thread_id, SecretMask(action.schema, action.args).texts)
    lookups.add(tx, reviews, {**row, **_UNDECIDED, "id": review_id})
    actions.add(tx, thread_id, review_id, new, latest_replies)
    ids = {"thread_id": thread_id, "review_id": review_id}
    log_on_commit(tx, "review opened", **ids, actions=row["names"])
    return get(tx, review_id)


def _reviews(tx: sa.Connection, rows: Iterable[Sequence[Any]]) -> list[StoredReview]:
    """Convert rows of `_SELECT`, with their actions. Reading columns by name is twice as slow."""
    found = {}
    for review_id, thread_id, asks, deciders, *rest in rows:
        interrupts = [Interrupt(**interrupt) for interrupt in asks]
        names = [events.from_json(name) for name in deciders or []]
        found[review_id] = StoredReview(review_id, thread_id, [], interrupts, [], names, *rest)
    for review_id, body, decision in actions.bodies(tx, found) if found else ():
        found[review_id].actions.append(StoredAction.from_json(body))
        if decision:
            found[review_id].decisions.append(from_dict(decision))
    return list(found.values())
