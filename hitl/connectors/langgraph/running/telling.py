"""Tells a graph that stands at a breakpoint what was decided, by changing the model's message.

An edited call gets its new arguments. A refused call gets its result, and moves out of the latest
message, so that it is not there to be made. Where the graph cannot be told, the guard alone holds
its calls to the decisions.
"""

import asyncio
import json
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from langgraph.channels import BinaryOperatorAggregate, DeltaChannel
from langgraph.errors import InvalidUpdateError
from langgraph.types import Command, Overwrite

from hitl.connectors.langgraph import patches
from hitl.connectors.langgraph.messages import CALL_KEYS, as_mapping, histories_in, proposals
from hitl.connectors.langgraph.running.breakpoints import Held
from hitl.connectors.langgraph.running.streaming import GraphStream
from hitl.connectors.langgraph.tools.tool_hook import as_message
from hitl.db.actions import DecidedAction
from hitl.runs.guard import substitutes

_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")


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
        is_reduced = isinstance(held.graph.channels[key], BinaryOperatorAggregate | DeltaChannel)
        update = {key: Overwrite(told) if is_reduced else told}
        where = {**stream.config["configurable"], **held.state.config["configurable"]}
        config: Any = {**stream.config, "configurable": where}
        if none_left:
            await stream.graph.aupdate_state(config, update, as_node=waiting[0])
            return
        # A node that routes with a `Command` has no edges that an update could follow.
        for given in (update, Command(update=update, goto=waiting)):
            try:
                changed = await stream.graph.aupdate_state(config, given)
            except InvalidUpdateError:  # several nodes ran in the last step
                return
            if sorted(set((await stream.graph.aget_state(changed)).next)) == waiting:
                return
            await asyncio.to_thread(stream.saver.go_back, stream.context.run, config)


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
    is_call = isinstance(block, dict) and block.get("type") in _CALL_BLOCKS
    return str(block.get("call_id") or block.get("id") or "") if is_call else None


def _with_args(block: Any, args: dict[str, Any]) -> Any:
    text = json.dumps(args)
    spelled = {"input": args, "args": args, "arguments": text, "partial_json": text}
    return {name: spelled.get(name, value) for name, value in block.items()}
