"""Keeps a person's drafts in the store, and their browser tabs in step with them."""

from dataclasses import dataclass, field
from typing import Any

from hitl.db import drafts
from hitl.reviews.draft import APPROVING, ReviewCards
from hitl.team import rights
from hitl.team.rights import Access, Person

Body = dict[str, Any]


@dataclass
class Synced:
    """The stored draft as one tab last saw it, and whose it was."""

    owner: str = ""
    body: Body = field(default_factory=dict)


@dataclass(frozen=True)
class Drafts:
    """One person's drafts. `browser` identifies a person who has neither account nor name."""

    access: Access
    browser: str | None = None

    def with_edits(self) -> set[str]:
        """Return the ids of the reviews that this person has edited and not yet submitted."""
        with self.access.read() as (tx, person):
            return drafts.with_edits(tx, self._owner(person))

    def save(self, review_id: str, body: Body, *, edited: bool) -> None:
        """Store the draft, unless the review has closed."""
        with self.access.read() as (tx, person):
            thread_id = rights.readable_review(tx, person, review_id).thread_id
        with self.access.write(thread_id, flush=False) as (tx, person):
            review = rights.readable_review(tx, person, review_id)
            if review.state == "open":
                drafts.put(tx, review, self._owner(person), body, edited)

    def sync(self, cards: ReviewCards, synced: Synced) -> None:
        """Store what changed on these cards since `synced`, and load what changed elsewhere."""
        review_id, here = cards.review.id, cards.dump()
        with self.access.read() as (tx, person):
            owner = self._owner(person)
            stored = drafts.get(tx, review_id, owner)
            base = synced.body if synced.owner == owner else {}
            # A closed review has no stored draft, and what was typed on it must stay in view.
            if stored != base and rights.readable_review(tx, person, review_id).state != "open":
                return
        if stored not in (base, here):
            cards.load(_merge(base, here, stored))
        if (body := cards.dump()) != stored:
            self.save(review_id, body, edited=cards.has_edits)
        synced.owner, synced.body = owner, body

    def _owner(self, person: Person) -> str:
        # Anyone can type a name, so an account never inherits the drafts that were made under it.
        if person.verified:
            return f"account:{person.name}"
        return f"browser:{self.browser}" if self.browser else f"name:{person.name.casefold()}"


def _merge(base: Body, here: Body, stored: Body) -> Body:
    """Return the stored draft with the changes that were made here since `base`."""
    if here == base:
        return stored
    sides = {key: stored if here.get(key) == base.get(key) else here for key in here | stored}
    merged = {key: side[key] for key, side in sides.items() if key in side}
    # Neither tab has shown the merged fields, so nobody has approved them.
    return {k: v for k, v in merged.items() if not (k.endswith(".choice") and v in APPROVING)}
