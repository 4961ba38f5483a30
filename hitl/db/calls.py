"""The journal of tool calls. A call's transcript entry and audit records follow its state."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from hitl.db import actions, entries, lookups, records, threads
from hitl.db.actions import DecidedAction
from hitl.db.columns import now
from hitl.db.runs import Run
from hitl.db.tables import calls
from hitl.domain.events import Text

# A released call may start again: it paused to ask something, or a person said so.
# One that is not run had paused to ask, and was ended there by a rejection.
State = Literal["started", "released", "succeeded", "failed", "unknown", "not_run"]


@dataclass(frozen=True)
class Attempt:
    """A tool call that is about to start."""

    key: str
    task: str
    proposal: str | None
    name: str
    args: dict[str, Any]
    read_only: bool
    # Its subgraphs are numbered with those of its task, as they are without the desk. Any other
    # call has numbers of its own, which stay the same when a call before it is not entered again.
    counts_with_task: bool


@dataclass(frozen=True)
class Call(Attempt):
    """A call's row."""

    thread_id: str
    run_id: str
    state: State
    result: str | None
    output_type: str | None
    output: bytes | None
    started_at: datetime
    ended_at: datetime | None
    error: dict[str, Any] | None


def start(
    tx: sa.Connection,
    run: Run,
    attempt: Attempt,
    approvals: list[DecidedAction],
    shown: Any,
    wrapper: Call | None,
) -> Call:
    """Note that a call starts, using up its approvals. `shown` is its arguments, masked.

    A call that a `wrapper` of the same name makes has no transcript entry but the wrapper's.
    """
    row = {**vars(attempt), "run_id": run.id, "state": "started", "started_at": now()}
    unended: dict[str, Any] = dict.fromkeys(
        ("result", "output_type", "output", "ended_at", "error")
    )
    call = Call(**row, **unended, thread_id=run.thread_id)
    was_released = not lookups.put(tx, calls, vars(call))
    for decided in actions.of_call(tx, attempt.key) if was_released else ():
        if decided.state == "in_use":
            records.count_start(tx, decided.review_id, decided.position)
    for decided in approvals:
        actions.note_outcome(tx, decided, "started", call_key=attempt.key)
    if was_released:
        del row["counts_with_task"]
        lookups.change(tx, calls, row, key=attempt.key)
        [call] = _where(tx, key=attempt.key)
        _follow(tx, call, "started", None, args=shown)
        return call
    details = {"name": call.name, "state": call.state, "args": shown}
    if wrapper:
        entries.amend(tx, run.thread_id, wrapper.key, "", args=shown)
    else:
        entries.add(tx, run.thread_id, "tool", "", key=call.key, **details)
    threads.touch(tx, run.thread_id)
    return call


def end(
    tx: sa.Connection,
    call: Call,
    state: State,
    result: Text | None = None,
    output: tuple[str, bytes] | None = None,
    error: dict[str, Any] | None = None,
    **details: Any,
) -> None:
    """Note how a call ended."""
    staged = (call.output_type, call.output) if call.state == "released" else (None, None)
    output_type, data = output or staged
    values = {
        "state": state,
        "result": result and str(result),
        "output_type": output_type,
        "output": data,
        "error": error,
    }
    lookups.change(tx, calls, {**values, "ended_at": now()}, key=call.key)
    _follow(tx, call, state, result, **details)


def stage_output(tx: sa.Connection, call: Call, output: tuple[str, bytes]) -> None:
    """Give a call that waits in a rehearsal the output with which it will end."""
    values = {"output_type": output[0], "output": output[1]}
    lookups.change(tx, calls, values, key=call.key, state="released")


def forget(tx: sa.Connection, thread_id: str, key: str) -> None:
    """Remove a call that was announced, and is now known not to have started."""
    lookups.remove(tx, calls, key=key)
    entries.remove(tx, thread_id, key)


def get(tx: sa.Connection, key: str) -> Call | None:
    """Return the call with this key, if it ever started."""
    return next(iter(_where(tx, key=key)), None)


def of_run(tx: sa.Connection, run_id: str, *states: State) -> list[Call]:
    """Return a run's calls that are in one of these states."""
    return [call for call in _where(tx, run_id=run_id) if call.state in states]


def of_thread(tx: sa.Connection, thread_id: str) -> list[Call]:
    """Return all of a thread's calls."""
    return _where(tx, thread_id=thread_id)


def with_results(tx: sa.Connection, thread_id: str, name: str) -> list[Call]:
    """Return a thread's calls of one tool that came to an end."""
    found = _where(tx, thread_id=thread_id, name=name)
    return [call for call in found if call.state in ("succeeded", "failed")]


def of_task(tx: sa.Connection, thread_id: str, task: str) -> list[Call]:
    """Return the calls that one task of the graph made."""
    return _where(tx, thread_id=thread_id, task=task)


def of_proposal(tx: sa.Connection, thread_id: str, proposal: str) -> Call | None:
    """Return the call that came of one of the model's proposals."""
    found = _where(tx, thread_id=thread_id, proposal=proposal)
    return found[-1] if found else None


def _follow(
    tx: sa.Connection, call: Call, state: State, result: Text | None, **details: Any
) -> None:
    for decided in actions.of_call(tx, call.key):
        if state == "not_run":  # it had started, and what it did before it asked is not known
            actions.note_outcome(tx, decided, "unknown", result)
        elif state != "released":
            actions.note_outcome(tx, decided, state, result)
    entries.amend(tx, call.thread_id, call.key, result or "", state=state, **details)
    threads.touch(tx, call.thread_id)


def _where(tx: sa.Connection, **values: str) -> list[Call]:
    return [Call(**row._mapping) for row in lookups.find(tx, calls, "started_at", **values)]
