"""A person's decisions: they settle the review, or count as one of several approvals."""

from dataclasses import replace

import sqlalchemy as sa

from hitl.accounts.rights import Person
from hitl.domain.review import Action, Decision, Review, verb_for
from hitl.fields.masking import SecretMask
from hitl.i18n import N_
from hitl.notices import posting
from hitl.reviews import closing
from hitl.reviews.validation import too_late
from hitl.rules import eligibility
from hitl.store import chain, entries, reviews, secrets, threads
from hitl.store.records import Decider

# By verb. At least one action was approved, or nobody else would be needed.
_DID = {
    "approved": N_("{name} approved this."),
    "edited and approved": N_("{name} edited and approved this."),
    "decided": N_("{name} decided this."),
}


def decide(tx: sa.Connection, person: Person, review: Review, decisions: list[Decision]) -> None:
    """Take checked decisions on a review that was read in this transaction."""
    if review.state != "open":
        raise too_late(review)
    tally = eligibility.tally(tx, person, review, decisions)
    if len(tally.approvers) < tally.needed:
        _count(tx, person, review, decisions, tally)
        return
    deciders = [
        decider(person, action.settled["by"] if action.settled else None)
        if decision["type"] in ("reject", "respond")
        else replace(decider(person), approvers=tally.approvers)
        for action, decision in zip(review.actions, decisions, strict=True)
    ]
    final = [
        a.settled["decision"] if a.settled else d
        for a, d in zip(review.actions, decisions, strict=True)
    ]
    posting.post(tx, "settled", closing.close_review(tx, review, final, deciders))


def decider(person: Person, earlier: str | None = None) -> Decider:
    """How the record names this person, or one who came before them."""
    return Decider(earlier or person.name, "verified" if person.verified else "self-declared")


def _count(
    tx: sa.Connection,
    person: Person,
    review: Review,
    decisions: list[Decision],
    tally: eligibility.Tally,
) -> None:
    """Keep the review waiting for the next person."""
    pairs = list(zip(review.actions, decisions, strict=True))
    actions = [_amended(action, decision, person.name) for action, decision in pairs]
    if actions == review.actions:
        reviews.change(tx, review.id, approved_by=tally.approvers)
        waiting = reviews.get(tx, review.id)
    else:
        # A new review, so that nobody can approve what they have not seen.
        reviews.close(tx, review.id, review.actions, decisions, person.name)
        waiting = reviews.follow_up(tx, review.id, actions, tally.approvers)
    shown = [{"name": a.name, "args": SecretMask(a.schema, a.args).shown} for a in actions]
    said = {"actions": secrets.masked(tx, review.thread_id, shown), "review_id": waiting.id}
    types = [decision["type"] for decision in decisions]
    chain.append(tx, "approval", by=person.name, thread_id=review.thread_id, types=types, **said)
    left = tally.needed - len(tally.approvers)
    did = _DID[verb_for(decisions)].format(name=person.name)
    text = (
        N_("{sentence} It needs one more approval.").format(sentence=did)
        if left == 1
        else N_("{sentence} It needs {number} more approvals.").format(sentence=did, number=left)
    )
    entries.add(tx, review.thread_id, "decision", text, by=person.name)
    threads.touch(tx, review.thread_id)
    posting.post(tx, "opened", waiting)


def _amended(action: Action, decision: Decision, by: str) -> Action:
    if decision["type"] == "approve" or action.settled:
        return action
    if decision["type"] == "edit":
        first = action.args if action.proposed is None else action.proposed
        allowed = list(dict.fromkeys(["approve", *action.allowed]))
        return replace(
            action, args=decision["edited_action"]["args"], proposed=first, allowed=allowed
        )
    return replace(action, allowed=[decision["type"]], settled={"by": by, "decision": decision})
