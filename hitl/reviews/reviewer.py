"""What a person does with reviews: decide one, stop its turn, or approve in advance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from hitl.agent import Agent
from hitl.db import chain, entries, reviews, runs, secrets, threads
from hitl.db.actions import rewrite
from hitl.domain.decisions import Approve, Decision, Edit, Reject, common_verb
from hitl.domain.events import Event
from hitl.domain.records import Decider, unlogged_deciders
from hitl.domain.review import FinalDecision, StoredAction, StoredReview
from hitl.domain.thread import Grant
from hitl.explain.explainer import Explainer
from hitl.forms.masking import SecretMask
from hitl.reviews import closing, deadlines, validation
from hitl.reviews import shown as shown_warnings
from hitl.reviews.shown import Shown
from hitl.reviews.validation import already_decided
from hitl.team import eligibility, rights
from hitl.team.notices import posting
from hitl.team.rights import Access, Person


def decide(
    tx: sa.Connection,
    person: Person,
    review: StoredReview,
    decisions: list[Decision],
    warnings: Sequence[Sequence[str]] = (),
) -> None:
    """Apply validated decisions to a review that was read in this transaction.

    `warnings` holds, for each action, the codes of the warnings that the person saw.
    """
    if review.state != "open":
        raise already_decided(review)
    codes = _codes(review, warnings)
    approvals = chain.approvals(tx, review)
    review = _without_unlogged(tx, review, approvals)
    tally = eligibility.tally(tx, person, review, decisions)
    if len(tally.approvers) < tally.needed:
        _wait_for_others(tx, person, review, decisions, tally, codes)
        return
    recorded, deciders = [], []
    for position, (action, decision) in enumerate(zip(review.actions, decisions, strict=True)):
        this_person = replace(decider(person), warnings=codes[position])
        recorded.append(action.final.decision if action.final else decision)
        if action.final:
            theirs = [e for e in approvals if e["by"] == action.final.by and "warnings" in e]
            shown = theirs[-1]["warnings"][position] if theirs else []
            deciders.append(replace(this_person, by=action.final.by, warnings=shown))
        elif isinstance(decision, Approve | Edit):
            deciders.append(replace(this_person, approvers=tally.approvers))
        else:
            deciders.append(this_person)
    posting.post(tx, "settled", closing.close_and_resume(tx, review, recorded, deciders))


def stop(
    tx: sa.Connection, person: Person, review: StoredReview, warnings: Sequence[Sequence[str]] = ()
) -> None:
    """Reject an open review and end its turn. The thread's owner needs no reviewer's rights."""
    if not person.owns(threads.get(tx, review.thread_id)):
        eligibility.tally(tx, person, review, [Reject()] * len(review.actions))
    closing.dismiss(tx, review, decider(person), _codes(review, warnings))


def decider(person: Person) -> Decider:
    return Decider(person.name, "verified" if person.verified else "self-declared")


def _codes(review: StoredReview, warnings: Sequence[Sequence[str]]) -> list[list[str]]:
    """Return each action's warning codes, each of them once."""
    return [list(dict.fromkeys(shown)) for shown in warnings or [[]] * len(review.actions)]


def _without_unlogged(
    tx: sa.Connection, review: StoredReview, approvals: list[dict[str, Any]]
) -> StoredReview:
    """Return the review without any earlier decision that is missing from the chain.

    Someone wrote those straight into the database. Verification reports the entry about them.
    """
    if not (names := unlogged_deciders(review, approvals)):
        return review
    chain.append(tx, "unlogged", review_id=review.id, names=names)
    actions = [
        replace(action, final=None) if action.final and action.final.by in names else action
        for action in review.actions
    ]
    approved_by = [name for name in review.approved_by if name not in names]
    review = replace(review, actions=actions, approved_by=approved_by)
    reviews.change(tx, review.id, approved_by=approved_by)
    rewrite(tx, review)
    return review


def _wait_for_others(
    tx: sa.Connection,
    person: Person,
    review: StoredReview,
    decisions: list[Decision],
    tally: eligibility.Tally,
    warnings: list[list[str]],
) -> None:
    """Record one person's approval, and keep the review open for the next."""
    pairs = zip(review.actions, decisions, strict=True)
    actions = [_as_decided(action, decision, person.name) for action, decision in pairs]
    if actions == review.actions:
        reviews.change(tx, review.id, approved_by=tally.approvers)
        waiting = reviews.get(tx, review.id)
    else:  # a new review, so that nobody can approve what they have not seen
        reviews.close(tx, review, decisions, [person.name])
        waiting = reviews.follow_up(tx, review.id, actions, tally.approvers)
        deadlines.set_timers(tx, waiting, before=review)

    shown = [{"name": a.name, "args": SecretMask(a.schema, a.args).shown} for a in actions]
    types = [decision.type for decision in decisions]
    chain.append(
        tx,
        "approval",
        review.thread_id,
        by=person.name,
        thread_id=review.thread_id,
        review_id=waiting.id,
        types=types,
        actions=secrets.masked(tx, review.thread_id, shown),
        warnings=warnings,
    )

    decided = Event(f"{common_verb(types).replace(' ', '_')}_review", name=person.name)
    missing = tally.needed - len(tally.approvers)
    code = "needs_one_more" if missing == 1 else "needs_several_more"
    event = Event(code, sentence=decided, number=missing)
    entries.add(tx, review.thread_id, "decision", event, by=person.name)
    threads.touch(tx, review.thread_id)
    posting.post(tx, "opened", waiting, person.name if "edit" in types else None)


def _as_decided(action: StoredAction, decision: Decision, by: str) -> StoredAction:
    """Return the action as the next reviewer is to see it."""
    if isinstance(decision, Approve) or action.final:
        return action
    if isinstance(decision, Edit):
        original = action.args if action.original_args is None else action.original_args
        allowed = list(dict.fromkeys(["approve", *action.allowed]))
        return replace(
            action, args=decision.args, original_args=original, allowed=allowed, findings=None
        )
    return replace(action, allowed=[decision.type], final=FinalDecision(by, decision))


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
            agent = threads.get(tx, review.thread_id).agent  # the review may have only a label
            warnings = shown or shown_warnings.last_given(tx, person.name, review)
        valid = validation.validate(review, decisions, self.find_agent(agent))
        if shown is not None:
            shown_warnings.check(self.explainer, review, valid, shown)
        edits = {n: one.args for n, one in enumerate(valid) if isinstance(one, Edit)}
        review = self.explainer.with_records(review, edits)
        # A deadline that has passed counts, even if the worker has not noticed it yet.
        if deadlines.fire_due(self.access.database, review.thread_id):
            self.wake_worker()
        with self.access.write(review.thread_id) as (tx, person):
            if allow_tool:
                _set_grant(tx, person, review.thread_id, allow_tool, on=True)
            decide(tx, person, reviews.refreshed(tx, review), valid, warnings)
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
                stop(tx, person, review, shown)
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
