"""Exports a timeline as a file for a bug report."""

import json
import re
from collections.abc import Callable
from typing import Any

from hitl.desk.timeline import Event, Timeline


def as_json(timeline: Timeline) -> str:
    """Return the whole timeline as JSON."""
    thread = timeline.thread
    about = {"thread_id": thread.id, "agent": thread.agent, "title": thread.title}
    state = {"status": thread.status, "rehearsal": bool(thread.rehearsal)}
    events = [_facts(event) for event in timeline.events]
    return json.dumps({**about, **state, "events": events}, indent=2, ensure_ascii=False)


def as_markdown(timeline: Timeline) -> str:
    """Return the timeline as Markdown. All outside text is fenced, so it shows as written."""
    thread = timeline.thread
    parts = [f"# {'Rehearsal' if thread.rehearsal else 'Conversation'} {thread.id}"]
    parts.append(_fenced(f"{thread.title}\nAgent: {thread.agent}\nStatus: {thread.status}"))
    for number, event in enumerate(timeline.events, 1):
        facts = _facts(event)
        took = "" if event.seconds is None else f", {event.seconds:.2f} s"
        parts.append(f"## {number}. {event.kind.capitalize()} ({facts['at']}{took})")
        parts += [_fenced(event.text)] if event.text else []
        details = {
            "calls": event.proposals
            or ([(event.name, event.raw.get("args") or {})] if event.name else []),
            "edited_args": event.raw.get("edited_args"),
            "message": event.raw.get("message"),
            **{key: facts[key] for key in ("tokens", "flags", "mark")},
        }
        if shown := {key: value for key, value in details.items() if value}:
            parts.append(_fenced(json.dumps(shown, ensure_ascii=False), "json"))
    return "\n\n".join(parts) + "\n"


FORMATS: dict[str, Callable[[Timeline], str]] = {"md": as_markdown, "json": as_json}


def _facts(event: Event) -> dict[str, Any]:
    turn = event.turn
    marked = (
        turn and turn.marked_by and {"good": turn.good, "note": turn.note, "by": turn.marked_by}
    )
    return {
        "kind": event.kind,
        "at": event.at.isoformat(timespec="seconds"),
        "name": event.name,
        "text": event.text,
        "seconds": event.seconds,
        "tokens": event.tokens,
        "flags": event.flags,
        "mark": marked or None,
        "raw": event.raw,
    }


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
