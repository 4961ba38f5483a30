"""Takes stock of the calls that an earlier attempt at a run left behind."""

import sqlalchemy as sa

from hitl.connectors.langgraph import internals
from hitl.connectors.langgraph.loading.agent import Agent
from hitl.connectors.langgraph.persistence.saver import DatabaseSaver
from hitl.connectors.langgraph.tools import tool_hook
from hitl.domain.review import Action, Decision, Review
from hitl.i18n import N_
from hitl.store import calls, records, runs
from hitl.store.database import Database

_DOUBT = N_(
    "It had started when the assistant was broken off, and left no result. Check "
    "whether it happened before you choose."
)


def doubts(database: Database, saver: DatabaseSaver, agent: Agent, run: runs.Run) -> list[Action]:
    """One `uncertain` action for each call that started and left no result.

    Two kinds of unreviewed call may simply start again: one that only reads, and one that hands
    work to a subagent, which goes on from its own checkpoint with its calls guarded one by one.
    """
    with database.read() as tx:
        left = calls.of_run(tx, run.id, "started", "failed", "unknown")
        unapproved = [call for call in left if not records.of_call(tx, call.key)]
        alone = [c for c in unapproved if len(calls.of_task(tx, c.thread_id, c.task)) == 1]
    harmless = [
        call
        for call in unapproved
        if (call.read_only and call.state == "started")
        or (call in alone and _has_unfinished_graph(saver, call))
    ]
    if harmless:
        with database.write() as tx:
            for call in harmless if runs.if_claimed(tx, run) else []:
                calls.end(tx, call, "released")
    return [_doubt(c, agent) for c in left if c.state == "started" and c not in harmless]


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


def _doubt(call: calls.Call, agent: Agent) -> Action:
    tool = agent.tools.find(call.name, None, call.thread_id)
    schema = tool.schema if tool else None
    allowed = ["approve", "respond", "reject"]
    return Action("uncertain", call.name, _DOUBT, call.args, schema, allowed, inside=call.key)


def _has_unfinished_graph(saver: DatabaseSaver, call: calls.Call) -> bool:
    for place in (call.task, f"{call.task}|{tool_hook.first_number(call.key)}"):
        where = {"thread_id": call.thread_id, "checkpoint_ns": place}
        if (inner := saver.get_tuple({"configurable": where})) and internals.has_steps_left(inner):
            return True
    return False
