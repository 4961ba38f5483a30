"""What a client of the gateway does: it calls a tool, and comes back for the result.

A caller's calls go into its current thread. A reviewed call holds that thread, by the thread's
idempotency key, until its result is sent. The next reviewed call meanwhile starts another.

Nothing tells the desk that a result has arrived. So the key then stays, marked as sent: the same
call gets to hear that it has been answered, once, before it counts as a new one.
"""

import asyncio
import hashlib
import json
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, TypeVar

import sqlalchemy as sa

from hitl.connectors.outside.connector import Request, withdraw
from hitl.connectors.outside.gateway import Gateway, details_of, text_of
from hitl.connectors.outside.servers import Json
from hitl.db import actions, calls, entries, runs, secrets, threads
from hitl.db.columns import now
from hitl.domain.decisions import DECISION_TYPES, Edit, Reject, Respond
from hitl.domain.thread import GATEWAY, Thread
from hitl.domain.values import canonical, title_of
from hitl.errors import AlreadyDecided, DeskError, NotFound, StoreUnavailable
from hitl.forms.masking import SecretMask, with_secrets_marked
from hitl.runs import loop
from hitl.runs.guard.substitutes import MAY_HAVE_RUN, NO_RETRY
from hitl.team.rights import Access, Person

T = TypeVar("T")

_IDLE = timedelta(hours=1)  # after which a caller's next call starts a new thread
_RECENT = timedelta(minutes=10)  # an older result says when it is from
_RETRY_WITHIN = timedelta(minutes=2)  # most clients give up on a lost answer within one
_SENT = "sent:"  # stands before the key of a call whose result has been sent
_ANSWERED = (
    "Nothing new was started: the same call has just been answered, as follows. If you do mean to "
    "do this a second time, make the call once more."
)
_MOST_CHANGES = 1000  # to one thread, since each of its cards reads all of it
_CARRIED = 30  # a new thread repeats the exempt calls among this many entries of the last one


@dataclass(frozen=True)
class Ticket:
    """Names one reviewed call."""

    thread_id: str
    turn_id: str
    is_repeat: bool = False  # whether its result had been sent before the client asked


@dataclass(frozen=True)
class Task:
    """Where a reviewed call stands, for a client that follows it by its turn's id."""

    ticket: Ticket
    status: Literal["working", "completed", "cancelled"]
    created_at: datetime
    updated_at: datetime
    result: Json | None


@dataclass(frozen=True)
class GatewayCaller:
    """The owner of one token, at the gateway. Its methods may be awaited on any event loop."""

    access: Access
    gateway: Gateway
    wake_worker: Callable[[], None]

    async def tools(self) -> list[Json]:
        """Return the tools that are on offer."""
        return await self._on_loop(self.gateway.tools())

    async def call(self, name: str, args: Json) -> Json | Ticket:
        """Return an exempt call's result, or the ticket of the review that the call has joined."""
        key = "mcp:" + hashlib.sha256(canonical([name, args]).encode()).hexdigest()
        if name not in self.gateway.exempt and (
            ticket := await asyncio.to_thread(self._joined, key)
        ):
            return ticket
        return await self._on_loop(self._new_call(name, args, key))

    def result(self, ticket: Ticket) -> Json | None:
        """Return what the client is told of the call, or None while that is not settled."""
        result = self._outcome(ticket)
        if result and ticket.is_repeat:
            said = [{"type": "text", "text": _ANSWERED}, *result["content"]]
            return {**result, "content": said, "isError": True}
        return result

    def note_sent(self, ticket: Ticket) -> None:
        """Note that the result is about to be sent. If sent again, it makes way for a new call."""
        with self.access.database.write(ticket.thread_id) as tx:
            thread = threads.get(tx, ticket.thread_id)
            if thread.turn_id != ticket.turn_id or thread.start_key is None:
                return
            if ticket.is_repeat:
                threads.touch(tx, thread.id, start_key=None)
            elif not thread.start_key.startswith(_SENT):
                threads.touch(tx, thread.id, start_key=_SENT + thread.start_key)

    def task(self, turn_id: str) -> Task:
        """Return where one of this caller's reviewed calls stands, or raise `NotFound`."""
        with self.access.read() as (tx, person):
            run, thread = _own(tx, person, turn_id)
        ticket = Ticket(thread.id, turn_id)
        times = run.queued_at, thread.updated_at
        if (result := self._outcome(ticket)) is None:
            return Task(ticket, "working", *times, None)
        if result == _UNDECIDED:
            return Task(ticket, "cancelled", *times, None)
        return Task(ticket, "completed", *times, result)

    def cancel(self, turn_id: str) -> None:
        """Withdraw a call, unless it is decided. Raises `ThreadBusy` until its review is open."""
        with self.access.read() as (tx, person):
            _run, thread = _own(tx, person, turn_id)
        with suppress(AlreadyDecided), self.access.database.write(thread.id) as tx:
            if (thread := threads.get(tx, thread.id)).turn_id == turn_id:
                withdraw(tx, thread, person.name)
                threads.touch(tx, thread.id, start_key=None)

    def _outcome(self, ticket: Ticket) -> Json | None:
        with self.access.read() as (tx, _person):
            thread = threads.get(tx, ticket.thread_id)
            if thread.turn_id == ticket.turn_id and thread.status in ("running", "waiting"):
                return None
            decided = actions.of_proposal(tx, thread.id, ticket.turn_id)
            call = calls.get(tx, ticket.turn_id)
            asked = runs.get(tx, ticket.turn_id).message
        decision = decided[0].decision if decided else None

        def in_words(text: str) -> Json:
            # A client refuses a success that lacks the data which the tool has promised.
            return {**refusal(text), "isError": asked["returns_data"]}

        if call:
            if call.output:
                result: Json = json.loads(call.output)
            elif call.state == "succeeded":
                result = in_words(f"A reviewer confirmed that this call ran: {call.result}")
            else:
                result = refusal(f"{MAY_HAVE_RUN} {NO_RETRY}")
            notes = []
            if call.ended_at and call.ended_at < now() - _RECENT:
                ended = call.ended_at.isoformat(timespec="minutes")
                notes.append(
                    f"This is the result of the same call from earlier. It ended at {ended}."
                )
            if isinstance(decision, Edit):
                shown = SecretMask(decided[0].action.schema, call.args).shown
                notes.append(f"A reviewer edited this call. It ran with: {json.dumps(shown)}")
            result["content"] += [{"type": "text", "text": note} for note in notes]
            return result
        if isinstance(decision, Respond):
            return in_words(f"Not run. A reviewer answered instead: {decision.message}")
        if isinstance(decision, Reject):
            reason = f"The reason: {decision.message}" if decision.message else NO_RETRY
            return refusal(f"Not run: a reviewer rejected this call. {reason}")
        if decision is None:
            return _UNDECIDED
        return refusal("Not run: its server could not be reached, or the call was stopped.")

    async def _on_loop(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(loop.submit(work, self.gateway.loop_name))

    async def _new_call(self, name: str, args: Json, key: str) -> Json | Ticket:
        if self.gateway.server_of(name) is None:
            await self.gateway.tools()
        if (server := self.gateway.server_of(name)) is None:
            raise NotFound(f"There is no tool “{name}”, or its server cannot be reached.")
        tool = server.tools[name]
        schema = with_secrets_marked(tool["inputSchema"])
        about = tool.get("description") or "", schema, list(DECISION_TYPES)
        request = Request(name, args, *about, GATEWAY, server.name, bool(tool.get("outputSchema")))
        request.check()
        if name not in self.gateway.exempt:
            return await asyncio.to_thread(self._ask, request, key)
        result = await server.call(name, args)
        with suppress(StoreUnavailable):  # it has run, so the client must get the result
            await asyncio.to_thread(self._note_exempt, request, result)
        return result or refusal("The server gave no result. The call may have had its effect.")

    def _joined(self, key: str) -> Ticket | None:
        """Return the ticket of the same call, if it is unanswered or has just been answered."""
        with self.access.read() as (tx, person):
            held = threads.with_key(tx, person.name, key)
            thread = held or threads.with_key(tx, person.name, _SENT + key)
        if thread is None:
            return None
        ticket = Ticket(thread.id, thread.turn_id or "", is_repeat=not held)
        if held or thread.updated_at > now() - _RETRY_WITHIN:
            return ticket
        self.note_sent(ticket)
        return None

    def _ask(self, request: Request, key: str) -> Ticket:
        for _try in range(100):
            if ticket := self._joined(key):
                return ticket
            thread_id = self._current_thread(free=True)
            # The key's unique index lets only one of two equal calls through.
            with suppress(sa.exc.IntegrityError), self.access.write(thread_id) as (tx, person):
                if _is_free(threads.get(tx, thread_id)):
                    threads.touch(tx, thread_id, start_key=key, title=title_of(request.name))
                    ticket = Ticket(thread_id, request.begin_turn(tx, thread_id, person.name))
            if ticket:
                self.wake_worker()
                return ticket
        raise DeskError("Too many calls came at once. Make this one again.")

    def _note_exempt(self, request: Request, result: Json | None) -> None:
        thread_id, mask = self._current_thread(free=False), SecretMask(request.schema, request.args)
        state = "unknown" if result is None else "failed" if result.get("isError") else "succeeded"
        details = {"name": request.name, "args": mask.shown, "state": state, "exempt": True}
        details |= details_of(result) if result else {}
        with self.access.database.write(thread_id, flush=False) as tx:
            secrets.learn(tx, thread_id, mask.texts)
            entries.add(
                tx, thread_id, "tool", text_of(result) if result else MAY_HAVE_RUN, **details
            )
            threads.touch(tx, thread_id)

    def _current_thread(self, *, free: bool) -> str:
        """Return the id of the caller's thread, or of a new one that knows its latest look-ups."""
        by = self.access.by or ""

        def fits(thread: Thread) -> bool:
            return thread.version < _MOST_CHANGES and (_is_free(thread) or not free)

        with self.access.database.read() as tx:
            if (last := threads.last_asked(tx, GATEWAY, by, now() - _IDLE)) and fits(last):
                return last.id
        with self.access.database.write(f"start {by}") as tx:
            if (last := threads.last_asked(tx, GATEWAY, by, now() - _IDLE)) and fits(last):
                return last.id
            thread_id = threads.add(tx, GATEWAY, by, title=GATEWAY)
            threads.begin_turn(tx, thread_id, thread_id, by)
            for one in entries.latest(tx, last.id, _CARRIED) if last else ():
                if one.details.get("exempt"):
                    entries.add(tx, thread_id, "tool", one.event or one.text, **one.details)
            return thread_id


def refusal(text: str) -> Json:
    """Return a tool error."""
    return {"content": [{"type": "text", "text": text}], "isError": True}


_UNDECIDED = refusal("Not run: the call was withdrawn or stopped before anyone decided.")


def _is_free(thread: Thread) -> bool:
    return thread.status == "idle" and (thread.start_key or _SENT).startswith(_SENT)


def _own(tx: sa.Connection, person: Person, turn_id: str) -> tuple[runs.Run, Thread]:
    """Return the run that began this turn, and its thread, if this person made the call."""
    run = runs.find(tx, turn_id) if turn_id.isascii() and turn_id.isprintable() else None
    if run and run.agent == GATEWAY and run.message:
        thread = threads.get(tx, run.thread_id)
        if person.is_named(thread.started_by):
            return run, thread
    raise NotFound("You have no such task.")
