"""The channels that notices go to, and the notices that each has yet to take."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from hitl.store import lookups
from hitl.store.columns import now
from hitl.store.tables import channels, outbox


@dataclass(frozen=True)
class Item:
    """One notice for one channel."""

    id: int
    notice: dict[str, Any]
    tries: int


def labels(tx: sa.Connection) -> dict[str, str]:
    """Each channel's label, by its id."""
    return {row.id: row.label for row in lookups.find(tx, channels, "label")}


def set_channels(tx: sa.Connection, wanted: Mapping[str, str]) -> None:
    """Post to these channels from now on. What waits for another is kept, should it come back."""
    before = labels(tx)
    # Mending a wrong password changes the address, and must not strand what waited for it.
    heirs = {label: channel for channel, label in wanted.items() if channel not in before}
    for channel, label in before.items():
        if channel not in wanted and label in heirs:
            fresh = {"channel": heirs[label], "tries": 0, "due_at": now(), "problem": None}
            tx.execute(outbox.update().filter_by(channel=channel).values(fresh))
    tx.execute(channels.delete())
    for channel, label in wanted.items():
        tx.execute(channels.insert(), {"id": channel, "label": label})


def add(tx: sa.Connection, channel: str, notice: dict[str, Any]) -> None:
    """Queue a notice."""
    tx.execute(outbox.insert(), {"channel": channel, "notice": notice, "tries": 0, "due_at": now()})


def due(tx: sa.Connection, channel: str) -> Item | None:
    """The channel's oldest notice, if its time has come. No later one overtakes it."""
    row = tx.execute(outbox.select().filter_by(channel=channel).order_by("id").limit(1)).first()
    return Item(row.id, row.notice, row.tries) if row and row.due_at <= now() else None


def claim(tx: sa.Connection, channel: str, until: datetime) -> Item | None:
    """Compare and set: the due notice, which nobody else gets before that time."""
    if (item := due(tx, channel)) is None:
        return None
    update = outbox.update().where(_this(item), outbox.c.tries == item.tries)
    won = tx.execute(update.values(tries=item.tries + 1, due_at=until)).rowcount
    return replace(item, tries=item.tries + 1) if won else None


def postpone(tx: sa.Connection, item: Item, until: datetime, problem: str | None = None) -> None:
    """Keep a claimed notice from everyone until then, unless it has been claimed again."""
    update = outbox.update().where(_this(item), outbox.c.tries == item.tries)
    tx.execute(update.values(due_at=until, **({"problem": problem} if problem else {})))


def remove(tx: sa.Connection, item: Item) -> None:
    """Forget a notice that arrived."""
    tx.execute(outbox.delete().where(_this(item)))


def backlog(tx: sa.Connection) -> list[tuple[str, int, str | None]]:
    """For each channel: its label, how many notices wait, and its last problem."""
    # Only a channel's oldest notice is ever tried, so only that one has a problem.
    query = (
        sa.select(channels.c.label, sa.func.count(outbox.c.id), sa.func.max(outbox.c.problem))
        .outerjoin_from(channels, outbox, outbox.c.channel == channels.c.id)
        .group_by(channels.c.id, channels.c.label)
        .order_by(channels.c.label)
    )
    return [(label, count, problem) for label, count, problem in tx.execute(query)]


def _this(item: Item) -> sa.ColumnElement[bool]:
    # SQLite gives a removed row's id to the next one.
    return (outbox.c.id == item.id) & (outbox.c.notice == item.notice)
