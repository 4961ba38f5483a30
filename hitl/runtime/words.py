"""The decisions that a call answers to, and the arguments that they let it have."""

from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from hitl.store import records, reviews
from hitl.store.calls import Attempt
from hitl.store.records import Record
from hitl.store.runs import Run
from hitl.values import same


@dataclass(frozen=True)
class Word:
    """One decision on a call, with its arguments unmasked."""

    record: Record
    proposed: dict[str, Any]
    approved: dict[str, Any] | None

    @classmethod
    def of(cls, tx: sa.Connection, record: Record) -> "Word":
        """The decision behind a record."""
        review = reviews.get(tx, record.review_id)
        proposed = review.actions[record.position].args
        edited = review.decisions[record.position].get("edited_action", {}).get("args")
        return cls(record, proposed, proposed if record.decision == "approve" else edited)

    def applied(self, attempt: Attempt, tool_input: Any) -> tuple[Attempt, Any] | None:
        """The call with the approved arguments, or None if something has altered them."""
        approved = self.approved or {}
        given = tool_input if isinstance(tool_input, dict) else attempt.args
        injected = {name: value for name, value in given.items() if name not in attempt.args}

        def carries(wanted: dict[str, Any]) -> bool:
            return all(
                name in injected or (name in attempt.args and same(attempt.args[name], value))
                for name, value in wanted.items()
            )

        removed = self.proposed.keys() - approved.keys()
        if carries(approved) and not removed & attempt.args.keys():
            return attempt, tool_input
        if not carries(self.proposed):
            return None
        # At a breakpoint, or where `when` has changed, nothing else applies the edit. The agent's
        # own code may have added arguments that no model wrote, such as a user's id.
        added = attempt.args.keys() - self.proposed.keys() - approved.keys()
        shown = {**approved, **{name: attempt.args[name] for name in added}}
        edited = {**approved, **{name: given[name] for name in added}, **injected}
        return replace(attempt, args=shown), edited


def on(tx: sa.Connection, run: Run, attempt: Attempt) -> list[Word]:
    """The decisions on this call, oldest first. The last one stands."""
    if attempt.proposal and (found := records.of_proposal(tx, run.thread_id, attempt.proposal)):
        return [Word.of(tx, record) for record in found]
    # A graph may ask in one node, and call the tool from another with no model between.
    for record in records.of_reviews(tx, [run.review_id]) if run.review_id else []:
        free = record.name == attempt.name and not (record.proposal or record.call_key)
        if free and same((word := Word.of(tx, record)).approved, attempt.args):
            return [word]
    return []
