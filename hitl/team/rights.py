"""What a person may do. With no accounts, anyone may do anything under a name of their own."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa

from hitl.db import people, records, reviews, threads
from hitl.db.database import Database
from hitl.domain.review import StoredReview
from hitl.domain.thread import Thread
from hitl.errors import NotAllowed, NotFound
from hitl.forms.wording import all_of
from hitl.i18n import N_, _
from hitl.team.rules import rulebook
from hitl.team.rules.rule import Requirements

BUILT_IN_ROLES = ("requester", "reviewer", "auditor", "admin")
_MISSING_ROLE = {
    "requester": N_("You need the requester role to start conversations."),
    "reviewer": N_("You need the reviewer role to review."),
    "auditor": N_("You need the auditor role to read the audit trail."),
    "admin": N_("You need the admin role to manage people and rules."),
}


@dataclass(frozen=True)
class Person:
    """Someone who acts. `roles` is None on a desk with no accounts, and for the program itself."""

    name: str
    roles: frozenset[str] | None = None

    @classmethod
    def named(cls, tx: sa.Connection, by: str | None) -> "Person":
        """Return the person with their current roles, or raise `NotAllowed`."""
        if by is None or not people.exist(tx):
            return cls(by or "")
        account = people.get(tx, by)
        if account is None or account.disabled:
            raise NotAllowed(_("“{name}” has no active account here. Ask an admin.", name=by))
        return cls.of(account)

    @classmethod
    def of(cls, account: people.Account) -> "Person":
        """Return an account's holder."""
        return cls(account.name, frozenset(account.roles))

    @property
    def verified(self) -> bool:
        """Whether the name is an account's."""
        return self.roles is not None

    @property
    def may_review(self) -> bool:
        """Whether they may decide any review. Every role that is not built in is for deciding."""
        return self.has("reviewer") or bool((self.roles or set()) - set(BUILT_IN_ROLES))

    def has(self, role: str) -> bool:
        """Return whether they have this built-in role."""
        return self.roles is None or role in self.roles

    def must_have(self, role: str) -> None:
        """Raise `NotAllowed` unless they have this built-in role."""
        if not self.has(role):
            raise NotAllowed(_(_MISSING_ROLE[role]))

    def owns(self, thread: Thread) -> bool:
        """Return whether they may write in the thread."""
        return self.roles is None or (self.has("requester") and self.is_named(thread.started_by))

    def is_named(self, name: str | None) -> bool:
        return (name or "").casefold() == self.name.casefold()

    def missing_role(self, needs: Requirements, review: StoredReview) -> str | None:
        """Return a sentence that names the role that they lack for this review, if any."""
        if self.roles is None:
            if not needs.roles:
                return None
            return _(
                "This needs the {roles} role, and there are no accounts yet.",
                roles=all_of(sorted(needs.roles)),
            )
        if missing := needs.missing_roles(self.roles, review.escalations):
            if len(needs.roles) > 1:
                return _(
                    "This needs someone who has all of these roles: {roles}. "
                    "You lack the {missing} role.",
                    roles=all_of(sorted(needs.roles)),
                    missing=all_of(sorted(missing)),
                )
            return _("This needs someone with the {roles} role.", roles=all_of(sorted(missing)))
        return None


@dataclass(frozen=True)
class Access:
    """The database as one person uses it. Each transaction looks up their rights afresh.

    `by` is None for the program that holds the desk, which may do everything.
    """

    database: Database
    by: str | None

    @contextmanager
    def read(self) -> Iterator[tuple[sa.Connection, Person]]:
        with self.database.read() as tx:
            yield tx, Person.named(tx, self.by)

    @contextmanager
    def write(
        self, thread_id: str | None = None, *, flush: bool = True
    ) -> Iterator[tuple[sa.Connection, Person]]:
        with self.database.write(thread_id, flush=flush) as tx:
            yield tx, Person.named(tx, self.by)

    def person(self) -> Person:
        with self.read() as (_tx, person):
            return person


def deciders(
    accounts: Iterable[people.Account], needs: Requirements, escalations: Mapping[str, str]
) -> list[str]:
    """Return the names of the active accounts that have every role that is required."""
    is_enough = functools.cache(
        lambda roles: Person("", roles).may_review and not needs.missing_roles(roles, escalations)
    )
    return [a.name for a in accounts if not a.disabled and is_enough(frozenset(a.roles))]


def readable(tx: sa.Connection, person: Person, thread_id: str) -> Thread:
    """Return the thread if they may read it. Otherwise raise `NotFound`, to hide that it exists."""
    thread = threads.get(tx, thread_id)
    if may_read(tx, person, thread):
        return thread
    raise NotFound(_(threads.MISSING))


def own(tx: sa.Connection, person: Person, thread_id: str) -> Thread:
    """Return the thread if they may write in it, or raise `NotAllowed`."""
    thread = readable(tx, person, thread_id)
    if not person.owns(thread):
        raise NotAllowed(_("Only the requester who started this conversation can do that."))
    return thread


def readable_review(tx: sa.Connection, person: Person, review_id: str) -> StoredReview:
    """Return the review if they may read its thread, or raise `NotFound`."""
    review = reviews.get(tx, review_id)
    try:
        readable(tx, person, review.thread_id)
    except NotFound:
        raise NotFound(_(reviews.MISSING)) from None
    return review


def may_read(tx: sa.Connection, person: Person, thread: Thread) -> bool:
    """Return whether the thread is theirs, or has an action that they may decide or audit."""
    if person.owns(thread):
        return True
    if thread.rehearsal:
        return False
    if person.has("auditor") and records.in_trail(tx, thread.id):
        return True
    if not person.may_review or not (latest := reviews.latest(tx, thread.id)):
        return False
    if person.has("reviewer"):
        return True
    rules = rulebook.in_force(tx)
    return any(
        not person.missing_role(Requirements.of_action(rules, review.agent, action), review)
        for review in latest
        for action in review.actions
    )
