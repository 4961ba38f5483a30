"""Finds where a graph stands at a breakpoint, and tells it there what was decided.

A node that raises an interrupt itself, and so cannot be answered, counts as a breakpoint too.

An edited call gets its new arguments. A refused call gets its result, and moves out of the latest
message, so that it is not there to be made. Where the graph cannot be told, the guard alone holds
its calls to the decisions.
"""

import asyncio
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from langgraph.errors import InvalidUpdateError
from langgraph.types import Interrupt, PregelTask, StateSnapshot

from hitl import forms
from hitl.connectors.langgraph import patches
from hitl.connectors.langgraph.loading.context import Graph
from hitl.connectors.langgraph.messages import (
    CALL_BLOCKS,
    CALL_KEYS,
    as_mapping,
    histories_in,
    proposals,
    proposals_in,
)
from hitl.connectors.langgraph.running import state_edits
from hitl.connectors.langgraph.running.state_edits import Held
from hitl.connectors.langgraph.running.streaming import GraphStream, Task
from hitl.connectors.langgraph.tools.tool_hook import as_message
from hitl.db.actions import DecidedAction
from hitl.domain.events import Event
from hitl.domain.values import plain
from hitl.reviews.formats.requests import Breakpoint
from hitl.runs.guard import substitutes


@dataclass(frozen=True)
class OpenBreakpoint:
    """A breakpoint at which the thread stands."""

    id: str
    value: Breakpoint
    task: Task
    held: Held | None = None  # unless only a function or a tool knows its graph


def takes_no_answer(raised: Interrupt) -> bool:
    """Return whether it was raised without `interrupt()`, as `NodeInterrupt` is, and has no id."""
    return raised.id == Interrupt(None).id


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
    return await asyncio.to_thread(list, _open_breakpoints(stream, graph, state, None, at_rest))


def _open_breakpoints(
    stream: GraphStream, graph: Graph, state: StateSnapshot, subagent: str | None, at_rest: bool
) -> Iterator[OpenBreakpoint]:
    waiting: list[PregelTask] = []
    for task in (task for task in state.tasks if task.name in state.next):
        inner = task.state if isinstance(task.state, StateSnapshot) else None
        if inner and inner.next:
            subgraph = state_edits.subgraph_of(graph, task)
            yield from _open_breakpoints(stream, subgraph, inner, task.name, at_rest)
        elif _is_held(graph, task, at_rest):
            waiting.append(task)
    if not waiting:
        return
    where = state.config["configurable"]
    # A subgraph that a function or a tool calls is known only from what it streamed.
    views = {task.id: stream.state_inside(task.id) for task in waiting if not task.interrupts}
    nodes = ", ".join(dict.fromkeys(task.name for task in waiting))
    if hidden := {task_id: view for task_id, view in views.items() if view}:
        for task_id, view in hidden.items():
            value = _breakpoint(stream, nodes, view.state)
            value = replace(value, why_fixed=Event("state_out_of_reach"))
            yield OpenBreakpoint(f"breakpoint:{task_id}", value, view)
    else:
        held = state_edits.held_at(stream.graph, graph, state)
        values = as_mapping(held.state.values)
        value = _breakpoint(stream, nodes, values)
        if said := [plain(one.value) for task in waiting for one in task.interrupts]:
            reason = "\n".join(one if isinstance(one, str) else forms.readable(one) for one in said)
            value = Breakpoint(nodes, [], state_edits.shown(values), reason=reason)
        # An update would lose what the step's other tasks have asked, or done so far.
        if len(waiting) + len(held.finished) < len(state.tasks):
            value = replace(value, why_fixed=Event("state_in_use"))
        elif said or not proposals_in(values):
            args, schema = state_edits.form(held)
            value = replace(value, details=args, schema=schema) if schema["properties"] else value
        yield OpenBreakpoint(
            f"breakpoint:{where['checkpoint_id']}",
            value,
            Task("", values, subagent),
            held,
        )


def _is_held(graph: Graph, task: PregelTask, at_rest: bool) -> bool:
    if task.interrupts:
        return all(map(takes_no_answer, task.interrupts))
    before = graph.interrupt_before_nodes
    is_listed = before == "*" or task.name in before or bool(graph.interrupt_after_nodes)
    return task.result is None and (at_rest or is_listed)


def _breakpoint(stream: GraphStream, node: str, values: Mapping[str, Any]) -> Breakpoint:
    asked = proposals_in(values)
    if asked and all(stream.agent.tools.find(call.name, None, stream.thread.id) for call in asked):
        return Breakpoint(node, [{"id": c.id, "name": c.name, "args": c.args} for c in asked], {})
    # Plain functions are out of the guard's sight, so they run all together or not at all.
    if asked:
        return Breakpoint(node, [], {"calls": [{c.name: c.args} for c in asked]})
    return Breakpoint(node, [], state_edits.shown(values))


async def tell(stream: GraphStream, held: Held) -> None:
    """Write the decisions into the state of the graph that is held, and leave its route alone."""
    decided = {one.action.proposal: one for one in stream.guard.decisions}
    waiting = sorted(set(held.state.next))
    nodes = [held.graph.nodes[name].bound for name in waiting]
    for key, history in histories_in(as_mapping(held.state.values)).items():
        if not (history and isinstance(message := history[-1], AIMessage)):
            continue
        calls = [(one.key, decided.get(one.key)) for one in proposals(history)]
        own = [(name, one) for name, one in calls if one]
        if len(own) < len(calls) or CALL_KEYS in message.response_metadata:
            continue  # it is not the message that was reviewed, or an earlier attempt has told it
        refused = sum(one.approved is None for _, one in own)
        none_left = refused == len(own)
        if none_left and not (refused and _makes_the_calls(stream, waiting, own)):
            continue
        # A plain tool node makes each call through the guard, with its id. So the message, which
        # its provider may have signed, can stay in one piece.
        splits = bool(refused) and (none_left or not all(map(patches.is_plain_tool_node, nodes)))
        if not (splits or any(one.decision.type == "edit" for _, one in own)):
            continue
        told: Any = [*history[:-1], *_told(message, own, splits)]
        update = {key: state_edits.replacing(held.graph, key, told)}
        if none_left:
            config = state_edits.config_of(stream, held)
            await stream.graph.aupdate_state(config, update, as_node=waiting[0])
            return
        with suppress(InvalidUpdateError):  # it is not known which node ran last
            await state_edits.update_in_place(stream, held, update)
        return


def _makes_the_calls(
    stream: GraphStream, waiting: list[str], own: list[tuple[str, DecidedAction]]
) -> bool:
    """Return whether the one node that waits holds the tools, and so has nothing left to do."""
    tools = [stream.agent.tools.find(one.action.name, one.action.subagent) for _, one in own]
    return len(waiting) == 1 and any(
        place.node == waiting[0] for tool in tools if tool for place in tool.places
    )


def _told(
    message: AIMessage, own: list[tuple[str, DecidedAction]], splits: bool
) -> list[BaseMessage]:
    """Return the messages that take the place of the model's."""
    staying, moving, results = {}, {}, []
    for call, (key, one) in zip(message.tool_calls, own, strict=True):
        is_edit = one.decision.type == "edit"
        made: ToolCall = {**call, "args": one.approved or {}} if is_edit else call
        if splits and one.approved is not None:
            moving[key] = made
            continue
        staying[key] = made
        if splits:
            result = substitutes.declined(one, call["id"])
            results.append(as_message(result, call["name"], call["id"] or "", f"{key}:closed"))
    told = [_with_calls(message, staying), *results]
    if moving:
        # The reply's text and its signed thinking stay in the first message.
        blocks = message.content if isinstance(message.content, list) else []
        content = [block for block in blocks if _call_id(block) is not None] or ""
        rest = {"id": message.id and f"{message.id}:approved", "usage_metadata": None}
        told.append(_with_calls(message.model_copy(update={**rest, "content": content}), moving))
    return told


def _with_calls(message: AIMessage, calls: dict[str, ToolCall]) -> AIMessage:
    """Return the message with only these calls, in each place where a provider keeps them."""
    args = {call["id"]: call["args"] for call in calls.values()}
    content: Any = message.content
    if isinstance(content, list):
        content = [
            _with_args(block, args[call_id]) if call_id in args else block
            for block in content
            if (call_id := _call_id(block)) is None or call_id in args
        ]
    raw = ("tool_calls", "function_call")
    changes = {
        "content": content,
        "tool_calls": list(calls.values()),
        "additional_kwargs": {k: v for k, v in message.additional_kwargs.items() if k not in raw},
        "response_metadata": {**message.response_metadata, CALL_KEYS: list(calls)},
    }
    return message.model_copy(update=changes)


def _call_id(block: Any) -> str | None:
    is_call = isinstance(block, dict) and block.get("type") in CALL_BLOCKS
    return str(block.get("call_id") or block.get("id") or "") if is_call else None


def _with_args(block: Any, args: dict[str, Any]) -> Any:
    text = json.dumps(args)
    spelled = {"input": args, "args": args, "arguments": text, "partial_json": text}
    return {name: spelled.get(name, value) for name, value in block.items()}
