"""What a person does with reviews: decide one, stop its turn, or approve in advance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from hitl.agent import Agent
from hitl.db import reviews, runs, threads
from hitl.domain.review import StoredReview
from hitl.domain.thread import Grant
from hitl.explain.explainer import Explainer
from hitl.reviews import deadlines, deciding, validation
from hitl.reviews import shown as shown_warnings
from hitl.reviews.shown import Shown
from hitl.team import rights
from hitl.team.rights import Access, Person


@dataclass(frozen=True)
class Reviewer:
    """One person, deciding. Each method commits one transaction, or changes nothing."""

    access: Access
    find_agent: Callable[[str], Agent]
    wake_worker: Callable[[], None]
    explainer: Explainer

    def review(self, review_id: str) -> StoredReview:
        """Return the review as it is now."""
        with self.access.read() as (tx, _person):
            return reviews.get(tx, review_id)

    def decide(
        self,
        review_id: str,
        decisions: Sequence[Any],
        *,
        allow_tool: str | None = None,
        shown: Shown | None = None,
    ) -> None:
        """Decide a review. `allow_tool` names a tool whose later calls in the thread are approved.

        `shown` holds the warnings that the person saw. An approval with any other is refused.
        """
        with self.access.read() as (tx, person):
            review = rights.readable_review(tx, person, review_id)
            warnings = shown or shown_warnings.last_given(tx, person.name, review)
        valid = validation.validate(review, decisions, self.find_agent(review.agent))
        if shown is not None:
            shown_warnings.check(self.explainer, review, valid, shown)
        # A deadline that has passed counts, even if the worker has not noticed it yet.
        if deadlines.fire_due(self.access.database, review.thread_id):
            self.wake_worker()
        with self.access.write(review.thread_id) as (tx, person):
            if allow_tool:
                _set_grant(tx, person, review.thread_id, allow_tool, on=True)
            deciding.decide(tx, person, reviews.refreshed(tx, review), valid, warnings)
        self.wake_worker()

    def stop(self, thread_id: str, review_id: str | None = None, shown: Shown = ()) -> None:
        """End the thread's turn. With `review_id`, do so only if that review is still open."""
        with self.access.write(thread_id) as (tx, person):
            thread = rights.readable(tx, person, thread_id)
            if review_id:
                expected = rights.readable_review(tx, person, review_id)
                if expected.state != "open":
                    raise validation.already_decided(expected)
                # Only someone who names the review is known to have seen it.
                if expected.thread_id == thread.id:
                    shown = shown or shown_warnings.last_given(tx, person.name, expected)
            if not (waiting := reviews.waiting(tx, thread.id)):
                rights.own(tx, person, thread.id)
            if thread.status == "running":
                runs.stop(tx, runs.last(tx, thread.id), person.name)
            for review in waiting:
                deciding.stop(tx, person, review, shown)
        self.wake_worker()

    def set_grant(self, thread_id: str, tool: str | None, on: bool) -> None:
        """Give or withdraw advance approval of one tool's calls, or of plans if `tool` is None."""
        with self.access.write(thread_id) as (tx, person):
            _set_grant(tx, person, thread_id, tool, on)


def _set_grant(
    tx: sa.Connection, person: Person, thread_id: str, tool: str | None, on: bool
) -> None:
    thread = rights.readable(tx, person, thread_id)
    if on or not person.owns(thread):
        person.must_have("reviewer")
    if threads.set_grant(tx, thread.id, Grant.of(tool, person.name), on):
        threads.touch(tx, thread.id)
