"""The rules in force. They are kept in the database, so every process follows the same ones."""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any, Literal

import sqlalchemy as sa

from hitl.db import chain, lookups, reviews
from hitl.db.tables import rules
from hitl.domain.events import Text
from hitl.errors import DeskError, SetupError
from hitl.team.rules.rule import Requirements, Rule

Source = Literal["file", "page"]
FILE = "hitl.toml"
_MOST_REMEMBERED = 20_000


def with_sources(tx: sa.Connection) -> list[tuple[Rule, Source]]:
    """Return each rule, and where it was written."""
    return [(_parse(json.dumps(row.body)), row.source) for row in lookups.find(tx, rules, "name")]


def in_force(tx: sa.Connection) -> list[Rule]:
    """Return all rules, sorted by name."""
    return [rule for rule, _ in with_sources(tx)]


def requirements_by_id(tx: sa.Connection) -> Callable[[str], Requirements]:
    """Return a function that gives the requirements of an open review, for lists of many.

    An open review's actions never change, so each is matched once for each set of rules.
    """
    current = in_force(tx)
    known = _remembered(json.dumps([rule.written() for rule in current]))
    if len(known) > _MOST_REMEMBERED:
        known.clear()

    def find(review_id: str) -> Requirements:
        if (needs := known.get(review_id)) is None:
            needs = known[review_id] = Requirements.of_review(current, reviews.get(tx, review_id))
        return needs

    return find


def put(tx: sa.Connection, rule: Rule, source: Source, by: Text) -> None:
    """Add or replace a rule, and record that in the audit trail."""
    rule = _with_free_id(tx, rule)
    lookups.remove(tx, rules, name=rule.name)
    lookups.add(tx, rules, {"name": rule.name, "source": source, "body": rule.written()})
    chain.append(tx, "rule", by=by, name=rule.name, rule=rule.written())


def remove(tx: sa.Connection, name: str, by: Text) -> None:
    """Remove a rule, and record that in the audit trail."""
    if tx.execute(rules.delete().filter_by(name=name)).rowcount:
        chain.append(tx, "rule", by=by, name=name, rule=None)


def read_file(written: Sequence[Any]) -> dict[str, Rule]:
    """Return the file's rules by name, or raise `SetupError`."""
    try:
        wanted = {rule.name: rule for rule in map(Rule.read, written)}
    except DeskError as error:
        raise SetupError(f"{FILE}: {error}") from None
    if len(wanted) < len(written):
        raise SetupError(f"{FILE}: two rules have the same name.")
    if len({rule.id for rule in wanted.values()}) < len(wanted):
        raise SetupError(f"{FILE}: two rules have the same id. A rule without one has its name.")
    return wanted


def sync_file(tx: sa.Connection, written: Sequence[Any]) -> None:
    """Replace the stored rules that came from the file with the ones that it holds now."""
    wanted = read_file(written)
    known = {rule.name: rule for rule, source in with_sources(tx) if source == "file"}
    gone = [rule for name, rule in known.items() if name not in wanted]
    for name, rule in wanted.items():  # a rule that was only renamed keeps its id
        twins = (r for r in gone if r.model_copy(update={"name": name, "id": rule.id}) == rule)
        if rule.id == name and (old := known.get(name) or next(twins, None)):
            wanted[name] = rule.model_copy(update={"id": old.id})
    for name in known.keys() - wanted.keys():
        remove(tx, name, FILE)
    for name, rule in wanted.items():
        if known.get(name) != _with_free_id(tx, rule):
            put(tx, rule, "file", FILE)


def _with_free_id(tx: sa.Connection, rule: Rule) -> Rule:
    """Return the rule with an id of its own. A renamed rule keeps its first name as its id."""
    taken = {other.id for other in in_force(tx) if other.name != rule.name}
    while rule.id in taken:
        rule = rule.model_copy(update={"id": f"{rule.id}+"})
    return rule


@functools.lru_cache(1000)
def _parse(body: str) -> Rule:
    return Rule.read(json.loads(body))


@functools.lru_cache(2)
def _remembered(all_rules: str) -> dict[str, Requirements]:
    """Return the requirements that were worked out under these rules, by the review's id."""
    return {}
