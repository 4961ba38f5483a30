"""Says who could decide under each rule and what is wrong with it, for pages, checks and logs."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from hitl.agent import Agent
from hitl.db import people
from hitl.db.database import Database
from hitl.db.people import Account
from hitl.forms.wording import all_of
from hitl.i18n import _
from hitl.team import rights
from hitl.team.rules import checks, rulebook
from hitl.team.rules.catalog import Catalog, Displays
from hitl.team.rules.rule import Requirements, Rule

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RuleReport:
    """A rule's problems, and who could decide under it today.

    `deciders` is None if there are no accounts, or if the rule decides by itself.
    """

    rule: Rule
    problems: list[str]
    deciders: list[str] | None = None
    after_escalation: Sequence[str] = ()  # those who can decide only then


def report(
    rule: Rule, others: Sequence[Rule], catalog: Catalog, accounts: Sequence[Account]
) -> RuleReport:
    """Return who could decide under a rule, and why it matches nothing or cannot be satisfied."""
    problems = list(checks.problems(rule, others, catalog))
    if rule.decide:
        return RuleReport(rule, problems)
    needs = Requirements([rule, *checks.also_applying(rule, others)])
    if not accounts:
        if needs.roles or rule.escalate_to:
            problems.append(_("Nobody can satisfy it: it names a role, and there are no accounts."))
        return RuleReport(rule, problems)

    active = [account for account in accounts if not account.disabled]
    deciders = rights.deciders(active, needs, {})
    if shortage := _shortage(active, needs, deciders):
        problems.append(shortage)
    later = rights.deciders(active, needs, {rule.id: rule.escalate_to or ""})
    holders = {account.name for account in active if rule.escalate_to in account.roles}
    if rule.escalate_to and not holders.intersection(later):
        sentence = _("Passing it on reaches nobody: no one with the {role} role could decide it.")
        problems.append(sentence.format(role=rule.escalate_to))
    return RuleReport(rule, problems, deciders, [name for name in later if name not in deciders])


def warnings(
    tx: sa.Connection | None, agents: Mapping[str, Agent], displays: Displays, rules: Sequence[Rule]
) -> list[str]:
    """Return a line for each problem of these rules. `tx` is None where there is no database."""
    if not rules:
        return []
    catalog, accounts = Catalog.read(tx, agents, displays), people.everyone(tx) if tx else []
    return [
        f"Rule “{rule.name}”: {problem}"
        for rule in rules
        for problem in report(rule, rules, catalog, accounts).problems
    ]


class RuleLog:
    """Logs each problem of the rules in force, once for as long as it lasts."""

    def __init__(self, database: Database, agents: Mapping[str, Agent], displays: Displays) -> None:
        self._database, self._agents, self._displays = database, agents, displays
        self._logged: list[str] = []

    def update(self) -> None:
        """Check the rules, and log the problems that are new."""
        with self._database.read() as tx:
            found = warnings(tx, self._agents, self._displays, rulebook.in_force(tx))
        for line in found:
            if line not in self._logged:
                log.warning("%s", line)
        self._logged = found


def _shortage(accounts: Sequence[Account], needs: Requirements, deciders: list[str]) -> str | None:
    """Return the reason why these deciders are too few, if they are."""
    roles = all_of(sorted(needs.roles) or ["reviewer"])
    requesters = {account.name for account in accounts if "requester" in account.roles}
    if not deciders:
        sentence = _("Nobody can satisfy it: no one who can open reviews has the {roles} role.")
    elif len(deciders) < needs.approvals:
        sentence = _(
            "Nobody can satisfy it: it needs {count} people, and only {names} could decide."
        )
    elif (
        needs.not_requester
        and len(deciders) == needs.approvals
        and requesters
        and requesters <= set(deciders)
    ):
        sentence = _("Nobody can satisfy it: without whoever asked, too few people could decide.")
    else:
        return None
    return sentence.format(roles=roles, count=needs.approvals, names=all_of(deciders or [""]))
