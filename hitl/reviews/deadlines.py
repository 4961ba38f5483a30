"""Reminders, escalations and deadlines.

A timer is a row. The transaction that acts on it also deletes it, so it fires only once.
"""

import sqlalchemy as sa

from hitl.db import chain, entries, reviews, threads, timers
from hitl.db.columns import now
from hitl.db.database import Database
from hitl.domain.decisions import Decision, Reject
from hitl.domain.events import Event
from hitl.domain.records import Decider
from hitl.domain.review import StoredReview
from hitl.reviews import closing
from hitl.team.notices import posting
from hitl.team.rules import rulebook
from hitl.team.rules.rule import Requirements, duration


def set_timers(tx: sa.Connection, review: StoredReview, before: StoredReview | None = None) -> None:
    """Set the timers that the rules ask for. Later changes to the rules do not move them.

    After an edit of the review `before`, timers are set only for the rules that newly apply.
    """
    rules = [] if review.rehearsal else rulebook.in_force(tx)
    started = Requirements.of_review(rules, before).rules if before else []
    start = now() if before else review.opened_at
    for rule in Requirements.of_review(rules, review).rules:
        wanted: dict[timers.Kind, str | None] = {
            "remind": rule.remind_after,
            "escalate": rule.escalate_after,
            "expire": rule.deadline,
        }
        for kind, after in wanted.items():
            if after and rule not in started:
                due_at = start + duration(after)
                timers.add(tx, review.thread_id, kind, due_at, rule.name, rule.escalate_to)


def fire_due(database: Database, thread_id: str | None = None) -> bool:
    """Act on the timers that are due, and return whether there were any."""
    with database.read() as tx:
        due = timers.due(tx, thread_id)
    # After a long stop, nobody is reminded of a review that has expired since.
    for timer in sorted(due, key=lambda timer: timer.kind != "expire"):
        with database.write(timer.thread_id) as tx:
            if timers.take(tx, timer):
                for review in reviews.waiting(tx, timer.thread_id):
                    _fire(tx, timer, review)
    return bool(due)


def _fire(tx: sa.Connection, timer: timers.Timer, review: StoredReview) -> None:
    if timer.kind == "remind":
        posting.post(tx, "reminder", review)
    elif timer.kind == "escalate":
        reviews.change(
            tx,
            review.id,
            escalated_to=list(dict.fromkeys([*review.escalated_to, timer.role])),
            escalations={**review.escalations, timer.rule: timer.role},
        )
        by = Event("by_rule", rule=timer.rule)
        chain.append(tx, "escalation", by=by, review_id=review.id, role=timer.role)
        event = Event("escalated", sentence=by, role=timer.role)
        entries.add(tx, review.thread_id, "decision", event, by=str(by))
        threads.touch(tx, review.thread_id)
        posting.post(tx, "escalated", reviews.get(tx, review.id))
    else:
        _expire(tx, review, timer.rule)


def _expire(tx: sa.Connection, review: StoredReview, rule: str) -> None:
    """Reject the review. If one of its actions takes no rejection, end the turn instead."""
    reason, count = Event("deadline_passed"), len(review.actions)
    decider = Decider(Event("by_deadline", rule=rule), "rule", reason=reason)
    if all("reject" in action.allowed for action in review.actions):
        rejections: list[Decision] = [Reject(str(reason))] * count
        closed = closing.close_and_resume(tx, review, rejections, [decider] * count)
        posting.post(tx, "settled", closed)
    else:
        closing.dismiss(tx, review, decider)
