"""Opens a review, and decides it at once if rules or grants cover all of its actions."""

from contextlib import suppress
from dataclasses import replace

import sqlalchemy as sa

from hitl.accounts.rights import Person
from hitl.domain.decisions import Approve, Decision, Reject
from hitl.domain.events import Event
from hitl.domain.records import Decider, Filter, Record
from hitl.domain.review import StoredAction, StoredReview
from hitl.domain.thread import Grant
from hitl.domain.values import same
from hitl.errors import NotAllowed
from hitl.fields.masking import SecretMask
from hitl.guard.decisions import earlier_approval
from hitl.notices import posting
from hitl.reviews import closing, deadlines
from hitl.rules import rulebook
from hitl.rules.rule import Requirements
from hitl.store import entries, records, reviews, threads
from hitl.store.reviews import NewReview
from hitl.store.runs import Run

# An agent that never stops asking must not be kept going for ever by a rule.
MOST_IN_A_ROW = 25


def open_review(tx: sa.Connection, run: Run, new: NewReview) -> StoredReview:
    """Store the review that a run ended on, make its thread wait, and apply the rules.

    Call this last in the transaction that ends the run, since a rule may queue the next one.
    """
    rejections = records.rejections(tx, run.thread_id)
    last_decided = records.of_reviews(tx, [run.review_id]) if run.review_id else []
    actions = [_with_history(action, rejections, last_decided) for action in new.actions]
    review = reviews.add(tx, run, replace(new, actions=actions))
    threads.touch(tx, run.thread_id, status="waiting", draft="")
    _apply_rules(tx, review)
    return review


def _with_history(
    action: StoredAction, rejections: list[Record], last_decided: list[Record]
) -> StoredAction:
    """Note who rejected the same call before, or which version of a plan was sent back."""
    if action.kind == "tool":
        for record in reversed(rejections):
            if record.name == action.name and same(
                record.args, SecretMask(action.schema, action.args).shown
            ):
                return replace(action, rejected_by=record.stored("by"))
    elif action.kind in ("plan", "delivery"):
        for record in last_decided:
            if (record.kind, record.name, record.decision) == (action.kind, action.name, "respond"):
                return replace(action, previous_args=record.args)
    return action


def _apply_rules(tx: sa.Connection, review: StoredReview) -> None:
    """Decide the review if rules cover all of it. Otherwise set its timers and send notices."""
    rules = [] if review.rehearsal else rulebook.in_force(tx)
    granted = threads.list_grants(tx, review.thread_id)
    needs = [Requirements.of_action(rules, review.agent, action) for action in review.actions]
    automatic = [
        found
        for action, own in zip(review.actions, needs, strict=True)
        if (
            found := _by_rule(action, own)
            or _by_earlier_approval(tx, action, own)
            or _by_grant(tx, action, own, granted)
        )
    ]
    if len(automatic) == len(review.actions) and not _too_many_in_a_row(tx, review.thread_id):
        decisions = [decision for decision, _ in automatic]
        closing.close_and_resume(tx, review, decisions, [decider for _, decider in automatic])
    else:
        deadlines.set_timers(tx, review)
        posting.post(tx, "opened", review)


def _by_rule(action: StoredAction, needs: Requirements) -> tuple[Decision, Decider] | None:
    rule = needs.rejection or needs.approval
    if not rule or action.kind in ("question", "uncertain") or rule.decide not in action.allowed:
        return None
    decider = Decider(Event("by_rule", rule=rule.name), "rule")
    if not needs.rejection:
        return Approve(), decider
    if rule.reason:
        return Reject(rule.reason), decider
    reason = Event("rule_forbids", rule=rule.name)
    return Reject(str(reason)), replace(decider, reason=reason)


def _by_earlier_approval(
    tx: sa.Connection, action: StoredAction, needs: Requirements
) -> tuple[Decision, Decider] | None:
    """Approve a call that asks again, with the arguments that it was just approved with."""
    if needs.forbidden_by or not (record := earlier_approval(tx, action)):
        return None
    return Approve(), Decider(Event("by_earlier_approval", name=record.by), "rule")


def _by_grant(
    tx: sa.Connection, action: StoredAction, needs: Requirements, granted: list[Grant]
) -> tuple[Decision, Decider] | None:
    if needs.requires_people or needs.rejection or "approve" not in action.allowed:
        return None
    for grant in (g for g in granted if g.kind == action.kind and g.name in ("", action.name)):
        with suppress(NotAllowed):  # a grant lasts only while its giver could give it again
            Person.named(tx, grant.by).must_have("reviewer")
            name = Event("by_tool_grant" if grant.name else "by_plan_grant", name=grant.by)
            return Approve(), Decider(name, "rule")
    return None


def _too_many_in_a_row(tx: sa.Connection, thread_id: str) -> bool:
    asked_at = entries.last_turn(tx, thread_id)[0].at
    since = records.newest(tx, Filter(thread_id, since=asked_at), MOST_IN_A_ROW)
    return len(since) == MOST_IN_A_ROW and all(record.identity == "rule" for record in since)
