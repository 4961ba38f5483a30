"""Reads the hash chain from its start, to learn what each audit record must say."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from hitl.db import chain
from hitl.domain.records import logged_steps, released_facts
from hitl.i18n import _

T = TypeVar("T")
Facts = dict[str, Any]

# What reading a changed entry or record can raise.
UNREADABLE = (ValueError, TypeError, AttributeError, LookupError, RecursionError)


@dataclass
class Logged(Generic[T]):
    """What the chain says about one record, and the numbers of the entries that say it."""

    entry: int
    entries: list[int]
    decision: T
    outcome: T
    form: str | None
    starts: int | None = None


class Replay(Generic[T]):
    """The state of the records after the entries that were read.

    `keep` reduces each record's facts to what is held in memory: a hash, for a long trail.
    """

    def __init__(self, keep: Callable[[Facts], T]) -> None:
        self.records: dict[int, Logged[T]] = {}
        self.faults: list[tuple[float, str]] = []  # each with the number of its entry
        self.count, self.head = 0, chain.START
        self.waiting: dict[str, list[Facts]] = {}  # by thread, the approvals of its open review
        self._keep = keep
        self._closing: tuple[str, list[Facts]] = ("", [])  # the last decided review's approvals

    def follow(
        self, rows: Iterable[chain.Row], earlier_head: str | None = None, *, whole: bool = True
    ) -> str | None:
        """Read entries in order, and return the first fault of the chain itself, if it has one."""
        head_found = not earlier_head or earlier_head == self.head
        for row in rows:
            if fault := self._broken_link(row, whole):
                return fault
            self.count, self.head = row.number, row.hash
            head_found = head_found or row.hash == earlier_head
        if head_found:
            return None
        return _(
            "The earlier head is not in the log: entries after {count} were cut off, or the log "
            "was rewritten.",
            count=self.count,
        )

    def read(self, entry: Facts) -> None:
        """Apply one entry."""
        event, known = entry["event"], self.records.get(entry.get("id", 0))
        if event == "approval":
            self.waiting.setdefault(entry["thread_id"], []).append(entry)
        elif event == "decision":
            self._read_decision(entry)
        elif event == "unlogged":
            self._note_unlogged(entry["number"], entry["names"])
        elif event == "outcome" and known:
            known.outcome = self._keep(outcome_facts(entry, entry.get("result_event")))
            known.entries.append(entry["number"])
        elif event == "start" and known:
            known.starts = entry["starts"]
            known.entries.append(entry["number"])

    def _broken_link(self, row: chain.Row, whole: bool) -> str | None:
        """Apply the entry, or return why it does not belong here."""
        follows = row.number == self.count + 1
        if whole and not follows:
            return _("Entry {number} was removed.", number=self.count + 1)
        changed = _("Entry {number} was changed.")
        try:
            entry = json.loads(row.body)
            recorded = entry["event"] in chain.RECORDED
            if chain.digest(row.body) != row.hash or row.recorded not in (None, recorded):
                return changed.format(number=row.number)
            if entry["number"] != row.number:
                return _(
                    "Entry {number} was reordered or removed: entry {other} is in its place.",
                    number=row.number,
                    other=entry["number"],
                )
            if follows and entry["previous"] != self.head:
                # An entry that is rewritten along with its hash is detected at the next one.
                return _(
                    "Entry {number} was changed: entry {other} does not follow from it.",
                    number=max(self.count, 1),
                    other=row.number,
                )
            self.read(entry)
        except UNREADABLE:
            return changed.format(number=row.number)
        return None

    def _read_decision(self, entry: Facts) -> None:
        facts, number = entry["record"], entry["number"]
        if self._closing[0] != facts["review_id"]:
            self._closing = facts["review_id"], self.waiting.pop(facts["thread_id"], [])
        approvals = self._closing[1]
        if "steps" not in facts:
            facts = released_facts(facts, approvals)
        earlier = logged_steps(approvals, facts["position"]) if facts["approvers"][1:] else []
        if names := set(facts["approvers"]) - {facts["by"], *(step.by for step in earlier)}:
            self._note_unlogged(number, sorted(names))
        if facts["decision"] == "edit" and not facts["edited_by"]:
            fault = _("Entry {number}: its record has an edit that nobody made.", number=number)
            self.faults.append((number, fault))
        self.records[facts["id"]] = Logged(
            number,
            [*(approval["number"] for approval in approvals), number],
            self._keep(decision_facts(facts, entry.get("events"))),
            self._keep(outcome_facts(facts, None)),
            entry.get("form"),
        )

    def _note_unlogged(self, number: int, names: list[str]) -> None:
        fault = _(
            "Entry {number}: its review named {names} as having decided, and the log has no such "
            "decision.",
            number=number,
            names=", ".join(names),
        )
        self.faults.append((number, fault))


def decision_facts(facts: Mapping[str, Any], events: Mapping[str, Any] | None) -> Facts:
    """Return the facts of a record that never change, with the events behind their texts."""
    coded = {name: event for name, event in (events or {}).items() if name != "result"}
    return {**{k: v for k, v in facts.items() if k not in ("outcome", "result")}, "events": coded}


def outcome_facts(facts: Mapping[str, Any], result_event: Any) -> Facts:
    """Return the facts of a record that follow its call."""
    return {"outcome": facts["outcome"], "result": facts["result"], "events": result_event}
