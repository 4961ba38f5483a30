"""The guard: a call starts at most once, only as it was decided, and in the order of its card.

`matching` finds the decision that a call answers to. The journal answers a replayed call, which is
one with the same task, caller, tool, arguments and occurrence.
"""

import hashlib
import logging
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import sqlalchemy as sa

from hitl.db import actions, calls, entries, runs, secrets
from hitl.db.actions import DecidedAction
from hitl.db.calls import Attempt, Call
from hitl.db.database import Database
from hitl.domain.events import Event
from hitl.domain.review import ADDED_REVIEW
from hitl.domain.values import canonical, title_of
from hitl.errors import StoreUnavailable
from hitl.forms.masking import SecretMask
from hitl.runs.guard import matching, substitutes
from hitl.runs.guard.matching import Match, Request
from hitl.runs.guard.order import CallOrder
from hitl.runs.guard.substitutes import SubstituteResult

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5


class RunOver(Exception):
    """No call may start or be journaled any longer: the run was stopped, lost or suspended."""


@dataclass(eq=False)
class Arrival:
    """A call from the moment that it reaches the guard until it returns."""

    request: Request
    key: str  # the same whenever the graph comes back to this call
    occurrence: int
    scope: str  # that of a review which the desk adds for it; the same in a branch of the thread
    is_retry: bool  # an earlier attempt of its task has made the same call in this pass
    since: float = field(default_factory=time.monotonic)
    match: Match | None = None
    call: Call | None = None  # once it has started

    @property
    def names(self) -> list[str]:
        """The names under which other calls may wait for this one."""
        proposal = self.match and self.match.may_start and self.match.proposal
        return [self.key, *([proposal] if proposal else [])]


@dataclass(frozen=True)
class Wait:
    """The call must ask again once `change` is done, or after `order.ARRIVAL_SECONDS`."""

    change: Future[None]


@dataclass(frozen=True)
class Postpone:
    """The call cannot start in this pass over the graph, which must pause and come back to it."""

    behind: str | None = None  # the name of the paused call that it waits for


@dataclass(frozen=True)
class AskFirst:
    """The call needs a review that the agent does not ask for, so the desk must pause it."""


@dataclass(frozen=True)
class StartedCall:
    """Permission to run one tool call. Its start is in the journal."""

    guard: "ToolGuard"
    call: Call
    callers: tuple[Call, ...]
    edited: dict[str, Any] | None  # the arguments to run with, if the graph has not applied an edit


Admission = StartedCall | SubstituteResult | Wait | Postpone | AskFirst

running: ContextVar[StartedCall | None] = ContextVar("hitl_running", default=None)


class ToolGuard:
    """Admits or refuses every tool call of one attempt at a run."""

    def __init__(self, database: Database, run: runs.Run, in_order: bool) -> None:
        self.database = database
        self.run = run
        self.decisions: list[DecidedAction] = []
        self.present: list[Arrival] = []
        self.scopes: set[str] = set()  # those of all calls that have arrived
        self.journaled: set[str] = set()  # the model's calls that have started
        self.refused: set[str] = set()  # the tools of which a call was not what was decided
        self.order = CallOrder(())
        self._state: Literal["open", "draining", "closed"] = "open"
        self._in_order = in_order
        self._lock = threading.Lock()
        self.begin_pass()

    @property
    def takes_calls(self) -> bool:
        """Whether new calls may still start."""
        return self._state == "open"

    def refuse_new_calls(self) -> None:
        """Let no more calls start. Those that are running still have their results journaled."""
        if self._state == "open":
            self._state = "draining"
        self.order.wake()

    def close(self) -> None:
        """Note that nobody waits any longer for the calls that are running."""
        self._state = "closed"
        self.order.wake()

    def load_decisions(self, tx: sa.Connection) -> None:
        """Read the decisions of this turn. No others can be made while the run lasts."""
        self.decisions = actions.with_interrupts(tx, actions.of_turn(tx, self.run.thread_id))

    def decisions_on(self, tool: str) -> list[DecidedAction]:
        """Return the turn's decisions on calls of this tool, oldest first."""
        return [one for one in self.decisions if one.action.name == tool and is_on_a_call(one)]

    def begin_pass(self, only: Collection[str] | None = None) -> None:
        """Begin a pass over the graph. With `only`, no calls but those paused ones are entered."""
        self._only = only
        self._seen: Counter[tuple[Any, ...]] = Counter()
        self._claims: dict[object, str] = {}  # by proposal or approval, the key of its call
        self.order = CallOrder(self.order.ended)

    @contextmanager
    def arrival(self, request: Request) -> Iterator[Arrival]:
        """Name a call, and count it as present until the block ends."""
        caller = request.caller.key if request.caller else None
        # An id that is not in the state may be another one when the task runs again.
        is_saved = any(proposal.id == request.call_id for proposal in request.proposals)
        call_id = request.call_id if is_saved else None
        base = (request.task, caller, request.name, call_id, canonical(request.args))
        with self._lock:
            # Code may make the same call twice on purpose. A retried task counts from 0 again.
            occurrence = self._seen[*base, request.task_attempt]
            self._seen[*base, request.task_attempt] += 1
            key, scope = _key(self.run.thread_id, *base, occurrence), _key(*base, occurrence)
            is_retry = any(self._seen[*base, n] > occurrence for n in range(request.task_attempt))
            arrival = Arrival(request, key, occurrence, ADDED_REVIEW + scope, is_retry)
            self.present.append(arrival)
            self.scopes.add(arrival.scope)
        order = self.order
        try:
            yield arrival
        finally:
            with self._lock:
                self.present.remove(arrival)
                if arrival.call:  # if it is still coming, it was cancelled
                    order.note([n for n in arrival.names if order.state(n) == "coming"], "ended")
                elif order.state(arrival.key) == "coming" and not self._is_running(arrival):
                    order.forget(arrival.names)
                    self._claims = {k: v for k, v in self._claims.items() if v != arrival.key}

    def admit(self, arrival: Arrival, *, can_wait: bool = True) -> Admission:
        """Journal that the call starts, or say what happens in place of that."""
        try:
            with self.database.write(self.run.thread_id) as tx:
                run = runs.if_claimed(tx, self.run)
                # What a running tool calls in its own body is part of letting it finish.
                finishes = self._state == "draining" and arrival.request.caller is not None
                if run is None or run.stopped_by or not (self.takes_calls or finishes):
                    raise RunOver
                verdict = self._judge(tx, arrival, can_wait)
        except StoreUnavailable as error:
            self.refuse_new_calls()  # what this attempt remembers may be ahead of the journal
            raise RunOver from error
        if isinstance(verdict, SubstituteResult) and not self._is_running(arrival):
            self.order.note(arrival.names, "ended")
        elif isinstance(verdict, Postpone | AskFirst):
            self.order.note(arrival.names, "paused")
        return verdict

    def end(self, arrival: Arrival, state: calls.State, *outcome: Any, **details: Any) -> None:
        """Journal how a call ended. Its result is kept nowhere else, so retry until it is saved."""
        call = arrival.call
        assert call is not None
        while True:
            try:
                with self.database.write(self.run.thread_id) as tx:
                    current = calls.get(tx, call.key)
                    # A person may have settled this call meanwhile, or had it run again.
                    mine = current is not None and current.started_at == call.started_at
                    if current and mine and current.state in ("started", "unknown"):
                        calls.end(tx, call, state, *outcome, **details)
                break
            except StoreUnavailable as error:
                log.warning("The result of %s is not saved yet: %s", call.name, error)
                if self._state == "closed":
                    raise RunOver from error
                time.sleep(_RETRY_SECONDS)
        if state == "released":
            self.order.note(arrival.names, "paused")
        else:
            self.order.note(arrival.names, "raised" if details.get("error") else "ended")

    def close_paused(self, key: str, result: SubstituteResult) -> None:
        """End a paused call without entering it again, because it cannot be told of a rejection."""
        with self.database.write(self.run.thread_id) as tx:
            call = calls.get(tx, key)
            if call and call.state == "released" and runs.if_claimed(tx, self.run):
                calls.end(tx, call, "not_run", result.text)

    def _judge(self, tx: sa.Connection, arrival: Arrival, can_wait: bool) -> Admission:
        request, earlier = arrival.request, calls.get(tx, arrival.key)
        if arrival.match is None:
            arrival.match = self._match(arrival, earlier)
            is_retry = arrival.is_retry and earlier and earlier.state != "released"
            if is_retry and not arrival.match.decided:
                # The author's retry of an unreviewed call is a call of its own.
                arrival.key = _key(arrival.key, request.task_attempt)
                earlier = calls.get(tx, arrival.key)
        match = arrival.match
        if not match.may_start:
            return self._refuse(tx, arrival, match)
        if earlier and earlier.state != "released":
            if earlier.state == "started" and can_wait and self._is_running(arrival):
                return Wait(self.order.change(arrival.key))
            # After Try again, the error that failed the run is given as a result.
            raises = self.run.attempt == 1 or request.call_id is None
            return substitutes.ended(earlier, raises=raises)

        in_wrapper = request.caller and request.caller.name == request.name
        if not (earlier or match.decided):
            if request.needs_review and not in_wrapper:
                return AskFirst() if self._only is None else Postpone()
            if request.follows_pause:
                return Postpone()
        self.order.note(arrival.names, "coming")
        # Code that blocks the event loop cannot wait for a call that has yet to come.
        since = arrival.since if can_wait else float("-inf")
        if first := self.order.obstacle(self._calls_before(tx, arrival, match), since):
            if self.order.state(first) == "paused":
                return Postpone(first)
            if can_wait:
                return Wait(self.order.change(first))
            if self.order.state(first) != "raised":
                return Postpone(first)
        if self._only is not None and arrival.key not in self._only:
            return Postpone()
        return self._start(tx, arrival, match)

    def _match(self, arrival: Arrival, earlier: Call | None) -> Match:
        decisions = self.decisions_on(arrival.request.name)
        if earlier:
            used = [d for d in decisions if d.call_key == earlier.key and not d.action.running_call]
            found = Match(True, earlier.proposal, used[-1] if used else None)
        else:

            def is_taken(claim: object) -> bool:
                return self._claims.get(claim, arrival.key) != arrival.key

            where = arrival.scope, arrival.occurrence
            found = matching.match(arrival.request, decisions, *where, is_taken)
        if found.may_start or (found.decided and found.decided.approved is None):
            with self._lock:
                for claim in filter(None, (found.proposal, *found.approvals)):
                    self._claims.setdefault(claim, arrival.key)
        return found

    def _is_running(self, arrival: Arrival) -> bool:
        """Return whether an earlier attempt of the task is still inside this very call."""
        others = (one for one in list(self.present) if one is not arrival)
        return any(one.key == arrival.key and one.call for one in others)

    def _calls_before(self, tx: sa.Connection, arrival: Arrival, match: Match) -> list[str]:
        """Return the names of the calls that must end before this one starts."""
        request = arrival.request
        current = [one for one in self.decisions if one.review_id == self.run.review_id]
        # A paused call gets its answer before the other calls of its task go on.
        answered = {key: None for one in current if one.interrupt for key in one.interrupt.within}
        paused = {key: call for key in answered if (call := calls.get(tx, key))}
        siblings = [
            key
            for key, call in paused.items()
            if call.task == request.task and call.state in ("released", "started")
        ]
        own = {arrival.key, *(caller.key for caller in request.callers)}
        before = [] if own.intersection(siblings) else siblings
        if not (match.proposal and self._in_order) or self._only is not None:
            return before

        # A tool that asks from inside is ordered among the cards of that review alone.
        asked_inside = any(one.action.running_call == arrival.key for one in current)
        proposals, cards = {proposal.key for proposal in request.proposals}, list[str]()
        for one in current if asked_inside else self.decisions:
            inside = paused.get(one.action.running_call or "")
            name = inside.proposal if inside else one.action.proposal
            if name == match.proposal:
                return [*before, *cards]
            if name in proposals and (one.state in ("unused", "in_use") or one.is_usable):
                cards.append(name)
        return before

    def _start(self, tx: sa.Connection, arrival: Arrival, match: Match) -> StartedCall:
        request, decided = arrival.request, match.decided
        is_edit = decided and decided.decision.type == "edit"
        edited = decided.approved if decided and is_edit else None
        edited = None if request.has(edited) else edited  # the graph has applied it
        args = request.args if edited is None else edited
        facts = request.read_only, request.counts_with_task
        attempt = Attempt(arrival.key, request.task, match.proposal, request.name, args, *facts)
        mask = SecretMask(request.schema, args)
        secrets.learn(tx, self.run.thread_id, mask.texts)
        # A wrapper and the tool inside it are one action to the reader.
        wrapper = request.caller if request.caller and request.caller.name == request.name else None
        arrival.call = calls.start(tx, self.run, attempt, match.approvals, mask.shown, wrapper)
        if match.proposal:
            self.journaled.add(match.proposal)
        return StartedCall(self, arrival.call, tuple(request.callers), edited)

    def _refuse(self, tx: sa.Connection, arrival: Arrival, match: Match) -> SubstituteResult:
        """Return the error for a call that may not start. The chat says why, if no card did."""
        request, decided = arrival.request, match.decided
        assert decided is not None
        is_own = match.proposal is not None and match.proposal == decided.action.proposal
        if decided.approved is None and (is_own or request.has(decided.action.args)):
            return substitutes.declined(decided, request.call_id)
        self.refused.add(request.name)
        code, result = "call_unmatched", substitutes.UNMATCHED
        if request.has(decided.approved) or (is_own and decided.call_key):
            code, result = "call_repeated", substitutes.REPEATED
            if (first := calls.get(tx, decided.call_key or "")) and first.state == "failed":
                failure = substitutes.ended(first, raises=request.call_id is None)
                result = replace(failure, output=None)
        text = Event(code, action=title_of(request.name))
        entries.add(tx, self.run.thread_id, "error", text, key=f"refused:{arrival.key}")
        return result


def is_on_a_call(decided: DecidedAction) -> bool:
    """Return whether a call could answer to the decision, which is not on a question or a step."""
    at_breakpoint = decided.interrupt is not None and decided.interrupt.format == "breakpoint"
    is_step = at_breakpoint and not decided.action.proposal
    return decided.action.kind != "question" and not is_step


def _key(*parts: Any) -> str:
    return hashlib.sha256(canonical(parts).encode()).hexdigest()[:32]
