"""Standing rules: decisions that the desk makes by itself, recorded under the rule's name."""

from contextlib import suppress

import sqlalchemy as sa

from hitl.accounts import rights
from hitl.accounts.rights import Person
from hitl.domain.review import Action, Decision, Review
from hitl.errors import NotAllowed
from hitl.i18n import N_
from hitl.notices import posting
from hitl.reviews import closing, deadlines
from hitl.rules import rulebook
from hitl.rules.rule import Needs
from hitl.store import entries, grants, records
from hitl.store.records import Decider

# An agent that never stops asking must not be kept going for ever by a rule.
MOST_IN_A_ROW = 25


def review_opened(tx: sa.Connection, review: Review) -> None:
    """Decide a new review if standing rules cover all of it. Else call for people."""
    rules = [] if review.rehearsal else rulebook.in_force(tx)
    given = grants.of_thread(tx, review.thread_id)
    needs = [rights.action_needs(rules, review.agent, action) for action in review.actions]
    ruled = [
        found
        for action, own in zip(review.actions, needs, strict=True)
        if (found := _by_rule(action, own) or _by_grant(tx, action, own, given))
    ]
    if len(ruled) == len(review.actions) and not _runaway(tx, review.thread_id):
        deciders = [Decider(name, "rule") for name, _ in ruled]
        closing.close_review(tx, review, [decision for _, decision in ruled], deciders)
    else:
        deadlines.set_timers(tx, review, Needs.together(needs))
        posting.post(tx, "opened", review)


def _by_rule(action: Action, needs: Needs) -> tuple[str, Decision] | None:
    rule = needs.rejection or needs.approval
    if not rule or action.kind in ("question", "uncertain") or rule.decide not in action.allowed:
        return None
    reason = rule.reason or N_("The rule “{rule}” does not allow it.").format(rule=rule.name)
    decision = {"type": "reject", "message": reason} if needs.rejection else {"type": "approve"}
    return N_("Rule “{rule}”").format(rule=rule.name), decision


def _by_grant(
    tx: sa.Connection, action: Action, needs: Needs, given: list[grants.Grant]
) -> tuple[str, Decision] | None:
    if needs.wants_people or needs.rejection or "approve" not in action.allowed:
        return None
    for grant in (g for g in given if g.kind == action.kind and g.name in ("", action.name)):
        with suppress(NotAllowed):  # a grant lasts only while its giver could give it again
            Person.named(tx, grant.by).must_have("reviewer")
            name = (
                N_("Allowed for this conversation (switched on by {name})").format(name=grant.by)
                if grant.name
                else N_("Auto-accept plans (switched on by {name})").format(name=grant.by)
            )
            return name, {"type": "approve"}
    return None


def _runaway(tx: sa.Connection, thread_id: str) -> bool:
    asked_at = entries.last_turn(tx, thread_id)[0].at
    since = records.newest(tx, records.Filter(thread_id, since=asked_at), MOST_IN_A_ROW)
    return len(since) == MOST_IN_A_ROW and all(record.identity == "rule" for record in since)
