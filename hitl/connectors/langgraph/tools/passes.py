"""A pass: one streaming of a graph, with what the guard must know about its tool calls.

Context variables do not reach a thread pool, and `except Exception` catches an interrupt. Neither
may get a call past the guard. So the pass is carried into the threads that an agent's code starts,
and the desk pauses a call with `Stop`, which becomes an interrupt only as it leaves the task.
"""

import functools
import hashlib
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, GraphInterrupt, is_invalid_resume
from langgraph.types import Interrupt

from hitl.connectors.langgraph import patches
from hitl.connectors.langgraph.loading.agent import LoadedGraph
from hitl.connectors.langgraph.tools import answers
from hitl.connectors.langgraph.tools.answers import Answers
from hitl.db.calls import Call
from hitl.domain.values import canonical, plain
from hitl.runs.guard.guard import ToolGuard, running


class Halt(GraphBubbleUp):
    """No call may start now. Tool nodes and retry middleware let this class through."""


class Stop(BaseException):
    """Carries the desk's interrupt or `Halt`, so that `except Exception` cannot catch it."""

    def __init__(self, raised: GraphBubbleUp) -> None:
        self.raised = raised


@dataclass
class CallInterrupt:
    """An interrupt that was raised inside a tool call."""

    raised: Interrupt
    task: str  # that of the call
    scope: str | None = None  # set if the desk, and not LangGraph, will deliver its answer
    call_id: str | None = None  # that of the model's call, if its `wrap_tool_call` asked
    is_added_review: bool = False  # the desk asked, for a tool that `--review` names
    proposal: str | None = None  # then the key of the model's call, if it is one
    within: list[tuple[Call, BaseTool]] = field(default_factory=list)  # innermost first


@dataclass
class Pass:
    """Connects one pass over a graph to the guard, and notes what its calls did."""

    guard: ToolGuard
    agent: LoadedGraph
    answers: Answers
    rehearsing: bool
    # What each paused call raised, by its names. Without a new answer it is not entered again.
    paused: dict[str, GraphInterrupt]
    withheld: str | None = None  # the review whose answers are not given in this pass
    over: bool = False
    drops_answer: dict[str, bool] = field(default_factory=dict)  # by interrupt id
    asked: dict[str, CallInterrupt] = field(default_factory=dict)
    # By task and by running call, what the desk raised inside. It holds even if that was caught.
    stopped: dict[str, GraphBubbleUp] = field(default_factory=dict)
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
        """Let the calls that paused at these interrupts run again, to receive their answers."""
        for name, raised in list(self.paused.items()):
            if any(one.id in interrupt_ids for one in answers.interrupts_of(raised)):
                del self.paused[name]

    def stop(self, task: str, callers: Sequence[Call], raised: GraphBubbleUp) -> Stop:
        """Return the exception that stops this task, the tasks around it and these calls."""
        tasks = itertools.accumulate(task.split("|"), "{}|{}".format)
        for name in (*tasks, *(call.key for call in callers)):
            earlier = self.stopped.setdefault(name, raised)
            if isinstance(earlier, GraphInterrupt) and not answers.interrupts_of(earlier):
                self.stopped[name] = raised
        return Stop(raised)

    @contextmanager
    def scope(
        self, name: str, config: RunnableConfig, first: int | None
    ) -> Iterator[RunnableConfig]:
        """Yield a config under which `interrupt()` gets the answers of this scope alone."""
        given = self.answers.of(name, self.withheld)
        own = patches.isolated(config, given, first)
        try:
            yield own
        except GraphInterrupt as raised:
            renamed = answers.in_scope(raised, patches.next_interrupt_id(own), name, len(given))
            self.drops_answer |= answers.drops_answer(raised)
            for one in answers.interrupts_of(raised):
                scope = name if one.id in renamed else None
                self.asked.setdefault(one.id, CallInterrupt(one, task_of(config), scope))
            raise
        except Exception as error:
            if is_invalid_resume(error):
                self.refused_answers.add(name)
            raise


active: ContextVar[Pass | None] = ContextVar("hitl_pass", default=None)
# In a thread that an agent's code started, the config of the task that started it.
carried: ContextVar[RunnableConfig | None] = ContextVar("hitl_carried", default=None)


def task_config() -> RunnableConfig:
    """Return the config of the task on whose behalf this code runs."""
    config, origin = ensure_config(), carried.get()
    return origin if origin and not task_of(config).startswith(task_of(origin)) else config


def task_of(config: RunnableConfig) -> str:
    """Return the name of a config's task, which is LangGraph's namespace for it."""
    return str(config.get("configurable", {}).get("checkpoint_ns", ""))


@functools.cache
def install() -> None:
    """Wrap tasks, tool nodes and the starting of threads. Outside a pass they are as before."""
    patches.around_tasks(_task_boundary)
    patches.around_wrapped_calls(_wrapper_scope)
    patches.around_new_threads(_submit_in_pass, _start_in_pass)


def _submit_in_pass(submit: Any, pool: Any, work: Any, /, *args: Any, **options: Any) -> Any:
    if active.get() is None:
        return submit(pool, work, *args, **options)
    work, token = _carrying(work), active.set(None)  # the pool's own threads outlive the pass
    try:
        return submit(pool, work, *args, **options)
    finally:
        active.reset(token)


def _start_in_pass(start: Any, thread: Any) -> None:
    if active.get() is not None:
        thread.run = _carrying(thread.run)
    start(thread)


def _carrying(work: Callable[..., Any]) -> Callable[..., Any]:
    """Return the work, to be done in another thread as part of this pass, task and call."""
    current, call, origin = active.get(), running.get(), copy_context()

    def carry(*args: Any, **options: Any) -> Any:
        config = origin.copy().run(task_config)
        tokens = active.set(current), running.set(call), carried.set(config)
        try:
            return work(*args, **options)
        finally:
            active.reset(tokens[0])
            running.reset(tokens[1])
            carried.reset(tokens[2])

    return carry


@contextmanager
def _task_boundary(config: RunnableConfig) -> Iterator[None]:
    """If the desk stopped a call, end its task with the interrupt, even if that was caught."""
    current, task = active.get(), task_of(config)
    try:
        yield
    except Stop as stop:
        raise (current.stopped.get(task, stop.raised) if current else stop.raised) from None
    except (GraphInterrupt, Halt) as raised:
        if current and isinstance(raised, GraphInterrupt):
            current.drops_answer |= answers.drops_answer(raised)
        raise
    except (Exception, BaseExceptionGroup):
        if not (current and task in current.stopped):
            raise
    if current and task in current.stopped:
        raise current.stopped[task]


@contextmanager
def _wrapper_scope(call: Mapping[str, Any]) -> Iterator[None]:
    """Keep the answers of this call's `wrap_tool_call` apart from those of its task's others."""
    current, config = active.get(), ensure_config()
    if current is None or patches.is_sent_task(config):
        yield
        return
    task = task_of(config)
    alike = canonical([task, call["id"], call["name"], plain(call["args"])])
    occurrence = next(current.counters[alike, patches.task_attempt(config)])
    name = hashlib.sha256(f"{alike}{occurrence}".encode()).hexdigest()[:32]
    current.wrappers.append(task)
    try:
        with current.scope(name, config, None) as own, patches.configured(own):
            yield
    except GraphInterrupt:
        for asked in list(current.asked.values()):
            asked.call_id = call["id"] if asked.scope == name else asked.call_id
        raise
    except Exception as error:
        from_tool = any(error is raised for _, raised in current.failures)
        if not (from_tool or isinstance(error, GraphBubbleUp)):
            current.refused_answers.add(name)
        raise
    finally:
        current.wrappers.remove(task)
