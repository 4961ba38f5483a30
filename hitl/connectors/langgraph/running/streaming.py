"""Streams a graph under the guard, and notes which of its tasks paused."""

import asyncio
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot

from hitl.connectors.langgraph.loading import hosting
from hitl.connectors.langgraph.loading.agent import LoadedGraph
from hitl.connectors.langgraph.messages import as_mapping, messages_of, proposals_in
from hitl.connectors.langgraph.model_watch import ModelWatcher
from hitl.connectors.langgraph.persistence.saver import current_run
from hitl.connectors.langgraph.tools import passes
from hitl.connectors.langgraph.tools.answers import Answers
from hitl.connectors.langgraph.tools.passes import Pass
from hitl.connectors.langgraph.tools.tool_hook import POSTPONED
from hitl.connectors.langgraph.transcript.recorder import Recorder
from hitl.runs.connector import RunContext

RUN_MARK = "hitl_run"


@dataclass(frozen=True)
class Task:
    """A node at work: its namespace, the state that it saw, and the subagent it belongs to."""

    name: str = ""
    state: Mapping[str, Any] = field(default_factory=dict)
    subagent: str | None = None
    call_ids: Collection[str] = ()
    began: float = field(default_factory=time.monotonic)


class GraphStream:
    """Drives one thread's graph for one attempt at a run, which may take several passes over it."""

    def __init__(self, agent: LoadedGraph, context: RunContext) -> None:
        self.agent = agent
        self.context = context
        self.thread = thread = context.thread
        self.guard = guard = context.guard
        self.graph = hosting.graph_for(agent, thread)
        self.saver = agent.saver
        self.recorder = Recorder(context, agent.facts, partial(agent.snapshot, thread.id))
        self.watch = ModelWatcher(agent.model_timeout)
        self.config: RunnableConfig = {
            "configurable": agent.context.configurable(thread),
            "metadata": {RUN_MARK: guard.run.id},
        }
        self.paused: dict[str, Task] = {}  # by interrupt id, the innermost task that raised it
        self.passes = 0
        self.asked_a_model: set[str] = set()  # the tasks that did
        self.current_pass = Pass(
            guard, agent, Answers([], self.saver.serde), bool(thread.rehearsal), {}
        )
        self._inner: dict[tuple[str, ...], Task] = {}  # each subgraph's last state

    async def state(self) -> StateSnapshot:
        """Return the thread's latest state."""
        return await self.graph.aget_state(self.config)

    async def stream_until_pause(self, step: Any) -> None:
        """Run the graph from this input to its next pause or its end."""
        await self._run_pass(step, None, {})

    async def ask_again(self, paused_calls: Collection[str]) -> None:
        """Run the paused tasks up to their interrupts again, with no new answer and no new call."""
        await self._run_pass(None, paused_calls, {"interrupt_after": "*"})
        self.current_pass.paused.clear()

    async def start_postponed_calls(self) -> StateSnapshot:
        """Start the postponed calls whose turn has come, and return the thread's state."""
        state, ended = await self.state(), -1
        while state.interrupts and all(one.value == POSTPONED for one in state.interrupts):
            if ended == (ended := len(self.guard.order.ended)) or self.current_pass.unanswered:
                break
            await self.stream_until_pause(None)
            state = await self.state()
        return state

    async def _run_pass(
        self, step: Any, only: Collection[str] | None, options: dict[str, Any]
    ) -> None:
        self.guard.begin_pass(only)
        last, withheld = self.current_pass, None if only is None else self.guard.run.review_id
        current = self.current_pass = Pass(
            self.guard, self.agent, last.answers, last.rehearsing, last.paused, withheld
        )
        current.unanswered, current.drops_answer = last.unanswered, last.drops_answer
        try:
            config: RunnableConfig = {**self.config, "callbacks": [self.watch]}
            async with self.watch.watching():
                unfinished = await self._stream(step, config, options)
        finally:
            current.over = True
            self.guard.order.wake()
        # A task pauses as soon as one of its calls does, and leaves the others running.
        while current.is_busy_with(unfinished):
            await asyncio.sleep(0.005)

    async def _stream(self, step: Any, config: RunnableConfig, options: dict[str, Any]) -> set[str]:
        """Stream one pass, and return the tasks that did not finish."""
        unfinished = set()
        self.paused, self._inner = {}, {}
        self.passes += 1
        tasks: dict[str, Task] = {}
        states: dict[tuple[str, ...], Mapping[str, Any]] = {}
        subagents: dict[tuple[str, ...], str | None] = {}
        token, mark = passes.active.set(self.current_pass), current_run.set(self.guard.run)
        stream: Any = self.graph.astream(
            step,
            config,
            context=self.agent.context.for_run(self.thread),
            stream_mode=["messages", "values", "tasks", "custom"],
            subgraphs=True,
            durability="sync",
            **options,
        )
        try:
            async for where, mode, data in stream:
                if mode == "messages":
                    self.recorder.on_chunk(*data)
                    self.asked_a_model.add(data[1].get("langgraph_checkpoint_ns", ""))
                elif mode == "custom":
                    await self.recorder.on_custom(data)
                elif mode == "values":
                    states[where] = as_mapping(data)
                    if not where:
                        await self.recorder.on_state(data)
                    else:
                        self._inner[where] = Task("", states[where], subagents.get(where))
                        await self.recorder.on_subgraph_state(where, data)
                elif "input" in data:
                    tasks[data["id"]] = self._task(where, data, states.get(where, {}))
                    subagents[where] = tasks[data["id"]].subagent
                    sent = self._sent_calls(tasks[data["id"]])
                    self.guard.order.note(
                        [k for k in sent if not self.guard.order.state(k)], "coming"
                    )
                elif task := tasks.pop(data["id"], None):
                    is_paused = data["interrupts"] or data["error"] or not data["result"]
                    self.guard.order.note(
                        self._sent_calls(task), "paused" if is_paused else "ended"
                    )
                    unfinished |= {task.name} if data["interrupts"] else set()
                    new, node = _new_replies(task, data["result"]), task.name.partition(":")[0]
                    for reply, took in self.watch.take_hidden_replies(task.name):
                        if all(one.text != reply.text for one in new):
                            self.recorder.on_hidden_call(reply, node, task.subagent, took)
                    seconds = time.monotonic() - task.began
                    await self.recorder.on_task_end(new, node, task.subagent, seconds)
                    if tasks:  # the next state, which would save its replies, may be long in coming
                        await self.recorder.flush()
                    for interrupt in data["interrupts"]:
                        self.paused.setdefault(interrupt["id"], task)
        finally:
            await stream.aclose()
            passes.active.reset(token)
            current_run.reset(mark)
            await self.recorder.flush()
        return unfinished | {task.name for task in tasks.values()}

    def _sent_calls(self, task: Task) -> list[str]:
        """Return the model's calls that a `Send` has handed to this task."""
        if not (task.call_ids and self.guard.decisions):
            return []
        return [p.key for p in proposals_in(task.state, answered=True) if p.id in task.call_ids]

    def state_inside(self, task_id: str) -> Task | None:
        """Return the last state of the innermost subgraph that this task ran in the last pass."""
        inside = [where for where in self._inner if any(part.endswith(task_id) for part in where)]
        return self._inner[max(reversed(inside), key=len)] if inside else None

    def _task(
        self, where: tuple[str, ...], start: Mapping[str, Any], state: Mapping[str, Any]
    ) -> Task:
        subagent = None
        if where:
            named = start.get("metadata", {}).get("lc_agent_name")
            nodes = [part.partition(":")[0] for part in where if not part.isdigit()]
            subagent = named if named and named != self.agent.inner_name else nodes[-1]
        name = "|".join([*where, f"{start['name']}:{start['id']}"])
        given = start["input"]
        sent = given if isinstance(given, list) else [as_mapping(given).get("tool_call", given)]
        ids = [
            one["id"] for one in sent if isinstance(one, dict) and one.get("type") == "tool_call"
        ]
        return Task(name, {**as_mapping(given), **state}, subagent, ids)


def _new_replies(task: Task, result: Any) -> list[AIMessage]:
    """Return the model's messages that a task added, without those that it only gave back."""
    written = as_mapping(result).items()
    added = messages_of({key: one if isinstance(one, list) else [one] for key, one in written})
    if not (replies := [m for m in added if isinstance(m, AIMessage) and m.id]):
        return []
    known = {message.id for message in messages_of(task.state)}
    return [reply for reply in replies if reply.id not in known]
