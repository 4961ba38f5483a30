"""Manages accounts and rules. Every change is recorded in the audit trail."""

import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from hitl.agent import Agent
from hitl.db import advice, chain, inbox, outbox, people, records, reviews
from hitl.db.database import Database
from hitl.db.people import Account
from hitl.domain.events import Event, Text
from hitl.domain.records import Filter, Record
from hitl.errors import DeskError, NotFound
from hitl.i18n import _
from hitl.reviews import deadlines
from hitl.team import credentials, eligibility, rule_reports
from hitl.team.notices import posting
from hitl.team.rights import BUILT_IN_ROLES, Access
from hitl.team.rule_reports import RuleReport
from hitl.team.rules import rulebook
from hitl.team.rules.catalog import Catalog, Displays
from hitl.team.rules.rule import Requirements, Rule, role_name

OPERATOR = Event("by_command_line")
LOOK_BACK = 2000  # how many past decisions a preview or a suggestion reads
LONGEST_GUIDANCE = 4000
_ENOUGH_APPROVALS = 10


class StaleForm(DeskError):
    """Someone else has changed what a form showed, so saving it would undo their work."""


@dataclass(frozen=True)
class Effect:
    """What a rule would have done to one past decision."""

    record: Record
    would: str  # "approve", "reject", or "ask" for a rule that requires people or sets a deadline

    @property
    def differs(self) -> bool:
        """Whether the rule would have changed the decision."""
        return self.would not in ("ask", self.record.decision)


class Admin:
    """What an admin can do. `by` is None for the operator at the command line."""

    def __init__(
        self,
        database: Database,
        by: str | None,
        agents: Mapping[str, Agent] | None = None,
        displays: Displays | None = None,
    ) -> None:
        self._access = Access(database, by)
        self._agents, self._displays = agents or {}, displays or {}

    def people(self) -> list[Account]:
        """Return all accounts."""
        with self._read() as tx:
            return people.everyone(tx)

    def roles(self) -> list[str]:
        """Return the built-in roles, and then those that an account or a rule names."""
        with self._read() as tx:
            named = {role for account in people.everyone(tx) for role in account.roles}
            named |= {
                role for r in rulebook.in_force(tx) for role in (r.role, r.escalate_to) if role
            }
        return list(dict.fromkeys([*BUILT_IN_ROLES, *sorted(named)]))

    def add(
        self,
        name: str,
        password: str | None,
        roles: Iterable[str] | None = None,
        *,
        address: str = "",
        only_first: bool = False,
    ) -> Account:
        """Add an account. By default it is a requester, but the first gets all built-in roles."""
        name = _account_name(name)
        secret = None if password is None else credentials.hashed(password)
        with self._write() as (tx, by):
            first = not people.exist(tx)
            if only_first and not first:
                raise DeskError(_("There is an account already. Sign in first."))
            if people.get(tx, name):
                raise DeskError(_("There is already an account named {name}.", name=name))
            usual = BUILT_IN_ROLES if first else ["requester"]
            given = _roles(usual if roles is None else roles)
            account = Account(name, given, password=secret, address=_address(address))
            if first:  # a token made before there were accounts must not sign in to one
                people.drop_credentials(tx)
            people.add(tx, account)
            chain.append(tx, "account", by=by, name=name, roles=account.roles, added=True)
            return account

    def save_account(
        self, seen: Account, roles: Iterable[str], password: str | None, address: str | None = None
    ) -> bool:
        """Save what was changed in a form that showed `seen`, wholly or not at all.

        Return whether someone else had changed the roles meanwhile. Their change is kept.
        """
        chosen, shown = set(_roles(roles)), set(seen.roles)
        secret = None if password is None else credentials.hashed(password)
        with self._write() as (tx, by):
            account = _existing(tx, seen.name)
            if secret and account.password != seen.password:
                raise StaleForm(
                    _("Someone else has just changed this password, so nothing was saved.")
                )
            merged = (set(account.roles) | (chosen - shown)) - (shown - chosen)
            self._change(tx, by, account, roles=sorted(merged))
            if address is not None and _address(address) != seen.address:
                self._change(tx, by, account, address=_address(address))
            if secret:
                credentials.set_password(tx, account.name, secret, by)
            return account.roles != seen.roles

    def set_roles(self, name: str, roles: Iterable[str]) -> None:
        """Give an account exactly these roles."""
        with self._write() as (tx, by):
            self._change(tx, by, _existing(tx, name), roles=_roles(roles))

    def set_address(self, name: str, address: str) -> None:
        """Set where an account's notices go. An empty address ends them."""
        with self._write() as (tx, by):
            self._change(tx, by, _existing(tx, name), address=_address(address))

    def set_disabled(self, name: str, disabled: bool) -> None:
        """Disable an account, ending its sign-ins and tokens, or enable it again."""
        with self._write() as (tx, by):
            self._change(tx, by, _existing(tx, name), disabled=disabled)

    def set_password(self, name: str, password: str) -> None:
        """Set a password, and end the account's sign-ins."""
        secret = credentials.hashed(password)
        with self._write() as (tx, by):
            credentials.set_password(tx, _existing(tx, name).name, secret, by)

    def unlink(self, seen: Account) -> None:
        """Unlink an account from its single sign-on identity. The next sign-in links it again."""
        with self._write() as (tx, by):
            if _existing(tx, seen.name).subject != seen.subject:
                raise StaleForm(_("Someone else has just changed this, so nothing was saved."))
            people.change(tx, seen.name, subject=None, unlinked_at=time.time())
            chain.append(tx, "account", by=by, name=seen.name, unlinked=True)

    def token(self, name: str) -> str:
        """Return a new API token. On a desk with no accounts, it acts under the given name."""
        with self._write() as (tx, by):
            name = _token_owner(tx, name)
            chain.append(tx, "account", by=by, name=name, new_token=True)
            return credentials.issue(tx, name, "token")

    def revoke_tokens(self, name: str) -> None:
        """End all API tokens of this name."""
        with self._write() as (tx, by):
            name = _token_owner(tx, name)
            people.drop_credentials(tx, person=name, kind="token")
            chain.append(tx, "account", by=by, name=name, tokens_revoked=True)

    def rules(self) -> list[tuple[Rule, rulebook.Source]]:
        """Return each rule, and where it was written."""
        with self._read() as tx:
            return rulebook.with_sources(tx)

    def catalog(self) -> Catalog:
        """Return the agents, actions and arguments that a rule can name."""
        with self._read() as tx:
            return Catalog.read(tx, self._agents, self._displays)

    def reports(
        self, rules: Sequence[Rule], catalog: Catalog, replacing: Rule | None = None
    ) -> list[RuleReport]:
        """Return who could decide under each of these rules, and what is wrong with it."""
        with self._read() as tx:
            others = [rule for rule in rulebook.in_force(tx) if rule != replacing]
            accounts = people.everyone(tx)
        return [rule_reports.report(rule, others, catalog, accounts) for rule in rules]

    def save_rule(self, rule: Rule, replacing: Rule | None = None) -> None:
        """Add a rule, or put it in the place of `replacing`, if that is still as it was."""
        with self._write() as (tx, by):
            old_name = replacing and replacing.name
            if rule.name != old_name and any(r.name == rule.name for r in rulebook.in_force(tx)):
                raise DeskError(_("There is already a rule named “{name}”.", name=rule.name))
            if replacing:
                _check_changeable(tx, replacing.name, replacing)
                rule = rule.model_copy(update={"id": replacing.id})
                if replacing.name != rule.name:
                    rulebook.remove(tx, replacing.name, by)
            if rule != replacing:
                rulebook.put(tx, rule, "page", by)
                deadlines.drop_stale_timers(tx)

    def remove_rule(self, name: str, seen: Rule | None = None) -> None:
        """Remove a rule, unless it is written in the file or is no longer as `seen`."""
        with self._write() as (tx, by):
            _check_changeable(tx, name, seen)
            rulebook.remove(tx, name, by)
            deadlines.drop_stale_timers(tx)

    def waiting_under(self) -> Counter[str]:
        """Count the waiting reviews that each rule applies to, by its id."""
        with self._read() as tx:
            needs = map(rulebook.requirements_by_id(tx), inbox.waiting_ids(tx).values())
            return Counter(rule.id for one in needs for rule in one.rules)

    def guidance(self) -> dict[str, str]:
        """Return the guidance that admins have written, by the tool's name."""
        with self._read() as tx:
            return advice.guidance(tx)

    def save_guidance(self, tool: str, text: str, seen: str) -> None:
        """Replace a tool's guidance, if that is still as `seen`. An empty text removes it."""
        if len(text := text.strip()) > LONGEST_GUIDANCE:
            raise DeskError(_("Guidance has at most {most} characters.", most=LONGEST_GUIDANCE))
        with self._write() as (tx, by):
            if advice.guidance(tx).get(tool, "") != seen:
                raise StaleForm(_("Someone else has just changed this, so nothing was saved."))
            if text != seen:
                advice.set_guidance(tx, tool, text)
                chain.append(tx, "guidance", by=by, name=tool, text=text)

    def preview(self, rule: Rule, replacing: str | None = None) -> tuple[list[Effect], int]:
        """Return what the rule would have done to past decisions, and how many were tried."""
        with self._read() as tx:
            others = [r for r in rulebook.in_force(tx) if r.name not in (rule.name, replacing)]
            past = records.newest(tx, Filter(), LOOK_BACK)
        effects = []
        for record in past:
            if rule.matches(record.agent, record.name, record.args) is False:
                continue
            if not rule.decide:
                effects.append(Effect(record, "ask"))
                continue
            needs = Requirements.of([rule, *others], record.agent, record.name, record.args)
            approving = (one for one in needs.approving if {*record.warnings} <= {*one.despite})
            decides = rule in (next(approving, None), needs.rejection)
            if decides and record.kind not in ("question", "uncertain"):
                effects.append(Effect(record, rule.decide))
        return effects, len(past)

    def always_approved(self) -> dict[tuple[str, str], int]:
        """Count the approvals, by agent and tool, of tools that people have always approved."""
        with self._read() as tx:
            past = records.newest(tx, Filter(), LOOK_BACK)
        by_people = [r for r in past if r.kind == "tool" and r.identity != "rule"]
        not_always = {(r.agent, r.name) for r in by_people if r.decision != "approve"}
        counts = Counter((r.agent, r.name) for r in by_people)
        return {
            k: n for k, n in counts.most_common() if n >= _ENOUGH_APPROVALS and k not in not_always
        }

    def shortages(self) -> Counter[str]:
        """Count the waiting reviews that too few people could approve, by the reason."""
        with self._read() as tx:
            needs, accounts = rulebook.requirements_by_id(tx), people.everyone(tx)
            found = (
                eligibility.shortage(tx, accounts, review, needs(review.id))
                for review in reviews.in_inbox(tx)
            )
            return Counter(filter(None, found))

    def backlog(self) -> Sequence[tuple[str, int, str | None]]:
        """Return each channel's label, its number of unsent notices, and its last problem."""
        with self._read() as tx:
            return outbox.backlog(tx)

    def test_channel(self, label: str) -> None:
        """Queue a test notice. On the channel for each person, it goes to this admin."""
        with self._write() as (tx, by):
            channel = {name: key for key, name in outbox.labels(tx).items()}.get(label)
            if channel is None:
                raise NotFound(_("That channel is no longer set up."))
            if channel == outbox.personal_channel(tx):
                _test_person(tx, str(by), str(by))
            else:
                posting.post_test(tx, channel, str(by))

    def test_person(self, name: str) -> None:
        """Queue a test notice to an account's address."""
        with self._write() as (tx, by):
            _test_person(tx, name, str(by))

    def _change(self, tx: sa.Connection, by: Text, account: Account, **changes: Any) -> None:
        if all(getattr(account, key) == value for key, value in changes.items()):
            return
        people.change(tx, account.name, **changes)
        admins = [a for a in people.everyone(tx) if "admin" in a.roles and not a.disabled]
        if self._access.by is not None and not admins:
            raise DeskError(_("That would leave no admin. Make someone else an admin first."))
        if changes.get("disabled"):
            for kind in ("session", "token"):
                people.drop_credentials(tx, person=account.name, kind=kind)
        chain.append(tx, "account", by=by, name=account.name, **changes)

    @contextmanager
    def _read(self) -> Iterator[sa.Connection]:
        with self._access.read() as (tx, person):
            person.must_have("admin")
            yield tx

    @contextmanager
    def _write(self) -> Iterator[tuple[sa.Connection, Text]]:
        with self._access.write() as (tx, person):
            person.must_have("admin")
            yield tx, person.name or OPERATOR


def _account_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.+'@-]{0,119}", name := text.strip().lower()):
        raise DeskError(_("A name is one word or an email address."))
    return name


def _address(text: str) -> str | None:
    """Return one recipient. It cannot name a service, a host to connect to, or a second one."""
    if text.strip() and not re.fullmatch(r"[@+]?\w[\w.+'@-]{0,250}", text.strip(), re.ASCII):
        raise DeskError(_("An address is one email address, phone number or chat name."))
    return text.strip() or None


def _test_person(tx: sa.Connection, name: str, by: str) -> None:
    if not (channel := outbox.personal_channel(tx)):
        raise DeskError(_("Nothing was sent, because HITL_NOTIFY_PEOPLE is not set."))
    if not ((account := people.get(tx, name)) and account.takes_notices):
        raise DeskError(
            _("Nothing was sent: {name} has no saved address, or takes no notices.", name=name)
        )
    posting.post_test(tx, channel, by, account.name)


def _roles(names: Iterable[str]) -> list[str]:
    try:
        return sorted({role_name(name) for name in names})
    except ValueError:
        raise DeskError(_("A role is one word, such as finance.")) from None


def _existing(tx: sa.Connection, name: str) -> Account:
    if (account := people.get(tx, name)) is None:
        raise NotFound(_("There is no account named {name}.", name=name))
    return account


def _token_owner(tx: sa.Connection, name: str) -> str:
    return _existing(tx, name).name if people.exist(tx) else _account_name(name)


def _check_changeable(tx: sa.Connection, name: str, seen: Rule | None) -> None:
    stored = {rule.name: (rule, source) for rule, source in rulebook.with_sources(tx)}
    rule, source = stored.get(name, (None, None))
    if source == "file":
        raise DeskError(
            _("“{name}” is written in {file}. Change it there.", name=name, file=rulebook.FILE)
        )
    if seen and rule != seen:
        raise StaleForm(
            _(
                "Someone else has changed or removed “{name}” since you opened it, so nothing "
                "was saved. Look at it again in the list.",
                name=name,
            )
        )
