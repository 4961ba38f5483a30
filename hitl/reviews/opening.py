"""Opens a review, and decides it at once if rules or grants cover all of its actions."""

import logging
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile

import sqlalchemy as sa

from hitl.db import actions as stored
from hitl.db import reviews, threads
from hitl.db.actions import DecidedAction
from hitl.db.columns import now
from hitl.db.reviews import NewReview
from hitl.db.runs import Run
from hitl.domain.decisions import Approve, Decision, Reject
from hitl.domain.events import Event
from hitl.domain.records import Decider
from hitl.domain.review import MILD, StoredAction, StoredReview
from hitl.domain.thread import Grant
from hitl.domain.values import same
from hitl.errors import NotAllowed, StoreUnavailable
from hitl.explain.explainer import Explainer
from hitl.forms.masking import SecretMask
from hitl.reviews import closing, deadlines
from hitl.team.notices import posting
from hitl.team.rights import Person
from hitl.team.rules import rulebook
from hitl.team.rules.rule import Requirements

log = logging.getLogger(__name__)

# An agent that never stops asking must not be kept going for ever by a rule.
MOST_IN_A_ROW = 25


@dataclass(frozen=True)
class _Automatic:
    """A decision that needs no person. It is made even with the warnings in `despite`."""

    decision: Decision
    decider: Decider
    despite: Collection[str] | None = None  # None if no warning stops it
    is_grant: bool = False

    def obstacle(self, action: StoredAction) -> Event | None:
        """Return why the action goes to a person all the same, if it does."""
        if self.despite is not None and not {*_warnings(action)} <= {*self.despite}:
            return Event("held_for_warning", sentence=self.decider.by)
        if self.is_grant and action.findings and action.findings.needs_a_look:
            return Event("held_for_a_look", sentence=self.decider.by)
        return None


def checked(explainer: Explainer, run: Run, new: NewReview) -> NewReview:
    """Return the review with its actions' findings. This is slow: call it outside a transaction."""
    with explainer.access.read() as (tx, _person):
        rehearsal = bool(threads.get(tx, run.thread_id).rehearsal)
    unsaved = StoredReview(
        id="",
        thread_id=run.thread_id,
        actions=new.actions,
        interrupts=new.interrupts,
        decisions=[],
        deciders=[],
        agent=run.agent,
        opened_at=now(),
        unreviewed=new.unreviewed,
        state="open",
        rehearsal=rehearsal,
        approved_by=[],
        escalated_to=[],
        escalations={},
        decided_by=None,
        decided_at=None,
    )
    try:
        return replace(new, actions=explainer.check(unsaved))
    except StoreUnavailable:
        raise
    except Exception as error:  # it must still open, and then counts as warned
        log.warning("A review could not be checked: %s.", type(error).__name__)
        return new


def open_review(tx: sa.Connection, run: Run, new: NewReview) -> StoredReview:
    """Store the review that a run ended on, make its thread wait, and apply the rules.

    Call this last in the transaction that ends the run, since a rule may queue the next one.
    """
    refusals = stored.refusals(tx, run.thread_id)
    actions = [_with_history(action, refusals, run) for action in new.actions]
    offers = _offers(tx, run, actions)
    chosen = [
        next((one for one in own if not one.obstacle(action)), None)
        for action, own in zip(actions, offers, strict=True)
    ]
    automatic = [one for one in chosen if one]
    is_covered = len(automatic) == len(actions)
    too_many = is_covered and _in_a_row(tx, run.thread_id) + len(actions) > MOST_IN_A_ROW
    for position, (own, one) in enumerate(zip(offers, chosen, strict=True)):
        if own and not one:
            held = own[0].obstacle(actions[position])
            actions[position] = replace(actions[position], held=held)
    if too_many and actions:
        actions[0] = replace(actions[0], held=Event("held_in_a_row", most=MOST_IN_A_ROW))

    review = reviews.add(tx, run, replace(new, actions=actions))
    threads.touch(tx, run.thread_id, status="waiting", draft="")
    if is_covered and not too_many:
        pairs = zip(automatic, actions, strict=True)
        deciders = [replace(one.decider, warnings=_warnings(action)) for one, action in pairs]
        closing.close_and_resume(tx, review, [one.decision for one in automatic], deciders)
    else:
        deadlines.set_timers(tx, review)
        posting.post(tx, "opened", review)
    return review


def _with_history(action: StoredAction, refusals: list[DecidedAction], run: Run) -> StoredAction:
    """Note who rejected the same call before, or which version of a plan was sent back."""
    for one in reversed(refusals):
        if (one.action.kind, one.action.name) != (action.kind, action.name):
            continue
        said = one.decision.type
        if action.kind == "tool" and said == "reject" and same(one.action.args, action.args):
            return replace(action, rejected_by=one.decider.by)
        was_just_sent_back = said == "respond" and one.review_id == run.review_id
        if action.kind in ("plan", "delivery") and was_just_sent_back:
            return replace(action, previous_args=SecretMask(action.schema, one.action.args).shown)
    return action


def _warnings(action: StoredAction) -> list[str]:
    """Return the codes of an action's warnings. A call that was not checked counts as warned."""
    if action.findings:
        return action.findings.codes
    return [] if action.kind in ("plan", "question") else ["unchecked"]


def _offers(tx: sa.Connection, run: Run, actions: list[StoredAction]) -> list[list[_Automatic]]:
    """Return, for each action, the automatic decisions that cover it, in order of precedence."""
    rules = [] if threads.get(tx, run.thread_id).rehearsal else rulebook.in_force(tx)
    granted = threads.list_grants(tx, run.thread_id)
    needs = [Requirements.of_action(rules, run.agent, action) for action in actions]
    return [
        [
            *_by_rules(action, own),
            *_by_earlier_approval(tx, action, own),
            *_by_grants(tx, action, own, granted),
        ]
        for action, own in zip(actions, needs, strict=True)
    ]


def _by_rules(action: StoredAction, needs: Requirements) -> Iterator[_Automatic]:
    for rule in [needs.rejection] if needs.rejection else needs.approving:
        if action.kind in ("question", "uncertain") or rule.decide not in action.allowed:
            return
        decider = Decider(Event("by_rule", rule=rule.name), "rule")
        if not needs.rejection:
            yield _Automatic(Approve(), decider, rule.despite)
        elif rule.reason:
            yield _Automatic(Reject(rule.reason), decider)
        else:
            reason = Event("rule_forbids", rule=rule.name)
            yield _Automatic(Reject(str(reason)), replace(decider, reason=reason))


def _by_earlier_approval(
    tx: sa.Connection, action: StoredAction, needs: Requirements
) -> Iterator[_Automatic]:
    """Approve a call that asks again, with the arguments that it was just approved with."""
    if needs.forbidden_by or not action.running_call or "approve" not in action.allowed:
        return
    match stored.with_interrupts(tx, stored.of_call(tx, action.running_call)):
        case [first] if first.interrupt and first.interrupt.is_added_review:
            is_same = (first.action.name, first.approved) == (action.name, action.args)
            if is_same and action.kind == "tool":
                by = Event("by_earlier_approval", name=str(first.decider.by))
                yield _Automatic(Approve(), Decider(by, "rule"))


def _by_grants(
    tx: sa.Connection, action: StoredAction, needs: Requirements, granted: list[Grant]
) -> Iterator[_Automatic]:
    if needs.requires_people or needs.rejection or "approve" not in action.allowed:
        return
    for grant in (g for g in granted if g.kind == action.kind and g.name in ("", action.name)):
        with suppress(NotAllowed):  # a grant lasts only while its giver could give it again
            Person.named(tx, grant.by).must_have("reviewer")
            name = Event("by_tool_grant" if grant.name else "by_plan_grant", name=grant.by)
            yield _Automatic(Approve(), Decider(name, "rule"), MILD, is_grant=True)


def _in_a_row(tx: sa.Connection, thread_id: str) -> int:
    """Return how many actions were decided automatically since a person last wrote or decided."""
    newest_first = reversed(stored.of_turn(tx, thread_id))
    return len(list(takewhile(lambda one: one.decider.identity == "rule", newest_first)))
