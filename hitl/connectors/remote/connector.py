"""The part of a connector that is the same for every agent on another server."""

from collections.abc import Callable, Sequence
from traceback import format_exception
from typing import Any

import sqlalchemy as sa

from hitl.connectors.langgraph.messages import as_mapping, messages_of
from hitl.connectors.langgraph.running.pauses import within_limits
from hitl.connectors.langgraph.tools.shortening import shorten_text
from hitl.connectors.langgraph.transcript.recorder import Recorder
from hitl.connectors.remote.delivery import Delivery, note_results
from hitl.connectors.remote.server import MOST_BYTES, TOO_MUCH, Server, ServerError
from hitl.db import entries, remote
from hitl.db.reviews import NewReview
from hitl.domain import limits
from hitl.domain.events import Event
from hitl.domain.review import Interrupt, StoredAction, StoredReview
from hitl.runs.connector import Connector, Failure, NotResumed
from hitl.runs.context import RunContext
from hitl.runs.guard.matching import Proposal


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
