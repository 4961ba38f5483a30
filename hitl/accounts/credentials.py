"""Signing in: passwords, sign-ins that last, and API tokens."""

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
_WRONG = N_(
    "That name or password is not right. After several tries, wait a while before the next."
)


def hashed(password: str) -> str:
    """A new password's Argon2 hash."""
    if not SHORTEST_PASSWORD <= len(password) <= 1000:
        raise DeskError(_("A password needs at least {least} characters.", least=SHORTEST_PASSWORD))
    return _hasher.hash(storable(password))


def issue(tx: sa.Connection, name: str, kind: people.Kind) -> str:
    """A new sign-in or token. Only its hash is kept."""
    secret = f"hitl_{secrets.token_urlsafe(32)}"
    expires_at = now() + SIGN_IN_LASTS if kind == "session" else None
    people.add_credential(tx, _digest(secret), name, kind, expires_at)
    return secret


class Accounts:
    """Tells who a password, a cookie or a token stands for."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def exist(self) -> bool:
        """Whether people must sign in."""
        with self._database.read() as tx:
            return people.exist(tx)

    def sign_in(self, name: str, password: str) -> str:
        """A new sign-in's secret, or `NotAllowed` in the same words whatever was wrong."""
        with self._database.write() as tx:
            account = people.get(tx, name)
            waiting = account and account.locked_until and account.locked_until > now()
            if account and not waiting:
                # Counted before the slow check, so that tries made all at once count too.
                over = account.failures + 1 - FREE_TRIES
                wait = min(timedelta(seconds=2 ** min(over + 1, 20)), LONGEST_WAIT)
                until = now() + wait if over >= 0 else None
                people.change(tx, account.name, failures=account.failures + 1, locked_until=until)
        usable = account and not waiting and not account.disabled and account.password
        right = False
        with suppress(VerificationError, InvalidHashError):
            right = _hasher.verify(usable or _decoy(), storable(password))
        if not (account and usable and right):
            raise NotAllowed(_(_WRONG))
        with self._database.write() as tx:
            people.change(tx, account.name, failures=0, locked_until=None)
            return issue(tx, account.name, "session")

    def sign_out(self, secret: str) -> None:
        """End a sign-in, in every tab that has it."""
        with self._database.write() as tx:
            people.drop_credentials(tx, digest=_digest(secret), kind="session")

    def holder(self, secret: str, kind: people.Kind) -> str | None:
        """Whose sign-in or token this is, while it and their account last."""
        with self._database.read() as tx:
            name = people.holder(tx, _digest(secret), kind)
            return self._active(tx, name) if name and people.exist(tx) else name

    def vouched(self, name: str, login: str) -> str | None:
        """The account of someone whom an identity provider signed in, unless that has ended."""
        with self._database.read() as tx:
            return None if people.holder(tx, _digest(login), "ended") else self._active(tx, name)

    def end_vouched(self, name: str, login: str) -> None:
        """End a provider's sign-in. Its cookie cannot be taken back, so it is refused from now."""
        with self._database.write() as tx:
            people.add_credential(tx, _digest(login), name, "ended", now() + timedelta(days=31))

    def _active(self, tx: sa.Connection, name: str) -> str | None:
        account = people.get(tx, name)
        return account.name if account and not account.disabled else None


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode("utf-8", "replace")).hexdigest()


@functools.cache
def _decoy() -> str:
    """An unknown name takes as long to refuse as a wrong password."""
    return _hasher.hash(secrets.token_hex())
