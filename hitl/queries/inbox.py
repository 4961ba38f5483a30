"""The open reviews, across threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import sqlalchemy as sa

from hitl.accounts import rights
from hitl.accounts.rights import Person
from hitl.domain.review import Review
from hitl.queries.reader import Reader
from hitl.rules import eligibility, rulebook
from hitl.store import records, reviews

_COUNTED = 99


class Inbox(Reader):
    """A reviewer sees every open review. Someone with only a team's role sees that role's."""

    def waiting(
        self,
        agent: str | None = None,
        name: str | None = None,
        limit: int | None = None,
        skip: int = 0,
        *,
        for_me: bool = False,
    ) -> list[Review]:
        """A page of the open reviews, oldest first."""
        with self._as_decider() as (tx, person):
            if person.has("reviewer") and not for_me:
                return list(islice(reviews.oldest(tx, agent, name, skip), limit))
            found = _theirs(tx, person, reviews.oldest(tx, agent, name), for_me)
            return list(islice(islice(found, skip, None), limit))

    def count(self) -> int:
        """How many wait. Those that must be tried against the rules are counted up to 99."""
        with self._read() as (tx, person):
            if person.has("reviewer"):
                return reviews.count_open(tx)
            found = _theirs(tx, person, reviews.oldest(tx), False) if person.decides else []
            return len(list(islice(found, _COUNTED)))

    def kinds(self) -> tuple[list[str], list[str]]:
        """The agents, and the names of the actions, that wait."""
        with self._as_decider() as (tx, _):
            return reviews.kinds_open(tx)

    def recent_reasons(self, most: int = 4) -> list[str]:
        """Short reasons that people lately gave for rejections."""
        with self._as_decider() as (tx, person):
            whose = None if person.has("reviewer") else person.name
            found = records.newest(tx, records.Filter(person=whose, decision="reject"), 10 * most)
        reasons = (str(r.message).strip() for r in found if r.message and r.identity != "rule")
        return list(dict.fromkeys(reason for reason in reasons if len(reason) <= 80))[:most]

    @contextmanager
    def _as_decider(self) -> Iterator[tuple[sa.Connection, Person]]:
        with self._read() as (tx, person):
            if not person.decides:
                person.must_have("reviewer")
            yield tx, person


def _theirs(
    tx: sa.Connection, person: Person, found: Iterator[Review], for_me: bool
) -> Iterator[Review]:
    rules = rulebook.in_force(tx)
    for review in found:
        if person.lacks(rights.review_needs(rules, review), review):
            continue
        if not for_me or eligibility.standing(tx, person, review, rules).for_them:
            yield review
