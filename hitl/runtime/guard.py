"""The guard: a call starts at most once, and only as it was decided."""

import logging
import threading
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa
from langchain_core.tools import BaseTool, ToolException
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.errors import GraphBubbleUp, GraphInterrupt, is_invalid_resume

from hitl.errors import StoreUnavailable
from hitl.runtime import content, failures, intercept, verdicts
from hitl.runtime.identity import Names
from hitl.runtime.intercept import Instead
from hitl.store import calls, records, runs, threads
from hitl.store.calls import Attempt, Call
from hitl.store.database import Database
from hitl.store.records import Record
from hitl.values import same

log = logging.getLogger(__name__)


class Halt(GraphBubbleUp):
    """No call may start now. Tool nodes and retry middleware let this class through."""


class Guard:
    """Stands before every tool call of one attempt at a run."""

    def __init__(self, database: Database, run: runs.Run, serde: SerializerProtocol) -> None:
        self.database = database
        self.run = run
        self.serde = serde
        # While this is set, only calls that had started before get through.
        self.holding = False
        self.closed = False
        self._lock = threading.Lock()
        self.busy: set[object] = set()
        self.begin_pass()

    def begin_pass(self) -> None:
        """Forget what the last pass over the graph saw."""
        self._names = Names(self.run.thread_id)
        self.failures: list[tuple[Call, Exception]] = []
        self.askers: dict[str, Call] = {}  # by interrupt id, the innermost call that it left

    def admit(self, tool: BaseTool, tool_input: Any, call_id: str | None) -> "Started | Instead":
        """Note durably that the call starts, or give what it gets in place of running."""
        outer = intercept.running.get()
        with self._lock:
            parent = outer.call if isinstance(outer, Started) else None
            attempt, first = self._names.attempt(tool, tool_input, call_id, parent)
        try:
            with self.database.write() as tx:
                run = runs.held(tx, self.run)
                if run is None or run.stopped_by or self.closed:
                    raise Halt
                verdict = self._judge(tx, attempt, first, tool_input, call_id)
        except StoreUnavailable as error:
            raise Halt from error
        return verdict

    def _judge(
        self,
        tx: sa.Connection,
        attempt: Attempt,
        first: str | None,
        tool_input: Any,
        call_id: str | None,
    ) -> "Started | Instead":
        def refuse(verdict: verdicts.Verdict) -> Instead:
            if call_id is not None:
                return Instead(verdict.message(attempt.name, call_id))
            if verdict.failed and not verdict.decision:
                raise ToolException(verdict.text)
            return Instead(verdict.text)

        decided = self._decisions_on(tx, attempt)
        earlier = calls.get(tx, attempt.key)
        if decided and earlier is None:
            word = decided[-1]
            if word.approved_args is None:
                return refuse(verdicts.declined(word, call_id))
            if word.call_key:
                earlier = calls.get(tx, word.call_key)
        if earlier is None and first and (twin := calls.get(tx, first)) and twin.state == "failed":
            earlier = twin
        if earlier and earlier.state != "released":
            if earlier.output_type and earlier.output is not None:
                return Instead(self.serde.loads_typed((earlier.output_type, earlier.output)))
            return refuse(verdicts.ended(earlier))
        if self.holding and earlier is None:
            raise Halt

        given = tool_input
        if decided:
            if (agreed := _as_approved(decided[-1], attempt, tool_input)) is None:
                records.settle(tx, decided[-1], "not_run", verdicts.ALTERED.text)
                return refuse(verdicts.ALTERED)
            attempt, tool_input = agreed
        attempt = replace(attempt, key=earlier.key) if earlier else attempt
        approvals = [
            record
            for record in decided
            if record.goes_on and not record.call_key and record.outcome != "failed"
        ]
        call = calls.start(tx, self.run, attempt, approvals)
        return Started(self, call, tool_input, edited_here=tool_input is not given)

    def _decisions_on(self, tx: sa.Connection, attempt: Attempt) -> list[Record]:
        """The decisions that this call answers to. The last one stands."""
        if attempt.proposal and (
            found := records.of_proposal(tx, self.run.thread_id, attempt.proposal)
        ):
            return found
        # A graph may ask in one node, and call the tool from another with no model between.
        loose = records.of_reviews(tx, [self.run.review_id]) if self.run.review_id else []
        for record in loose:
            free = not (record.proposal or record.call_key)
            if free and record.name == attempt.name and same(record.approved_args, attempt.args):
                return [record]
        return []


@dataclass(eq=False)
class Started:
    """A call whose start is on record."""

    guard: Guard
    call: Call
    tool_input: Any
    edited_here: bool = False

    def returned(self, output: Any) -> Any:
        """Keep the output, to give it back if the graph comes to this call again."""
        result = content.of_output(output)
        if self.edited_here:
            output = verdicts.with_edit_notice(output, self.call)
        try:
            kept = self.guard.serde.dumps_typed(output)
        except (TypeError, ValueError):
            kept = None  # its text will have to do
        self._end("failed" if result.failed else "succeeded", result.text, kept, **result.details)
        return output

    def raised(self, error: Exception) -> None:
        """A call that pauses starts again by design. One that fails never does."""
        if isinstance(error, Halt):
            return
        if isinstance(error, GraphInterrupt):
            for interrupt in error.args[0]:
                self.guard.askers.setdefault(interrupt.id, self.call)
        if isinstance(error, GraphBubbleUp) or is_invalid_resume(error):
            self._end("released")
        else:
            self.guard.failures.append((self.call, error))
            self._end("failed", failures.cause(error))

    def _end(self, state: calls.State, *outcome: Any, **details: Any) -> None:
        try:
            with self.guard.database.write() as tx:
                threads.get(tx, self.call.thread_id, lock=True)
                current = calls.get(tx, self.call.key)
                # A person may have settled this call meanwhile, or had it run again.
                mine = current is not None and current.started_at == self.call.started_at
                if current and mine and current.state in ("started", "unknown"):
                    calls.end(tx, self.call, state, *outcome, **details)
        except StoreUnavailable as error:
            log.error("The result of %s could not be saved: %s", self.call.name, error)
            raise Halt from error


def _as_approved(word: Record, attempt: Attempt, tool_input: Any) -> tuple[Attempt, Any] | None:
    """The call with the approved arguments, or None if something has altered them."""
    approved = word.approved_args or {}
    given = tool_input if isinstance(tool_input, dict) else attempt.args
    injected = {name: value for name, value in given.items() if name not in attempt.args}

    def carries(wanted: dict[str, Any]) -> bool:
        return all(
            name in injected or (name in attempt.args and same(attempt.args[name], value))
            for name, value in wanted.items()
        )

    # The agent's own code may add arguments that no model wrote, such as a user's id.
    added = {k: v for k, v in attempt.args.items() if k not in word.args and k not in approved}
    removed = word.args.keys() - approved.keys()
    if carries(approved) and not removed & attempt.args.keys():
        return attempt, tool_input
    if carries(word.args):
        # At a breakpoint, or where `when` has changed, nothing else applies the edit.
        edited = {**approved, **{name: given[name] for name in added}, **injected}
        return replace(attempt, args={**approved, **added}), edited
    return None
