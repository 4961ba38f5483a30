"""Finds where a graph or its subgraphs stand at a breakpoint."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from langgraph.types import PregelTask, StateSnapshot

from hitl.connectors.langgraph.loading.context import Graph
from hitl.connectors.langgraph.messages import as_mapping, messages_of, proposals_in
from hitl.connectors.langgraph.running.streaming import GraphStream, Task
from hitl.domain.values import plain
from hitl.reviews.formats.breakpoints import Breakpoint


@dataclass(frozen=True)
class Held:
    """A graph or a subgraph that stands at a breakpoint, and its state there."""

    graph: Graph
    state: StateSnapshot


@dataclass(frozen=True)
class OpenBreakpoint:
    """A breakpoint at which the thread stands."""

    id: str
    value: Breakpoint
    task: Task
    held: Held | None = None  # unless only a function or a tool knows its graph


async def find(stream: GraphStream, state: StateSnapshot, *, at_rest: bool) -> list[OpenBreakpoint]:
    """Return the breakpoints at which the thread stands.

    A graph that came to rest by itself has no other reason to leave a task unstarted. One that
    was broken off has, so there only the graph's own list of breakpoints counts.
    """
    if not state.tasks:
        return []
    graph = stream.agent.graph
    if any(task.state for task in state.tasks):
        state = await graph.aget_state(stream.config, subgraphs=True)
    return list(_open_breakpoints(stream, graph, state, None, at_rest))


def _open_breakpoints(
    stream: GraphStream, graph: Graph, state: StateSnapshot, subagent: str | None, at_rest: bool
) -> Iterator[OpenBreakpoint]:
    waiting: list[PregelTask] = []
    for task in (task for task in state.tasks if task.name in state.next):
        inner = task.state if isinstance(task.state, StateSnapshot) else None
        if inner and inner.next:
            subgraph: Any = dict(graph.get_subgraphs(namespace=task.name)).get(task.name, graph)
            yield from _open_breakpoints(stream, subgraph, inner, task.name, at_rest)
        elif task.result is None and not task.interrupts and (at_rest or _listed(graph, task)):
            waiting.append(task)
    if not waiting:
        return
    where = state.config["configurable"]
    # A subgraph that a function or a tool calls is known only from what it streamed.
    views = {task.id: stream.state_inside(task.id) for task in waiting}
    nodes = ", ".join(dict.fromkeys(task.name for task in waiting))
    if hidden := {task_id: view for task_id, view in views.items() if view}:
        for task_id, view in hidden.items():
            yield OpenBreakpoint(
                f"breakpoint:{task_id}", _breakpoint(stream, nodes, view.state), view
            )
    else:
        values = as_mapping(state.values)
        value = _breakpoint(stream, nodes, values)
        yield OpenBreakpoint(
            f"breakpoint:{where['checkpoint_id']}",
            value,
            Task("", values, subagent),
            Held(graph, state),
        )


def _listed(graph: Graph, task: PregelTask) -> bool:
    before = graph.interrupt_before_nodes
    return before == "*" or task.name in before or bool(graph.interrupt_after_nodes)


def _breakpoint(stream: GraphStream, node: str, values: Mapping[str, Any]) -> Breakpoint:
    asked = proposals_in(values)
    if asked and all(stream.agent.tools.find(call.name, None, stream.thread.id) for call in asked):
        return Breakpoint(node, [{"id": c.id, "name": c.name, "args": c.args} for c in asked], {})
    # Plain functions are out of the guard's sight, so they run all together or not at all.
    if asked:
        return Breakpoint(node, [], {"calls": [{c.name: c.args} for c in asked]})
    return Breakpoint(
        node,
        [],
        plain({k: v for k, v in values.items() if not messages_of({k: v}) and k != "messages"}),
    )
