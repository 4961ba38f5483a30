"""Finds the calls that an earlier attempt at a run started, and that left no result."""

from collections.abc import Callable

import sqlalchemy as sa

from hitl.domain.review import Action, Decision, Review
from hitl.domain.values import Schema
from hitl.guard.guard import ToolGuard
from hitl.i18n import N_
from hitl.store import calls, records, runs
from hitl.store.calls import Call

_DOUBT = N_(
    "It had started when the assistant was broken off, and left no result. Check "
    "whether it happened before you choose."
)


def calls_in_doubt(guard: ToolGuard, can_go_on: Callable[[Call], bool]) -> list[Call]:
    """Return the calls that a person must be asked about, and release the others.

    Two kinds of unreviewed call may simply start again: one that only reads, and one that
    `can_go_on`, because it handed its work to a subagent whose own calls are guarded one by one.
    """
    with guard.database.read() as tx:
        left = calls.of_run(tx, guard.run.id, "started", "failed", "unknown")
        unreviewed = [call for call in left if not records.of_call(tx, call.key)]
        alone = [c for c in unreviewed if len(calls.of_task(tx, c.thread_id, c.task)) == 1]
    harmless = [
        call
        for call in unreviewed
        if (call.read_only and call.state == "started") or (call in alone and can_go_on(call))
    ]
    if harmless:
        with guard.database.write() as tx:
            for call in harmless if runs.if_claimed(tx, guard.run) else []:
                calls.end(tx, call, "released")
    return [call for call in left if call.state == "started" and call not in harmless]


def question(call: Call, schema: Schema | None) -> Action:
    """Return the action that asks a person what became of this call."""
    allowed = ["approve", "respond", "reject"]
    return Action("uncertain", call.name, _DOUBT, call.args, schema, allowed, inside=call.key)


def apply_decisions(tx: sa.Connection, review: Review) -> None:
    """Apply a person's answers to the desk's own questions to the journal."""
    for action, decision in zip(review.actions, review.decisions, strict=True):
        call = calls.get(tx, action.inside or "")
        if call and action.kind == "question":  # in a rehearsal, the result that a tester typed
            typed = decision.get("message") or {}
            calls.end(tx, call, "failed" if typed.get("failed") else "succeeded", typed["result"])
        elif call and call.state == "unknown":  # else its result came in after all
            calls.end(tx, call, *_outcome(decision, review.decided_by))


def _outcome(decision: Decision, by: str | None) -> tuple[calls.State, str | None]:
    if decision["type"] == "approve":
        return "released", None
    if decision["type"] == "respond":
        return "succeeded", decision["message"]
    return "unknown", N_(
        "It was broken off while running, so it may or may not have happened. {name} gave up on it."
    ).format(name=by)
