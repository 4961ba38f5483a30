"""Passes every LangChain tool call that is made during a run through that run's guard.

`BaseTool.run` and `BaseTool.arun` are wrapped, because no public hook can both stop a call and
give back a recorded result. Outside a run they behave as before.
"""

import asyncio
import functools
import hashlib
import itertools
import json
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import ToolMessage, add_notification_metadata
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.errors import GraphBubbleUp, GraphInterrupt, is_invalid_resume
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Interrupt

from hitl.connectors.langgraph import internals
from hitl.connectors.langgraph.loading.agent import LoadedGraph
from hitl.connectors.langgraph.messages import proposals_in
from hitl.connectors.langgraph.models import failures
from hitl.connectors.langgraph.tools import answers, mcp, rehearsal, shortening
from hitl.connectors.langgraph.tools.answers import Answers
from hitl.connectors.langgraph.transcript import content
from hitl.domain import limits
from hitl.domain.decisions import DECISION_TYPES
from hitl.domain.values import canonical, plain
from hitl.guard import substitutes
from hitl.guard.decisions import ADDED_REVIEW
from hitl.guard.guard import (
    Arrival,
    AskFirst,
    Postpone,
    RunOver,
    StartedCall,
    ToolGuard,
    Wait,
    running,
)
from hitl.guard.matching import Request
from hitl.guard.substitutes import SubstituteResult
from hitl.store.calls import Call

# The value of the interrupt with which a postponed call pauses its task. No review shows it.
POSTPONED = "Approval Desk: this call waits for an earlier one."
_POLL_SECONDS = 0.005
_JOINING_SECONDS = 1.0


class Halt(GraphBubbleUp):
    """No call may start now. Tool nodes and retry middleware let this class through."""


@dataclass
class CallInterrupt:
    """An interrupt that left a call."""

    raised: Interrupt
    task: str  # that of the call
    scope: str | None = None  # set if the desk, and not LangGraph, will deliver its answer
    call_id: str | None = None  # that of the model's call, if its `wrap_tool_call` asked
    within: list[tuple[Call, BaseTool]] = field(default_factory=list)  # innermost first


@dataclass
class ToolHook:
    """Connects one pass over a graph to the guard, and notes what its calls did."""

    guard: ToolGuard
    agent: LoadedGraph
    answers: Answers
    rehearsing: bool
    # What each paused call raised, by its names. Without a new answer it is not entered again.
    paused: dict[str, GraphInterrupt]
    withheld: str | None = None  # the review whose answers are not given in this pass
    over: bool = False
    asked: dict[str, CallInterrupt] = field(default_factory=dict)
    failures: list[tuple[Call, Exception]] = field(default_factory=list)
    refused_answers: set[str] = field(default_factory=set)  # by scope
    unanswered: list[Call] = field(default_factory=list)  # in a rehearsal, calls with no result
    wrappers: list[str] = field(default_factory=list)  # the tasks whose wrappers are at work
    counters: defaultdict[object, Iterator[int]] = field(
        default_factory=lambda: defaultdict(itertools.count)
    )

    def is_busy_with(self, tasks: Collection[str]) -> bool:
        """Return whether a call of one of these tasks, or of a graph inside one, is at work."""
        busy = [*self.wrappers, *(arrival.request.task for arrival in list(self.guard.present))]
        return any(task.startswith(tuple(tasks)) for task in busy)

    def wake(self, interrupt_ids: Collection[str]) -> None:
        """Let the calls that paused for these interrupts be entered again, to take an answer."""
        for name, raised in list(self.paused.items()):
            if any(one.id in interrupt_ids for one in answers.interrupts_of(raised)):
                del self.paused[name]

    @contextmanager
    def scope(
        self, name: str, config: RunnableConfig, first: int | None
    ) -> Iterator[RunnableConfig]:
        """Yield a config under which `interrupt()` gets the answers of this scope alone."""
        given = self.answers.of(name, self.withheld)
        own = internals.isolated(config, given, first)
        try:
            yield own
        except GraphInterrupt as raised:
            renamed = answers.in_scope(raised, internals.next_interrupt_id(own), name, len(given))
            for one in answers.interrupts_of(raised):
                self.asked.setdefault(
                    one.id,
                    CallInterrupt(one, _task_of(config), name if one.id in renamed else None),
                )
            raise
        except Exception as error:
            if is_invalid_resume(error):
                self.refused_answers.add(name)
            raise


active: ContextVar[ToolHook | None] = ContextVar("hitl_tool_hook", default=None)


class _GuardedCall:
    """One use of `run` or `arun`. Its methods block, so async code calls them on a thread."""

    def __init__(self, hook: ToolHook, tool: BaseTool, tool_input: Any, arrival: Arrival) -> None:
        self._hook = hook
        self._guard = hook.guard
        self._tool = tool
        self._input = tool_input
        self._arrival = arrival
        self._call_id = arrival.request.call_id
        self.started: StartedCall | None = None
        self.substitute: Any = None

    @property
    def must_wait(self) -> bool:
        """Whether an earlier call of the same model turn still holds this one back."""
        return not self._hook.over and self._guard.must_wait(self._arrival)

    def admit(self, can_wait: bool = True) -> bool:
        """Ask the guard, and return false if the call must wait and ask again."""
        if self._hook.over:  # its task has paused without it, and will make it again
            raise Halt
        if again := self._hook.paused.get(self._arrival.key):
            self._guard.order.note(
                [n for n, e in self._hook.paused.items() if e is again], "paused"
            )
            raise GraphInterrupt(answers.interrupts_of(again))
        with _halt_if_run_over():
            verdict = self._guard.admit(self._arrival, can_wait=can_wait)
        if isinstance(verdict, Postpone):
            raise self._pause(verdict)
        if isinstance(verdict, AskFirst):
            raise self._ask_first(can_wait)
        if isinstance(verdict, SubstituteResult):
            self.substitute = self._output(verdict)
        elif isinstance(verdict, StartedCall):
            self.started = verdict
            if self._hook.rehearsing and not rehearsal.only_hands_on(self._tool):
                self.substitute = self._rehearse(verdict.call)
                self.started = None
        return not isinstance(verdict, Wait)

    @contextmanager
    def body(self, options: dict[str, Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
        """Yield the input and the options with which the tool's body runs."""
        assert self.started is not None
        call, config = self.started.call, ensure_config(options.get("config"))
        token = running.set(self.started)
        try:
            with self._hook.scope(call.key, config, self._first_number(config)) as own:
                yield self._tool_input(own), {**options, "config": own}
        finally:
            running.reset(token)

    def returned(self, output: Any) -> Any:
        """Keep the output, to give it back if the graph comes to this call again."""
        assert self.started is not None
        if mcp.lost_connection(self._tool, output):
            return self._lost_connection()
        output = shortening.shorten_messages(output, self._hook.agent.saver.serde)
        result = content.of_output(output)
        if len(result.text) > limits.RESULT_CHARACTERS and not isinstance(output, ToolMessage):
            self._end(
                "failed" if result.failed else "succeeded", shortening.shorten_text(result.text)
            )
            return output  # code that called the tool itself gets it all, this once
        if self.started.edited is not None:
            output = _with_edit_notice(output, self.started.call)
        try:
            kept = self._hook.agent.saver.serde.dumps_typed(output)
        except (TypeError, ValueError):
            kept = None  # its text will have to do
        self._end(
            "failed" if result.failed else "succeeded",
            result.event or result.text,
            kept,
            **result.details,
        )
        return output

    def raised(self, error: Exception) -> Any:
        """Journal an exception and raise it. A call that pauses is entered again; no other is."""
        assert self.started is not None
        call = self.started.call
        if isinstance(error, GraphInterrupt):
            for one in answers.interrupts_of(error):
                self._hook.asked[one.id].within.append((call, self._tool))
            if any(one.value != POSTPONED for one in answers.interrupts_of(error)):
                self._hook.paused.update(dict.fromkeys(self._arrival.names, error))
        if isinstance(error, Halt):
            raise error
        if isinstance(error, GraphBubbleUp) or is_invalid_resume(error):
            self._end("released")
        elif mcp.lost_connection(self._tool, error):
            return self._lost_connection()
        else:
            shortening.shorten_error(error)
            self._hook.failures.append((call, error))
            self._end("failed", failures.cause(error), raised=True)
        raise error

    def _lost_connection(self) -> Any:
        assert self.started is not None
        self._end("unknown", substitutes.MAY_HAVE_RUN)
        return self._output(substitutes.ended(replace(self.started.call, state="unknown")))

    def _end(self, *outcome: Any, **details: Any) -> None:
        with _halt_if_run_over():
            self._guard.end(self._arrival, *outcome, **details)

    def _ask_first(self, can_wait: bool) -> GraphInterrupt:
        """Return the interrupt of a review that the desk adds. The guard applies its decision."""
        request, scope = self._arrival.request, self._arrival.scope
        payload = {
            "action_requests": [{"name": request.name, "args": request.args}],
            "review_configs": [
                {
                    "action_name": request.name,
                    "allowed_decisions": [*DECISION_TYPES],
                    "args_schema": request.schema,
                }
            ],
        }
        raised = Interrupt(payload, id=scope.removeprefix(ADDED_REVIEW))
        self._hook.asked[raised.id] = CallInterrupt(raised, request.task, scope, self._call_id)
        # The first call to pause ends its task, so the others get a moment to join this review.
        others = [p.key for p in request.proposals if self._hook.agent.must_review(p.name)]
        deadline = time.monotonic() + (_JOINING_SECONDS if can_wait and self._call_id else 0)
        while None in map(self._guard.order.state, others) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return GraphInterrupt((raised,))

    def _pause(self, postponed: Postpone) -> GraphInterrupt:
        """Return what a postponed call raises. A task keeps only one interrupt of its calls."""
        task = self._arrival.request.task
        if earlier := self._hook.paused.get(postponed.behind or ""):
            raised = answers.interrupts_of(earlier)
            asked = [self._hook.asked.get(one.id) for one in raised]
            if any(call.task == task for one in asked if one for call, _ in one.within):
                return GraphInterrupt(raised)
        if postponed.behind is None or self._hook.withheld:
            return GraphInterrupt()  # the task stays as it was saved
        # An interrupt with a value also saves the answers that the task has been given.
        return GraphInterrupt((Interrupt(POSTPONED, id=self._arrival.key),))

    def _first_number(self, config: RunnableConfig) -> int | None:
        """Return the number of the call's first subgraph, or None to count with its task."""
        assert self.started is not None
        call = self.started.call
        interrupts = (
            decision.interrupt for decision in self._guard.decisions if decision.interrupt
        )
        # The first release numbered a call's subgraphs with its task, and stored no `within`.
        is_old_review = any(
            a.within is None and a.task.startswith(f"{call.task}|") for a in interrupts
        )
        if is_old_review or (self.started.is_first_of_task and internals.is_sent_task(config)):
            return None
        return first_number(call.key)

    def _tool_input(self, config: RunnableConfig) -> Any:
        assert self.started is not None
        request, edited = self._arrival.request, self.started.edited
        if not isinstance(self._input, dict):
            return self._input if edited is None else edited
        given = self._input
        if edited is not None:
            # A value that the edit did not touch stays the very object that it was.
            same = {k for k in edited if k in request.args and edited[k] is request.args[k]}
            given = {**edited, **{name: given[name] for name in {*same, *request.injected}}}
        # A tool may hand its runtime's config on to a subagent.
        return {
            name: replace(value, config=config) if isinstance(value, ToolRuntime) else value
            for name, value in given.items()
        }

    def _output(self, substitute: SubstituteResult) -> Any:
        if substitute.output:
            output = self._hook.agent.saver.serde.loads_typed(substitute.output)
            own_id = getattr(output, "tool_call_id", self._call_id)
            return (
                output if own_id == self._call_id else rehearsal.readdressed(output, self._call_id)
            )
        if self._call_id is not None:
            return as_message(substitute, self._tool.name, self._call_id)
        if substitute.failed and not substitute.decision:
            raise ToolException(substitute.text)
        return substitute.text

    def _rehearse(self, call: Call) -> Any:
        with self._guard.database.read() as tx:
            seen = rehearsal.recorded(tx, call)
        if seen is None:
            self._hook.unanswered.append(call)
            self._end("released")
            raise GraphInterrupt  # the task waits while the tester is asked
        if (substitute := substitutes.ended(seen)).output is None:
            self._end(seen.state, seen.result)
            return self._output(substitute)
        output = self._hook.agent.saver.serde.loads_typed(substitute.output)
        return self.returned(rehearsal.readdressed(output, self._call_id))


def first_number(call_key: str) -> int:
    """Return the number of a call's first subgraph, where it does not count with its task."""
    return (int(call_key[:10], 16) + 1) * 1000


def as_message(
    result: SubstituteResult, name: str, call_id: str, message_id: str | None = None
) -> ToolMessage:
    """Return the result as a message. A decision is marked as LangChain's middleware marks it."""
    status = "error" if result.failed else "success"
    made = ToolMessage(result.text, id=message_id, tool_call_id=call_id, name=name, status=status)
    if result.decision is None:
        return made
    data = {"decision": result.decision}
    return add_notification_metadata(made, source="hitl_interrupt_decision", data=data)


def install() -> None:
    """Wrap the two methods, once for the process."""
    if getattr(BaseTool.run, "guarded", False):
        return
    run, arun = BaseTool.run, BaseTool.arun

    @functools.wraps(run)
    def guarded_run(tool: BaseTool, tool_input: Any, *args: Any, **options: Any) -> Any:
        if (hook := active.get()) is None:
            return run(tool, tool_input, *args, **options)
        with _guarded_call(hook, tool, tool_input, options) as call:
            while not call.admit(can_wait=not _is_on_event_loop()):
                while call.must_wait:
                    time.sleep(_POLL_SECONDS)
            if call.started is None:
                return call.substitute
            try:
                with call.body(options) as (given, own):
                    output = run(tool, given, *args, **own)
            except Exception as error:
                return call.raised(error)
            return call.returned(output)

    @functools.wraps(arun)
    async def guarded_arun(tool: BaseTool, tool_input: Any, *args: Any, **options: Any) -> Any:
        if (hook := active.get()) is None:
            return await arun(tool, tool_input, *args, **options)
        with _guarded_call(hook, tool, tool_input, options) as call:
            while not await asyncio.to_thread(call.admit):
                while call.must_wait:
                    await asyncio.sleep(_POLL_SECONDS)
            if call.started is None:
                return call.substitute
            try:
                with call.body(options) as (given, own):
                    output = await arun(tool, given, *args, **own)
            except Exception as error:
                return await asyncio.to_thread(call.raised, error)
            return await asyncio.to_thread(call.returned, output)

    guarded_run.guarded = True  # type: ignore[attr-defined]
    BaseTool.run = guarded_run  # type: ignore[method-assign,assignment]
    BaseTool.arun = guarded_arun  # type: ignore[method-assign,assignment]
    internals.around_wrapped_calls(_wrapper_scope)


async def check() -> None:
    """Refuse to work if a new LangChain has found a way to a tool's body past the wrappers."""

    class Reached(Exception):
        pass

    class Stopper:
        def __getattr__(self, name: str) -> Any:
            raise Reached

    async def body() -> str:
        return "ran"

    sync = StructuredTool.from_function(lambda: "ran", name="check", description="Checks.")
    awaited = StructuredTool.from_function(coroutine=body, name="check", description="Checks.")
    token = active.set(Stopper())  # type: ignore[arg-type]
    try:
        tries = [asyncio.to_thread(sync.invoke, {}), sync.ainvoke({}), awaited.ainvoke({})]
        ends = await asyncio.gather(*tries, return_exceptions=True)
    finally:
        active.reset(token)
    if not all(isinstance(end, Reached) for end in ends):
        raise internals.unsupported("the way in which a tool is run")


@contextmanager
def _guarded_call(
    hook: ToolHook, tool: BaseTool, tool_input: Any, options: Mapping[str, Any]
) -> Iterator[_GuardedCall]:
    config, outer = ensure_config(), running.get()
    given = tool_input if isinstance(tool_input, dict) else {"input": tool_input}
    args = plain(internals.without_injected(tool, given))
    request = Request(
        task=_task_of(config),
        name=tool.name,
        args=args,
        call_id=options.get("tool_call_id"),
        proposals=proposals_in(internals.task_state(config), answered=True),
        callers=(outer.call, *outer.callers) if outer else (),
        injected=given.keys() - args.keys(),
        schema=hook.agent.tools.schema_of(tool),
        read_only=mcp.reads_only(tool),
        needs_review=hook.agent.must_review(tool.name),
        task_attempt=internals.task_attempt(config),
    )
    with hook.guard.arrival(request) as arrival:
        saved = hook.answers.saved_by_task(arrival.key, hook.guard.run.review_id)
        internals.skip_task_answers(config, saved)
        yield _GuardedCall(hook, tool, tool_input, arrival)


@contextmanager
def _wrapper_scope(call: Mapping[str, Any]) -> Iterator[None]:
    """Give a scope to the `wrap_tool_call` of each call that shares its task with others."""
    hook, config = active.get(), ensure_config()
    if hook is None or internals.is_sent_task(config):
        yield
        return
    task = _task_of(config)
    alike = canonical([task, call["id"], call["name"], plain(call["args"])])
    ordinal = next(hook.counters[alike, internals.task_attempt(config)])
    name = hashlib.sha256(f"{alike}{ordinal}".encode()).hexdigest()[:32]
    hook.wrappers.append(task)
    try:
        with hook.scope(name, config, None) as own, internals.configured(own):
            yield
    except GraphInterrupt:
        for asked in list(hook.asked.values()):
            asked.call_id = call["id"] if asked.scope == name else asked.call_id
        raise
    except Exception as error:
        from_tool = any(error is raised for _, raised in hook.failures)
        if not (from_tool or isinstance(error, GraphBubbleUp)):
            hook.refused_answers.add(name)
        raise
    finally:
        hook.wrappers.remove(task)


@contextmanager
def _halt_if_run_over() -> Iterator[None]:
    try:
        yield
    except RunOver as error:
        raise Halt from error


def _task_of(config: RunnableConfig) -> str:
    return str(config.get("configurable", {}).get("checkpoint_ns", ""))


def _is_on_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _with_edit_notice(output: Any, call: Call) -> Any:
    """Return the result with a note of the arguments that ran, which the model's history lacks."""
    if not isinstance(output, ToolMessage) or not isinstance(output.content, str):
        return output
    notice = (
        "Note: a human reviewer changed this call on purpose; do not repeat your version. "
        f"Executed instead: {call.name} with arguments {json.dumps(call.args)}."
    )
    return output.model_copy(update={"content": f"{notice}\n\nTool response:\n{output.content}"})
