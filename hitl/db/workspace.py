"""Stores an agent's files, to-do list and progress as transcript entries.

Each file has an entry that pages list, and a row with its content that only a download reads.
"""

import base64
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from hitl.db import entries, runs, secrets, threads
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


_TODOS = "todos"
_FILE = "file:"
_CONTENT = "content:"
_MARKS = {"completed": "☑", "in_progress": "◐"}
_NAME_LENGTH = 120


@dataclass(frozen=True)
class Download:
    """A file's content, and a name that is safe to save it under."""

    name: str
    data: bytes


def set_todos(tx: sa.Connection, thread_id: str, todos: list[dict[str, str]]) -> None:
    """Update the thread's one checklist. A change moves it to the end, so it stays in view."""
    shown = entries.details(tx, thread_id, _TODOS).get("todos", [])
    if shown == secrets.masked(tx, thread_id, todos):
        return
    entries.remove(tx, thread_id, _TODOS)
    if todos:
        text = "\n".join(f"{_MARKS.get(todo['status'], '☐')} {todo['content']}" for todo in todos)
        entries.add(tx, thread_id, "tool", text, key=_TODOS, todos=todos)


def set_files(tx: sa.Connection, thread_id: str, files: Mapping[str, str | bytes]) -> None:
    """Offer exactly these files for download. One that is new or changed is listed last."""
    offered = {entry.key for entry in entries.with_prefix(tx, thread_id, _FILE)}
    wanted = {f"{_FILE}{_digest(path)}:{_digest(files[path])}": path for path in files}
    for key in offered - wanted.keys():
        entries.remove(tx, thread_id, key)
        entries.remove(tx, thread_id, _CONTENT + key)
    for key, path in wanted.items():
        if key not in offered:
            content = files[path]
            entries.add(tx, thread_id, "tool", path, key=key, download=True)
            if isinstance(content, str):
                entries.attach(tx, thread_id, _CONTENT + key, content=content)
            else:
                encoded = base64.b64encode(content).decode()
                entries.attach(tx, thread_id, _CONTENT + key, base64=encoded)


def download(tx: sa.Connection, thread_id: str, entry_id: int) -> Download | None:
    """Return the file that this entry offers, without the thread's secrets."""
    entry = entries.get(tx, thread_id, entry_id)
    if entry is None or not (kept := entries.details(tx, thread_id, _CONTENT + entry.key)):
        return None
    if "content" in kept:
        return Download(_file_name(entry.text), _bytes(kept["content"]))
    text = base64.b64decode(kept["base64"]).decode("utf-8", "surrogateescape")
    data = secrets.masked(tx, thread_id, text).encode("utf-8", "surrogateescape")
    return Download(_file_name(entry.text), data)


def texts(tx: sa.Connection, thread_id: str) -> dict[str, str]:
    """Return the content of each text file by its path, without the thread's secrets."""
    offered = entries.with_prefix(tx, thread_id, _FILE)
    kept = {entry.text: entries.details(tx, thread_id, _CONTENT + entry.key) for entry in offered}
    return {path: details["content"] for path, details in kept.items() if "content" in details}


def _file_name(path: str) -> str:
    last = re.split(r"[/\\]", path)[-1]
    name = "".join(c if c.isprintable() and c not in '<>:"|?*' else "_" for c in last)
    return name[-_NAME_LENGTH:].strip(". ") or "file"


def _bytes(content: str | bytes) -> bytes:
    return content if isinstance(content, bytes) else content.encode("utf-8", "backslashreplace")


def _digest(content: str | bytes) -> str:
    return hashlib.sha256(_bytes(content)).hexdigest()[:32]
