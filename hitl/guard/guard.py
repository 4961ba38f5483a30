"""The guard: a call starts at most once, only as it was decided, and in the order of its card."""

import hashlib
import logging
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import sqlalchemy as sa

from hitl.domain.events import Event
from hitl.domain.values import canonical, title_of
from hitl.errors import NotAllowed, StoreUnavailable
from hitl.fields.masking import SecretMask
from hitl.guard import decisions, matching, substitutes
from hitl.guard.decisions import CallDecision
from hitl.guard.matching import Match, Request
from hitl.guard.order import CallOrder
from hitl.guard.substitutes import SubstituteResult
from hitl.store import calls, entries, records, runs, secrets
from hitl.store.calls import Attempt, Call
from hitl.store.database import Database

log = logging.getLogger(__name__)

_REFUSALS = {"altered": "call_altered", "unmatched": "call_unmatched", "repeat": "call_repeated"}
_RETRY_SECONDS = 0.5


class RunOver(Exception):
    """No call may start or be journaled any longer: the run was stopped, lost or suspended."""


@dataclass(eq=False)
class Arrival:
    """A call from the moment that it reaches the guard until it returns."""

    request: Request
    key: str  # the same whenever the graph comes back to this call
    first_key: str  # that of the task's first identical call, of which this may be a retry
    ordinal: int
    scope: str  # that of a review which the desk adds for it; the same in a branch of the thread
    since: float = field(default_factory=time.monotonic)
    match: Match | None = None
    after: list[str] = field(default_factory=list)  # the calls that must end first
    call: Call | None = None  # once it has started

    @property
    def names(self) -> list[str]:
        """The names under which other calls may wait for this one."""
        proposal = self.match.proposal if self.match else None
        return [self.key, *([proposal] if proposal else [])]


@dataclass(frozen=True)
class Wait:
    """The call must wait while `ToolGuard.must_wait` says so, and then ask again."""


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
    edited: dict[str, Any] | None  # the arguments to run with, if the guard applies an edit
    is_first_of_task: bool


Admission = StartedCall | SubstituteResult | Wait | Postpone | AskFirst

running: ContextVar[StartedCall | None] = ContextVar("hitl_running", default=None)


class ToolGuard:
    """Admits or refuses every tool call of one attempt at a run."""

    def __init__(self, database: Database, run: runs.Run, in_order: bool) -> None:
        self.database = database
        self.run = run
        self.decisions: list[CallDecision] = []
        self._state: Literal["open", "draining", "closed"] = "open"
        self.present: list[Arrival] = []
        self.journaled: set[str] = set()  # the model's calls that have started
        self.checked: set[str] = set()  # the calls that have asked for their own approval
        self.refused: set[str] = set()  # the names of the tools of which a call was refused
        self._in_order = in_order
        self._lock = threading.RLock()
        self.order = CallOrder(())
        self.begin_pass()

    @property
    def takes_calls(self) -> bool:
        """Whether new calls may still start."""
        return self._state == "open"

    def refuse_new_calls(self) -> None:
        """Let no more calls start. Those that are running still have their results journaled."""
        if self._state == "open":
            self._state = "draining"

    def close(self) -> None:
        """Note that nobody waits any longer for the calls that are running."""
        self._state = "closed"

    def load_decisions(self, tx: sa.Connection) -> None:
        """Read the decisions of this turn. No others can be made while the run lasts."""
        self.decisions = decisions.of_turn(tx, self.run.thread_id)

    def begin_pass(self, only: Collection[str] | None = None) -> None:
        """Begin a pass over the graph. With `only`, no calls but those paused ones are entered."""
        self._only = only
        self._seen: Counter[tuple[Any, ...]] = Counter()
        self.order = CallOrder(self.order.ended)

    @contextmanager
    def arrival(self, request: Request) -> Iterator[Arrival]:
        """Name a call, and count it as present until the block ends."""
        caller = request.caller.key if request.caller else None
        args = canonical(request.args)
        base = (self.run.thread_id, request.task, caller, request.name, request.call_id, args)
        with self._lock:
            # Code may make the same call twice on purpose. A retried task counts from 0 again.
            ordinal = self._seen[*base, request.task_attempt]
            self._seen[*base, request.task_attempt] += 1
            alike = matching.candidates(request, self.decisions)
            if alike and alike[0].id == request.call_id:
                ordinal = min(ordinal, len(alike) - 1)
            first = 0 if ordinal >= len(alike) else ordinal
            scope = decisions.ADDED_REVIEW + _key(*base[1:], ordinal)
            arrival = Arrival(request, _key(*base, ordinal), _key(*base, first), ordinal, scope)
            self.present.append(arrival)
        order = self.order
        try:
            yield arrival
        finally:
            with self._lock:
                self.present.remove(arrival)
                if arrival.call:  # if it is still present, it was cancelled
                    order.note([n for n in arrival.names if order.state(n) == "present"], "ended")
                elif not any(other.key == arrival.key for other in self.present):
                    order.forget(arrival.names)

    def admit(self, arrival: Arrival, *, can_wait: bool = True) -> Admission:
        """Journal that the call starts, or say what happens in place of that."""
        try:
            with self.database.write(self.run.thread_id) as tx:
                run = runs.if_claimed(tx, self.run)
                if run is None or run.stopped_by or not self.takes_calls:
                    raise RunOver
                verdict = self._judge(tx, arrival, can_wait)
        except StoreUnavailable as error:
            self.refuse_new_calls()  # what this attempt remembers may be ahead of the journal
            raise RunOver from error
        if isinstance(verdict, SubstituteResult) and not self._original_of(arrival):
            self.order.note(arrival.names, "ended")
        elif isinstance(verdict, Postpone | AskFirst):
            self.order.note(arrival.names, "paused")
        return verdict

    def must_wait(self, arrival: Arrival) -> bool:
        """Return whether there is no point yet in asking again."""
        waits_for = self.order.first_open(arrival.after, arrival.since)
        in_line = waits_for is not None and self.order.state(waits_for) != "paused"
        return self.takes_calls and (in_line or self._original_of(arrival) is not None)

    def end(
        self,
        arrival: Arrival,
        state: calls.State,
        *outcome: Any,
        raised: bool = False,
        **details: Any,
    ) -> None:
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
        self.order.note(arrival.names, "paused" if state == "released" else "ended", raised=raised)

    def close_paused(self, key: str, result: SubstituteResult) -> None:
        """End a paused call without entering it again, because it cannot be told of a rejection."""
        with self.database.write(self.run.thread_id) as tx:
            call = calls.get(tx, key)
            if call and call.state == "released" and runs.if_claimed(tx, self.run):
                calls.end(tx, call, "not_run", result.text)

    def _judge(self, tx: sa.Connection, arrival: Arrival, can_wait: bool) -> Admission:
        earlier = calls.get(tx, arrival.key)
        with self._lock:
            match = arrival.match = self._match(tx, arrival, earlier)
        decision = match.decision
        if match.verdict == "declined" and decision:
            return substitutes.declined(decision.record, arrival.request.call_id)
        if match.verdict in ("altered", "unmatched"):
            return self._refuse(tx, arrival, match)
        if match.verdict == "repeat" and decision and decision.record.call_key:
            earlier = calls.get(tx, decision.record.call_key)
        elif match.verdict == "unreviewed" and not earlier and arrival.first_key != arrival.key:
            earlier = self._interrupted(tx, arrival.first_key)

        if self._original_of(arrival):
            return Wait() if can_wait else substitutes.UNMATCHED
        if earlier and earlier.state != "released":
            if match.verdict == "repeat" and earlier.key in self.checked:
                raise no_approval(earlier.name)
            if match.verdict == "repeat":
                self._report_refusal(tx, arrival, earlier.key)
            return substitutes.ended(earlier)

        request = arrival.request
        in_wrapper = request.caller and request.caller.name == request.name
        if request.needs_review and not (earlier or decision or in_wrapper):
            return AskFirst() if self._only is None else Postpone()

        arrival.key = earlier.key if earlier else arrival.key
        arrival.after = self._calls_before(tx, arrival)
        self.order.note(arrival.names, "present")
        # Code that blocks the event loop cannot wait for a call that has yet to come.
        since = arrival.since if can_wait else float("-inf")
        if waits_for := self.order.first_open(arrival.after, since):
            state = self.order.state(waits_for)
            if state == "paused" or not (can_wait or state == "ended"):
                return Postpone(waits_for)
            if can_wait:
                return Wait()
        if self._only is not None and arrival.key not in self._only:
            return Postpone()
        return self._start(tx, arrival, match)

    def _match(self, tx: sa.Connection, arrival: Arrival, earlier: Call | None) -> Match:
        if earlier:
            used = [d for d in self.decisions if d.record.call_key == earlier.key]
            last = next((d for d in reversed(used) if not d.action.running_call), None)
            return Match("approved" if last else "unreviewed", earlier.proposal, last)
        if arrival.match and arrival.match.verdict == "approved":
            return arrival.match  # it has waited for its turn
        for own in (d for d in reversed(self.decisions) if d.added_review == arrival.scope):
            if own.approved is None:
                return Match("declined", own.action.proposal, own)
            return Match("approved", own.action.proposal, own, [own])
        taken: set[object] = set()
        for other in self.present:
            if other.key != arrival.key and other.match and other.match.verdict != "repeat":
                taken |= {other.match.proposal, *other.match.approvals}
        if len(alike := matching.candidates(arrival.request, self.decisions)) > 1:
            taken |= {p.key for p in alike if calls.of_proposal(tx, self.run.thread_id, p.key)}
        of_agent = [decision for decision in self.decisions if not decision.added_review]
        return matching.match(arrival.request, of_agent, taken, self.run.review_id, arrival.ordinal)

    def _original_of(self, arrival: Arrival) -> Arrival | None:
        """Return the present call of which this one is a repeat, and whose result it will get."""
        match = arrival.match
        repeated = match.decision if match and match.verdict == "repeat" else None
        for other in list(self.present):
            if other is arrival or other.match is None or other.match.verdict == "repeat":
                continue
            same_call = other.key == arrival.key and (other.call or other.since < arrival.since)
            if same_call or (repeated and other.match.decision is repeated):
                return other
        return None

    def _interrupted(self, tx: sa.Connection, key: str) -> Call | None:
        """Return this call if it failed or was cancelled, so that the next like it is a retry."""
        call = calls.get(tx, key)
        abandoned = not any(other.key == key for other in list(self.present))
        return (
            call if call and abandoned and call.state in ("failed", "started", "unknown") else None
        )

    def _calls_before(self, tx: sa.Connection, arrival: Arrival) -> list[str]:
        """Return the names of the calls that must end before this one starts."""
        request, proposal = arrival.request, arrival.match and arrival.match.proposal
        current = [d for d in self.decisions if d.record.review_id == self.run.review_id]
        # A paused call gets its answer before the other calls of its task go on.
        answered = [key for d in current if d.interrupt for key in d.interrupt.within_of(d.action)]
        own = {arrival.key, *(caller.key for caller in request.callers)}
        paused = {key: call for key in answered if (call := calls.get(tx, key))}
        siblings = [
            key
            for key, call in paused.items()
            if call.task == request.task and call.state in ("released", "started")
        ]
        before = [] if own & set(siblings) else siblings
        if not (proposal and self._in_order) or self._only is not None:
            return before

        # A tool that asks from inside is ordered among the cards of that review alone.
        asked_inside = any(d.action.running_call == arrival.key for d in current)
        cards: list[str] = []
        for decision in current if asked_inside else self.decisions:
            inside = paused.get(decision.action.running_call or "")
            name = inside.proposal if inside else decision.action.proposal
            if name == proposal:
                return [*before, *cards]
            open_still = decision.record.outcome in ("queued", "started") or decision.is_unused
            if open_still and any(p.key == name for p in request.proposals):
                cards.append(str(name))
        return before

    def _start(self, tx: sa.Connection, arrival: Arrival, match: Match) -> StartedCall:
        request, thread_id = arrival.request, self.run.thread_id
        edited = request.edited(match.decision) if match.decision else None
        args = request.args if edited is None else edited
        attempt = Attempt(
            arrival.key, request.task, match.proposal, request.name, args, request.read_only
        )
        mask = SecretMask(request.schema, args)
        secrets.learn(tx, thread_id, mask.texts)
        # A wrapper and the tool inside it are one action to the reader.
        wrapper = request.caller if request.caller and request.caller.name == request.name else None
        approvals = [decision.record for decision in match.approvals]
        call = arrival.call = calls.start(tx, self.run, attempt, approvals, mask.shown, wrapper)
        for decision in match.approvals:
            decision.record = replace(decision.record, call_key=call.key)
        if match.proposal:
            self.journaled.add(match.proposal)
        first = calls.first_of_task(tx, thread_id, request.task) == call.key
        return StartedCall(self, call, tuple(request.callers), edited, first)

    def _refuse(self, tx: sa.Connection, arrival: Arrival, match: Match) -> SubstituteResult:
        self.refused.add(arrival.request.name)
        self._report_refusal(tx, arrival, arrival.key)
        if match.verdict == "altered" and match.decision:
            records.set_outcome(tx, match.decision.record, "not_run", substitutes.ALTERED.text)
            return substitutes.ALTERED
        return substitutes.UNMATCHED

    def _report_refusal(self, tx: sa.Connection, arrival: Arrival, key: str) -> None:
        assert arrival.match is not None
        text = Event(_REFUSALS[arrival.match.verdict], action=title_of(arrival.request.name))
        entries.add(tx, self.run.thread_id, "error", text, key=f"refused:{key}")


def no_approval(tool: str) -> NotAllowed:
    """Return the error for a call of this tool that needs an approval and has none."""
    name = title_of(tool)
    return NotAllowed(f"“{name}” needs an approval for exactly these arguments, and has none.")


def _key(*parts: Any) -> str:
    return hashlib.sha256(canonical(parts).encode()).hexdigest()[:32]
