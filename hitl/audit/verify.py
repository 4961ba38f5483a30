"""Checks the hash chain, and that the audit records agree with it."""

import json
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from hitl.domain.records import Filter
from hitl.domain.values import canonical
from hitl.store import chain, records


@dataclass(frozen=True)
class Verification:
    """How many entries verified, the hash of the last one, and the first fault if any."""

    entries: int
    head: str
    fault: str | None = None


def verify(tx: sa.Connection, earlier_head: str | None = None) -> Verification:
    """Check the whole trail. An `earlier_head` that is not in the chain shows a cut-off end."""
    count, head = 0, chain.START
    head_found = not earlier_head or earlier_head == head
    logged: dict[int, _Logged] = {}
    for number, body, stored, recorded in chain.rows(tx):
        entry = _parsed(body)
        intact = chain.digest(body) == stored and recorded == (entry.get("event") in chain.RECORDED)
        if fault := _fault(count + 1, head, number, entry, intact):
            return Verification(count, head, fault)
        count, head = number, stored
        head_found = head_found or stored == earlier_head
        _replay(entry, logged)
    if not head_found:
        cut = f"The earlier head is not in the log: entries after {count} were cut off, "
        return Verification(count, head, cut + "or the log was rewritten.")
    return Verification(count, head, _compare(tx, logged))


@dataclass
class _Logged:
    """What the chain says about one record. Hashes keep a long trail small in memory."""

    entry: int
    decision: str
    outcome_entry: int
    outcome: str
    starts: int | None = None


def _parsed(body: str) -> dict[str, Any]:
    try:
        entry = json.loads(body)
    except ValueError:
        return {}
    return entry if isinstance(entry, dict) else {}


def _fault(wanted: int, head: str, number: int, entry: dict[str, Any], intact: bool) -> str | None:
    if number != wanted:
        return f"Entry {wanted} was removed."
    if intact and entry.get("number") != wanted:
        return (
            f"Entry {wanted} was reordered or removed: entry {entry.get('number')} is in its place."
        )
    if not intact:
        return f"Entry {wanted} was changed."
    if entry.get("previous") != head:
        # An entry that is rewritten along with its hash is given away by the next one.
        return f"Entry {max(wanted - 1, 1)} was changed: entry {wanted} does not follow from it."
    return None


def _replay(entry: dict[str, Any], logged: dict[int, _Logged]) -> None:
    if entry.get("event") == "decision":
        decision, outcome = _digests(entry.get("record") or {})
        logged[entry["record"]["id"]] = _Logged(entry["number"], decision, entry["number"], outcome)
    elif entry.get("event") == "outcome" and (known := logged.get(entry.get("id", 0))):
        known.outcome_entry, known.outcome = entry["number"], _digests(entry)[1]
    elif entry.get("event") == "start" and (known := logged.get(entry.get("id", 0))):
        known.starts = entry.get("starts")


def _digests(facts: dict[str, Any]) -> tuple[str, str]:
    decision = {key: value for key, value in facts.items() if key not in ("outcome", "result")}
    outcome = [facts.get("outcome"), facts.get("result")]
    return chain.digest(canonical(decision)), chain.digest(canonical(outcome))


def _compare(tx: sa.Connection, logged: dict[int, _Logged]) -> str | None:
    """Return the earliest difference between the records and the chain, if there is one."""
    faults: list[tuple[float, str]] = []
    try:
        for record in records.stream(tx, Filter()):
            decision, outcome = _digests(record.facts())
            if (known := logged.pop(record.id, None)) is None:
                faults.append((float("inf"), f"Record {record.id} has no entry: it was removed."))
            elif (decision, outcome, record.starts) != (
                known.decision,
                known.outcome,
                known.starts,
            ):
                entry = known.entry if decision != known.decision else known.outcome_entry
                faults.append((entry, f"Entry {entry}: its record, {record.id}, was changed."))
    except (ValueError, TypeError, AttributeError):
        return "A record was changed, and can no longer be read."
    faults += [
        (k.entry, f"Entry {k.entry}: its record, {i}, was removed.") for i, k in logged.items()
    ]
    return min(faults)[1] if faults else None
