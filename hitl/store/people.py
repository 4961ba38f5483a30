"""Accounts, and the hashes of the sign-ins and tokens that stand for them."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from hitl.store import lookups
from hitl.store.columns import now
from hitl.store.tables import credentials, people

_ANYONE = sa.select(people.c.name).limit(1)

Kind = Literal["session", "token", "ended"]


@dataclass(frozen=True)
class Account:
    """An account's row. Its name is in lower case."""

    name: str
    roles: list[str]
    disabled: bool = False
    password: str | None = field(default=None, repr=False)  # an Argon2 hash
    failures: int = 0
    locked_until: datetime | None = None


def exist(tx: sa.Connection) -> bool:
    """Whether there is any account, and so a sign-in."""
    return tx.scalar(_ANYONE) is not None


def get(tx: sa.Connection, name: str) -> Account | None:
    """The account of this name, however it is capitalised."""
    found = lookups.find(tx, people, name=name.strip().lower())
    return Account(**found[0]._mapping) if found else None


def everyone(tx: sa.Connection) -> list[Account]:
    """All accounts, by name."""
    return [Account(**row._mapping) for row in tx.execute(people.select().order_by(people.c.name))]


def add(tx: sa.Connection, account: Account) -> None:
    """Add an account."""
    lookups.add(tx, people, vars(account))


def change(tx: sa.Connection, name: str, **changes: Any) -> None:
    """Set columns of an account."""
    tx.execute(people.update().where(people.c.name == name).values(**changes))


def add_credential(
    tx: sa.Connection, digest: str, name: str, kind: Kind, expires_at: datetime | None
) -> None:
    """Remember a sign-in or a token by its hash, and forget those that have expired."""
    gone = (credentials.c.expires_at < now()) | (credentials.c.digest == digest)
    tx.execute(credentials.delete().where(gone))
    row = {"digest": digest, "person": name, "kind": kind, "expires_at": expires_at}
    tx.execute(credentials.insert(), row)


def holder(tx: sa.Connection, digest: str, kind: Kind) -> str | None:
    """Whose credential this is, while it lasts."""
    lasts = credentials.c.expires_at.is_(None) | (credentials.c.expires_at > now())
    query = sa.select(credentials.c.person).filter_by(digest=digest, kind=kind).where(lasts)
    name: str | None = tx.scalar(query)
    return name


def drop_credentials(tx: sa.Connection, **which: str) -> None:
    """Forget the credentials with these values of `digest`, `person` or `kind`."""
    tx.execute(credentials.delete().filter_by(**which))
