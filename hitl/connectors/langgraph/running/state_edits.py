"""Offers a paused graph's state as a form, and writes a person's changes into it.

The form holds the state as it is to be. A key's reducer still has its say: it is given the change,
and an edit after which the key would not hold exactly what the form held is refused.
"""

import asyncio
import copy
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import HumanMessage
from langgraph.channels import BinaryOperatorAggregate, DeltaChannel
from langgraph.types import Command, Overwrite, PregelTask, StateSnapshot
from pydantic import BaseModel, TypeAdapter, ValidationError

from hitl import forms
from hitl.connectors.langgraph import failures
from hitl.connectors.langgraph.loading import context
from hitl.connectors.langgraph.loading.context import Graph
from hitl.connectors.langgraph.messages import as_mapping, messages_of, proposals_in
from hitl.connectors.langgraph.running.streaming import GraphStream
from hitl.connectors.langgraph.tools.discovery import problem_at
from hitl.domain.values import Schema, plain, same, with_originals
from hitl.i18n import N_, _

_NEW_MESSAGE = {"type": "string", "title": N_("Message to add"), "format": "multiline"}
_HAS_RULE = N_("The assistant has its own rule for changes here, and may take only additions.")


class Refused(ValueError):
    """The state does not take an edit."""

    def __init__(self, problems: list[forms.Problem]) -> None:
        super().__init__(forms.summarize(problems))
        self.problems = problems


@dataclasses.dataclass(frozen=True)
class Held:
    """A graph or a subgraph that stands at a breakpoint, and its state there."""

    graph: Graph
    state: StateSnapshot

    @property
    def finished(self) -> list[PregelTask]:
        """The tasks of this step that have ended, beside those that wait."""
        return [task for task in self.state.tasks if task.name not in self.state.next]


def held_at(root: Graph, graph: Graph, state: StateSnapshot) -> Held:
    """Return the graph with the values that its waiting tasks see: not yet their siblings'."""
    held = Held(graph, state)
    if not held.finished:
        return held
    return Held(graph, state._replace(values=root.get_state(state.config).values))


def subgraph_of(graph: Graph, task: PregelTask) -> Any:
    """Return the graph that this task runs."""
    return dict(graph.get_subgraphs(namespace=task.name)).get(task.name, graph)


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
    for key in [key for key in fields if _is_reduced(graph, key)]:
        fields[key] = {"description": _HAS_RULE, **fields[key]}
    takes_messages = "messages" in graph.channels and context.takes_message_list(graph)
    if takes_messages and not proposals_in(values):
        fields["messages"] = _NEW_MESSAGE
    required = [key for key, value in args.items() if value is not None]
    read = {key for name in held.state.next for key in graph.nodes[name].channels}
    empty = {key: None for key in fields if key in read and key not in args}
    schema = {"properties": fields, "required": required, "$defs": declared.get("$defs", {})}
    return args | empty, {"type": "object", **schema}


def problems(
    root: Graph, thread_id: str, edited: dict[str, Any], original: dict[str, Any]
) -> list[forms.Problem]:
    """Return what the paused graph whose form held the `original` would refuse in this edit."""
    places = [(root, root.get_state({"configurable": {"thread_id": thread_id}}, subgraphs=True))]
    for graph, state in places:
        inner = [(t, t.state) for t in state.tasks if isinstance(t.state, StateSnapshot)]
        places += [(subgraph_of(graph, task), its) for task, its in inner]
    for graph, state in reversed(places):
        if same(form(held := held_at(root, graph, state))[0], original):
            try:
                _update(held, edited)
            except Refused as refusal:
                return refusal.problems
            break
    return []


async def write(stream: GraphStream, held: Held, edited: dict[str, Any], edit_id: str) -> None:
    """Write what the person changed, or raise and leave the state as it was."""
    update = _update(held, edited)
    if edited.get("messages") and _state_class(held.graph):
        kept = [] if _is_reduced(held.graph, "messages") else messages_of(held.state.values)
        update["messages"] = [*kept, HumanMessage(edited["messages"], id=edit_id)]
    if not await update_in_place(stream, held, update, may_reroute=not held.finished):
        raise ValueError("The graph would lose its place.")


def _update(held: Held, edited: dict[str, Any]) -> dict[str, Any]:
    """Return the update after which the state holds what the form held, or raise `Refused`."""
    graph, values = held.graph, as_mapping(held.state.values)
    before, cls = shown(values), _state_class(graph)
    place: tuple[str, ...] = ()
    try:
        wanted = {
            key: _restored(with_originals(edited.get(key), values.get(key)), values.get(key))
            for key in (edited.keys() | before.keys()) - {"messages"}
            if not same(edited.get(key), before.get(key))
        }
        if cls is None:
            return {**values, **wanted}
        wanted = context.typed(cls, wanted)
        if issubclass(cls, BaseModel):
            cls.model_validate({**values, **wanted})
        for key in [key for key in wanted if _is_reduced(graph, key)]:
            place = (key,)
            wanted[key] = _for_reducer(graph, key, values, wanted[key])
    except ValidationError as error:
        found = error.errors()
        raise Refused([problem_at(place or one["loc"], one["msg"]) for one in found]) from error
    except Exception as error:  # validators and reducers are the agent's code
        raise Refused([problem_at(place, failures.cause(error))]) from error
    return wanted


def _for_reducer(graph: Graph, key: str, values: Mapping[str, Any], wanted: Any) -> Any:
    """Return what the key's reducer turns into the wanted value, as tried on a copy."""
    declared: Any = graph.channels[key]
    tried: list[Exception] = []
    for change in _changes(values.get(key), wanted):
        channel = declared.copy()
        try:
            if key in values:
                channel = channel.from_checkpoint(copy.deepcopy(values[key]))
            channel.update([copy.deepcopy(change)])
        except Exception as error:
            tried.append(error)
            continue
        if _is_alike(channel.get(), wanted):
            return change
        sentence = _("The assistant's own rule for changes would make this: {value}")
        tried.append(ValueError(sentence.format(value=forms.readable(plain(channel.get())))))
    raise tried[0]


def _changes(old: Any, new: Any) -> Iterator[Any]:
    """Yield what a reducer might need to get from one value to the other."""
    if isinstance(old, list | tuple | str) and type(old) is type(new):
        if same(plain(new[: len(old)]), plain(old)):
            yield new[len(old) :]
    elif isinstance(old, dict) and isinstance(new, dict):
        yield {k: v for k, v in new.items() if k not in old or not same(plain(v), plain(old[k]))}
    elif isinstance(old, int | float) and isinstance(new, int | float):
        yield new - old
    yield new


def _is_alike(made: Any, wanted: Any) -> bool:
    is_set = isinstance(made, set | frozenset)  # whose order as JSON is by chance
    return bool(made == wanted) if is_set else same(plain(made), plain(wanted))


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
    config, waiting = config_of(stream, held), sorted({task.name for task in held.state.tasks})
    last = await last_nodes(stream, held.state)
    branches = getattr(getattr(held.graph, "builder", None), "branches", {})
    may_reroute = may_reroute and len(last) == 1 and bool(branches.get(last[0]))
    tries: list[Any] = [update]
    # A node that routes with a `Command` has no edges that an update could follow.
    if not any(isinstance(task.path[-1], int | bool) for task in held.state.tasks):  # no `Send`
        tries.append(Command(update=update, goto=waiting))
    for given in tries:
        changed = await stream.graph.aupdate_state(config, given, as_node=next(iter(last), None))
        now = await stream.graph.aget_state(changed)
        ids = {task.path: task.id for task in now.tasks}
        is_in_place = sorted(set(now.next)) == waiting and all(t.path in ids for t in held.finished)
        # The tasks are new ones, so those that had ended would run again without their results.
        if is_in_place and (renamed := {task.id: ids[task.path] for task in held.finished}):
            run = stream.context.run
            await asyncio.to_thread(stream.saver.copy_writes, run, config, changed, renamed)
        if may_reroute or is_in_place:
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
