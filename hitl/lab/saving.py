"""Saving a thread's timeline as a scenario."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from pydantic import TypeAdapter

from hitl.desk.timeline import Event, Timeline
from hitl.domain.records import Record
from hitl.domain.values import canonical, same, title_of
from hitl.i18n import _
from hitl.lab import leeway, notation
from hitl.lab.leeway import Leeway
from hitl.lab.scenario import KEYS, MARKER

Written = dict[str, Any]
Replies = Literal["outcome", "exact", "free"]
Argument = tuple[str, str]  # the names of an action and of one of its arguments
_Listed = tuple[Replies, list[tuple[Argument, Leeway | None]], list[str]]
_CHOICES: TypeAdapter[_Listed] = TypeAdapter(_Listed)


@dataclass(frozen=True)
class Choices:
    """What must stay the same. An argument that is not listed gets the suggested leeway."""

    replies: Replies = "outcome"
    arguments: Mapping[Argument, Leeway | None] = field(default_factory=dict)
    writes: Sequence[str] = ()  # unreviewed tools that are no look-ups

    def to_json(self) -> str:
        """Return the choices as they go into an address."""
        return json.dumps([self.replies, list(self.arguments.items()), self.writes])

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Undo `to_json`, or raise `ValueError`."""
        replies, arguments, writes = _CHOICES.validate_json(text)
        return cls(replies, dict(arguments), writes)


def as_yaml(recording: Timeline, choices: Choices | None = None) -> str:
    """Return the text of a scenario that expects what happened in this thread."""
    writer = _StepWriter(recording, choices or Choices())
    writer.end_exchange(is_unfinished=recording.thread.status != "idle")
    return writer.text(recording.thread.title or "")


def suggestions(recording: Timeline) -> tuple[dict[Argument, Leeway | None], list[str]]:
    """Return the leeway to offer for each argument, and the tools that count as look-ups."""
    writer = _StepWriter(recording, Choices())
    return writer.suggested, sorted(writer.lookups)


def from_correction(recording: Timeline, record: Record) -> str:
    """Return a scenario that ends by expecting a reviewer's edit, or forbidding what they rejected.

    Return an empty text if a replay cannot reach that review.
    """
    events = recording.events
    last = max(
        (i for i, e in enumerate(events) if e.record and e.record.review_id == record.review_id),
        default=-1,
    )
    writer = _StepWriter(replace(recording, events=events[: last + 1]), Choices())
    if (step := writer.decided.get(record.id)) is None:
        return ""
    changed = step.get("changes", {})
    for one in writer.review:
        for key in ("changes", "removes", "reason", "answer"):
            one.pop(key, None)
        one["decision"] = "stop"
    key = "args" if "args" in step else "args_include"
    if record.edited_args is None:
        writer.groups[-1] = [one for one in writer.groups[-1] if one is not step]
        rejected = {k: step[k] for k in (key, "may_vary") if k in step}
        if record.kind != "tool":  # without its prose, every plan or report would match
            rejected = {"args": record.args}
        writer.groups.append([{"never": record.name, **rejected}])
    else:
        compared = {*step.get(key, {}), *changed}
        step[key] = {k: v for k, v in record.edited_args.items() if k in compared}
        varying = step.pop("may_vary", {}).items()
        if kept := {
            k: kind for k, kind in varying if k not in changed or kind not in leeway.REWORDED
        }:
            step["may_vary"] = kept
    writer.groups.append([{"stop": True}])
    mark = "✗" if record.edited_args is None else "✎"
    return writer.text(f"{recording.thread.title} ({mark} {_(title_of(record.name))})")


class _StepWriter:
    """Turns a timeline's events into groups of steps. Steps within a group have no order."""

    def __init__(self, recording: Timeline, choices: Choices) -> None:
        self.groups: list[list[Written]] = [[]]
        self.suggested: dict[Argument, Leeway | None] = {}
        self.decided: dict[int, Written] = {}  # by the id of the record
        self.review: list[Written] = []  # the decisions of the last event's review
        self.lookups: set[str] = set()
        self._choices, self._thread = choices, recording.thread
        events = [event for event in recording.events if not event.inside_tool]
        reviewed = [event.record for event in events if event.record]
        self._writes = {*recording.gated, *choices.writes, *(record.name for record in reviewed)}
        # Without a review or a write, the look-ups are all that there is to check.
        self._only_looks_up = all(record.kind == "question" for record in reviewed) and not any(
            event.kind == "call" and event.name in self._writes for event in events
        )
        self._comment = ""
        self._proposals: set[str] = set()
        self._started: set[str] = set()
        self._approved: dict[str, Written] = {}  # by the key of the call that followed
        self._review_id: str | None = None
        self._gate: str | None = None  # the review's id, if the group is a node's review
        self._delegating = False  # whether the group has the steps of subagents
        self._asked = self._seen = ""  # what people wrote, and that with the tools' results
        self._message: Written = {}
        self._sent_on = self._reply = ""
        self._stopped = self._failed = False
        for event in recording.events:
            self._add(event)

    def text(self, title: str) -> str:
        about: Written = {MARKER: title, "agent": self._thread.agent, "lookups": "free"}
        if self._thread.context:
            about["context"] = self._thread.context
        steps = [g[0] if len(g) == 1 else {"together": g} for g in self.groups if g]
        return self._comment + notation.dump({**about, "steps": steps})

    def end_exchange(self, is_unfinished: bool = False) -> None:
        """Write what is expected of the reply to the latest message."""
        if self._stopped or not self._message:
            return
        if self._failed:
            self._start_group([{"stop": True, "may_fail": True}])
        elif is_unfinished:
            self._start_group([{"stop": True}])
        elif self._reply and self._choices.replies != "free":
            key = "reply_contains" if self._choices.replies == "exact" else "reply_like"
            self._start_group([{key: self._reply}])

    def _add(self, event: Event) -> None:
        if event.inside_tool:
            if event.record:
                self._comment = (
                    "# A review from inside a tool is left out: no tool runs in a replay.\n"
                )
            return
        if event.record:
            self._add_decision(event.record)
            return
        if event.kind == "message":
            self._add_message(event)
        elif event.kind == "model":
            self._reply = (
                event.entry.text if event.entry and event.entry.text.strip() else self._reply
            )
            if event.turn:
                proposed = event.raw.get("tool_calls") or []
                self._proposals |= {f"{event.turn.key}:{call['id']}" for call in proposed}
                if not (event.turn.subagent or event.raw.get("hidden") or self._only_looks_up):
                    self._start_group()
        elif event.kind == "call" and event.name and event.entry:
            self._add_call(event, event.entry.key)
        elif event.entry and event.entry.role == "decision":
            self._add_stop()
        self._failed = bool(event.entry and event.entry.role == "error")
        self.review, self._review_id = [], None

    def _add_message(self, event: Event) -> None:
        self.end_exchange()
        self._message = {"user": event.sent or event.raw.get("sent") or event.text}
        if event.files:
            self._message["attachments"] = {k: _attachment(v) for k, v in event.files.items()}
        self._start_group([self._message])
        self._sent_on = event.at.astimezone().date().isoformat()
        self._reply, self._stopped = "", False
        self._asked += f"{event.text}\n"
        self._seen += canonical(self._message)

    def _expect(self, step: Written, name: str, args: dict[str, Any], kind: str) -> None:
        """Give a step its arguments. `kind` is that of its action, or "lookup"."""
        varying = {}
        for key, value in args.items():
            suggested = leeway.suggest(kind, value, self._asked, self._seen)
            if kind == "lookup" and suggested == "wording":
                suggested = None  # the saved answer is no answer to other words
            self.suggested[name, key] = self.suggested.get((name, key)) or suggested
            if chosen := self._choices.arguments.get((name, key), suggested):
                varying[key] = chosen
        step["args_include" if kind == "plan" else "args"] = args
        if varying:
            step["may_vary"] = varying
        if leeway.moves_with_time(varying.values()):
            self._message["sent_on"] = self._sent_on

    def _start_group(self, *closed: list[Written]) -> None:
        self.groups += [*closed, []]
        self._gate, self._delegating = None, False

    def _add_decision(self, record: Record) -> None:
        # A tool that asks from inside does not run in a replay, so it does not ask.
        if record.kind not in KEYS or record.call_key in self._started:
            return
        gate = None if record.proposal else record.review_id
        if gate != self._gate and record.review_id != self._review_id and not self._delegating:
            self._start_group()
        if record.review_id != self._review_id:
            self.review = []
        self._gate, self._review_id = gate, record.review_id
        step = self.decided[record.id] = {KEYS[record.kind]: record.name}
        if record.kind != "question":
            self._expect(step, record.name, record.args, record.kind)
        step |= _decided(record)
        self._asked += f"{record.message or ''}\n"
        self.groups[-1].append(step)
        self.review.append(step)
        if record.call_key and record.kind == "tool":
            self._approved[record.call_key] = step

    def _add_call(self, event: Event, key: str) -> None:
        args, state = event.raw.get("args") or {}, event.raw.get("state")
        if event.name == "task" and "subagent_type" in args:
            self._delegating = True
            return
        self._started.add(key)
        # A result under its proposal's key came from no tool, as for a name that none has.
        if key in self._proposals or state in ("started", "released", "not_run"):
            return
        if (step := self._approved.get(key)) is None:
            if self._gate and not self._delegating:
                self._start_group()
            step = {"call": event.name}
            delivers = any(one.get("delivery") == event.name for one in self.decided.values())
            self.lookups |= {event.name} - self._writes
            is_free = event.name in self.lookups and not self._only_looks_up
            kind = "delivery" if delivers else "lookup" if is_free else "tool"
            self._expect(step, event.name, args, kind)
            if not is_free:
                step["required"] = True
            self.groups[-1].append(step)
        step["result" if state == "succeeded" else "error"] = event.text
        if event.output:
            step["output"] = event.output
        self._seen += event.text

    def _add_stop(self) -> None:
        self._stopped = True
        # Stopping at a review is on record as a rejection of all its actions.
        if self.review and all(step.get("decision") == "reject" for step in self.review):
            for step in self.review:
                step.pop("reason", None)
                step["decision"] = "stop"
        else:
            self._start_group([{"stop": True}])


def _attachment(data: bytes) -> str | dict[str, str]:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": base64.encodebytes(data).decode()}


def _decided(record: Record) -> Written:
    step: Written = {}
    if record.kind == "question":
        step["question"] = record.description
        if record.decision == "respond":
            return {**step, "answer": record.message}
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
