"""Saving a thread's timeline as a scenario."""

from typing import Any

from hitl.domain.records import Record
from hitl.domain.values import same
from hitl.lab.scenarios import notation
from hitl.lab.scenarios.scenario import KEYS, MARKER
from hitl.lab.timeline import Event, Timeline

Written = dict[str, Any]


def as_yaml(timeline: Timeline) -> str:
    """Return the text of a scenario that expects what happened in this thread."""
    writer = _StepWriter()
    for event in timeline.events:
        writer.add(event)
    if timeline.thread.status in ("waiting", "running"):
        writer.groups.append([{"stop": True}])
    steps = [g[0] if len(g) == 1 else {"together": g} for g in writer.groups if g]
    about: Written = {MARKER: timeline.thread.title or "", "agent": timeline.thread.agent}
    if timeline.thread.context:
        about["context"] = timeline.thread.context
    return writer.comment + notation.dump({**about, "steps": steps})


class _StepWriter:
    """Turns a timeline's events into groups of steps. Steps within a group have no order."""

    def __init__(self) -> None:
        self.groups: list[list[Written]] = [[]]
        self.comment = ""
        self._proposals: set[str] = set()
        self._started: set[str] = set()
        self._approved: dict[str, Written] = {}  # by the key of the call that followed
        self._review: list[Written] = []  # the decisions of the last event's review
        self._review_id: str | None = None
        self._gate: str | None = None  # the review of a node, if the group is that
        self._delegating = False

    def add(self, event: Event) -> None:
        if event.record:
            self._decision(event.record)
            return
        if event.kind == "message":
            self._start_group([{"user": event.raw.get("sent") or event.text}])
            if event.raw.get("attached"):
                self.comment = "# The attachments of this conversation are not replayed.\n"
        elif event.turn:
            self._proposals |= {f"{event.turn.key}:{c['id']}" for c in _proposed(event)}
            if not event.turn.subagent:
                self._start_group()
        elif event.kind == "call" and event.name and event.entry:
            self._call(event, event.entry.key)
        elif event.entry and event.entry.role == "decision":
            self._stop()
        self._review, self._review_id = [], None

    def _start_group(self, *closed: list[Written]) -> None:
        self.groups += [*closed, []]
        self._gate, self._delegating = None, False

    def _decision(self, record: Record) -> None:
        # A tool that asks from inside does not run in a replay, so it does not ask.
        if record.kind not in KEYS or record.call_key in self._started:
            return
        gate = None if record.proposal else record.review_id
        if gate != self._gate and record.review_id != self._review_id and not self._delegating:
            self._start_group()
        if record.review_id != self._review_id:
            self._review = []
        self._gate, self._review_id = gate, record.review_id
        step = _decided(record)
        self.groups[-1].append(step)
        self._review.append(step)
        if record.call_key and record.kind == "tool":
            self._approved[record.call_key] = step

    def _call(self, event: Event, key: str) -> None:
        args, state = event.raw.get("args") or {}, event.raw.get("state")
        if event.name == "task" and "subagent_type" in args:
            self._delegating = True
            return
        self._started.add(key)
        # A result under its proposal's key came from no tool, as for a name that none has.
        if key in self._proposals or state in ("started", "released"):
            return
        if (step := self._approved.get(key)) is None:
            if self._gate and not self._delegating:
                self._start_group()
            step = {"call": event.name, "args": args}
            self.groups[-1].append(step)
        step["result" if state == "succeeded" else "error"] = event.text

    def _stop(self) -> None:
        # Stopping at a review is on record as a rejection of all its actions.
        if self._review and all(step.get("decision") == "reject" for step in self._review):
            for step in self._review:
                step.pop("reason", None)
                step["decision"] = "stop"
        else:
            self._start_group([{"stop": True}])


def _proposed(event: Event) -> list[dict[str, Any]]:
    return event.raw.get("tool_calls") or []


def _decided(record: Record) -> Written:
    step: Written = {KEYS[record.kind]: record.name}
    if record.kind == "question":
        step["question"] = record.description
        if record.decision == "respond":
            return {**step, "answer": record.message}
    elif record.kind == "tool":  # a plan or a delivery is prose, which is not compared unasked
        step["args"] = record.args
    step["decision"] = record.decision
    if (edited := record.edited_args) is not None:
        before = record.args
        step["changes"] = {
            k: v for k, v in edited.items() if k not in before or not same(before[k], v)
        }
        if removed := [name for name in before if name not in edited]:
            step["removes"] = removed
    elif record.message:
        step["answer" if record.decision == "respond" else "reason"] = record.message
    return step
