"""Approvals that a program asks for, claims once and reports on. It makes the call itself.

Each has a thread of its own, whose id is the approval's id and the key of its call in the journal.
"""

import json
from collections.abc import Callable, Container
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

import sqlalchemy as sa
from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages

from hitl.connectors.langgraph.tools.shortening import shorten_text
from hitl.connectors.outside.connector import OutsideConnector, Request, withdraw
from hitl.db import actions, calls, entries, records, runs, secrets, threads
from hitl.db.columns import now
from hitl.db.database import Database
from hitl.db.reviews import Origin
from hitl.domain import limits
from hitl.domain.decisions import DecisionDict
from hitl.domain.events import Event
from hitl.domain.records import Filter
from hitl.domain.review import StoredAction, StoredReview
from hitl.domain.thread import PROGRAM, Thread
from hitl.domain.values import is_json, same, title_of
from hitl.errors import Conflict, DeskError, NotFound
from hitl.forms.masking import SecretMask
from hitl.runs.connector import Connector, RunContext, ServedAgent
from hitl.team import rights
from hitl.team.notices import posting
from hitl.team.rights import Access, Person

# After this long without a report, a claimed approval's outcome is unknown.
REPORT_WITHIN = timedelta(minutes=10)


class Program(ServedAgent):
    """Stands for every program that asks."""

    def __init__(self) -> None:
        super().__init__(PROGRAM, {})

    def connector(self, context: RunContext) -> Connector:
        return _Connector(context)


class _Connector(OutsideConnector):
    keeps_approvals = True

    async def uncertain_calls(self) -> list[StoredAction]:
        return []

    async def resume(self, review: StoredReview, origin: Origin) -> None:
        """Do nothing: the program fetches the decision."""


@dataclass(frozen=True)
class Approval:
    """Where a request stands. `decision` and `by` are set once it is decided."""

    id: str
    state: Literal["waiting", "decided", "withdrawn"]
    decision: DecisionDict | None = None
    by: str | None = None


@dataclass(frozen=True)
class Asker:
    """One program's owner, asking. Each method commits one transaction, or changes nothing."""

    access: Access
    served: Container[str]  # the names of the desk's own agents
    wake_worker: Callable[[], None]

    def ask(self, request: Request, conversation: list[Any], key: str | None) -> str:
        """Queue the request's review, and return its id. The same key gives the same id."""
        request.check()
        if request.label != PROGRAM and request.label in self.served:
            raise DeskError(f"“{request.label}” is an agent of this desk. Choose another label.")
        messages = _messages(conversation)
        with self.access.write(f"start {key or self.access.by}") as (tx, person):
            person.must_have("requester")
            if key and (earlier := threads.with_key(tx, person.name, key)):
                if earlier.agent != PROGRAM or not same(
                    _first_run(tx, earlier).message, vars(request)
                ):
                    raise DeskError("That key has been used for another request.")
                return earlier.id
            thread_id = threads.add(tx, PROGRAM, person.name, title=title_of(request.name), key=key)
            secrets.learn(tx, thread_id, SecretMask(request.schema, request.args).texts)
            _write_conversation(tx, thread_id, person.name, messages)
            request.begin_turn(tx, thread_id, person.name)
        self.wake_worker()
        return thread_id

    def read(self, approval_id: str) -> Approval:
        """Return where the request stands."""
        with self.access.read() as (tx, person):
            thread = _own(tx, person, approval_id)
            for one in actions.of_turn(tx, thread.id):
                return Approval(thread.id, "decided", one.decision.to_dict(), str(one.decider.by))
            is_open = thread.status in ("running", "waiting")
            return Approval(thread.id, "waiting" if is_open else "withdrawn")

    def withdraw(self, approval_id: str) -> None:
        """Take back a request that waits."""
        with self.access.write(approval_id) as (tx, person):
            withdraw(tx, _own(tx, person, approval_id), person.name)

    def claim(self, approval_id: str) -> dict[str, Any]:
        """Use the approval up, and return the arguments that may run."""
        with self.access.write(approval_id) as (tx, person):
            thread = _own(tx, person, approval_id)
            if calls.get(tx, thread.id):
                raise Conflict("This approval has been claimed already. Do not run it again.")
            match actions.of_turn(tx, thread.id):
                case [one] if one.state == "unused" and (args := one.approved) is not None:
                    name, proposal = one.action.name, one.action.proposal
                    attempt = calls.Attempt(thread.id, PROGRAM, proposal, name, args, False, False)
                    shown = SecretMask(one.action.schema, args).shown
                    # Under the run that has ended, since one that ends gives up on its open calls.
                    calls.start(tx, _first_run(tx, thread), attempt, [one], shown, None)
                    return args
            raise Conflict("This request has no approval, so it may not run.")

    def report(
        self, approval_id: str, outcome: Literal["succeeded", "failed"], result: Any
    ) -> None:
        """Record what came of a claimed approval. Repeating a report changes nothing."""
        if not is_json(result):
            raise DeskError("The result holds a value that is not JSON.")
        text = result if isinstance(result, str | None) else json.dumps(result, ensure_ascii=False)
        if text and len(text) > limits.RESULT_CHARACTERS:
            text = shorten_text(text)
        with self.access.write(approval_id) as (tx, person):
            call = calls.get(tx, _own(tx, person, approval_id).id)
            if call is None:
                raise Conflict("This request has not been claimed, so it has no outcome.")
            if call.state in ("started", "unknown"):
                calls.end(tx, call, outcome, text)
                posting.post_failures(tx, call.thread_id, run_failed=False)
            elif (call.state, call.result) != (outcome, text):
                raise Conflict("Another outcome has been reported already.")


def give_up_on_reports(database: Database) -> None:
    """Mark as unknown each approval that was claimed long ago, and never reported on."""
    before = now() - REPORT_WITHIN
    with database.read() as tx:
        running = list(records.stream(tx, Filter(outcome="started", until=before)))
    for thread_id in (one.thread_id for one in running if one.call_key == one.thread_id):
        with database.write(thread_id) as tx:
            call = calls.get(tx, thread_id)
            if call and call.state == "started" and call.started_at < before:
                calls.end(tx, call, "unknown", Event("never_reported"))
                posting.post_failures(tx, thread_id, run_failed=False)


def _own(tx: sa.Connection, person: Person, approval_id: str) -> Thread:
    """Return the approval's thread if this person asked, even on a desk with no accounts."""
    thread = rights.own(tx, person, approval_id)
    if thread.agent != PROGRAM or not person.is_named(thread.started_by):
        raise NotFound("You have asked for no such approval.")
    return thread


def _first_run(tx: sa.Connection, thread: Thread) -> runs.Run:
    return runs.get(tx, thread.turn_id or "")


def _messages(conversation: list[Any]) -> list[BaseMessage]:
    if too := limits.excess(conversation):
        raise DeskError(f"“conversation” is {too}.")
    messages = []
    for position, given in enumerate(conversation):
        try:
            messages += convert_to_messages([given])
        except (ValueError, TypeError, KeyError, AttributeError, NotImplementedError):
            raise DeskError(
                f"conversation.{position} is not a chat message in OpenAI's or LangChain's form."
            ) from None
    return messages


def _write_conversation(
    tx: sa.Connection, thread_id: str, by: str, messages: list[BaseMessage]
) -> None:
    """Write the messages and the finished calls. The program's instructions are left out."""
    made: dict[str, Any] = {}
    for position, message in enumerate(messages):
        made |= {call["id"]: call for call in getattr(message, "tool_calls", [])}
        if isinstance(message, ToolMessage):
            call = made.get(message.tool_call_id, {"name": message.name, "args": {}})
            if not call["name"]:
                raise DeskError(f"conversation.{position} is the result of no earlier call.")
            state = "failed" if message.status == "error" else "succeeded"
            details = {"name": call["name"], "args": call["args"], "state": state}
            entries.add(tx, thread_id, "tool", str(message.text), **details)
        elif message.type == "human":
            entries.add(tx, thread_id, "user", str(message.text), by=by)
        elif message.type == "ai" and message.text:
            entries.add(tx, thread_id, "assistant", str(message.text))
