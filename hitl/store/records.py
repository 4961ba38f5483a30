"""Audit records: one for each decided action, and what came of it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from hitl.review import Review
from hitl.store.tables import records

Outcome = Literal["queued", "started", "succeeded", "failed", "not_run", "unknown"]


@dataclass(frozen=True)
class Record:
    """Who decided what, when, and with what outcome."""

    by: str
    at: datetime
    name: str
    decision: str
    args: dict[str, Any]
    edited_args: dict[str, Any] | None
    message: Any
    outcome: Outcome
    result: str | None
    id: int
    thread_id: str
    review_id: str
    position: int
    agent: str
    kind: str
    description: str
    asked_at: datetime
    proposal: str | None
    call_key: str | None

    @property
    def goes_on(self) -> bool:
        """Whether the decision lets something happen."""
        return _goes_on(self.kind, self.decision)

    @property
    def approved_args(self) -> dict[str, Any] | None:
        """The arguments that may run, or None if nothing may."""
        return {"approve": self.args, "edit": self.edited_args}.get(self.decision)


def add(tx: sa.Connection, review: Review, agent: str) -> list[Record]:
    """Record each decision of a review that was just decided."""
    rows = []
    for position, action in enumerate(review.actions):
        decision = review.decisions[position]
        goes_on = _goes_on(action.kind, decision["type"])
        rows.append(
            {
                "thread_id": review.thread_id,
                "review_id": review.id,
                "position": position,
                "agent": agent,
                "kind": action.kind,
                "name": action.name,
                "description": action.description,
                "person": review.decided_by,
                "asked_at": review.opened_at,
                "at": review.decided_at,
                "decision": decision["type"],
                "args": action.args,
                "edited_args": decision.get("edited_action", {}).get("args"),
                "message": decision.get("message"),
                "outcome": "queued" if goes_on else "not_run",
                "proposal": action.proposal,
                "call_key": action.inside if goes_on else None,
            }
        )
    tx.execute(records.insert(), rows)
    return of_reviews(tx, [review.id])


def settle(
    tx: sa.Connection,
    record: Record,
    outcome: Outcome,
    result: str | None = None,
    call_key: str | None = None,
) -> None:
    """Note what has come of a decision."""
    if (outcome, result) == (record.outcome, record.result):
        return
    values = {"outcome": outcome, "result": result, "call_key": call_key or record.call_key}
    tx.execute(records.update().where(records.c.id == record.id).values(values))


def of_thread(tx: sa.Connection, thread_id: str | None) -> list[Record]:
    """One thread's records, or all, oldest first."""
    return _where(tx, sa.true() if thread_id is None else records.c.thread_id == thread_id)


def of_reviews(tx: sa.Connection, review_ids: Collection[str]) -> list[Record]:
    """The records of these reviews."""
    return _where(tx, records.c.review_id.in_(review_ids))


def of_proposal(tx: sa.Connection, thread_id: str, proposal: str) -> list[Record]:
    """The decisions on one call of the model's, oldest first."""
    return _where(tx, (records.c.thread_id == thread_id) & (records.c.proposal == proposal))


def unsettled(tx: sa.Connection, thread_id: str) -> list[Record]:
    """A thread's approvals that have no outcome yet."""
    waiting = records.c.outcome.in_(["queued", "started"])
    return _where(tx, (records.c.thread_id == thread_id) & waiting)


def of_call(tx: sa.Connection, call_key: str) -> list[Record]:
    """The records whose outcome is this call's."""
    return _where(tx, records.c.call_key == call_key)


def rejections(tx: sa.Connection, thread_id: str) -> list[Record]:
    """What was rejected in this thread."""
    return _where(tx, (records.c.thread_id == thread_id) & (records.c.decision == "reject"))


def _goes_on(kind: str, decision: str) -> bool:
    return decision in ("approve", "edit") or (kind, decision) == ("question", "respond")


def _where(tx: sa.Connection, condition: sa.ColumnElement[bool]) -> list[Record]:
    rows = tx.execute(records.select().where(condition).order_by(records.c.id))
    return [_record(row) for row in rows]


def _record(row: sa.Row[Any]) -> Record:
    columns = row._asdict()
    return Record(by=columns.pop("person"), **columns)
