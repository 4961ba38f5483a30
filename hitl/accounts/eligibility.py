"""Holds one person's decisions on a review against the rules."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from hitl.accounts import rights
from hitl.accounts.rights import Person
from hitl.domain.review import Decision, Review
from hitl.errors import NotAllowed
from hitl.i18n import _, stored
from hitl.rules import rulebook
from hitl.rules.rule import Needs, Rule
from hitl.store import entries, timers


@dataclass(frozen=True)
class Tally:
    """Who has approved once this person has, and how many must."""

    approvers: list[str]
    needed: int


@dataclass(frozen=True)
class Standing:
    """What a card tells one person about a review: why it needs them, and who else."""

    because: list[str]
    roles: list[str]
    approvals: int
    approved_by: list[str]
    deadline: datetime | None
    cannot_decide: str | None
    cannot_approve: str | None
    rejected_by_rule: list[str | None]  # for each action
    grantable: bool

    @property
    def for_them(self) -> bool:
        """Whether the review waits for this person."""
        return not (self.cannot_decide or self.cannot_approve)


def standing(tx: sa.Connection, person: Person, review: Review, rules: list[Rule]) -> Standing:
    """How the review stands for this person."""
    if review.rehearsal:  # it is its owner's alone, and no rule binds it
        return Standing([], [], 1, [], None, None, None, [None] * len(review.actions), False)
    each = [rights.action_needs(rules, review.agent, action) for action in review.actions]
    needs = Needs.together(each)
    live = Needs.together(n for n, a in zip(each, review.actions, strict=True) if not a.settled)
    earlier = _still_valid(tx, review, needs)
    return Standing(
        because=[rule.name for rule in needs.rules if not rule.decide],
        roles=sorted(needs.roles),
        approvals=live.approvals,
        approved_by=earlier,
        deadline=timers.expiry(tx, review.thread_id),
        cannot_decide=person.lacks(needs, review),
        cannot_approve=_barred(tx, person, review, live, earlier),
        rejected_by_rule=[part.rejection.name if part.rejection else None for part in each],
        grantable=person.has("reviewer") and not (needs.wants_people or needs.rejection),
    )


def tally(tx: sa.Connection, person: Person, review: Review, decisions: list[Decision]) -> Tally:
    """Count these decisions, or raise `NotAllowed`."""
    if review.rehearsal:
        return Tally([person.name], 1)
    rules = rulebook.in_force(tx)
    needs = rights.review_needs(rules, review)
    approving = []
    for action, decision in zip(review.actions, decisions, strict=True):
        own = rights.action_needs(rules, review.agent, action)
        if decision["type"] == "edit":  # it must also meet what its new arguments need
            edited = Needs.of(rules, review.agent, action.name, decision["edited_action"]["args"])
            own = Needs.together([rights.kept_through_edit(own), edited])
        if decision["type"] in ("approve", "edit"):
            if own.rejection:
                raise NotAllowed(
                    _(
                        "The rule “{rule}” does not allow “{action}”.",
                        rule=own.rejection.name,
                        action=stored(action.title),
                    )
                )
            approving.append(own)
    if refusal := person.lacks(Needs.together([needs, *approving]), review):
        raise NotAllowed(refusal)
    if not approving:
        return Tally([person.name], 1)
    wanted = Needs.together(approving)
    edits = any(decision["type"] == "edit" for decision in decisions)
    earlier = [] if edits else _still_valid(tx, review, needs)
    if refusal := _barred(tx, person, review, wanted, earlier):
        raise NotAllowed(refusal)
    return Tally(
        [*(name for name in earlier if not person.is_(name)), person.name], wanted.approvals
    )


def _barred(
    tx: sa.Connection, person: Person, review: Review, needs: Needs, earlier: list[str]
) -> str | None:
    if needs.not_requester and person.is_(entries.last_turn(tx, review.thread_id)[0].by):
        return _("You asked for this yourself, so someone else must approve it.")
    if any(map(person.is_, earlier)) and len(earlier) < needs.approvals:
        return _("You have approved this. It waits for someone else.")
    return None


def _still_valid(tx: sa.Connection, review: Review, needs: Needs) -> list[str]:
    """An approval counts only while its giver could give it again."""
    valid = []
    for name in review.approved_by:
        try:
            if not Person.named(tx, name).lacks(needs, review):
                valid.append(name)
        except NotAllowed:
            continue
    return valid
