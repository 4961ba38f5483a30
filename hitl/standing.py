"""Standing rules: decisions that the desk makes by itself, recorded under the rule's name."""

import sqlalchemy as sa

from hitl import deciding
from hitl.review import Review
from hitl.store import entries, grants, records, threads

AUTO_ACCEPT = "Auto-accept plans"
# An agent that never stops asking must not be kept going for ever by a rule.
MOST_IN_A_ROW = 25


def apply(tx: sa.Connection, review: Review) -> None:
    """Decide a review that has just opened, if standing rules cover all of it."""
    grant = next((g for g in grants.of_thread(tx, review.thread_id) if g.kind == "plan"), None)
    plans = all(action.kind == "plan" and "approve" in action.allowed for action in review.actions)
    if grant and plans and not _runaway(tx, review.thread_id):
        thread = threads.get(tx, review.thread_id)
        decisions = [{"type": "approve"}] * len(review.actions)
        by = f"{AUTO_ACCEPT} (switched on by {grant.by})"
        deciding.go_on(tx, thread, deciding.record(tx, thread, review, decisions, by))


def _runaway(tx: sa.Connection, thread_id: str) -> bool:
    asked_at = entries.last_turn(tx, thread_id)[0].at
    since = records.newest(tx, records.Filter(thread_id, since=asked_at), MOST_IN_A_ROW)
    return len(since) == MOST_IN_A_ROW and all(r.by.startswith(AUTO_ACCEPT) for r in since)
