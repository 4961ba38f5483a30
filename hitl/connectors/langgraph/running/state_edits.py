"""Offers a paused graph's state as a form, and writes a person's changes into it."""

import asyncio
import dataclasses
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import HumanMessage
from langgraph.channels import BinaryOperatorAggregate, DeltaChannel
from langgraph.types import Command, Overwrite, StateSnapshot
from pydantic import BaseModel, TypeAdapter

from hitl.connectors.langgraph.loading import context
from hitl.connectors.langgraph.loading.context import Graph
from hitl.connectors.langgraph.messages import as_mapping, messages_of, proposals_in
from hitl.connectors.langgraph.running.streaming import GraphStream
from hitl.domain.values import Schema, plain, same, with_originals
from hitl.i18n import N_

_NEW_MESSAGE = {"type": "string", "title": N_("Message to add"), "format": "multiline"}


@dataclasses.dataclass(frozen=True)
class Held:
    """A graph or a subgraph that stands at a breakpoint, and its state there."""

    graph: Graph
    state: StateSnapshot


def shown(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the state as JSON, without the messages, which are in the chat."""
    return {k: plain(v) for k, v in values.items() if k != "messages" and not messages_of({k: v})}


def form(held: Held) -> tuple[dict[str, Any], Schema]:
    """Return the values and the schema of the form. What the next step reads has an open field."""
    graph, values = held.graph, as_mapping(held.state.values)
    args, cls = shown(values), _state_class(graph)
    declared = context.json_schema(cls, graph.channels.keys() - {"messages"}) if cls else {}
    fields: Schema = {key: {} for key in args}
    fields |= {
        key: part
        for key, part in declared.get("properties", {}).items()
        if key in args or not (key in values or key.startswith("_"))
    }
    takes_messages = "messages" in graph.channels and context.takes_message_list(graph)
    if takes_messages and not proposals_in(values):
        fields["messages"] = _NEW_MESSAGE
    required = [key for key, value in args.items() if value is not None]
    read = {key for name in held.state.next for key in graph.nodes[name].channels}
    empty = {key: None for key in fields if key in read and key not in args}
    schema = {"properties": fields, "required": required, "$defs": declared.get("$defs", {})}
    return args | empty, {"type": "object", **schema}


async def write(stream: GraphStream, held: Held, edited: dict[str, Any], edit_id: str) -> None:
    """Write what the person changed, or raise and leave the state as it was."""
    graph, values = held.graph, as_mapping(held.state.values)
    before, cls = shown(values), _state_class(graph)
    changed = {
        key: _restored(with_originals(edited.get(key), values.get(key)), values.get(key))
        for key in (edited.keys() | before.keys()) - {"messages"}
        if not same(edited.get(key), before.get(key))
    }
    changed = context.typed(cls, changed) if cls else {**values, **changed}
    if cls and issubclass(cls, BaseModel):
        cls.model_validate({**values, **changed})
    # The form holds the whole value, which a reducer would add to the old one.
    update = {k: replacing(graph, k, v) if k in values else v for k, v in changed.items()}
    if cls and edited.get("messages"):
        said = [HumanMessage(edited["messages"], id=edit_id)]
        update["messages"] = (
            said if _is_reduced(graph, "messages") else [*messages_of(values), *said]
        )
    if not await update_in_place(stream, held, update, may_reroute=True):
        raise ValueError("The graph would lose its place.")


def replacing(graph: Graph, key: str, value: Any) -> Any:
    """Return the update after which this key holds exactly this value."""
    return Overwrite(value) if _is_reduced(graph, key) else value


def config_of(stream: GraphStream, held: Held) -> Any:
    """Return the run's config, pointed at the checkpoint that is held."""
    where = {**stream.config["configurable"], **held.state.config["configurable"]}
    return {**stream.config, "configurable": where}


async def update_in_place(
    stream: GraphStream, held: Held, update: dict[str, Any], *, may_reroute: bool = False
) -> bool:
    """Update the state as the node that ran last. Return false if the same steps would not wait.

    If it `may_reroute`, that node's conditional edges choose the next steps anew.
    """
    config, waiting = config_of(stream, held), sorted(set(held.state.next))
    last = await last_nodes(stream, held.state)
    branches = getattr(getattr(held.graph, "builder", None), "branches", {})
    may_reroute = may_reroute and len(last) == 1 and bool(branches.get(last[0]))
    tries: list[Any] = [update]
    # A node that routes with a `Command` has no edges that an update could follow.
    if not any(isinstance(task.path[-1], int | bool) for task in held.state.tasks):  # no `Send`
        tries.append(Command(update=update, goto=waiting))
    for given in tries:
        changed = await stream.graph.aupdate_state(config, given, as_node=next(iter(last), None))
        if may_reroute or sorted(set((await stream.graph.aget_state(changed)).next)) == waiting:
            return True
        await asyncio.to_thread(stream.saver.go_back, stream.context.run, config)
    return False


async def last_nodes(stream: GraphStream, state: StateSnapshot) -> list[str]:
    """Return the nodes of the step that led to this state. There are none after an update."""
    if state.parent_config is None or (state.metadata or {}).get("source") != "loop":
        return []
    return sorted(
        {task.name for task in (await stream.graph.aget_state(state.parent_config)).tasks}
    )


def _state_class(graph: Graph) -> type | None:
    cls = getattr(getattr(graph, "builder", None), "state_schema", None)
    return cls if context.has_fields(cls) else None


def _is_reduced(graph: Graph, key: str) -> bool:
    return isinstance(graph.channels.get(key), BinaryOperatorAggregate | DeltaChannel)


def _restored(edited: Any, original: Any) -> Any:
    """Return an edited object as one of its original's class, which the state may not declare."""
    if isinstance(edited, list) and isinstance(original, list) and original:
        is_uniform = len(set(map(type, original))) == 1
        return [_restored(item, original[0]) for item in edited] if is_uniform else edited
    if isinstance(edited, dict) and context.has_fields(type(original)):
        return TypeAdapter(type(original)).validate_python(edited)
    return edited
