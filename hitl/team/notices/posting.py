"""Queues notices for whoever can act on them. No arguments and no error's text are queued."""

import uuid
from collections.abc import Callable
from typing import Any, Literal

import sqlalchemy as sa

from hitl.db import chain, entries, inbox, outbox, people, records, secrets, threads, timers
from hitl.db.columns import now
from hitl.db.outbox import EACH_PERSON
from hitl.domain.records import Record, editors, logged_steps, who_did_what
from hitl.domain.review import StoredReview
from hitl.domain.thread import Thread
from hitl.domain.values import plain
from hitl.team import eligibility
from hitl.team.rights import Person
from hitl.team.rules import rulebook
from hitl.team.rules.rule import Requirements

Event = Literal["opened", "reminder", "escalated", "settled"]
# `id`, and the webhook's `type`, `timestamp` and `data`. The sender adds `link` and `details`.
Notice = dict[str, Any]
WAITING = ("review.opened", "review.reminder", "review.escalated")

# Every type of notice has the same keys.
_NO_FACTS: dict[str, Any] = {
    **dict.fromkeys(("review_id", "thread_id", "agent", "asked_by", "deadline")),
    **dict.fromkeys(("actions", "roles", "approved_by", "escalated_to"), ()),
    **dict.fromkeys(("decisions", "decided_by"), ()),
    "who": {},
}


def post(tx: sa.Connection, event: Event, review: StoredReview, editor: str | None = None) -> None:
    """Queue a notice about a review, in the transaction of the event itself.

    `editor` has edited it in this transaction, which the chain shows only once that commits.
    """
    if review.rehearsal or not outbox.audiences(tx):
        return
    decided = sorted(records.of_reviews(tx, [review.id]), key=lambda record: record.position)
    thread = threads.get(tx, review.thread_id)
    needs = Requirements.of_review(rulebook.in_force(tx), review)
    facts = _facts(tx, thread, [action.name for action in review.actions], decided) | {
        "review_id": review.id,
        "roles": sorted(needs.roles),
        "approved_by": [] if decided else review.approved_by,
        "escalated_to": review.escalated_to,
        "deadline": timers.expiry(tx, review.thread_id),
    }
    if not decided and review.approved_by:
        approvals = chain.approvals(tx, review)
        steps = [step for n in range(len(review.actions)) for step in logged_steps(approvals, n)]
        if names := list(dict.fromkeys(filter(None, [*editors(steps), editor]))):
            facts["who"] = {"edited": names}

    def is_told(person: Person) -> bool:
        if event == "settled":  # they know what they have decided alone
            return person.is_named(thread.requester) and facts["decided_by"] != [person.name]
        return eligibility.waits_for(tx, person, review, needs)

    def concerns(role: str) -> bool:
        holder = Person("", frozenset([role]))
        return holder.may_review and (role in needs.roles or not holder.missing_role(needs, review))

    _add(tx, f"review.{event}", facts, is_told, concerns)


def post_failures(tx: sa.Connection, thread_id: str, run_failed: bool) -> None:
    """Post what went wrong in a run that has just ended. Each call's outcome is posted once."""
    if not outbox.audiences(tx) or (thread := threads.get(tx, thread_id)).rehearsal:
        return

    def asked(person: Person) -> bool:
        return person.is_named(thread.requester)

    for record in filter(inbox.went_wrong, records.of_turn(tx, thread_id)):
        kind = "call.failed" if record.outcome == "failed" else "call.uncertain"
        key = f"{kind} {record.call_key or record.id}"
        if not entries.details(tx, thread_id, key):
            entries.attach(tx, thread_id, key, posted=True)
            facts = _facts(tx, thread, [record.name], [record])
            _add(tx, kind, facts | {"review_id": record.review_id}, asked)
    if run_failed:
        _add(tx, "run.failed", _facts(tx, thread, [], []), asked)


def post_test(tx: sa.Connection, channel: str, by: str, person: str = "") -> None:
    """Queue a test notice for one channel, or for one person on it."""
    outbox.add(tx, outbox.Queue(channel, person), _notice("test", {"asked_by": by}))


def _add(
    tx: sa.Connection,
    kind: str,
    facts: dict[str, Any],
    is_told: Callable[[Person], bool],
    concerns: Callable[[str], bool] = lambda role: False,
) -> None:
    """Queue a notice for the channels for everything, and for these people and roles."""
    notice = _notice(kind, facts)
    for channel, audience in outbox.audiences(tx).items():
        if audience == EACH_PERSON:
            for account in people.everyone(tx):
                if account.takes_notices and is_told(Person.of(account)):
                    outbox.add(tx, outbox.Queue(channel, account.name), notice, gather=True)
        elif audience is None or concerns(audience):
            outbox.add(tx, outbox.Queue(channel), notice, gather=bool(audience))


def _notice(kind: str, facts: dict[str, Any]) -> Notice:
    notice = {"id": f"msg_{uuid.uuid4().hex}", "type": kind, "timestamp": now()}
    return dict(plain({**notice, "data": _NO_FACTS | facts}))


def _facts(
    tx: sa.Connection, thread: Thread, actions: list[str], decided: list[Record]
) -> dict[str, Any]:
    return {
        "thread_id": thread.id,
        "agent": thread.agent,
        "actions": secrets.masked(tx, thread.id, actions),
        "asked_by": thread.requester,
        "decisions": [record.decision for record in decided],
        "decided_by": list(dict.fromkeys(name for record in decided for name in record.deciders)),
        "who": who_did_what(decided),
    }
