"""The open reviews of all threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import sqlalchemy as sa

from hitl.accounts.eligibility import Eligibility
from hitl.accounts.rights import Access, Person
from hitl.domain.records import Filter
from hitl.domain.review import StoredReview
from hitl.rules import rulebook
from hitl.rules.rule import Requirements
from hitl.store import records, reviews

_COUNT_LIMIT = 99


@dataclass(frozen=True)
class Inbox:
    """A reviewer sees every open review. Someone with only a team's role sees that role's."""

    _access: Access

    def waiting(
        self,
        agent: str | None = None,
        name: str | None = None,
        limit: int | None = None,
        skip: int = 0,
        *,
        for_me: bool = False,
    ) -> list[StoredReview]:
        """Return a page of the open reviews, oldest first."""
        with self._as_decider() as (tx, person):
            if person.has("reviewer") and not for_me:
                return list(islice(reviews.in_inbox(tx, agent, name, skip), limit))
            found = _visible(tx, person, reviews.in_inbox(tx, agent, name), for_me)
            return list(islice(islice(found, skip, None), limit))

    def count(self) -> int:
        """Return how many reviews wait. For a team's role, stop counting at 99."""
        with self._access.read() as (tx, person):
            if person.has("reviewer"):
                return reviews.count_open(tx)
            found = _visible(tx, person, reviews.in_inbox(tx), False) if person.may_review else []
            return len(list(islice(found, _COUNT_LIMIT)))

    def kinds(self) -> tuple[list[str], list[str]]:
        """Return the agents and the action names that occur in open reviews."""
        with self._as_decider() as (tx, _):
            return reviews.kinds_open(tx)

    def recent_reasons(self, most: int = 4) -> list[str]:
        """Return short reasons that were recently given for rejections."""
        with self._as_decider() as (tx, person):
            whose = None if person.has("reviewer") else person.name
            found = records.newest(tx, Filter(person=whose, decision="reject"), 10 * most)
        reasons = (str(r.message).strip() for r in found if r.message and r.identity != "rule")
        return list(dict.fromkeys(reason for reason in reasons if len(reason) <= 80))[:most]

    @contextmanager
    def _as_decider(self) -> Iterator[tuple[sa.Connection, Person]]:
        with self._access.read() as (tx, person):
            if not person.may_review:
                person.must_have("reviewer")
            yield tx, person


def _visible(
    tx: sa.Connection, person: Person, found: Iterator[StoredReview], for_me: bool
) -> Iterator[StoredReview]:
    rules = rulebook.in_force(tx)
    for review in found:
        if person.missing_role(Requirements.of_review(rules, review), review):
            continue
        if not for_me or Eligibility.of(tx, person, review, rules).waits_for_them:
            yield review
