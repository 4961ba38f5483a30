"""The decisions that were made since a person's last message, as the guard needs them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from hitl.domain.decisions import Decision, Edit
from hitl.domain.records import Record
from hitl.domain.review import Interrupt, StoredAction
from hitl.store import records, reviews

# How the scope of an interrupt begins that the desk raised for a tool, and not the agent.
ADDED_REVIEW = "review:"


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
    def added_review(self) -> str | None:
        """The name of the call that it is bound to, if the desk added a review for that call."""
        scope = self.interrupt.scope if self.interrupt else None
        return scope if is_added_review(scope) else None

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


def is_added_review(scope: str | None) -> bool:
    """Return whether the desk raised the interrupt of this scope, and not the agent."""
    return bool(scope and scope.startswith(ADDED_REVIEW))


def of_records(tx: sa.Connection, found: Collection[Record]) -> list[CallDecision]:
    """Return the decisions behind these audit records."""
    by_id = {review.id: review for review in reviews.several(tx, {r.review_id for r in found})}
    interrupt_at = {
        review.id: [interrupt for interrupt in review.interrupts for _ in range(interrupt.count)]
        for review in by_id.values()
    }
    decisions = []
    for record in found:
        review, position = by_id[record.review_id], record.position
        interrupt = interrupt_at[review.id][position] if review.interrupts else None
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


def earlier_approval(tx: sa.Connection, action: StoredAction) -> Record | None:
    """Return the approval of an added review, if its tool now asks about that very call."""
    found = of_records(tx, records.of_call(tx, action.running_call)) if action.running_call else []
    if len(found) != 1 or not found[0].added_review or action.kind != "tool":
        return None
    is_same = found[0].action.name == action.name and equal(found[0].approved, action.args)
    return found[0].record if is_same and "approve" in action.allowed else None
