"""Deadlines. A timer is a row, removed by the transaction that acts on it, so it fires once."""

import sqlalchemy as sa

from hitl.domain.review import Review
from hitl.i18n import N_
from hitl.notices import posting
from hitl.reviews import closing
from hitl.rules.rule import Needs, duration
from hitl.store import chain, entries, reviews, threads, timers
from hitl.store.database import Database
from hitl.store.records import Decider


def set_timers(tx: sa.Connection, review: Review, needs: Needs) -> None:
    """Set what the rules ask for. Rules that change later do not move these."""
    for rule in needs.rules:
        wanted: dict[timers.Kind, str | None] = {
            "remind": rule.remind_after,
            "escalate": rule.escalate_after,
            "expire": rule.deadline,
        }
        for kind, after in wanted.items():
            if after:
                due_at = review.opened_at + duration(after)
                timers.add(tx, review.thread_id, kind, due_at, rule.name, rule.escalate_to)


def fire_due(database: Database, thread_id: str | None = None) -> bool:
    """Act on the timers whose time has come. True if there were any."""
    with database.read() as tx:
        due = timers.due(tx, thread_id)
    # After a long stop, nobody is reminded of a review that has expired since.
    for timer in sorted(due, key=lambda timer: timer.kind != "expire"):
        with database.write() as tx:
            if timers.take(tx, timer):
                for review in reviews.waiting(tx, timer.thread_id):
                    _fire(tx, timer, review)
    return bool(due)


def _fire(tx: sa.Connection, timer: timers.Timer, review: Review) -> None:
    if timer.kind == "remind":
        posting.post(tx, "reminder", review)
    elif timer.kind == "escalate":
        reviews.change(tx, review.id, escalated_to=[*review.escalated_to, timer.role])
        by = N_("Rule “{rule}”").format(rule=timer.rule)
        chain.append(tx, "escalation", by=by, review_id=review.id, role=timer.role)
        entries.add(
            tx,
            review.thread_id,
            "decision",
            N_("{sentence} passed this on to {role}.").format(sentence=by, role=timer.role),
            by=by,
        )
        threads.touch(tx, review.thread_id)
        posting.post(tx, "escalated", reviews.get(tx, review.id))
    else:
        decider, reason = (
            Decider(N_("Deadline of “{rule}”").format(rule=timer.rule), "rule"),
            N_("Nobody decided in time."),
        )
        count = len(review.actions)
        if all("reject" in action.allowed for action in review.actions):
            rejections = [{"type": "reject", "message": reason}] * count
            posting.post(
                tx, "settled", closing.close_review(tx, review, rejections, [decider] * count)
            )
        else:
            closing.dismiss(tx, review, decider, reason)
