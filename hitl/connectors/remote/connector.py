"""The part of a connector that is the same for every agent on another server.

An approved call enters the journal as started before its decision is sent, and ends only with a
result that the server reports. So it has the same states, and the same question after a crash, as a
call in this process.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from traceback import format_exception
from typing import Any

import sqlalchemy as sa
from langchain_core.messages import BaseMessage

from hitl.connectors.langgraph.messages import answered_calls, as_mapping, messages_of
from hitl.connectors.langgraph.running.pauses import within_limits
from hitl.connectors.langgraph.tools.shortening import shorten_text
from hitl.connectors.langgraph.transcript import content
from hitl.connectors.langgraph.transcript.recorder import Recorder
from hitl.connectors.remote.server import MOST_BYTES, TOO_MUCH, Server, ServerError
from hitl.db import actions, calls, entries, remote, reviews, runs
from hitl.db.actions import DecidedAction
from hitl.db.calls import Attempt, Call
from hitl.db.reviews import NewReview
from hitl.domain import limits
from hitl.domain.events import Event
from hitl.domain.review import Interrupt, StoredAction, StoredReview
from hitl.domain.values import Schema
from hitl.forms.masking import SecretMask
from hitl.runs.connector import Connector, Failure, NotResumed, RunContext
from hitl.runs.guard import substitutes
from hitl.runs.guard.matching import Proposal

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


class RemoteConnector(Connector):
    """Saves what later runs must know, journals the sending of decisions, and explains failures.

    `saved` holds the thread's saved values. Its key `answered` names the last review of uncertain
    actions that was acted on, so that one **Run it again** leads to one request. `broke_off` names
    the last run in which the agent stopped short, at a point that the desk cannot know.
    """

    def __init__(
        self, context: RunContext, server: Server, address: str, recorder: Recorder
    ) -> None:
        super().__init__(context)
        self.server = server
        self.recorder = recorder
        self.thread_id = context.thread.id
        self.saved: dict[str, Any] = {}
        self.marks_failures = True  # whether a result tells that its call worked
        self._kept = 0
        self._address = address
        self._may_have_arrived = context.run.resumed
        self._has_arrived = False
        self._replaced: dict[str, Any] = {}  # the saved values that `begin` replaced

    async def uncertain_calls(self) -> list[StoredAction]:
        return []  # `resume` asks, once it has learned all that the server can tell

    def explain_failure(self, error: BaseException) -> Failure:
        if isinstance(error, ServerError):
            trace = str(error)
        else:  # the transcript's code met a value that no such server should send
            trace = self.server.without_keys("".join(format_exception(error)))
            error = self.server.error("server_nonsense", error)
        code = "decision_in_doubt" if self._may_have_arrived else "decision_kept"
        if not self.context.run.review_id or self._has_arrived:
            may_repeat = self.saved.get("broke_off") == self.context.run.id
            code = "try_again_may_repeat" if may_repeat else "try_again"
        sentence = Event(code, sentence=error.sentence)
        return Failure(sentence, error.detail, trace, self.context.live_reply.text)

    async def load(self) -> None:
        """Read what earlier runs and attempts saved."""
        self.saved = await self.context.read(lambda tx: remote.load(tx, self.thread_id))

    async def save(self, *changes: Callable[[sa.Connection], object], **values: Any) -> None:
        """Save these values and make these changes, in one transaction that is flushed."""
        saved = self.saved = {**self.saved, **values}

        def write(tx: sa.Connection) -> None:
            remote.save(tx, self.thread_id, self._address, saved)
            for change in changes:
                change(tx)

        await self.context.write(write, flush=True)

    async def begin(self, delivery: Delivery, question: StoredReview | None, **values: Any) -> None:
        """Journal that the decisions are about to be sent, and mark `question` as acted on."""
        self._replaced = {key: self.saved.get(key) for key in ("answered", *values)}
        await self.save(delivery.begin, answered=question and question.id, **values)
        self._may_have_arrived = True

    async def undo(self, delivery: Delivery) -> None:
        """Take back `begin`, since the server surely did nothing."""
        await self.save(delivery.undo, **self._replaced)
        self._may_have_arrived = delivery.is_repeat

    async def forget(self, delivery: Delivery) -> None:
        """Take back what earlier attempts journaled, since the server never got any of it."""
        delivery.is_repeat = self._may_have_arrived = False
        await self.save(delivery.undo)

    async def note_broken_off(
        self, *changes: Callable[[sa.Connection], object], **values: Any
    ) -> None:
        """Save that the agent stopped short, so that Try again may repeat an unreviewed call."""
        await self.save(*changes, broke_off=self.context.run.id, **values)

    def note_arrived(self) -> None:
        """Note that the agent has the decisions, so that a failure casts no doubt on that."""
        self._has_arrived = True

    async def pending_answer(self, delivery: Delivery) -> StoredReview | None:
        """Return a person's decisions about an uncertain delivery, unless they were acted on."""
        question = await self.context.read(delivery.last_question)
        return question if question and question.id != self.saved.get("answered") else None

    async def give_up(self, delivery: Delivery) -> NotResumed:
        """End the turn without knowing what came of the decisions."""
        ended = Event("turn_given_up")
        await self.save(
            delivery.give_up, lambda tx: entries.add(tx, self.thread_id, "error", ended)
        )
        return NotResumed()

    async def note_results(self, state: Any) -> None:
        """End the approved calls whose results are in this state."""
        if any(message.type == "tool" for message in messages_of(state)):
            await self.context.write(self.results_in(state))

    def results_in(self, state: Any) -> Callable[[sa.Connection], None]:
        """Return the change that `note_results` makes, to be part of another transaction."""
        run, said = self.context.run, messages_of(state)
        return lambda tx: note_results(tx, run, said, marks_failures=self.marks_failures)

    def count_kept(self, characters: int) -> None:
        """Count streamed text that stays in memory, and raise once it passes the limit."""
        self._kept += characters
        if self._kept > MOST_BYTES:
            raise ServerError(TOO_MUCH)


def shortened(content: Any) -> Any:
    """Return a tool's result, which is text or a list of parts, within the limit on results."""
    parts = content if isinstance(content, list) else [content]
    texts = [part if isinstance(part, str) else as_mapping(part).get("text") for part in parts]
    text = "\n".join(one for one in texts if isinstance(one, str))
    return shorten_text(text) if len(text) > limits.RESULT_CHARACTERS else content


def new_review(
    asked: Sequence[tuple[Interrupt, list[StoredAction]]],
    proposals: Sequence[Proposal],
    pause: str | None = None,
) -> NewReview:
    """Return the review of these interrupts. `proposals` are the calls that have no result yet."""
    actions = [action for _, own in asked for action in own]
    tied = {action.proposal for action in actions} - {None}
    others = [proposal.name for proposal in proposals if tied and proposal.key not in tied]
    shown = [within_limits(action, len(actions)) for action in actions]
    interrupts = [interrupt for interrupt, _ in asked]
    return NewReview(shown, interrupts, others, build=pause)
