"""The decisions that were made since a person's last message, as the guard needs them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from hitl.domain.decisions import Decision, Edit
from hitl.domain.records import Record
from hitl.domain.review import Interrupt, StoredAction
from hitl.store import records, reviews


@dataclass(eq=False)
class CallDecision:
    """One decided action. Unlike its audit record, it has the arguments unmasked."""

    record: Record
    action: StoredAction
    decision: Decision
    interrupt: Interrupt | None  # the interrupt that it answers; None if the desk itself asked
    withdrawn: bool

    @property
    def approved(self) -> dict[str, Any] | None:
        """The arguments that may run, or None if nothing may."""
        if isinstance(self.decision, Edit):
            return self.decision.args
        return self.action.args if self.decision.type == "approve" else None

    @property
    def is_whole_step(self) -> bool:
        """Whether it is about a step held at a breakpoint, which may share its name with a tool."""
        return bool(
            self.interrupt and self.interrupt.format == "breakpoint" and not self.action.proposal
        )

    @property
    def is_unused(self) -> bool:
        """Whether this is an approval on which a call may still start.

        An approval that has a result but no call was withdrawn, or refused by the graph.
        """
        return self.approved is not None and not (self.record.call_key or self.record.result)


def of_records(tx: sa.Connection, found: Collection[Record]) -> list[CallDecision]:
    """Return the decisions behind these audit records."""
    by_id = {review.id: review for review in reviews.several(tx, {r.review_id for r in found})}
    decisions = []
    for record in found:
        review, position = by_id[record.review_id], record.position
        interrupts = [interrupt for interrupt in review.interrupts for _ in range(interrupt.count)]
        interrupt = interrupts[position] if interrupts else None
        decisions.append(
            CallDecision(
                record,
                review.actions[position],
                review.decisions[position],
                interrupt,
                review.state == "withdrawn",
            )
        )
    return decisions


def of_turn(tx: sa.Connection, thread_id: str) -> list[CallDecision]:
    """Return the decisions on what the agent has asked in this turn, oldest first."""
    found = records.of_turn(tx, thread_id)
    return [decision for decision in of_records(tx, found) if decision.interrupt] if found else []


def carries(args: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    """Return whether `args` has each wanted value. The agent's own code may have added others."""
    return all(name in args and equal(args[name], value) for name, value in wanted.items())


def equal(left: Any, right: Any) -> bool:
    """Compare JSON values. 80 equals 80.0, since code may convert it, but True is not 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and carries(left, right)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(equal, left, right))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)
