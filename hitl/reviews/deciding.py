"""A person's decisions, which close the review or count as one of several approvals."""

from dataclasses import replace

import sqlalchemy as sa

from hitl.accounts import eligibility
from hitl.accounts.rights import Person
from hitl.domain.decisions import Approve, Decision, Edit, Reject, common_verb
from hitl.domain.events import Event
from hitl.domain.records import Decider
from hitl.domain.review import FinalDecision, StoredAction, StoredReview
from hitl.fields.masking import SecretMask
from hitl.notices import posting
from hitl.reviews import closing
from hitl.reviews.validation import already_decided
from hitl.store import chain, entries, reviews, secrets, threads


def decide(
    tx: sa.Connection, person: Person, review: StoredReview, decisions: list[Decision]
) -> None:
    """Apply validated decisions to a review that was read in this transaction."""
    if review.state != "open":
        raise already_decided(review)
    tally = eligibility.tally(tx, person, review, decisions)
    if len(tally.approvers) < tally.needed:
        _wait_for_others(tx, person, review, decisions, tally)
        return
    recorded, deciders, this_person = [], [], decider(person)
    for action, decision in zip(review.actions, decisions, strict=True):
        recorded.append(action.final.decision if action.final else decision)
        if action.final:
            deciders.append(replace(this_person, by=action.final.by))
        elif isinstance(decision, Approve | Edit):
            deciders.append(replace(this_person, approvers=tally.approvers))
        else:
            deciders.append(this_person)
    posting.post(tx, "settled", closing.close_and_resume(tx, review, recorded, deciders))


def stop(tx: sa.Connection, person: Person, review: StoredReview) -> None:
    """Reject an open review and end its turn. The thread's owner needs no reviewer's rights."""
    if not person.owns(threads.get(tx, review.thread_id)):
        eligibility.tally(tx, person, review, [Reject()] * len(review.actions))
    closing.dismiss(tx, review, decider(person))


def decider(person: Person) -> Decider:
    return Decider(person.name, "verified" if person.verified else "self-declared")


def _wait_for_others(
    tx: sa.Connection,
    person: Person,
    review: StoredReview,
    decisions: list[Decision],
    tally: eligibility.Tally,
) -> None:
    """Record one person's approval, and keep the review open for the next."""
    pairs = zip(review.actions, decisions, strict=True)
    actions = [_as_decided(action, decision, person.name) for action, decision in pairs]
    if actions == review.actions:
        reviews.change(tx, review.id, approved_by=tally.approvers)
        waiting = reviews.get(tx, review.id)
    else:  # a new review, so that nobody can approve what they have not seen
        reviews.close(tx, review.id, review.actions, decisions, [person.name])
        waiting = reviews.follow_up(tx, review.id, actions, tally.approvers)

    shown = [{"name": a.name, "args": SecretMask(a.schema, a.args).shown} for a in actions]
    facts = {"actions": secrets.masked(tx, review.thread_id, shown), "review_id": waiting.id}
    types = [decision.type for decision in decisions]
    chain.append(tx, "approval", by=person.name, thread_id=review.thread_id, types=types, **facts)

    decided = Event(f"{common_verb(types).replace(' ', '_')}_review", name=person.name)
    missing = tally.needed - len(tally.approvers)
    code = "needs_one_more" if missing == 1 else "needs_several_more"
    event = Event(code, sentence=decided, number=missing)
    entries.add(tx, review.thread_id, "decision", event, by=person.name)
    threads.touch(tx, review.thread_id)
    posting.post(tx, "opened", waiting)


def _as_decided(action: StoredAction, decision: Decision, by: str) -> StoredAction:
    """Return the action as the next reviewer is to see it."""
    if isinstance(decision, Approve) or action.final:
        return action
    if isinstance(decision, Edit):
        original = action.args if action.original_args is None else action.original_args
        allowed = list(dict.fromkeys(["approve", *action.allowed]))
        return replace(action, args=decision.args, original_args=original, allowed=allowed)
    return replace(action, allowed=[decision.type], final=FinalDecision(by, decision))
