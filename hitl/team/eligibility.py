"""Checks whether the rules let a person decide a review, and counts its approvals."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import sqlalchemy as sa

from hitl.db import people, threads, timers
from hitl.domain.decisions import Approve, Decision, Edit
from hitl.domain.review import StoredAction, StoredReview
from hitl.errors import NotAllowed
from hitl.forms.wording import all_of, label_at
from hitl.i18n import _, ngettext
from hitl.team import rights
from hitl.team.rights import Person
from hitl.team.rules import rulebook
from hitl.team.rules.rule import Requirements, Rule


@dataclass(frozen=True)
class Tally:
    """Who has approved, including this person, and how many people must."""

    approvers: list[str]
    needed: int


@dataclass(frozen=True)
class Eligibility:
    """What the rules require of a review, and whether one person may decide it."""

    because: list[str]  # the names of the rules that require people or set a deadline
    roles: list[str]
    approvals: int
    approved_by: list[str]
    deadline: datetime | None
    cannot_decide: str | None
    cannot_approve: str | None
    rejected_by_rule: list[str | None]  # for each action
    grantable: bool  # whether they may approve its tool for the rest of the thread
    shortage: str | None = None  # why the team has too few people who could approve it

    @property
    def waits_for_them(self) -> bool:
        """Whether the review waits for this person."""
        return not (self.cannot_decide or self.cannot_approve)

    @classmethod
    def of(cls, tx: sa.Connection, person: Person, review: StoredReview, rules: list[Rule]) -> Self:
        """Return the review's requirements, and what keeps this person from deciding it."""
        if review.rehearsal:  # only its owner sees a rehearsal, and no rule applies to it
            return cls([], [], 1, [], None, None, None, [None] * len(review.actions), False)
        each = [Requirements.of_action(rules, review.agent, action) for action in review.actions]
        needs = Requirements.together(
            n for n, a in zip(each, review.actions, strict=True) if not a.final
        )
        earlier = _valid_approvers(tx, review, needs)
        cannot_decide = person.missing_role(needs, review)
        is_enough = not (cannot_decide or needs.not_requester or needs.approvals > 1)
        return cls(
            because=[rule.name for rule in needs.rules if rule.waits],
            roles=sorted(needs.roles),
            approvals=needs.approvals,
            approved_by=earlier,
            deadline=timers.expiry(tx, review.thread_id),
            cannot_decide=cannot_decide,
            cannot_approve=_why_not_approve(tx, person, review, needs, earlier),
            rejected_by_rule=[n.forbidden_by.name if n.forbidden_by else None for n in each],
            grantable=person.has("reviewer") and not (needs.requires_people or needs.rejection),
            shortage=None if is_enough else shortage(tx, people.everyone(tx), review, needs),
        )


def waits_for(tx: sa.Connection, person: Person, review: StoredReview, needs: Requirements) -> bool:
    """Return whether the person could approve the review now."""
    if not person.may_review or person.missing_role(needs, review):
        return False
    return not _why_not_approve(tx, person, review, needs, _valid_approvers(tx, review, needs))


def shortage(
    tx: sa.Connection, accounts: list[people.Account], review: StoredReview, needs: Requirements
) -> str | None:
    """Return a sentence if too few of these accounts could approve the review today."""
    if not (accounts or needs.roles):
        return None
    able = rights.deciders(accounts, needs, review.escalations)
    if not able:
        return ngettext(
            "Nobody can decide: no one has the {roles} role.",
            "Nobody can decide: no one has all of the roles {roles}.",
            len(roles := sorted(needs.roles) or ["reviewer"]),
            roles=all_of(roles),
        )
    if len(able) <= needs.approvals:  # among more, the requester makes no difference
        able = [name for name in able if not _is_barred_requester(tx, Person(name), review, needs)]
    if len(able) < needs.approvals:
        return _("Too few people have the right to approve.")
    return None


def tally(
    tx: sa.Connection, person: Person, review: StoredReview, decisions: list[Decision]
) -> Tally:
    """Count this person's decisions, or raise `NotAllowed` if the rules forbid them."""
    if review.rehearsal:
        return Tally([person.name], 1)
    rules = rulebook.in_force(tx)
    needs = Requirements.of_review(rules, review)
    approving = []
    for action, decision in zip(review.actions, decisions, strict=True):
        if isinstance(decision, Approve | Edit):
            approving.append(_to_approve(rules, review.agent, action, decision))
    if refusal := person.missing_role(Requirements.together([needs, *approving]), review):
        raise NotAllowed(refusal)
    if not approving:
        return Tally([person.name], 1)
    wanted = Requirements.together(approving)
    edits = any(isinstance(decision, Edit) for decision in decisions)
    earlier = [] if edits else _valid_approvers(tx, review, needs)
    if refusal := _why_not_approve(tx, person, review, wanted, earlier):
        raise NotAllowed(refusal)
    return Tally(
        [*(name for name in earlier if not person.is_named(name)), person.name], wanted.approvals
    )


def forbidden(rule: str, action: StoredAction) -> str:
    """Return the sentence that says that the rule with this name forbids the action."""
    return _("The rule “{rule}” does not allow “{action}”.", rule=rule, action=_(action.title))


def _to_approve(
    rules: list[Rule], agent: str, action: StoredAction, decision: Approve | Edit
) -> Requirements:
    """Return what it takes to let the action run, or raise `NotAllowed` if nobody may."""
    needs = proposed = Requirements.of_action(rules, agent, action)
    if isinstance(decision, Edit):
        edited = Requirements.of(rules, agent, action.name, decision.args, action.records)
        needs = proposed.after_edit(edited)
    if needs.forbidden_by:
        raise NotAllowed(forbidden(needs.forbidden_by.name, action))
    if not isinstance(decision, Edit):
        return needs
    # A person may judge a value that the agent proposed, but may not bring in one of their own.
    for rule in needs.undetermined:
        known = (
            rule.unreadable(action.args, action.records) if rule in proposed.undetermined else []
        )
        for path, value in rule.unreadable(decision.args, action.records):
            if (path, value) not in known:
                refusal = _(
                    "The rule “{rule}” cannot tell whether “{field}” is allowed after this edit. "
                    "Give it a plain value, or reject the action."
                )
                field = label_at(tuple(path.split(".")), decision.args, action.schema)
                raise NotAllowed(refusal.format(rule=rule.name, field=field))
    return needs


def _why_not_approve(
    tx: sa.Connection, person: Person, review: StoredReview, needs: Requirements, earlier: list[str]
) -> str | None:
    if _is_barred_requester(tx, person, review, needs):
        return _("You asked for this yourself, so someone else must approve it.")
    if any(map(person.is_named, earlier)) and len(earlier) < needs.approvals:
        return _("You have approved this. It waits for someone else.")
    return None


def _valid_approvers(tx: sa.Connection, review: StoredReview, needs: Requirements) -> list[str]:
    """Return the earlier approvers who still have the right to approve."""
    valid = []
    for name in review.approved_by:
        try:
            person = Person.named(tx, name)
        except NotAllowed:
            continue
        if not (
            person.missing_role(needs, review) or _is_barred_requester(tx, person, review, needs)
        ):
            valid.append(name)
    return valid


def _is_barred_requester(
    tx: sa.Connection, person: Person, review: StoredReview, needs: Requirements
) -> bool:
    return needs.not_requester and person.is_named(threads.get(tx, review.thread_id).requester)
