"""What asking over HTTP and the MCP gateway share: a turn whose only step is one review."""

from dataclasses import dataclass
from traceback import format_exception
from typing import Any

import sqlalchemy as sa

from hitl.db import actions, reviews, runs, threads
from hitl.db.reviews import NewReview
from hitl.domain import events, limits
from hitl.domain.events import Event
from hitl.domain.review import Interrupt, StoredAction
from hitl.domain.thread import Thread
from hitl.domain.values import Schema, is_json
from hitl.errors import DeskError, ThreadBusy
from hitl.reviews.validation import already_decided
from hitl.runs.connector import Connector, Failure
from hitl.runs.watching import withdraw_open


@dataclass(frozen=True)
class Request:
    """What a program wants to do. It is stored as the message of the turn's first run."""

    name: str
    args: dict[str, Any]
    description: str
    schema: Schema | None
    allowed: list[str]
    label: str  # stands for the agent's name in rules, the Inbox and the trail
    server: str = ""  # the MCP server that has the tool
    returns_data: bool = False  # whether that tool has a schema for its results

    def check(self) -> None:
        """Raise `DeskError` if a card could not show the request whole."""
        for part in ("args", "description", "schema"):
            if too := limits.excess(getattr(self, part)):
                raise DeskError(f"“{part}” is {events.show(too)}.")
        if not is_json(vars(self)):
            raise DeskError("The request holds a value that is not JSON.")

    def begin_turn(self, tx: sa.Connection, thread_id: str, by: str) -> str:
        """Queue the run that opens the review, and return the turn's id."""
        run = runs.enqueue(tx, threads.get(tx, thread_id), message=vars(self))
        threads.begin_turn(tx, thread_id, run.id, by)
        return run.id


def withdraw(tx: sa.Connection, thread: Thread, by: str) -> None:
    """Take back the request of the thread's present turn, or raise if its review is not open."""
    for one in actions.of_turn(tx, thread.id):
        raise already_decided(reviews.get(tx, one.review_id))
    if thread.status == "running":
        raise ThreadBusy("The request is still being checked. Try again in a moment.")
    for review in reviews.waiting(tx, thread.id):
        withdraw_open(tx, review, by, Event("no_longer_wanted", name=by))
        threads.touch(tx, thread.id, status="idle")


class OutsideConnector(Connector):
    """Opens the review of a request. A subclass says what a decision leads to."""

    request: Request

    async def start_turn(self) -> None:
        self.request = Request(**self.context.run.message)
        self.label = self.request.label

    async def open_interrupts(self) -> NewReview | None:
        if self.context.run.review_id:
            return None
        asked, turn = self.request, self.context.run.id
        shown = asked.name, asked.description, asked.args, asked.schema, asked.allowed
        action = StoredAction("tool", *shown, proposal=turn)
        return NewReview([action], [Interrupt(turn, "outside", 1, None)])

    def explain_failure(self, error: BaseException) -> Failure:
        trace = "".join(format_exception(error))
        return Failure(Event("request_failed"), type(error).__name__, trace)
