"""Passes every LangChain tool call that is made during a run through that run's guard.

`BaseTool.run` and `BaseTool.arun` are wrapped, because no public hook can both stop a call and
give back a recorded result. Outside a run they behave as before.
"""

import asyncio
import json
import sys
from collections.abc import Iterator, Mapping
from concurrent import futures
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolMessage, add_notification_metadata
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.errors import GraphBubbleUp, GraphInterrupt, is_invalid_resume
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Interrupt

from hitl.connectors.langgraph import failures, patches
from hitl.connectors.langgraph.messages import latest_replies, proposals_in
from hitl.connectors.langgraph.tools import answers, arguments, mcp, passes, rehearsal, shortening
from hitl.connectors.langgraph.tools.passes import CallInterrupt, Halt, Pass, Stop, active
from hitl.connectors.langgraph.transcript import content
from hitl.db.calls import Call
from hitl.domain import limits
from hitl.domain.decisions import DECISION_TYPES
from hitl.domain.review import ADDED_REVIEW
from hitl.domain.values import is_json, plain
from hitl.runs.guard import order, substitutes
from hitl.runs.guard.guard import Arrival, AskFirst, Postpone, RunOver, StartedCall, Wait, running
from hitl.runs.guard.matching import Request
from hitl.runs.guard.substitutes import SubstituteResult

# The value of the interrupt with which a postponed call pauses its task. No review shows it.
POSTPONED = "Approval Desk: this call waits for an earlier one."
# How long the first call that needs an added review waits for the model's others to join it.
_JOINING_SECONDS = 1.0


class _GuardedCall:
    """One use of `run` or `arun`. Its methods block, so async code calls them on a thread."""

    def __init__(
        self, current_pass: Pass, tool: BaseTool, tool_input: Any, arrival: Arrival
    ) -> None:
        self._current_pass = current_pass
        self._guard = current_pass.guard
        self._serde = current_pass.agent.saver.serde
        self._tool = tool
        self._input = tool_input
        self._arrival = arrival
        self._call_id = arrival.request.call_id
        self.started: StartedCall | None = None
        self.substitute: Any = None

    def admit(self, can_wait: bool = True) -> futures.Future[None] | None:
        """Ask the guard. If the call must wait, return a future after which to ask again."""
        # Its task has paused without it, and will make it again. A running tool may still finish.
        if self._current_pass.over and not self._arrival.request.caller:
            raise Halt
        if again := self._current_pass.paused.get(self._arrival.key):
            self._guard.order.note(
                [n for n, e in self._current_pass.paused.items() if e is again], "paused"
            )
            raise GraphInterrupt(answers.interrupts_of(again))
        with self._halting():
            verdict = self._guard.admit(self._arrival, can_wait=can_wait)
        if isinstance(verdict, Postpone):
            raise self._stop(self._pause(verdict))
        if isinstance(verdict, AskFirst):
            raise self._stop(self._ask_first(can_wait))
        if isinstance(verdict, SubstituteResult):
            self.substitute = self._output(verdict)
        elif isinstance(verdict, StartedCall):
            self.started = verdict
            if self._current_pass.rehearsing and not rehearsal.only_hands_on(self._tool):
                self.substitute = self._rehearse(verdict.call)
                self.started = None
        return verdict.change if isinstance(verdict, Wait) else None

    @contextmanager
    def body(self, options: dict[str, Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
        """Yield the input and the options with which the tool's body runs."""
        assert self.started is not None
        call, config = self.started.call, ensure_config(options.get("config"))
        first = None if call.counts_with_task else first_number(call.key)
        token = running.set(self.started)
        try:
            with self._current_pass.scope(call.key, config, first) as own:
                yield self._tool_input(own), {**options, "config": own}
        finally:
            running.reset(token)

    def returned(self, output: Any) -> Any:
        """Keep the output, to give it back if the graph comes to this call again."""
        assert self.started is not None
        if raised := self._current_pass.stopped.get(self.started.call.key):
            return self.raised(Stop(raised))  # its body caught the `Stop`
        if mcp.lost_connection(self._tool, output):
            return self._lost_connection()
        output = shortening.shorten_messages(output, self._serde)
        result = content.of_output(output)
        if len(result.text) > limits.RESULT_CHARACTERS and not isinstance(output, ToolMessage):
            self._end(
                "failed" if result.failed else "succeeded", shortening.shorten_text(result.text)
            )
            return output  # code that called the tool itself gets it all, this once
        if self._is_edit_untold():
            output = _with_edit_notice(output, self.started.call)
        try:
            kept = self._serde.dumps_typed(output)
        except (TypeError, ValueError):
            kept = None  # its text will have to do
        self._end(
            "failed" if result.failed else "succeeded",
            result.event or result.text,
            kept,
            **result.details,
        )
        return output

    def raised(self, error: Exception | Stop) -> Any:
        """Journal an exception and raise it. A call that pauses is entered again; no other is."""
        assert self.started is not None
        call = self.started.call
        if not isinstance(error, GraphBubbleUp | Stop) and call.key in self._current_pass.stopped:
            error = Stop(self._current_pass.stopped[call.key])
        cause = error.raised if isinstance(error, Stop) else error
        if isinstance(cause, GraphInterrupt):
            for one in answers.interrupts_of(cause):
                asked = CallInterrupt(one, call.task)
                self._current_pass.asked.setdefault(one.id, asked).within.append((call, self._tool))
            if any(one.value != POSTPONED for one in answers.interrupts_of(cause)):
                self._current_pass.paused.update(dict.fromkeys(self._arrival.names, cause))
        if isinstance(cause, Halt):
            raise error
        if isinstance(cause, GraphBubbleUp) or is_invalid_resume(cause):
            self._end("released")
        elif mcp.lost_connection(self._tool, cause):
            return self._lost_connection()
        else:
            shortening.shorten_error(cause)
            self._current_pass.failures.append((call, cause))
            self._end("failed", failures.cause(cause), error=_described(cause))
        # A subagent's task has turned the `Stop` into an interrupt, which could be caught again.
        raise Stop(cause) if self._current_pass.stopped.get(call.key) is cause else error

    def _is_edit_untold(self) -> bool:
        """Return whether the call ran with edited arguments that its model has not been told."""
        decided = self._arrival.match and self._arrival.match.decided
        if not (self.started and decided and decided.decision.type == "edit"):
            return False
        at_breakpoint = decided.interrupt is not None and decided.interrupt.format == "breakpoint"
        return at_breakpoint or self.started.edited is not None

    def _stop(self, raised: GraphBubbleUp) -> Stop:
        request = self._arrival.request
        return self._current_pass.stop(request.task, request.callers, raised)

    @contextmanager
    def _halting(self) -> Iterator[None]:
        try:
            yield
        except RunOver as error:
            raise self._stop(Halt()) from error

    def _lost_connection(self) -> Any:
        assert self.started is not None
        self._end("unknown", substitutes.MAY_HAVE_RUN)
        return self._output(substitutes.ended(replace(self.started.call, state="unknown")))

    def _end(self, *outcome: Any, **details: Any) -> None:
        with self._halting():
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
        proposal = self._arrival.match.proposal if self._arrival.match else None
        self._current_pass.asked[raised.id] = CallInterrupt(
            raised, request.task, scope, is_added_review=True, proposal=proposal
        )
        if can_wait and self._call_id:  # the first call to pause ends its task
            line = self._guard.order
            others = [
                p.key for p in request.proposals if self._current_pass.agent.must_review(p.name)
            ]
            absent = [line.change(key) for key in others if line.state(key) is None]
            futures.wait(absent, _JOINING_SECONDS)
        return GraphInterrupt((raised,))

    def _pause(self, postponed: Postpone) -> GraphInterrupt:
        """Return what a postponed call raises. A task keeps only one interrupt of its calls."""
        task = self._arrival.request.task
        if earlier := self._current_pass.paused.get(postponed.behind or ""):
            raised = answers.interrupts_of(earlier)
            asked = [self._current_pass.asked.get(one.id) for one in raised]
            if any(call.task == task for one in asked if one for call, _ in one.within):
                return GraphInterrupt(raised)
        if postponed.behind is None or self._current_pass.withheld:
            return GraphInterrupt()  # the task stays as it was saved
        # An interrupt with a value also saves the answers that the task has been given.
        return GraphInterrupt((Interrupt(POSTPONED, id=self._arrival.key),))

    def _tool_input(self, config: RunnableConfig) -> Any:
        assert self.started is not None
        request, edited = self._arrival.request, self.started.edited
        if not isinstance(self._input, dict):
            return self._input if edited is None else edited
        given = self._input
        if edited is not None:
            # A value that the edit did not touch stays the very object that it was.
            same = {k for k in edited if k in request.args and edited[k] is request.args[k]}
            injected = given.keys() - patches.without_injected(self._tool, given).keys()
            given = {**edited, **{name: given[name] for name in {*same, *injected}}}
        # A tool may hand its runtime's config on to a subagent.
        return {
            name: replace(value, config=config) if isinstance(value, ToolRuntime) else value
            for name, value in given.items()
        }

    def _output(self, substitute: SubstituteResult) -> Any:
        if substitute.error and (error := _rebuilt(substitute.error)):
            raise error
        if substitute.output:
            output = self._serde.loads_typed(substitute.output)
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
            self._current_pass.unanswered.append(call)
            self._end("released")
            raise self._stop(GraphInterrupt())  # the task waits while the tester is asked
        if (substitute := substitutes.ended(seen)).output is None:
            self._end(seen.state, seen.result)
            return self._output(substitute)
        output = self._serde.loads_typed(substitute.output)
        return self.returned(rehearsal.readdressed(output, self._call_id))


def first_number(call_key: str) -> int:
    """Return where a call's subgraph numbers start, if they are apart from its task's."""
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
    """Put the guard in front of every tool. Calling this again does nothing."""
    patches.around_tool_runs(_guarded_run, _guarded_arun)
    passes.install()


def _guarded_run(run: Any, tool: BaseTool, /, tool_input: Any, *args: Any, **options: Any) -> Any:
    if (current_pass := _pass_for(tool)) is None:
        return run(tool, tool_input, *args, **options)
    with _guarded_call(current_pass, tool, tool_input, options) as call:
        while change := call.admit(can_wait=not _is_on_event_loop()):
            futures.wait([change], order.ARRIVAL_SECONDS)
        if call.started is None:
            return call.substitute
        try:
            with call.body(options) as (given, own):
                output = run(tool, given, *args, **own)
        except (Exception, Stop) as error:
            return call.raised(error)
        return call.returned(output)


async def _guarded_arun(
    arun: Any, tool: BaseTool, /, tool_input: Any, *args: Any, **options: Any
) -> Any:
    if (current_pass := _pass_for(tool)) is None:
        return await arun(tool, tool_input, *args, **options)
    with _guarded_call(current_pass, tool, tool_input, options) as call:
        while change := await asyncio.to_thread(call.admit):
            await asyncio.wait([asyncio.wrap_future(change)], timeout=order.ARRIVAL_SECONDS)
        if call.started is None:
            return call.substitute
        try:
            with call.body(options) as (given, own):
                output = await arun(tool, given, *args, **own)
        except (Exception, Stop) as error:
            return await asyncio.to_thread(call.raised, error)
        return await asyncio.to_thread(call.returned, output)


async def check() -> None:
    """Raise `SetupError` if the installed LangChain can run a tool without the guard."""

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
        raise patches.unsupported("the way in which a tool is run")

    async def stop(state: Any) -> None:
        raise Stop(GraphInterrupt())

    try:
        graph = StateGraph(MessagesState).add_node(stop).add_edge(START, "stop").compile()
        await graph.ainvoke({"messages": []})
    except Stop:
        raise patches.unsupported("the way in which a task is run") from None


def _pass_for(tool: BaseTool) -> Pass | None:
    """Return the pass whose guard must see this call, if there is one.

    Work that a task left running in a thread may outlast its pass, and nothing replays it.
    """
    current_pass = active.get()
    if current_pass is None or not (current_pass.over and passes.carried.get()):
        return current_pass
    is_reviewed = current_pass.agent.must_review(tool.name) or current_pass.guard.decisions_on(
        tool.name
    )
    is_replayed = passes.task_of(passes.task_config()) in current_pass.stopped
    return current_pass if is_reviewed or is_replayed or current_pass.rehearsing else None


@contextmanager
def _guarded_call(
    current_pass: Pass, tool: BaseTool, tool_input: Any, options: Mapping[str, Any]
) -> Iterator[_GuardedCall]:
    config, outer = passes.task_config(), running.get()
    task, state = passes.task_of(config), patches.task_state(config)
    given = tool_input if isinstance(tool_input, dict) else {"input": tool_input}
    schema, attempt = current_pass.agent.tools.schema_of(tool), patches.task_attempt(config)
    is_in_body = outer and outer.call.task == task
    is_first = next(current_pass.counters[task, attempt]) == 0
    request = Request(
        task=task,
        name=tool.name,
        args=plain(patches.without_injected(tool, given)),
        has=arguments.comparison(tool, schema, tool_input),
        call_id=options.get("tool_call_id"),
        latest_replies=latest_replies(state),
        proposals=proposals_in(state, answered=True),
        callers=(outer.call, *outer.callers) if outer else (),
        schema=schema,
        read_only=mcp.reads_only(tool),
        counts_with_task=is_first and patches.is_sent_task(config),
        task_attempt=attempt,
        needs_review=current_pass.agent.must_review(tool.name),
        follows_pause=(outer.call.key if outer and is_in_body else task) in current_pass.stopped,
    )
    with current_pass.guard.arrival(request) as arrival:
        yield _GuardedCall(current_pass, tool, tool_input, arrival)


def _described(error: Exception) -> dict[str, Any]:
    """Return an error as JSON, so that code which caught it once can catch it in a replay."""
    kind, known = type(error), {k: v for k, v in vars(error).items() if is_json(v)}
    args = list(error.__reduce__()[1]) if isinstance(error, OSError) else list(error.args)
    args = args if is_json(args) else [str(error)]
    return {"module": kind.__module__, "name": kind.__qualname__, "args": args, "fields": known}


def _rebuilt(described: dict[str, Any]) -> Exception | None:
    """Undo `_described`, if the error's class is loaded. No module is imported for it."""
    with suppress(Exception):
        kind: Any = sys.modules[described["module"]]
        for name in described["name"].split("."):
            kind = vars(kind)[name]
        if issubclass(kind, Exception):
            error: Exception = kind.__new__(kind, *described["args"])
            vars(error).update(described["fields"])
            return error
    return None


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
