"""Reviews: opening one, and closing it exactly once."""

import json
import uuid
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from hitl.domain import events
from hitl.domain.decisions import Decision, from_dict
from hitl.domain.events import Text
from hitl.domain.review import Action, Interrupt, Review
from hitl.errors import NotFound
from hitl.fields.masking import SecretMask
from hitl.i18n import N_
from hitl.store import lookups, secrets, threads
from hitl.store.columns import now
from hitl.store.database import log_on_commit
from hitl.store.maintenance import branching
from hitl.store.runs import Run
from hitl.store.tables import reviews

_SHOWN = sa.select(
    reviews.c["id", "thread_id", "actions", "asks", "agent", "opened_at", "unreviewed", "state"],
    reviews.c["rehearsal", "approved_by", "escalated_to"],
    reviews.c["decisions", "decided_by", "decided_at", "deciders"],
)
_BY_ID = _SHOWN.where(reviews.c.id.in_(sa.bindparam("ids", expanding=True)))
_ONE = _SHOWN.where(reviews.c.id == sa.bindparam("id"))
_OPEN = _SHOWN.where(reviews.c.thread_id == sa.bindparam("thread"), reviews.c.state == "open")
_IN_INBOX = (reviews.c.state == "open") & (reviews.c.rehearsal == sa.false())
_COUNT = sa.select(sa.func.count()).where(_IN_INBOX)
MISSING = N_("There is no such review.")
_UNDECIDED: dict[str, Any] = {
    "state": "open",
    "decisions": [],
    "decided_by": None,
    "decided_at": None,
    "deciders": None,
}


@dataclass(frozen=True)
class NewReview:
    """A pause that is about to become a review."""

    actions: list[Action]
    interrupts: list[Interrupt] = field(default_factory=list)
    unreviewed: list[str] = field(default_factory=list)
    checkpoint_id: str | None = None
    build: str | None = None

    @property
    def asks(self) -> list[Interrupt]:  # TEMPORARY
        return self.interrupts


@dataclass(frozen=True)
class Origin:
    """The run, the checkpoint and the loading of the agent's code that a review came from."""

    run_id: str
    checkpoint_id: str | None
    build: str | None
    pause: str | None


def add(tx: sa.Connection, run: Run, draft: NewReview) -> Review:
    """Open a review."""
    _learn_secrets(tx, run.thread_id, draft.actions)
    review_id, names = uuid.uuid4().hex, sorted({action.name for action in draft.actions})
    row = {"id": review_id, "thread_id": run.thread_id, "run_id": run.id, "agent": run.agent}
    fresh: dict[str, Any] = {
        "actions": [action.to_json() for action in draft.actions],
        "asks": [vars(interrupt) for interrupt in draft.interrupts],
        "unreviewed": draft.unreviewed,
        "checkpoint_id": draft.checkpoint_id,
        "build": draft.build,
        "names": names,
        "opened_at": now(),
        "approved_by": [],
        "escalated_to": [],
    }
    pause = draft.checkpoint_id and branching.keep_pause(tx, run.thread_id, draft.checkpoint_id)
    fresh |= {"pause": pause, "rehearsal": bool(threads.get(tx, run.thread_id).rehearsal)}
    lookups.add(tx, reviews, {**row, **fresh, **_UNDECIDED})
    log_on_commit(tx, "review opened", thread_id=run.thread_id, review_id=review_id, actions=names)
    return get(tx, review_id)


def get(tx: sa.Connection, review_id: str) -> Review:
    """The review, open or not, or `NotFound`."""
    for row in tx.execute(_ONE, {"id": str(review_id)}):
        return _review(row)
    raise NotFound(MISSING)


def several(tx: sa.Connection, review_ids: Collection[str]) -> list[Review]:
    """These reviews, in no order."""
    return [_review(row) for row in tx.execute(_BY_ID, {"ids": list(review_ids)})]


def origin(tx: sa.Connection, review_id: str) -> Origin:
    """Where the review came from."""
    [row] = lookups.find(tx, reviews, id=review_id)
    return Origin(row.run_id, row.checkpoint_id, row.build, row.pause)


def waiting(tx: sa.Connection, thread_id: str) -> list[Review]:
    """The thread's open review, if it has one."""
    return [_review(row) for row in tx.execute(_OPEN, {"thread": thread_id})]


def oldest(
    tx: sa.Connection, agent: str | None = None, name: str | None = None, skip: int = 0
) -> Iterator[Review]:
    """The open reviews, of one agent or with one action if these are given, a few at a time."""
    query = _SHOWN.where(_IN_INBOX)
    if agent:
        query = query.where(reviews.c.agent == agent)
    if name:
        names = sa.type_coerce(reviews.c.names, sa.Text)
        query = query.where(names.contains(json.dumps(name), autoescape=True))
    query, size = query.order_by(reviews.c.opened_at, reviews.c.id), 16
    while rows := tx.execute(query.limit(size).offset(skip)).all():
        yield from map(_review, rows)
        skip, size = skip + len(rows), min(size * 4, 4096)


def latest(tx: sa.Connection, thread_id: str) -> list[Review]:
    """The thread's last few reviews, open or not."""
    query = _SHOWN.filter_by(thread_id=thread_id).order_by(reviews.c.opened_at.desc())
    return [_review(row) for row in tx.execute(query.limit(20))]


def count_open(tx: sa.Connection) -> int:
    """How many reviews wait."""
    return tx.execute(_COUNT).scalar_one()


def kinds_open(tx: sa.Connection) -> tuple[list[str], list[str]]:
    """The agents and the names of the actions that wait."""
    query = sa.select(reviews.c.agent, reviews.c.names).where(_IN_INBOX)
    rows = tx.execute(query.distinct()).all()
    return sorted({row.agent for row in rows}), sorted({n for row in rows for n in row.names})


def close(
    tx: sa.Connection,
    review_id: str,
    actions: list[Action],
    decisions: list[Decision],
    by: list[Text],
) -> bool:
    """Compare and set: true for the one caller who finds the review open."""
    values = {
        "state": "decided",
        "actions": [action.to_json() for action in actions],
        "decisions": [decision.to_dict() for decision in decisions],
        "decided_by": ", ".join(map(str, by)),
        "deciders": list(map(events.to_json, by)),
        "decided_at": now(),
    }
    return bool(lookups.change(tx, reviews, values, id=review_id, state="open"))


def follow_up(
    tx: sa.Connection, review_id: str, actions: list[Action], approved_by: list[str]
) -> Review:
    """Open a review of the same pause, with amended actions, in place of a closed one."""
    row = tx.execute(reviews.select().where(reviews.c.id == review_id)).one()._asdict()
    _learn_secrets(tx, row["thread_id"], actions)
    row |= {"id": uuid.uuid4().hex, "actions": [a.to_json() for a in actions], **_UNDECIDED}
    lookups.add(tx, reviews, {**row, "approved_by": approved_by})
    ids = {"thread_id": row["thread_id"], "review_id": row["id"]}
    log_on_commit(tx, "review opened", **ids, actions=row["names"])
    return get(tx, row["id"])


def change(tx: sa.Connection, review_id: str, **changes: Any) -> None:
    """Set columns of a review."""
    lookups.change(tx, reviews, changes, id=review_id)


def _learn_secrets(tx: sa.Connection, thread_id: str, actions: list[Action]) -> None:
    for action in (action for action in actions if action.kind != "question"):
        secrets.learn(tx, thread_id, SecretMask(action.schema, action.args).texts)


def _review(row: Sequence[Any]) -> Review:
    """From a row of `_SHOWN`. Reading a row's columns by name would double the time."""
    review_id, thread_id, actions, interrupts, *middle, decisions, by, at, deciders = row
    values = [
        *(review_id, thread_id, list(map(Action.from_json, actions))),
        [Interrupt(**interrupt) for interrupt in interrupts],
        *middle,
        *(list(map(from_dict, decisions)), by, at, list(map(events.from_json, deciders or []))),
    ]
    return Review(*values)
