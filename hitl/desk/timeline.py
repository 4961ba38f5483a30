"""A thread as a tester sees it, with all that a replay of it needs."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from hitl.agent import Agent
from hitl.db import actions, calls, entries, records, reviews, runs, secrets, threads, turns
from hitl.db.calls import Call
from hitl.db.turns import ModelTurn
from hitl.domain.records import Record
from hitl.domain.thread import REQUESTER_KEYS, Entry, Thread
from hitl.domain.values import Schema, canonical, same
from hitl.forms.masking import SecretMask
from hitl.runs import messaging

Kind = Literal["message", "model", "call", "decision", "note"]
Flag = Literal["repeats a rejected call", "undoes an edit"]


@dataclass(frozen=True)
class Event:
    """One step of a timeline. `raw` is its payload, as JSON."""

    kind: Kind
    at: datetime
    text: str
    raw: dict[str, Any]
    name: str = ""
    seconds: float | None = None
    flags: list[Flag] = field(default_factory=list)
    entry: Entry | None = None
    turn: ModelTurn | None = None
    record: Record | None = None
    # What only a scenario needs. `complete` fills these in.
    inside_tool: bool = False  # whether it happened in a tool's body, which no replay runs
    sent: Any = None
    files: dict[str, bytes] = field(default_factory=dict)
    output: dict[str, Any] = field(default_factory=dict)

    @property
    def tokens(self) -> tuple[int, int] | None:
        """The numbers of input and output tokens, if the provider reported them."""
        usage = self.raw.get("usage_metadata") if self.kind == "model" else None
        return (usage["input_tokens"], usage["output_tokens"]) if usage else None

    @property
    def model(self) -> str:
        """The name that the provider gave for the model of this turn, if it gave one."""
        return model_of(self.turn) if self.turn else ""

    @property
    def proposals(self) -> list[tuple[str, dict[str, Any]]]:
        """The calls that a model turn asked for."""
        return [(call["name"], call["args"]) for call in self.raw.get("tool_calls") or []]

    @property
    def values(self) -> dict[str, Any] | None:
        """The arguments of a call, or those of a decision as the reviewer left them."""
        if self.record:
            return self.record.approved_args or self.record.args
        return self.raw.get("args") if self.kind == "call" else None

    @property
    def fingerprint(self) -> str:
        """What must be equal for two steps to count as the same. It leaves out who and when."""
        record = self.record
        decided = record and [record.decision, record.args, record.edited_args, record.message]
        args = self.raw.get("args") if self.kind == "call" else None
        return canonical([self.kind, self.name, decided or self.text, self.proposals, args])


@dataclass(frozen=True)
class Timeline:
    """A thread's events in order, and the node of its graph that it has reached."""

    thread: Thread
    events: list[Event]
    node: str | None
    schemas: dict[str, Schema | None]  # by the action's name, for the labels of its values
    gated: frozenset[str] = frozenset()  # the tools whose calls may need a review, or hold one


def model_of(turn: ModelTurn) -> str:
    """Return the name that the provider gave for a turn's model, or an empty text."""
    about = turn.message.get("response_metadata") or {}
    return str(about.get("model_name") or about.get("model") or "")


def read(tx: sa.Connection, thread: Thread) -> Timeline:
    """Return the thread's timeline."""
    transcript = entries.latest(tx, thread.id)
    decided = {entry.details["review"] for entry in transcript if "review" in entry.details}
    records_by_id = {record.id: record for record in records.of_reviews(tx, decided)}
    started = {call.key: call for call in calls.of_thread(tx, thread.id)}
    model_turns = turns.of_thread(tx, thread.id)
    keys = {turn.key for turn in model_turns}
    shown = {entry.key: entry for entry in transcript}
    events = [
        replace(_turn_event(turn, list(records_by_id.values())), entry=shown.get(turn.key))
        for turn in model_turns
    ]
    for entry in transcript:
        record = records_by_id.get(entry.details.get("record", 0))
        # A result that a person typed in a rehearsal is already shown with its call.
        if entry.key not in keys and not (
            record and record.kind == "question" and record.call_key and thread.rehearsal
        ):
            events.append(_entry_event(entry, record, started.get(entry.key)))
    events.sort(key=lambda event: event.at)
    node = _current_node(tx, thread, model_turns, list(started.values()))
    actions = (action for review in reviews.several(tx, decided) for action in review.actions)
    return Timeline(
        thread, events, node, {a.name: a.schema for a in actions if a.kind != "question"}
    )


def turning_point(parent: Timeline, branch: Timeline) -> Event | None:
    """Return the decision or message that sets a branch apart, or None if there is none yet."""
    copied = {event.entry.key for event in parent.events if event.entry}
    own = [
        event
        for event in branch.events
        if event.kind in ("decision", "message") and event.entry and event.entry.key not in copied
    ]
    known = {event.fingerprint for event in parent.events}
    return next((event for event in own if event.fingerprint not in known), own[0] if own else None)


def first_difference(left: Timeline, right: Timeline) -> int | None:
    """Return the position of the first event that differs, or None if none does."""
    pairs = zip(left.events, right.events, strict=False)
    found = next((i for i, (a, b) in enumerate(pairs) if a.fingerprint != b.fingerprint), None)
    lengths = len(left.events), len(right.events)
    return min(lengths) if found is None and lengths[0] != lengths[1] else found


def _entry_event(entry: Entry, record: Record | None, call: calls.Call | None) -> Event:
    if record:
        waited = (record.at - record.asked_at).total_seconds()
        event = Event("decision", entry.at, entry.text, record.facts(), record.name, waited)
        return replace(event, entry=entry, record=record)
    kinds: dict[str, Kind] = {"user": "message", "assistant": "model", "tool": "call"}
    took = (call.ended_at - call.started_at).total_seconds() if call and call.ended_at else None
    raw = {"text": entry.text, **{k: v for k, v in entry.details.items() if k != "pictures"}}
    kind, name = kinds.get(entry.role, "note"), entry.details.get("name", "")
    return Event(kind, entry.at, entry.text, raw, name, took, entry=entry)


def _turn_event(turn: ModelTurn, decided: list[Record]) -> Event:
    flags: list[Flag] = []
    for call in turn.message.get("tool_calls") or []:
        earlier = [r for r in decided if r.name == call["name"] and r.at < turn.at]
        # Only the latest decision on such a call counts, so a later approval clears the flag.
        for record in reversed(earlier):
            if record.decision == "reject" and same(record.args, call["args"]):
                flags.append("repeats a rejected call")
            elif record.edited_args is not None and _undoes(record, call["args"]):
                flags.append("undoes an edit")
            elif not same(record.approved_args, call["args"]):
                continue
            break
    text, name = turn.message.get("text", ""), turn.subagent or ""
    return Event("model", turn.at, text, turn.message, name, turn.seconds, flags, turn=turn)


def _undoes(record: Record, args: dict[str, Any]) -> bool:
    """Return whether the arguments revert some of the edit, and change nothing else."""
    before, after = record.args, record.edited_args or {}
    changed = {key for key in before | after if not same(before.get(key), after.get(key))}
    back = {key for key in before | after if same(args.get(key), before.get(key))}
    return bool(changed & back) and before.keys() - changed <= back


def _current_node(
    tx: sa.Connection, thread: Thread, model_turns: list[ModelTurn], started: list[calls.Call]
) -> str | None:
    if thread.status == "idle":
        return "__end__" if thread.title else "__start__"
    for review in reviews.waiting(tx, thread.id):
        for interrupt in review.interrupts:
            return interrupt.task.partition(":")[0] or str(interrupt.payload.get("node"))
    steps = [(t.at, t.node) for t in model_turns] + [
        (c.started_at, c.task.partition(":")[0]) for c in started
    ]
    return max(steps)[1] if steps else None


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
        (one.review_id, one.position): within
        for one in actions.with_interrupts(tx, decided)
        if one.interrupt and (within := bodies.keys() & set(one.interrupt.within))
    }
    gated = timeline.gated | {bodies[key].name for keys in asked_inside.values() for key in keys}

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

    return replace(timeline, events=[completed(event) for event in timeline.events], gated=gated)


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
