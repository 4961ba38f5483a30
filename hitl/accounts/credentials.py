"""Signing in: passwords, sessions and API tokens."""

import functools
import hashlib
import secrets
from contextlib import suppress
from datetime import timedelta

import sqlalchemy as sa
from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from hitl.errors import DeskError, NotAllowed
from hitl.i18n import N_, _
from hitl.store import people
from hitl.store.columns import now, storable
from hitl.store.database import Database

SIGN_IN_LASTS = timedelta(days=14)
FREE_TRIES = 3
LONGEST_WAIT = timedelta(minutes=15)
SHORTEST_PASSWORD = 8

_hasher = PasswordHasher()
_WRONG_PASSWORD = N_(
    "That name or password is not right. After several tries, wait a while before the next."
)


def hashed(password: str) -> str:
    """Return a new password's Argon2 hash, or raise `DeskError` if its length is wrong."""
    if not SHORTEST_PASSWORD <= len(password) <= 1000:
        raise DeskError(_("A password needs at least {least} characters.", least=SHORTEST_PASSWORD))
    return _hasher.hash(storable(password))


def issue(tx: sa.Connection, name: str, kind: people.Kind) -> str:
    """Return the secret of a new session or token. Only its hash is stored."""
    secret = f"hitl_{secrets.token_urlsafe(32)}"
    expires_at = now() + SIGN_IN_LASTS if kind == "session" else None
    people.add_credential(tx, _digest(secret), name, kind, expires_at)
    return secret


class Accounts:
    """Finds the account that a password, a session or a token belongs to."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def exist(self) -> bool:
        """Return whether there are accounts, so that people must sign in."""
        with self._database.read() as tx:
            return people.exist(tx)

    def sign_in(self, name: str, password: str) -> str:
        """Return a new session's secret. Every failure raises the same `NotAllowed`."""
        with self._database.write() as tx:
            account = people.get(tx, name)
            locked = account and account.locked_until and account.locked_until > now()
            if account and not locked:
                # Counted before the slow check, so that tries made all at once count too.
                over = account.failures + 1 - FREE_TRIES
                wait = min(timedelta(seconds=2 ** min(over + 1, 20)), LONGEST_WAIT)
                until = now() + wait if over >= 0 else None
                people.change(tx, account.name, failures=account.failures + 1, locked_until=until)
        usable = account and not locked and not account.disabled and account.password
        right = False
        with suppress(VerificationError, InvalidHashError):
            right = _hasher.verify(usable or _dummy_hash(), storable(password))
        if not (account and usable and right):
            raise NotAllowed(_(_WRONG_PASSWORD))
        with self._database.write() as tx:
            people.change(tx, account.name, failures=0, locked_until=None)
            return issue(tx, account.name, "session")

    def sign_out(self, secret: str) -> None:
        """End a session, in every tab that uses it."""
        with self._database.write() as tx:
            people.drop_credentials(tx, digest=_digest(secret), kind="session")

    def holder(self, secret: str, kind: people.Kind) -> str | None:
        """Return who owns this session or token, if it and their account are still active."""
        with self._database.read() as tx:
            name = people.holder(tx, _digest(secret), kind)
            return self._active(tx, name) if name and people.exist(tx) else name

    def provider_account(self, name: str, login: str) -> str | None:
        """Return the account for an identity provider's login, unless it has signed out."""
        with self._database.read() as tx:
            return None if people.holder(tx, _digest(login), "ended") else self._active(tx, name)

    def end_provider_login(self, name: str, login: str) -> None:
        """Refuse an identity provider's login from now on, since its cookie cannot be revoked."""
        with self._database.write() as tx:
            people.add_credential(tx, _digest(login), name, "ended", now() + timedelta(days=31))

    def _active(self, tx: sa.Connection, name: str) -> str | None:
        account = people.get(tx, name)
        return account.name if account and not account.disabled else None


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode("utf-8", "replace")).hexdigest()


@functools.cache
def _dummy_hash() -> str:
    """Return a hash to check for an unknown name, so that its refusal takes just as long."""
    return _hasher.hash(secrets.token_hex())
