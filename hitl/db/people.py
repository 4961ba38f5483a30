"""Queries on accounts, and on the hashes of their sessions and API tokens."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from hitl.db import lookups
from hitl.db.columns import now
from hitl.db.tables import credentials, people

_ANYONE = sa.select(people.c.name).limit(1)

# An "ended" credential marks an identity provider's login that has signed out.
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
    subject: str | None = None  # the `iss` and `sub` of its first single sign-on, as JSON
    unlinked_at: float | None = None  # when an admin last cleared that, in seconds as `iat` is
    address: str | None = None  # the recipient of their notices, such as an email address
    muted: bool = False  # whether they have turned their notices off

    @property
    def takes_notices(self) -> bool:
        return bool(self.address) and not (self.muted or self.disabled)


def exist(tx: sa.Connection) -> bool:
    """Return whether there is any account. If there is, people must sign in."""
    return tx.scalar(_ANYONE) is not None


def get(tx: sa.Connection, name: str) -> Account | None:
    """Return the account with this name, in any capitalisation."""
    found = lookups.find(tx, people, name=name.strip().lower())
    return Account(**found[0]._mapping) if found else None


def everyone(tx: sa.Connection) -> list[Account]:
    """Return all accounts, sorted by name."""
    return [Account(**row._mapping) for row in tx.execute(people.select().order_by(people.c.name))]


def add(tx: sa.Connection, account: Account) -> None:
    lookups.add(tx, people, vars(account))


def change(tx: sa.Connection, name: str, **changes: Any) -> None:
    """Set columns of an account."""
    tx.execute(people.update().where(people.c.name == name).values(**changes))


def add_credential(
    tx: sa.Connection, digest: str, name: str, kind: Kind, expires_at: datetime | None
) -> None:
    """Store the hash of a session or a token, and delete those that have expired."""
    gone = (credentials.c.expires_at < now()) | (credentials.c.digest == digest)
    tx.execute(credentials.delete().where(gone))
    row = {"digest": digest, "person": name, "kind": kind, "expires_at": expires_at}
    lookups.add(tx, credentials, row)


def holder(tx: sa.Connection, digest: str, kind: Kind) -> str | None:
    """Return the name of the credential's owner, unless it has expired."""
    lasts = credentials.c.expires_at.is_(None) | (credentials.c.expires_at > now())
    query = sa.select(credentials.c.person).filter_by(digest=digest, kind=kind).where(lasts)
    name: str | None = tx.scalar(query)
    return name


def drop_credentials(tx: sa.Connection, **which: str) -> None:
    """Delete the credentials with these values of `digest`, `person` or `kind`."""
    lookups.remove(tx, credentials, **which)
