"""The append-only log under the audit trail. Each entry holds the hash of the one before it."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import Any, NamedTuple

import sqlalchemy as sa

from hitl.db import lookups
from hitl.db.columns import now
from hitl.db.tables import chain, reviews
from hitl.domain import events
from hitl.domain.review import StoredReview
from hitl.domain.values import canonical

START = "0" * 64
_LAST = sa.select(chain.c.number, chain.c.hash).order_by(chain.c.number.desc()).limit(1)
RECORDED = ("decision", "outcome", "start")  # the events that an audit record also holds
_ROWS = sa.select(chain.c.number, chain.c.body, chain.c.hash, chain.c.recorded).order_by(
    chain.c.number
)
# With `recorded = false`, SQLite would choose the index of all changes over that of one thread.
_APPROVALS = _ROWS.where(
    chain.c.thread == sa.bindparam("thread"), chain.c.recorded.is_not(sa.true())
)


class Row(NamedTuple):
    """An entry as it is stored. `recorded` is None where it was read from an export."""

    number: int
    body: str
    hash: str
    recorded: bool | None = None


_Entry = tuple[str, str | None, dict[str, Any]]  # an event, its thread and its facts


def append(tx: sa.Connection, event: str, thread: str | None = None, /, **facts: Any) -> None:
    """Append an entry, in the transaction of the change that it describes.

    Give `thread` for the entries that records rest on, so that `of_threads` finds them. A fact
    that is an `Event` is stored in English, with its code and parameters under `events`.
    """
    if coded := {name: fact for name, fact in facts.items() if isinstance(fact, events.Event)}:
        facts |= {name: str(fact) for name, fact in coded.items()}
        facts["events"] = {name: events.to_json(fact) for name, fact in coded.items()}
    if (deferred := tx.info.get("chain")) is not None:
        deferred.append((event, thread, facts))
    else:
        _insert(tx, [(event, thread, facts)])


def append_deferred(tx: sa.Connection, lock: Callable[[sa.Connection], None]) -> None:
    """Append the entries that a thread's transaction has held back, after taking the lock."""
    if deferred := tx.info.pop("chain"):
        lock(tx)
        _insert(tx, deferred)


def _insert(tx: sa.Connection, entries: list[_Entry]) -> None:
    (number, head), new = last(tx), []
    for event, thread, facts in entries:
        number += 1
        entry = {"number": number, "previous": head, "event": event, "time": now().isoformat()}
        head = digest(body := canonical({**facts, **entry}))
        row = {"number": number, "body": body, "hash": head}
        new.append({**row, "recorded": event in RECORDED, "thread": thread})
    lookups.add(tx, chain, *new)


def last(tx: sa.Connection) -> tuple[int, str]:
    """Return the number of the last entry, and its hash, which is the head."""
    number, head = tx.execute(_LAST).first() or (0, START)
    return number, head


def digest(body: str) -> str:
    """Return the hash of an entry's body."""
    return hashlib.sha256(body.encode("utf-8", "replace")).hexdigest()


def rows(tx: sa.Connection) -> Iterator[Row]:
    """Yield every entry, in order."""
    return _rows(tx, _ROWS.execution_options(yield_per=1000))


def of_threads(tx: sa.Connection, thread_ids: Collection[str]) -> Iterator[Row]:
    """Yield the entries that these threads' records rest on, in order."""
    return _rows(tx, _ROWS.where(chain.c.thread.in_(thread_ids)))


def approvals(tx: sa.Connection, review: StoredReview) -> list[dict[str, Any]]:
    """Return the "approval" entries of this review, and of those that it follows up."""
    found = [json.loads(row.body) for row in tx.execute(_APPROVALS, {"thread": review.thread_id})]
    if not found:
        return []
    of_pause = {"thread_id": review.thread_id, "opened_at": review.opened_at}
    ids = set(tx.scalars(sa.select(reviews.c.id).filter_by(**of_pause)))
    return [entry for entry in found if entry["review_id"] in ids]


def approvers(tx: sa.Connection) -> set[str]:
    """Return everyone who has had a part in a review that then waited for someone else."""
    is_approval = chain.c.body.contains('"event":"approval"')
    query = sa.select(chain.c.body).where(chain.c.recorded == sa.false(), is_approval)
    found = map(json.loads, tx.scalars(query))
    return {entry["by"] for entry in found if entry["event"] == "approval"}


def changes(tx: sa.Connection, limit: int) -> list[dict[str, Any]]:
    """Return the newest entries that no audit record shows, such as changes of rules.

    A fact that was given as an `Event` is one again.
    """
    query = sa.select(chain.c.body).filter_by(recorded=False).order_by(chain.c.number.desc())
    with tx.scalars(query.execution_options(yield_per=200)) as bodies:
        found = list(
            islice((e for e in map(json.loads, bodies) if e["event"] != "approval"), limit)
        )
    for entry in found:
        for name, coded in entry.pop("events", {}).items():
            entry[name] = events.from_json(coded) or entry[name]
    return found


def _rows(tx: sa.Connection, query: sa.Executable) -> Iterator[Row]:
    for number, body, stored, recorded in tx.execute(query):
        yield Row(number, str(body), stored, recorded)
