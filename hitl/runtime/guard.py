"""The guard: a call starts at most once, and only as it was decided."""

import logging
import threading
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import sqlalchemy as sa
from langchain_core.tools import BaseTool, ToolException
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.errors import GraphBubbleUp, GraphInterrupt, is_invalid_resume

from hitl.errors import StoreUnavailable
from hitl.fields.veil import Veil
from hitl.runtime import content, failures, intercept, rehearsal, verdicts, words
from hitl.runtime.identity import Names
from hitl.runtime.intercept import Instead
from hitl.runtime.tools import Tools
from hitl.store import calls, records, runs, secrets, threads
from hitl.store.calls import Attempt, Call
from hitl.store.database import Database

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5


class Halt(GraphBubbleUp):
    """No call may start now. Tool nodes and retry middleware let this class through."""


class Guard:
    """Stands before every tool call of one attempt at a run."""

    def __init__(
        self, database: Database, run: runs.Run, serde: SerializerProtocol, tools: Tools
    ) -> None:
        self._tools = tools
        self.database = database
        self.run = run
        self.serde = serde
        # While this is set, only calls that had started before get through.
        self.holding = False
        self.shut = False  # no call may start
        self.closed = False  # nobody waits any longer for those that have
        self._lock = threading.Lock()
        self.busy: set[object] = set()
        self.unanswered: list[Call] = []  # in a rehearsal, the calls that have no result to give
        self.journaled: set[str] = set()  # the proposals whose calls have started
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
                if run is None or run.stopped_by or self.shut:
                    raise Halt
                rehearsing = threads.get(tx, run.thread_id).rehearsal
                verdict = self._judge(tx, tool, attempt, first, tool_input, call_id)
        except StoreUnavailable as error:
            raise Halt from error
        if isinstance(verdict, Started) and attempt.proposal:
            self.journaled.add(attempt.proposal)
        if isinstance(verdict, Started) and rehearsing and not rehearsal.only_hands_on(tool):
            return self._rehearse(verdict, call_id)
        return verdict

    def _rehearse(self, started: "Started", call_id: str | None) -> Instead:
        with self.database.read() as tx:
            seen = rehearsal.recorded(tx, started.call)
        if seen is None:
            self.unanswered.append(started.call)
            started.end("released")
            raise GraphInterrupt  # the task waits while the tester is asked
        if not (seen.output_type and seen.output is not None):
            started.end(seen.state, seen.result)
            return _instead(verdicts.ended(seen), seen.name, call_id)
        output = self.serde.loads_typed((seen.output_type, seen.output))
        return Instead(started.returned(rehearsal.readdressed(output, call_id)))

    def _judge(
        self,
        tx: sa.Connection,
        tool: BaseTool,
        attempt: Attempt,
        first: str | None,
        tool_input: Any,
        call_id: str | None,
    ) -> "Started | Instead":
        refuse = partial(_instead, name=attempt.name, call_id=call_id)
        said = words.on(tx, self.run, attempt)
        earlier = calls.get(tx, attempt.key)
        if said and earlier is None:
            if said[-1].approved is None:
                return refuse(verdicts.declined(said[-1].record, call_id))
            used = said[-1].record.call_key
            earlier = calls.get(tx, used) if used else None
        if earlier is None and first and (twin := calls.get(tx, first)) and twin.state == "failed":
            earlier = twin
        if earlier and earlier.state != "released":
            if earlier.output_type and earlier.output is not None:
                return Instead(self.serde.loads_typed((earlier.output_type, earlier.output)))
            return refuse(verdicts.ended(earlier))
        if self.holding and earlier is None:
            raise GraphInterrupt  # the task stays as it is, for the next pass

        given = tool_input
        if said:
            if (agreed := said[-1].applied(attempt, tool_input)) is None:
                records.settle(tx, said[-1].record, "not_run", verdicts.ALTERED.text)
                return refuse(verdicts.ALTERED)
            attempt, tool_input = agreed
        # An earlier approval with a result of its own was withdrawn, or refused by the graph.
        standing = [word.record for word in said if word is said[-1] or not word.record.result]
        approvals = [record for record in standing if record.goes_on and not record.call_key]
        veil = Veil(self._tools.schema_of(tool), attempt.args)
        secrets.learn(tx, self.run.thread_id, veil.texts)
        attempt = replace(attempt, key=earlier.key) if earlier else attempt
        call = calls.start(tx, self.run, attempt, approvals, veil.shown)
        return Started(self, call, tool_input, edited_here=tool_input is not given)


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
        self.end("failed" if result.failed else "succeeded", result.text, kept, **result.details)
        return output

    def raised(self, error: Exception) -> None:
        """A call that pauses starts again by design. One that fails never does."""
        if isinstance(error, Halt):
            return
        if isinstance(error, GraphInterrupt):
            for interrupt in error.args[0] if error.args else []:
                self.guard.askers.setdefault(interrupt.id, self.call)
        if isinstance(error, GraphBubbleUp) or is_invalid_resume(error):
            self.end("released")
        else:
            self.guard.failures.append((self.call, error))
            self.end("failed", failures.cause(error))

    def end(self, state: calls.State, *outcome: Any, **details: Any) -> None:
        """Journal the result. It exists only here, so this outwaits a locked or full database."""
        while True:
            try:
                with self.guard.database.write() as tx:
                    current = calls.get(tx, self.call.key)
                    # A person may have settled this call meanwhile, or had it run again.
                    mine = current is not None and current.started_at == self.call.started_at
                    if current and mine and current.state in ("started", "unknown"):
                        calls.end(tx, self.call, state, *outcome, **details)
                return
            except StoreUnavailable as error:
                log.warning("The result of %s is not saved yet: %s", self.call.name, error)
                if self.guard.closed:
                    raise Halt from error
                time.sleep(_RETRY_SECONDS)


def _instead(verdict: verdicts.Verdict, name: str, call_id: str | None) -> Instead:
    if call_id is not None:
        return Instead(verdict.message(name, call_id))
    if verdict.failed and not verdict.decision:
        raise ToolException(verdict.text)
    return Instead(verdict.text)
