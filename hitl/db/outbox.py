"""Queries on the channels that notices go to, and on the notices that are not sent yet."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from hitl.db import lookups
from hitl.db.columns import now
from hitl.db.tables import channels, outbox


@dataclass(frozen=True)
class Item:
    """One notice for one channel."""

    id: int
    notice: dict[str, Any]
    tries: int


def labels(tx: sa.Connection) -> dict[str, str]:
    """Return each channel's label, by the channel's id."""
    return {row.id: row.label for row in lookups.find(tx, channels, "label")}


def set_channels(tx: sa.Connection, wanted: Mapping[str, str]) -> None:
    """Replace the channels. A removed channel's notices are kept, in case it is added again."""
    before = labels(tx)
    # Correcting a password changes a channel's id, so its notices pass to the same label's new id.
    successors = {label: channel for channel, label in wanted.items() if channel not in before}
    for channel, label in before.items():
        if channel not in wanted and label in successors:
            fresh = {"channel": successors[label], "tries": 0, "due_at": now(), "problem": None}
            tx.execute(outbox.update().filter_by(channel=channel).values(fresh))
    tx.execute(channels.delete())
    for channel, label in wanted.items():
        lookups.add(tx, channels, {"id": channel, "label": label})


def add(tx: sa.Connection, channel: str, notice: dict[str, Any]) -> None:
    """Queue a notice."""
    lookups.add(tx, outbox, {"channel": channel, "notice": notice, "tries": 0, "due_at": now()})


def due(tx: sa.Connection, channel: str) -> Item | None:
    """Return the channel's oldest notice if it is due. Later ones wait behind it."""
    row = tx.execute(outbox.select().filter_by(channel=channel).order_by("id").limit(1)).first()
    return Item(row.id, row.notice, row.tries) if row and row.due_at <= now() else None


def claim(tx: sa.Connection, channel: str, until: datetime) -> Item | None:
    """Return the due notice, and keep other senders from it until that time."""
    if (item := due(tx, channel)) is None:
        return None
    update = outbox.update().where(_same_notice(item), outbox.c.tries == item.tries)
    won = tx.execute(update.values(tries=item.tries + 1, due_at=until)).rowcount
    return replace(item, tries=item.tries + 1) if won else None


def postpone(tx: sa.Connection, item: Item, until: datetime, problem: str | None = None) -> None:
    """Make a claimed notice due at that time, unless another sender has claimed it since."""
    update = outbox.update().where(_same_notice(item), outbox.c.tries == item.tries)
    tx.execute(update.values(due_at=until, **({"problem": problem} if problem else {})))


def remove(tx: sa.Connection, item: Item) -> None:
    """Delete a notice that was delivered."""
    tx.execute(outbox.delete().where(_same_notice(item)))


def backlog(tx: sa.Connection) -> list[tuple[str, int, str | None]]:
    """Return each channel's label, its number of unsent notices, and its last problem."""
    # Only a channel's oldest notice is ever tried, so only that one has a problem.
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
