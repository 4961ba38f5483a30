"""Finds the calls that an earlier attempt at a run started, and that left no result."""

from collections.abc import Callable

from hitl.db import actions, calls, runs
from hitl.db.calls import Call
from hitl.domain.events import Event
from hitl.domain.review import StoredAction
from hitl.domain.values import Schema
from hitl.runs.guard.guard import ToolGuard


def calls_in_doubt(guard: ToolGuard, can_go_on: Callable[[Call], bool]) -> list[Call]:
    """Return the calls that a person must be asked about, and release the others.

    Two kinds of unreviewed call may simply start again: one that only reads, and one that
    `can_go_on`, because it handed its work to a subagent whose own calls are guarded one by one.
    """
    with guard.database.read() as tx:
        left = calls.of_run(tx, guard.run.id, "started", "failed", "unknown")
        unreviewed = [call for call in left if not actions.of_call(tx, call.key)]
        alone = [c for c in unreviewed if len(calls.of_task(tx, c.thread_id, c.task)) == 1]
    harmless = [
        call for call in unreviewed if call.read_only or (call in alone and can_go_on(call))
    ]
    if harmless:
        with guard.database.write(guard.run.thread_id) as tx:
            for call in harmless if runs.if_claimed(tx, guard.run) else []:
                calls.end(tx, call, "released")
    return [call for call in left if call.state == "started" and call not in harmless]


def question(call: Call, schema: Schema | None) -> StoredAction:
    """Return the action that asks a person what became of this call."""
    allowed = ["approve", "respond", "reject"]
    doubt = Event("uncertain_call")
    return StoredAction(
        "uncertain",
        call.name,
        str(doubt),
        call.args,
        schema,
        allowed,
        running_call=call.key,
        description_event=doubt,
    )
