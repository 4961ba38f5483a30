"""What a person may do. With no accounts, anyone may do anything under a name of their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa

from hitl.domain.review import Action, Review
from hitl.errors import NotAllowed, NotFound
from hitl.fields.wording import all_of
from hitl.i18n import N_, _
from hitl.rules import rulebook
from hitl.rules.rule import Needs, Rule
from hitl.store import people, records, reviews, threads
from hitl.store.database import Database

BUILT_IN_ROLES = ("requester", "reviewer", "auditor", "admin")
_NEEDED = {
    "requester": N_("You need the requester role to start conversations."),
    "reviewer": N_("You need the reviewer role to review."),
    "auditor": N_("You need the auditor role to read the audit trail."),
    "admin": N_("You need the admin role to manage people and rules."),
}


@dataclass(frozen=True)
class Person:
    """Who acts. `roles` is None where there are no accounts, or for the program itself."""

    name: str
    roles: frozenset[str] | None = None

    @classmethod
    def named(cls, tx: sa.Connection, by: str | None) -> "Person":
        """The person as they stand now, or `NotAllowed`."""
        if by is None or not people.exist(tx):
            return cls(by or "")
        account = people.get(tx, by)
        if account is None or account.disabled:
            raise NotAllowed(_("“{name}” has no active account here. Ask an admin.", name=by))
        return cls(account.name, frozenset(account.roles))

    @property
    def verified(self) -> bool:
        """Whether an account stands behind the name."""
        return self.roles is not None

    @property
    def decides(self) -> bool:
        """Whether any review could be theirs: a team's own roles are for deciding."""
        return self.has("reviewer") or bool((self.roles or set()) - set(BUILT_IN_ROLES))

    def has(self, role: str) -> bool:
        """Whether they have a built-in role."""
        return self.roles is None or role in self.roles

    def must_have(self, role: str) -> None:
        """`NotAllowed`, unless they have this built-in role."""
        if not self.has(role):
            raise NotAllowed(_(_NEEDED[role]))

    def owns(self, thread: threads.Thread) -> bool:
        """Whether the thread is theirs to write in."""
        return self.roles is None or (self.has("requester") and self.is_(thread.started_by))

    def is_(self, name: str | None) -> bool:
        """Whether this is their name."""
        return (name or "").casefold() == self.name.casefold()

    def lacks(self, needs: Needs, review: Review) -> str | None:
        """Why they may not decide a review that has these needs."""
        if self.roles is None:
            if not needs.roles:
                return None
            return _(
                "This needs the {roles} role, and there are no accounts yet.",
                roles=all_of(sorted(needs.roles)),
            )
        missing = (needs.roles or {"reviewer"}) - self.roles
        if missing and not self.roles & set(review.escalated_to):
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
    def write(self) -> Iterator[tuple[sa.Connection, Person]]:
        with self.database.write() as tx:
            yield tx, Person.named(tx, self.by)

    def person(self) -> Person:
        with self.read() as (_tx, person):
            return person


def action_needs(rules: list[Rule], agent: str, action: Action) -> Needs:
    """What the rules ask of an action. An edit never escapes what its first version needed."""
    now = Needs.of(rules, agent, action.name, action.args)
    if action.proposed is None:
        return now
    return Needs.together(
        [now, kept_through_edit(Needs.of(rules, agent, action.name, action.proposed))]
    )


def kept_through_edit(needs: Needs) -> Needs:
    """The part of an action's needs that also binds its edited versions."""
    return Needs([rule for rule in needs.rules if not rule.decide])


def review_needs(rules: list[Rule], review: Review) -> Needs:
    """What the rules ask of a review."""
    return Needs.together(action_needs(rules, review.agent, a) for a in review.actions)


def readable(tx: sa.Connection, person: Person, thread_id: str) -> threads.Thread:
    """The thread, if they may read it. One that they may not is one that does not exist."""
    thread = threads.get(tx, thread_id)
    if person.owns(thread) or (not thread.rehearsal and _has_a_part_in(tx, person, thread)):
        return thread
    raise NotFound(_(threads.MISSING))


def own(tx: sa.Connection, person: Person, thread_id: str) -> threads.Thread:
    """The thread, if they may write in it."""
    thread = readable(tx, person, thread_id)
    if not person.owns(thread):
        raise NotAllowed(_("Only the requester who started this conversation can do that."))
    return thread


def readable_review(tx: sa.Connection, person: Person, review_id: str) -> Review:
    """The review, if they may read its thread."""
    review = reviews.get(tx, review_id)
    try:
        readable(tx, person, review.thread_id)
    except NotFound:
        raise NotFound(_(reviews.MISSING)) from None
    return review


def _has_a_part_in(tx: sa.Connection, person: Person, thread: threads.Thread) -> bool:
    if person.has("auditor") and records.in_trail(tx, thread.id):
        return True
    if not person.decides or not (latest := reviews.latest(tx, thread.id)):
        return False
    if person.has("reviewer"):
        return True
    rules = rulebook.in_force(tx)
    return any(not person.lacks(review_needs(rules, review), review) for review in latest)
