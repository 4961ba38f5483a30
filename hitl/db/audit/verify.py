"""Checks the hash chain, and that a desk's records or an export's agree with it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from hitl.db import chain, records, reviews
from hitl.db.audit.export import Export, read
from hitl.db.audit.replay import UNREADABLE, Facts, Logged, Replay, decision_facts, outcome_facts
from hitl.domain.records import unlogged_deciders
from hitl.domain.values import canonical
from hitl.errors import DeskError
from hitl.i18n import _

Faults = Iterator[tuple[float, str]]  # each with the number of its entry, by which they are sorted


@dataclass(frozen=True)
class Verification:
    """How many entries verified, the hash of the last one, and the first fault if any."""

    entries: int
    head: str
    fault: str | None = None


def verify(tx: sa.Connection, earlier_head: str | None = None) -> Verification:
    """Check the whole trail. If `earlier_head` is not in the chain, its end was cut off."""
    log = Replay(_digest)
    fault = log.follow(chain.rows(tx), _head(earlier_head))
    try:
        fault = fault or _first([*log.faults, *_record_faults(tx, log), *_review_faults(tx, log)])
    except UNREADABLE:
        fault = _("A record was changed, and can no longer be read.")
    return Verification(log.count, log.head, fault)


def verify_file(path: Path, earlier_head: str | None = None) -> tuple[Export, Verification]:
    """Read an export, and check its records against the entries that it carries."""
    head, export = _head(earlier_head), read(path)
    if head and export.filter:
        raise DeskError(
            f"{path} is a filtered export, so it lacks the entries that lead to a head. "
            "Export the whole trail to check it against one."
        )
    log: Replay[Facts] = Replay(dict)
    fault = export.fault or log.follow(export.entries, head, whole=not export.filter)
    if not (fault or export.filter) and log.head != export.head:
        fault = f"The entries after {log.count} were cut off, or the log was rewritten."
    fault = fault or _first([*log.faults, *_row_faults(export, log)])
    return export, Verification(len(export.entries), export.head, fault)


def _head(typed: str | None) -> str | None:
    head = "".join((typed or "").lower().split()).removeprefix("head:")
    if head and not re.fullmatch("[0-9a-f]{64}", head):
        raise DeskError(_("A head is 64 digits and letters from a to f. Copy all of it."))
    return head or None


def _digest(facts: Any) -> str:
    return chain.digest(canonical(facts))


def _first(faults: list[tuple[float, str]]) -> str | None:
    return min(faults)[1] if faults else None


def _record_faults(tx: sa.Connection, log: Replay[str]) -> Faults:
    for record, searchable, form in records.as_shown(tx):
        if (known := log.records.pop(record.id, None)) is None:
            yield _no_entry(record.id)
            continue
        facts, events = record.facts(), record.events or {}
        same_form = form is None or known.form in (None, form)
        intact = searchable and same_form and not record.rehearsal
        if not intact or _digest(decision_facts(facts, events)) != known.decision:
            yield _changed(known.entry, record.id)
        outcome = _digest(outcome_facts(facts, events.get("result")))
        if (outcome, record.starts) != (known.outcome, known.starts):
            yield _changed(known.entries[-1], record.id)
    yield from _removed(log.records)


def _review_faults(tx: sa.Connection, log: Replay[str]) -> Faults:
    for review in reviews.in_inbox(tx):
        approvals = log.waiting.get(review.thread_id, [])
        if names := unlogged_deciders(review, approvals):
            fault = _(
                "The open review {id} names {names} as having decided, and the log has no such "
                "decision.",
                id=review.id,
                names=", ".join(names),
            )
            yield math.inf, fault


def _row_faults(export: Export, log: Replay[Facts]) -> Faults:
    for row in export.rows:
        if (known := log.records.pop(row.id, None)) is None:
            yield math.inf, f"Line {row.line}: its record is a duplicate, or has no entry."
        elif name := row.first_difference({**known.decision, **known.outcome}, known.starts):
            yield known.entry, f"Line {row.line}: “{name}” of record {row.id} was changed."
    yield from _removed(log.records)


def _no_entry(record_id: int) -> tuple[float, str]:
    return math.inf, _("Record {id} has no entry: it was removed.", id=record_id)


def _changed(entry: int, record_id: int) -> tuple[float, str]:
    return entry, _("Entry {number}: its record, {id}, was changed.", number=entry, id=record_id)


def _removed(left: dict[int, Logged[Any]]) -> Faults:
    sentence = _("Entry {number}: its record, {id}, was removed.")
    for record_id, known in left.items():
        yield known.entry, sentence.format(number=known.entry, id=record_id)
