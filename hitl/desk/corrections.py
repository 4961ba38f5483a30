"""Reviewers' edits and rejections, which show where an agent was wrong."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import sqlalchemy as sa

from hitl.db import entries, records, reviews, secrets, turns
from hitl.desk.timeline import model_of
from hitl.domain.records import Filter, Record
from hitl.domain.thread import Entry
from hitl.domain.values import Schema, same
from hitl.errors import NotFound
from hitl.team import rights
from hitl.team.rights import Person

_MOST_OF_EACH = 500  # edits and rejections are counted apart
_MOST_RATED = 1000


@dataclass(frozen=True)
class Correction:
    """One edit or rejection, with the message that led to it. Secrets are masked."""

    record: Record
    request: str
    schema: Schema | None

    @property
    def fields(self) -> list[str]:
        """The names of the arguments that the reviewer changed."""
        before, after = self.record.args, self.record.edited_args
        if after is None:
            return []
        return [name for name in before | after if not same(before.get(name), after.get(name))]


@dataclass(frozen=True)
class ToolCorrections:
    """The corrections of one agent's tool."""

    agent: str
    name: str
    corrections: list[Correction]

    @property
    def fields(self) -> list[tuple[str, int]]:
        """Each corrected argument with its count, the commonest first."""
        return Counter(name for one in self.corrections for name in one.fields).most_common()

    @property
    def reasons(self) -> list[tuple[str, int]]:
        """Each reason for a rejection with its count, the commonest first."""
        return Counter(c.record.message for c in self.corrections if c.record.message).most_common()


@dataclass(frozen=True)
class Rate:
    """What reviewers decided on one model's calls of one tool. An unknown `model` is empty."""

    agent: str
    name: str
    model: str
    decided: int
    edited: int
    rejected: int


def rates(tx: sa.Connection, person: Person) -> list[Rate]:
    """Count the latest decisions that this person may read."""

    @cache
    def models(thread_id: str) -> list[turns.ModelTurn] | None:
        try:
            rights.readable(tx, person, thread_id)
        except NotFound:
            return None
        return [turn for turn in turns.of_thread(tx, thread_id) if model_of(turn)]

    counts: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for record in filter(_is_by_a_person, records.newest(tx, Filter(), _MOST_RATED)):
        if (known := models(record.thread_id)) is None:
            continue
        # A gate is proposed by no model turn, so it goes to the model that spoke last before it.
        found = [
            turn
            for turn in known
            if (
                record.proposal.startswith(f"{turn.key}:")
                if record.proposal
                else turn.at <= record.asked_at
            )
        ]
        counts[record.agent, record.name, model_of(found[-1]) if found else ""][
            record.decision
        ] += 1
    return [Rate(*key, n.total(), n["edit"], n["reject"]) for key, n in sorted(counts.items())]


def latest(tx: sa.Connection, person: Person) -> list[Correction]:
    """Return the corrections in the threads that this person may read, newest first."""

    @cache
    def messages(thread_id: str) -> list[Entry] | None:
        try:
            rights.readable(tx, person, thread_id)
        except NotFound:
            return None
        return [entry for entry in entries.latest(tx, thread_id) if entry.role == "user"]

    found = [
        r
        for kind in ("edit", "reject")
        for r in records.newest(tx, Filter(decision=kind), _MOST_OF_EACH)
    ]
    found = [r for r in found if _is_by_a_person(r) and messages(r.thread_id) is not None]
    actions = {r.id: r.actions for r in reviews.several(tx, {r.review_id for r in found})}
    corrections = []
    for record in sorted(found, key=lambda record: -record.id):
        asked = [entry.text for entry in messages(record.thread_id) or [] if entry.at <= record.at]
        schema = actions[record.review_id][record.position].schema
        request = secrets.masked(tx, record.thread_id, asked[-1] if asked else "")
        corrections.append(Correction(record, request, schema))
    return corrections


def by_tool(corrections: Iterable[Correction]) -> list[ToolCorrections]:
    """Group the corrections by agent and tool, the most corrected first."""
    groups = defaultdict(list)
    for one in corrections:
        groups[one.record.agent, one.record.name].append(one)
    tools = (ToolCorrections(agent, name, found) for (agent, name), found in groups.items())
    return sorted(tools, key=lambda tool: -len(tool.corrections))


def as_json_lines(corrections: Iterable[Correction]) -> str:
    """Return one line of JSON for each correction."""
    rows = (
        {
            "agent": one.record.agent,
            "tool": one.record.name,
            "at": one.record.at.isoformat(),
            "decision": one.record.decision,
            "request": one.request,
            "proposal": one.record.args,
            "correction": one.record.edited_args,
            "reason": one.record.message,
        }
        for one in corrections
    )
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows)


def _is_by_a_person(record: Record) -> bool:
    """Return whether a person judged the agent's proposal, unlike a rule or a deadline."""
    by_desk = record.identity == "rule" or "message" in (record.events or {})
    return record.kind in ("tool", "plan", "delivery") and not by_desk
