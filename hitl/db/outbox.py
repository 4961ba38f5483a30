"""Queries on the channels that notices go to, and on the notices that are not sent yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from hitl.db import lookups
from hitl.db.columns import now
from hitl.db.tables import channels, outbox

EACH_PERSON = "*"  # the audience of the channel that reaches people at their own addresses
# Gathered notices wait until none has come for `QUIET`, but not for more than `LONGEST_BURST`.
QUIET, LONGEST_BURST = timedelta(seconds=10), timedelta(seconds=60)


@dataclass(frozen=True)
class Queue:
    """The notices for one channel, or for one person on it. They are sent in order."""

    channel: str
    person: str = ""


@dataclass(frozen=True)
class Item:
    """One notice in a queue."""

    id: int
    notice: dict[str, Any]
    tries: int


def labels(tx: sa.Connection) -> dict[str, str]:
    """Return each channel's label, by the channel's id."""
    return {row.id: row.label for row in lookups.find(tx, channels, "label")}


def audiences(tx: sa.Connection) -> dict[str, str | None]:
    """Return whom each channel is for: a role, `EACH_PERSON`, or None if it gets every notice."""
    return {row.id: row.audience for row in lookups.find(tx, channels, "label")}


def personal_channel(tx: sa.Connection) -> str | None:
    """Return the id of the channel that reaches each person, if there is one."""
    return next((row.id for row in lookups.find(tx, channels, audience=EACH_PERSON)), None)


def set_channels(tx: sa.Connection, wanted: Sequence[Mapping[str, Any]]) -> None:
    """Replace the channels. A removed channel's notices are kept, in case it is added again."""
    before, ids = labels(tx), {row["id"] for row in wanted}
    # Correcting a password changes a channel's id, so its notices pass to the same label's new id.
    successors = {row["label"]: row["id"] for row in wanted if row["id"] not in before}
    for channel, label in before.items():
        if channel not in ids and label in successors:
            fresh = {"channel": successors[label], "tries": 0, "due_at": now(), "problem": None}
            tx.execute(outbox.update().filter_by(channel=channel).values(fresh))
    tx.execute(channels.delete())
    for row in wanted:
        lookups.add(tx, channels, row)


def add(tx: sa.Connection, queue: Queue, notice: dict[str, Any], gather: bool = False) -> None:
    """Queue a notice. With `gather`, it waits for the rest of its burst."""
    due_at = now() + QUIET if gather else now()
    lookups.add(tx, outbox, {**vars(queue), "notice": notice, "tries": 0, "due_at": due_at})


def due(tx: sa.Connection, channel: str) -> dict[Queue, Item]:
    """Return the oldest notice of each of the channel's queues, if it is due."""
    ends = sa.select(sa.func.min(outbox.c.id), sa.func.max(outbox.c.due_at))
    found = {}
    for first, last_due in tx.execute(
        ends.where(outbox.c.channel == channel).group_by(outbox.c.person)
    ).all():
        for row in lookups.find(tx, outbox, id=first):
            if (row.due_at if row.tries else min(last_due, row.due_at + LONGEST_BURST)) <= now():
                found[Queue(channel, row.person)] = Item(row.id, row.notice, row.tries)
    return found


def claim(tx: sa.Connection, item: Item, until: datetime) -> Item | None:
    """Keep other senders from a due notice's queue until that time. Return None if one has it."""
    update = outbox.update().where(_same_notice(item), outbox.c.tries == item.tries)
    won = tx.execute(update.values(tries=item.tries + 1, due_at=until)).rowcount
    return replace(item, tries=item.tries + 1) if won else None


def waiting(tx: sa.Connection, queue: Queue) -> list[Item]:
    """Return all of a queue's notices, oldest first."""
    rows = lookups.find(tx, outbox, "id", **vars(queue))
    return [Item(row.id, row.notice, row.tries) for row in rows]


def postpone(tx: sa.Connection, item: Item, until: datetime, problem: str | None = None) -> None:
    """Make a claimed notice due at that time, unless another sender has claimed it since."""
    update = outbox.update().where(_same_notice(item), outbox.c.tries == item.tries)
    tx.execute(update.values(due_at=until, **({"problem": problem} if problem else {})))


def remove(tx: sa.Connection, item: Item) -> None:
    """Delete a notice that was delivered, or is no longer to be sent."""
    tx.execute(outbox.delete().where(_same_notice(item)))


def backlog(tx: sa.Connection) -> list[tuple[str, int, str | None]]:
    """Return each channel's label, its number of unsent notices, and its last problem."""
    # Only a queue's oldest notice is ever tried, so only that one has a problem.
    query = (
        sa.select(channels.c.label, sa.func.count(outbox.c.id), sa.func.max(outbox.c.problem))
        .outerjoin_from(channels, outbox, outbox.c.channel == channels.c.id)
        .group_by(channels.c.id, channels.c.label)
        .order_by(channels.c.label)
    )
    return [(label, count, problem) for label, count, problem in tx.execute(query)]


def _same_notice(item: Item) -> sa.ColumnElement[bool]:
    # SQLite gives a removed row's id to the next one.
    return (outbox.c.id == item.id) & (outbox.c.notice == item.notice)
