"""Reminders, escalations and deadlines.

A timer is a row. The transaction that acts on it also deletes it, so it fires only once.
"""

import sqlalchemy as sa

from hitl.db import chain, entries, inbox, reviews, threads, timers
from hitl.db.columns import now
from hitl.db.database import Database
from hitl.domain.decisions import Decision, Reject
from hitl.domain.events import Event
from hitl.domain.records import Decider
from hitl.domain.review import StoredReview
from hitl.reviews import closing
from hitl.team.notices import posting
from hitl.team.rules import rulebook
from hitl.team.rules.rule import Requirements, Rule, duration


def set_timers(tx: sa.Connection, review: StoredReview, before: StoredReview | None = None) -> None:
    """Set the timers that the rules ask for. A later change of a wait does not move them.

    After an edit of the review `before`, timers are set only for the rules that newly apply.
    """
    rules = [] if review.rehearsal else rulebook.in_force(tx)
    started = Requirements.of_review(rules, before).rules if before else []
    start = now() if before else review.opened_at
    for rule in Requirements.of_review(rules, review).rules:
        for kind, after in _waits(rule).items():
            if after and rule not in started:
                due_at = start + duration(after)
                timers.add(tx, review.thread_id, kind, due_at, rule.id, rule.escalate_to)


def drop_stale_timers(tx: sa.Connection) -> None:
    """Drop the timers that no rule asks for any more. Call this after the rules have changed."""
    needs, waiting = rulebook.requirements_by_id(tx), inbox.waiting_ids(tx)
    for timer in timers.every(tx):
        review_id = waiting.get(timer.thread_id)
        if not (review_id and _rule_of(timer, needs(review_id).rules)):
            timers.take(tx, timer)
            threads.touch(tx, timer.thread_id)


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


def _waits(rule: Rule) -> dict[timers.Kind, str | None]:
    return {"remind": rule.remind_after, "escalate": rule.escalate_after, "expire": rule.deadline}


def _rule_of(timer: timers.Timer, rules: list[Rule]) -> Rule | None:
    """Return the timer's rule as it is now, if it is among these and still asks for the timer."""
    return next((r for r in rules if r.id == timer.rule and _waits(r)[timer.kind]), None)


def _fire(tx: sa.Connection, timer: timers.Timer, review: StoredReview) -> None:
    if not (rule := _rule_of(timer, Requirements.of_review(rulebook.in_force(tx), review).rules)):
        threads.touch(tx, review.thread_id)
    elif timer.kind == "remind":
        posting.post(tx, "reminder", review)
    elif timer.kind == "escalate":
        reviews.change(
            tx,
            review.id,
            escalated_to=list(dict.fromkeys([*review.escalated_to, rule.escalate_to])),
            escalations={**review.escalations, rule.id: rule.escalate_to},
        )
        by = Event("by_rule", rule=rule.name)
        chain.append(tx, "escalation", by=by, review_id=review.id, role=rule.escalate_to)
        event = Event("escalated", sentence=by, role=rule.escalate_to)
        entries.add(tx, review.thread_id, "decision", event, by=str(by))
        threads.touch(tx, review.thread_id)
        posting.post(tx, "escalated", reviews.get(tx, review.id))
    else:
        _expire(tx, review, rule.name)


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
