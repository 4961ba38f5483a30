"""One pass over a graph: streaming it under the guard, and noting who paused."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot

from hitl.connectors.langgraph import context, hosting, model_calls
from hitl.runtime import intercept
from hitl.runtime.agent import Agent
from hitl.runtime.guard import Guard
from hitl.runtime.messages import as_mapping, messages_of
from hitl.runtime.recorder import Recorder
from hitl.store.checkpoints import writer
from hitl.store.threads import Thread

RUN_MARK = "hitl_run"


@dataclass(frozen=True)
class Task:
    """A node at work: its namespace, the state that it saw, and the subagent it belongs to."""

    name: str = ""
    state: Mapping[str, Any] = field(default_factory=dict)
    subagent: str | None = None
    began: float = field(default_factory=time.monotonic)


class Passes:
    """Drives one thread's graph for one attempt at a run."""

    def __init__(self, agent: Agent, thread: Thread, guard: Guard, recorder: Recorder) -> None:
        self.agent = agent
        self.thread = thread
        self.graph = hosting.graph_for(agent, thread)
        self.saver = agent.saver
        self.guard = guard
        self.recorder = recorder
        self.config: RunnableConfig = {
            "configurable": context.configurable(agent, thread),
            "metadata": {RUN_MARK: guard.run.id},
        }
        self.paused: dict[str, Task] = {}  # by interrupt id, the innermost task that raised it
        self.made = 0
        self._inner: dict[tuple[str, ...], Task] = {}  # each subgraph's last state

    async def state(self) -> StateSnapshot:
        """The thread's latest state."""
        return await self.graph.aget_state(self.config)

    async def go(self, step: Any, **options: Any) -> None:
        """Run the graph from this input to its next pause or its end."""
        with model_calls.watched() as callbacks:
            await self._stream(step, {**self.config, "callbacks": callbacks}, options)

    async def _stream(self, step: Any, config: RunnableConfig, options: dict[str, Any]) -> None:
        self.guard.begin_pass()
        self.paused, self._inner = {}, {}
        self.made += 1
        tasks: dict[str, Task] = {}
        states: dict[tuple[str, ...], Mapping[str, Any]] = {}
        subagents: dict[tuple[str, ...], str | None] = {}
        token, mark = intercept.door.set(self.guard), writer.set(self.guard.run)
        stream: Any = self.graph.astream(
            step,
            config,
            context=context.runtime_context(self.agent, self.thread),
            stream_mode=["messages", "values", "tasks", "custom"],
            subgraphs=True,
            durability="sync",
            **options,
        )
        try:
            async for where, mode, data in stream:
                if mode == "messages":
                    self.recorder.token(data[0], data[1], where)
                elif mode == "custom":
                    await self.recorder.step(data)
                elif mode == "values":
                    states[where] = as_mapping(data)
                    if not where:
                        await self.recorder.state(data)
                    else:
                        self._inner[where] = Task("", states[where], subagents.get(where))
                elif "input" in data:
                    tasks[data["id"]] = self._task(where, data, states.get(where, {}))
                    subagents[where] = tasks[data["id"]].subagent
                elif task := tasks.pop(data["id"], None):
                    await self.recorder.turns(
                        _new_replies(task, data["result"]),
                        task.name.partition(":")[0],
                        task.subagent,
                        time.monotonic() - task.began,
                    )
                    for interrupt in data["interrupts"]:
                        self.paused.setdefault(interrupt["id"], task)
        finally:
            await stream.aclose()
            intercept.door.reset(token)
            writer.reset(mark)

    def state_inside(self, task_id: str) -> Task | None:
        """The last state of the innermost subgraph that this task ran in the last pass."""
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
        return Task(name, {**as_mapping(start["input"]), **state}, subagent)


def _new_replies(task: Task, result: Any) -> list[AIMessage]:
    """The model's messages that a task added. A node may also give back those that it was given."""
    written = as_mapping(result).get("messages")
    added = messages_of({"messages": written if isinstance(written, list) else [written]})
    if not (replies := [m for m in added if isinstance(m, AIMessage) and m.id]):
        return []
    known = {message.id for message in messages_of(task.state)}
    return [reply for reply in replies if reply.id not in known]
