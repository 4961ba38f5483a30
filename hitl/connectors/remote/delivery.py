"""The journal of one review's decisions on their way to another server.

An approved call enters the journal as started before its decision is sent, and ends only with a
result that the server reports. So it has the same states, and the same question after a crash, as a
call in this process.
"""

import re
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from langchain_core.messages import BaseMessage

from hitl.connectors.langgraph.messages import answered_calls
from hitl.connectors.langgraph.transcript import content
from hitl.db import actions, calls, entries, reviews, runs
from hitl.db.actions import DecidedAction
from hitl.db.calls import Attempt, Call
from hitl.domain.decisions import Approve
from hitl.domain.events import Event
from hitl.domain.review import StoredAction, StoredReview
from hitl.domain.values import Schema
from hitl.forms.masking import SecretMask
from hitl.runs.guard import substitutes

NOT_REPORTED = Event("not_reported")
_EDIT_NOTE = re.compile(
    r"\A.* Executed instead: \S+ with arguments \{.*\}\.(\n\nTool response:\n?|\Z)"
)


class Delivery:
    """The decisions that one run takes to its agent. Each method is part of a transaction."""

    def __init__(self, run: runs.Run, review: StoredReview) -> None:
        self.run = run
        self.review = review
        # Answers and plans have no call, so their records follow the delivery itself.
        self._key = f"delivery:{review.id}"
        self._started: list[Call] = []
        self.is_repeat = run.resumed

    def key_at(self, position: int) -> str:
        """Return the journal's key for the call of the review's action at this position."""
        return f"{self._key}:{position}"

    def call_at(self, tx: sa.Connection, position: int) -> Call | None:
        """Return the call of the review's action at this position, if its approval was sent."""
        return calls.get(tx, self.key_at(position))

    def begin(self, tx: sa.Connection) -> None:
        """Note that the server may get the decisions from now on. Flush this before sending."""
        runs.change(tx, self.run.id, resumed=True)
        for one in actions.of_review(tx, self.review.id):
            call = self.call_at(tx, one.position)
            if one.goes_on and one.action.kind in ("question", "plan"):
                actions.note_outcome(tx, one, "started", call_key=self._key)
            elif one.goes_on and (call is None or call.state == "released"):
                self._started.append(self._start(tx, one))

    def undo(self, tx: sa.Connection) -> None:
        """Undo `begin`, because the server is known not to have received the decisions."""
        if self.is_repeat:  # it may have got them the time before
            for call in self._started:
                calls.end(tx, call, "unknown", NOT_REPORTED)
                calls.end(tx, call, "released")
            return
        runs.change(tx, self.run.id, resumed=False)
        for one in actions.of_review(tx, self.review.id):
            if one.call_key:
                calls.forget(tx, self.run.thread_id, one.call_key)
                actions.take_back(tx, one, "not_run", Event("not_delivered"))

    def confirm(self, tx: sa.Connection) -> None:
        """Note that the agent took the decisions, and has paused again or finished."""
        for one in actions.of_call(tx, self._key):
            actions.note_outcome(tx, one, "succeeded")
        for position, action in enumerate(self.review.actions):
            # A step without calls leaves no result. The server's word that it went on is all.
            is_step = action.description_event == Event("breakpoint") and not action.proposal
            if is_step and (call := self.call_at(tx, position)):
                calls.end(tx, call, "succeeded", Event("step_done"))
        self.end_calls(tx, NOT_REPORTED)

    def give_up(self, tx: sa.Connection, reason: Event = NOT_REPORTED) -> None:
        """Note that nobody will learn what came of the decisions."""
        for one in actions.of_call(tx, self._key):
            actions.note_outcome(tx, one, "unknown", reason)
        self.end_calls(tx, reason)

    def end_calls(self, tx: sa.Connection, reason: Event) -> None:
        """Mark the calls that have no result as unknown."""
        for call in calls.of_run(tx, self.run.id, "started", "released"):
            calls.end(tx, call, "unknown", reason)

    def calls_in_doubt(self, tx: sa.Connection, can_repeat: bool = True) -> list[StoredAction]:
        """Return an `uncertain` action for each call that was sent and has no result."""
        self.end_calls(tx, NOT_REPORTED)
        allowed = ["approve", "respond", "reject"] if can_repeat else ["respond", "reject"]
        found = [(action, self.call_at(tx, i)) for i, action in enumerate(self.review.actions)]
        return [
            _uncertain(call.key, call.name, call.args, action.schema, allowed)
            for action, call in found
            if call and call.state == "unknown" and not _was_only_reported(tx, call)
        ]

    def decisions_in_doubt(self, positions: list[int]) -> StoredAction:
        """Return one action that asks whether to send these decisions again. None runs a call."""
        asked = [self.review.actions[position] for position in positions]
        named = [a.description if a.kind == "question" else a.title for a in asked]
        about = {"about": ", ".join(named)}
        return _uncertain(self._key, "send_decision", about, None, ["approve", "reject"])

    def is_given_up(self, question: StoredReview) -> bool:
        """Return whether a person chose not to send the `decisions_in_doubt` again."""
        pairs = zip(question.actions, question.decisions, strict=True)
        return any(a.running_call == self._key and d.type == "reject" for a, d in pairs)

    def last_question(self, tx: sa.Connection) -> StoredReview | None:
        """Return the desk's latest question about this delivery, which a person has decided."""
        latest = reviews.latest(tx, self.run.thread_id)[0]
        is_own = not latest.interrupts and reviews.origin(tx, latest.id).run_id == self.run.id
        return latest if is_own else None

    def _start(self, tx: sa.Connection, decided: DecidedAction) -> Call:
        action, args, key = decided.action, decided.approved or {}, self.key_at(decided.position)
        attempt = Attempt(key, "", action.proposal, action.name, args, False, False)
        shown = SecretMask(action.schema, args).shown
        return calls.start(tx, self.run, attempt, [decided], shown, None)


def repeats_all(question: StoredReview) -> bool:
    """Return whether a person chose to run everything in this question again."""
    return all(isinstance(decision, Approve) for decision in question.decisions)


def note_results(
    tx: sa.Connection, run: runs.Run, messages: list[BaseMessage], *, marks_failures: bool
) -> None:
    """End each open call whose result is among these messages.

    `marks_failures` says that the agent flags failed calls. Otherwise an outcome stays unknown.
    """
    waiting = [
        call
        for call in calls.of_thread(tx, run.thread_id)
        if _awaits_result(tx, call)
        # An agent may stream a result first, and mark it as a failure only when its run ends.
        or (call.state == "succeeded" and call.run_id == run.id and call.proposal)
        if not _was_declined_later(tx, call)
    ]
    by_proposal = {call.proposal: call for call in waiting}
    for position, proposal in answered_calls(messages, 0).items() if waiting else ():
        is_own = (messages[position].id or "").endswith(":closed")
        if not is_own and (call := by_proposal.pop(proposal.key, None)):
            result = content.of_message(messages[position])
            text = result.event or own_result(result.text)
            if call.state == "succeeded" and not (result.failed and call.result == str(text)):
                continue
            if result.failed or marks_failures:
                state: calls.State = "failed" if result.failed else "succeeded"
                calls.end(tx, call, state, text, **result.details)
            else:
                calls.end(tx, call, "unknown", Event("only_reported", result=text))


def own_result(text: str) -> str:
    """Return a tool's result without the note that LangChain adds for the model after an edit."""
    return _EDIT_NOTE.sub("", text)


def _ending(tx: sa.Connection, call: Call) -> Event | None:
    """Return the event that the desk stored in place of the call's result, if there is one."""
    entry = entries.find(tx, call.thread_id, call.key)
    return entry.event if entry else None


def _awaits_result(tx: sa.Connection, call: Call) -> bool:
    """Return whether the call's result may still come, and no person has given up on it."""
    if call.state not in ("started", "unknown"):
        return False
    return call.result is None or _ending(tx, call) in (NOT_REPORTED, substitutes.MAY_HAVE_RUN)


def _was_only_reported(tx: sa.Connection, call: Call) -> bool:
    ending = _ending(tx, call)
    return ending is not None and ending.code == "only_reported"


def _was_declined_later(tx: sa.Connection, call: Call) -> bool:
    """Return whether a second review stopped the call. Its result is then that person's answer."""
    decided = actions.of_proposal(tx, call.thread_id, call.proposal) if call.proposal else []
    return any(one.action.kind == "tool" and not one.goes_on for one in decided[-1:])


def _uncertain(
    key: str, name: str, args: dict[str, Any], schema: Schema | None, allowed: list[str]
) -> StoredAction:
    doubt = Event("uncertain_delivery")
    action = StoredAction("uncertain", name, str(doubt), args, schema, allowed)
    return replace(action, running_call=key, description_event=doubt)
