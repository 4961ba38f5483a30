"""Approves or rejects many reviews at once, and reports what became of each."""

import logging
import threading
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Self

from hitl import i18n
from hitl.db import inbox, reviews
from hitl.domain.decisions import Approve, Decision, Reject
from hitl.domain.review import StoredReview
from hitl.errors import DeskError
from hitl.i18n import _
from hitl.reviews.draft import is_quick_to_approve
from hitl.reviews.draft_store import Drafts
from hitl.reviews.reviewer import Reviewer
from hitl.reviews.shown import Shown
from hitl.reviews.validation import already_decided
from hitl.team.eligibility import Eligibility, forbidden
from hitl.team.rights import Person

log = logging.getLogger(__name__)

Kind = Literal["approve", "reject"]
MOST = 500  # reviews in one batch, all of which are shown on one page first


@dataclass(frozen=True)
class Result:
    """What became of one review. `problem` says why it was not decided."""

    state: Literal["decided", "needs_others", "not_decided"]
    problem: str = ""


def obstacle(
    review: StoredReview, kind: Kind, eligibility: Eligibility, edited: bool
) -> str | None:
    """Return why a batch should leave the review out. The desk checks again when it decides."""
    if problem := _needs_its_card(review, kind, edited) or eligibility.cannot_decide:
        return problem
    if kind == "reject":
        return None
    for action, rule in zip(review.actions, eligibility.rejected_by_rule, strict=True):
        if rule:
            return forbidden(rule, action)
    return eligibility.cannot_approve


class Batch:
    """One decision for several reviews. `results` fills as the batch goes on.

    `left_out` says why each of the other selected reviews is not among them.
    """

    def __init__(
        self, review_ids: Sequence[str], kind: Kind, left_out: Mapping[str, str] | None = None
    ) -> None:
        self.id = uuid.uuid4().hex
        self.review_ids = list(review_ids)
        self.kind = kind
        self.left_out = dict(left_out or {})
        self.results: dict[str, Result] = {}
        self.shown: dict[str, Shown] = {}  # the warnings that the page gave for each review
        self._once = threading.Lock()
        self._finished = threading.Event()

    @classmethod
    def stored(cls, reviewer: Reviewer, batch_id: str) -> Self | None:
        """Return a batch that this person once started. If it was broken off, its reviews tell."""
        with reviewer.access.read() as (tx, person):
            by, body = inbox.batch(tx, batch_id) or ("", None)
            if body is None or (person.verified and not person.is_named(by)):
                return None
            batch = cls(body["reviews"], body["kind"], body["left_out"])
            batch.results = {one: Result(**result) for one, result in body["results"].items()}
            for review in reviews.several(tx, {*batch.review_ids} - batch.results.keys()):
                batch.results[review.id] = _as_it_stands(review, batch.kind, Person(by))
        batch.id = batch_id
        batch._once.acquire()
        batch._finished.set()
        return batch

    @property
    def started(self) -> bool:
        return self._once.locked()

    def start(self, reviewer: Reviewer, drafts: Drafts, reason: str = "") -> None:
        """Start deciding. A second call does nothing.

        The work has a thread of its own, because Streamlit ends a page's thread at the next click.
        """
        decision = Approve() if self.kind == "approve" else Reject(reason.strip() or None)
        work = (reviewer, drafts, decision, i18n.language())
        if not self.started:
            self._save(reviewer)
        if self._once.acquire(blocking=False):
            threading.Thread(target=self._run, args=work, name="Batch", daemon=False).start()

    def wait(self, seconds: float) -> bool:
        """Wait up to this long, and return whether every review has its result."""
        return self._finished.wait(seconds)

    def _run(self, reviewer: Reviewer, drafts: Drafts, decision: Decision, language: str) -> None:
        with i18n.using(language):
            for review_id in self.review_ids:
                try:
                    edited = review_id in drafts.with_edits()
                    result = self._decide(reviewer, review_id, decision, edited)
                except DeskError as refusal:
                    result = Result("not_decided", str(refusal))
                except Exception:
                    log.exception("A batch failed on review %s.", review_id)
                    result = Result("not_decided", _("Something went wrong. Open it to check."))
                self.results[review_id] = result
        with suppress(DeskError):  # its reviews still tell what became of them
            self._save(reviewer)
        self._finished.set()

    def _save(self, reviewer: Reviewer) -> None:
        results = {review_id: vars(result) for review_id, result in self.results.items()}
        body = {"kind": self.kind, "reviews": self.review_ids, "left_out": self.left_out}
        with reviewer.access.write(self.id) as (tx, person):
            inbox.save_batch(tx, self.id, person.name, {**body, "results": results})

    def _decide(
        self, reviewer: Reviewer, review_id: str, decision: Decision, edited: bool
    ) -> Result:
        review = reviewer.review(review_id)
        if review.state == "open" and (problem := _needs_its_card(review, self.kind, edited)):
            return Result("not_decided", problem)
        decisions = [decision] * len(review.actions)
        reviewer.decide(review_id, decisions, shown=self.shown.get(review_id))
        return Result("needs_others" if reviewer.review(review_id).state == "open" else "decided")


def _as_it_stands(review: StoredReview, kind: Kind, by: Person) -> Result:
    """Return the result for a review of a batch that did not get to store its own."""
    verb = "approved" if kind == "approve" else "rejected"
    if review.verb == verb and any(by.is_named(str(name)) for name in review.deciders):
        return Result("decided")
    if kind == "approve" and any(map(by.is_named, review.approved_by)):
        return Result("needs_others" if review.state == "open" else "decided")
    if review.state == "open":
        return Result("not_decided", _("The batch was broken off. This still waits in the Inbox."))
    return Result("not_decided", str(already_decided(review)))


def _needs_its_card(review: StoredReview, kind: Kind, edited: bool) -> str | None:
    if edited:
        return _("You have changes on this that you have not submitted. Open it to decide.")
    for action in review.actions:
        rejectable = "reject" in action.allowed and action.kind != "uncertain"
        if not (is_quick_to_approve(action) if kind == "approve" else rejectable):
            return _("This must be decided on its own card. Open it to decide.")
        if (
            kind == "approve"
            and not action.final
            and action.findings
            and action.findings.needs_a_look
        ):
            return _("This can delete something, or is not fully explained. Open it to decide.")
    return None
