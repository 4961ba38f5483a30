"""Signing in: passwords, sessions and API tokens."""

import functools
import hashlib
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from hitl.db import chain, outbox, people
from hitl.db.columns import now, storable
from hitl.db.database import Database
from hitl.domain.events import Text
from hitl.errors import DeskError, NotAllowed
from hitl.i18n import N_, _

SIGN_IN_LASTS = timedelta(days=14)
FREE_TRIES = 3
LONGEST_WAIT = timedelta(minutes=15)
SHORTEST_PASSWORD = 8

_SIGN_IN = "sign-in"  # writers with this key wait for each other, and hold up no thread
WRONG_PASSWORD = N_(
    "That name or password is not right. After several tries, wait a while before the next."
)
_WRONG_CURRENT = N_(
    "Your current password is not right. After several tries, wait a while before the next."
)


def hashed(password: str) -> str:
    """Return a new password's Argon2 hash, or raise `DeskError` if its length is wrong."""
    if not SHORTEST_PASSWORD <= len(password) <= 1000:
        raise DeskError(_("A password needs at least {least} characters.", least=SHORTEST_PASSWORD))
    from argon2 import PasswordHasher  # only a desk with accounts needs it

    return PasswordHasher().hash(storable(password))


def _matches(stored_hash: str, password: str) -> bool:
    from argon2 import PasswordHasher
    from argon2.exceptions import InvalidHashError, VerificationError

    try:
        return PasswordHasher().verify(stored_hash, storable(password))
    except (VerificationError, InvalidHashError):
        return False


def issue(tx: sa.Connection, name: str, kind: people.Kind) -> str:
    """Return the secret of a new session or token. Only its hash is stored."""
    secret = f"hitl_{secrets.token_urlsafe(32)}"
    expires_at = now() + SIGN_IN_LASTS if kind == "session" else None
    people.add_credential(tx, _digest(secret), name, kind, expires_at)
    return secret


def set_password(tx: sa.Connection, name: str, secret: str, by: Text) -> None:
    """Store a password's hash, and end the account's sessions."""
    people.change(tx, name, password=secret, failures=0, locked_until=None)
    people.drop_credentials(tx, person=name, kind="session")
    chain.append(tx, "account", by=by, name=name, new_password=True)


@dataclass(frozen=True)
class ProviderLogin:
    """One sign-in at an OpenID Connect provider. `id` tells it from the person's next one."""

    email: str
    verified: bool
    id: str
    issuer: str
    sub: str
    issued_at: float

    @property
    def subject(self) -> str:
        """Who this is at the provider. Unlike an address, it is never given to someone else."""
        return json.dumps([self.issuer, self.sub])


class Accounts:
    """Finds the account that a password, a session or a token belongs to."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def exist(self) -> bool:
        """Return whether there are accounts, so that people must sign in."""
        with self._database.read() as tx:
            return people.exist(tx)

    def has_password(self, name: str) -> bool:
        """Return whether the account has a password, and so can change it."""
        with self._database.read() as tx:
            account = people.get(tx, name)
        return bool(account and account.password)

    def with_address(self, name: str) -> people.Account | None:
        """Return the account if it has an address, and there is a channel for such addresses."""
        with self._database.read() as tx:
            account = people.get(tx, name)
            is_served = account and account.address and outbox.personal_channel(tx)
        return account if is_served else None

    def set_muted(self, name: str, muted: bool) -> None:
        """Turn a person's own notices off, or on again."""
        with self._database.write() as tx:
            people.change(tx, name, muted=muted)

    def sign_in(self, name: str, password: str) -> str:
        """Return a new session's secret. Every failure raises the same `NotAllowed`."""
        with self._with_password(name, password, WRONG_PASSWORD) as (tx, name):
            return issue(tx, name, "session")

    def change_password(self, name: str, current: str, new: str, session: str | None) -> None:
        """Change a person's own password, and end all their sessions but this one."""
        secret = hashed(new)
        with self._with_password(name, current, _WRONG_CURRENT) as (tx, name):
            kept = session and people.holder(tx, _digest(session), "session") == name
            set_password(tx, name, secret, by=name)
            if session and kept:
                people.add_credential(tx, _digest(session), name, "session", now() + SIGN_IN_LASTS)

    @contextmanager
    def _with_password(
        self, name: str, password: str, refusal: str
    ) -> Iterator[tuple[sa.Connection, str]]:
        """Check a password, and yield a transaction in which it is still the account's."""
        with self._database.write(_SIGN_IN) as tx:
            account = people.get(tx, name)
            locked = account and account.locked_until and account.locked_until > now()
            if account and not locked:
                # Counted before the slow check, so that tries made all at once count too.
                over = account.failures + 1 - FREE_TRIES
                wait = min(timedelta(seconds=2 ** min(over + 1, 20)), LONGEST_WAIT)
                until = now() + wait if over >= 0 else None
                people.change(tx, account.name, failures=account.failures + 1, locked_until=until)
        usable = account and not locked and not account.disabled and account.password
        right = _matches(usable or _dummy_hash(), password)
        if not (account and usable and right):
            raise NotAllowed(_(refusal))
        with self._database.write(_SIGN_IN) as tx:
            if (latest := people.get(tx, name)) is None or latest.password != usable:
                raise NotAllowed(_(refusal))
            people.change(tx, account.name, failures=0, locked_until=None)
            yield tx, account.name

    def sign_out(self, secret: str) -> None:
        """End a session, in every tab that uses it."""
        with self._database.write(_SIGN_IN) as tx:
            people.drop_credentials(tx, digest=_digest(secret), kind="session")

    def holder(self, secret: str, kind: people.Kind) -> str | None:
        """Return who owns this session or token, if it and their account are still active."""
        with self._database.read() as tx:
            name = people.holder(tx, _digest(secret), kind)
            if not (name and people.exist(tx)):
                return name
            account = people.get(tx, name)
        return account.name if account and not account.disabled else None

    def provider_account(self, login: ProviderLogin) -> str | None:
        """Return the account for a provider's login, or None if that login has been ended.

        The first login binds the account to its subject. Raise `NotAllowed` with the reason if
        the login has no account.
        """
        with self._database.read() as tx:
            account = _provider_account(tx, login)
        if account and account.subject is None:
            with self._database.write() as tx:
                if (account := _provider_account(tx, login)) and account.subject is None:
                    people.change(tx, account.name, subject=login.subject)
                    name = account.name
                    chain.append(tx, "account", by=name, name=name, linked=login.issuer)
        return account.name if account else None

    def end_provider_login(self, name: str, login: str) -> None:
        """Refuse an identity provider's login from now on, since its cookie cannot be revoked."""
        with self._database.write(_SIGN_IN) as tx:
            people.add_credential(tx, _digest(login), name, "ended", now() + timedelta(days=31))


def _provider_account(tx: sa.Connection, login: ProviderLogin) -> people.Account | None:
    if people.holder(tx, _digest(login.id), "ended"):
        return None
    account = people.get(tx, login.email)
    if not login.email:
        refusal = _(
            "Your provider did not give your email address, so your account cannot be found."
        )
    elif not login.verified:
        refusal = _("Your provider has not verified {email}. Verify it there, then try again.")
    elif account is None or account.disabled:
        refusal = _("{email} has no active account here. Ask an admin for one.")
    elif account.subject not in (None, login.subject):
        refusal = _("The account {email} belongs to another sign-in. Ask an admin to unlink it.")
    elif account.subject is None and login.issued_at < (account.unlinked_at or 0):
        return None  # or a tab that is still open would undo the unlinking
    else:
        return account
    raise NotAllowed(refusal.format(email=login.email))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode("utf-8", "replace")).hexdigest()


@functools.cache
def _dummy_hash() -> str:
    """Return a hash to check for an unknown name, so that its refusal takes just as long."""
    return hashed(secrets.token_hex())
