"""Adds to a timeline what a replay needs: the inputs as they were sent, and the tools' outputs."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from hitl.agent import Agent
from hitl.db import actions, calls, runs, secrets, threads
from hitl.db.calls import Call
from hitl.desk.timeline import Event, Timeline
from hitl.domain.thread import REQUESTER_KEYS
from hitl.domain.transcript import Entry
from hitl.forms.masking import SecretMask
from hitl.runs import messaging


def complete(tx: sa.Connection, timeline: Timeline, agent: Agent | None) -> Timeline:
    """Return the timeline with each event's part of the recording. Secrets are masked."""
    thread_id = timeline.thread.id
    lineage = threads.lineage(tx, thread_id)
    journal = {call.key: call for one in lineage for call in calls.of_thread(tx, one.id)}
    # A rehearsal does run deepagents' `task`, so what happens inside that is replayed.
    bodies = {key: call for key, call in journal.items() if "subagent_type" not in call.args}
    review_ids = {event.record.review_id for event in timeline.events if event.record}
    decided = [one for review_id in review_ids for one in actions.of_review(tx, review_id)]
    asked_inside = {
        (one.review_id, one.position)
        for one in actions.with_interrupts(tx, decided)
        if one.interrupt and bodies.keys() & set(one.interrupt.within)
    }

    def completed(event: Event) -> Event:
        if record := event.record:
            return replace(event, inside_tool=(record.review_id, record.position) in asked_inside)
        if event.kind == "message" and event.entry:
            return _with_inputs(tx, thread_id, event, event.entry, agent)
        if not (call := event.entry and journal.get(event.entry.key)):
            return event
        output = {}
        if agent and call.output_type and call.output is not None:
            output = agent.output_as_json((call.output_type, call.output), call.result or "")
        inside = any(_is_inside(call, outer) for outer in bodies.values())
        return replace(event, output=secrets.masked(tx, thread_id, output), inside_tool=inside)

    return replace(timeline, events=[completed(event) for event in timeline.events])


def anonymous(timeline: Timeline) -> Timeline:
    """Return the timeline without the context and the inputs that say who is asking."""

    def without(values: Any) -> Any:
        return values and {key: one for key, one in values.items() if key not in REQUESTER_KEYS}

    thread = replace(timeline.thread, context=without(timeline.thread.context))
    events = [
        replace(e, raw={**e.raw, "sent": without(e.raw.get("sent"))}) for e in timeline.events
    ]
    return replace(timeline, thread=thread, events=events)


def _with_inputs(
    tx: sa.Connection, thread_id: str, event: Event, entry: Entry, agent: Agent | None
) -> Event:
    if (run := runs.find(tx, entry.key)) is None:  # a branch's original may have been pruned
        return event
    content = run.message
    if agent and agent.start_form:
        shown = SecretMask(agent.start_form, content).shown
        return replace(event, sent=secrets.masked(tx, thread_id, shown))
    files = messaging.attached_files(content, entry.details.get("attached", []))
    for name, data in files.items():
        with suppress(UnicodeDecodeError):
            files[name] = secrets.masked(tx, thread_id, data.decode()).encode()
    return replace(event, files=files)


def _is_inside(call: Call, outer: Call) -> bool:
    """Return whether the body of `outer` made the call, by itself or through a graph."""
    if call.thread_id != outer.thread_id or call.key == outer.key:
        return False
    if call.task.startswith(f"{outer.task}|"):
        return True
    ends_later = not outer.ended_at or call.started_at < outer.ended_at
    is_during = call.task == outer.task and outer.started_at <= call.started_at and ends_later
    return is_during and bool(outer.proposal) and not call.proposal
