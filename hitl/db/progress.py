"""Stores the states of the steps that an agent reports, as one entry of the transcript."""

import sqlalchemy as sa

from hitl.db import entries, runs, threads
from hitl.domain.events import Event

_PREFIX = "steps:"
_NOT_DONE = ("waiting", "running", "failed", "stopped", "not started")

Steps = dict[str, dict[str, str]]


def put_step(tx: sa.Connection, run: runs.Run, step_id: str, title: str, state: str) -> None:
    """Set the state of one step. A run that follows a review goes on with the unfinished list."""
    key, steps = f"{_PREFIX}{run.id}", Steps()
    for entry in entries.with_prefix(tx, run.thread_id, _PREFIX):
        listed: Steps = entry.details.get("steps", {})
        waits = listed.get(step_id) == {"title": title, "state": "waiting"}
        if entry.key == key or entry.details.get("run") == run.id or (waits and run.review_id):
            key, steps = entry.key, listed
            break
    _write(tx, run.thread_id, key, {**steps, step_id: {"title": title, "state": state}}, run.id)


def pause(tx: sa.Connection, thread_id: str) -> None:
    """Mark the running steps as waiting, because the agent waits for a person."""
    _replace_states(tx, thread_id, {"running": "waiting"})


def end(tx: sa.Connection, thread_id: str) -> None:
    """Mark the unfinished steps as such, because the agent has stopped working."""
    _replace_states(tx, thread_id, {"running": "stopped", "waiting": "not started"})


def _replace_states(tx: sa.Connection, thread_id: str, new: dict[str, str]) -> None:
    for entry in entries.with_prefix(tx, thread_id, _PREFIX):
        old: Steps = entry.details.get("steps", {})
        steps = {n: {**one, "state": new.get(one["state"], one["state"])} for n, one in old.items()}
        if steps != old:
            _write(tx, thread_id, entry.key, steps, entry.details.get("run"))


def _write(tx: sa.Connection, thread_id: str, key: str, steps: Steps, run_id: str | None) -> None:
    states = [step["state"] for step in steps.values()]
    counts = {"done": sum(state not in _NOT_DONE for state in states), "total": len(states)}
    failed = states.count("failed")
    text = (
        Event("steps_failed", **counts, failed=failed) if failed else Event("steps_done", **counts)
    )
    entries.put(tx, thread_id, "tool", text, key=key, steps=steps, run=run_id)
    threads.touch(tx, thread_id)
