"""Finds a graph's tools, with their schemas and validators, and which of them are reviewed."""

import hashlib
import inspect
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from inspect import getattr_static
from types import FunctionType, MethodType
from typing import Any

from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.tools import Tool as TextTool
from langgraph.prebuilt import InjectedState, ToolNode
from langgraph.pregel import Pregel
from pydantic import BaseModel, ValidationError, create_model, v1

from hitl.agent import Reviewed, ToolInfo
from hitl.connectors.langgraph import patches
from hitl.connectors.langgraph.tools import added_tools, mcp
from hitl.connectors.langgraph.tools.added_tools import is_a
from hitl.domain.values import Schema, plain, title_of
from hitl.forms import Problem
from hitl.forms.masking import with_secrets_marked
from hitl.i18n import N_, _

_DEPTH = 14
_WIDTH = 500
_loops: dict[int, str] = {}  # by the id of a model or an MCP tool, the loop that uses it


@dataclass(frozen=True)
class Place:
    """A node of a graph."""

    graph: Pregel[Any, Any, Any, Any]
    node: str

    @property
    def tool_node(self) -> ToolNode | None:
        """The `ToolNode` that this node is, also if it has fallbacks, retries or other steps."""
        parts = [self.graph.nodes[self.node].bound]
        for part in parts:
            if is_a(part, ToolNode):
                return part
            parts += [one for one in _wrapped(part) if all(one is not seen for seen in parts)]
        return None


@dataclass(frozen=True)
class Tool:
    """A tool, the subagent that has it, and the nodes that hold it."""

    tool: BaseTool
    subagent: str | None
    places: list[Place] = field(default_factory=list, compare=False, repr=False)

    @property
    def description(self) -> str:
        """What the tool tells the model about itself."""
        return self.tool.description

    @cached_property
    def schema(self) -> Schema | None:
        """The JSON Schema of the arguments that the model fills in."""
        if isinstance(self.tool, TextTool) and self.tool.args_schema is None:
            text = {"type": "string", "title": _only_parameter(self.tool)}
            return {"type": "object", "properties": {"__arg1": text}}  # as LangChain offers it
        with suppress(Exception):  # a type with no JSON Schema; the form then follows the values
            shown = _json_schema(self.tool.tool_call_schema)
            with suppress(Exception):
                # What the model is shown has lost each field's title and extra keywords.
                full = _json_schema(self.tool.args_schema)
                shown["properties"] = {key: full["properties"][key] for key in shown["properties"]}
                if "$defs" in full:
                    shown["$defs"] = full["$defs"]
            return with_secrets_marked(shown)
        return None

    def problems(
        self, args: dict[str, Any], state: Callable[[], Mapping[str, Any]] = dict
    ) -> list[Problem]:
        """Return what the tool's Pydantic model refuses. JSON Schema misses its validators.

        Of the arguments that are injected when it runs, only the graph's `state` can be had here.
        """
        model: Any = self.tool.args_schema
        injected: dict[str, Any] = {}
        try:
            if isinstance(model, type) and issubclass(model, BaseModel):
                injected = _injected(self.tool, model, state)
                fields: Any = {name: (Any, value) for name, value in injected.items()}
                create_model(model.__name__, __base__=model, **fields).model_validate(args)
            elif isinstance(model, type) and issubclass(model, v1.BaseModel):
                model.parse_obj(args)
        except (ValidationError, v1.ValidationError) as error:
            return [problem_at(tuple(found["loc"]), found["msg"]) for found in error.errors()]
        except Exception as error:  # a validator may raise anything, also over what it lacks here
            return [] if None in injected.values() else [problem_at((), str(error))]
        return []

    @cached_property
    def fingerprint(self) -> str | None:
        """A hash of the tool's function and its file. A tool that middleware adds has none."""
        if not self.places:  # whether it is found may depend on the process
            return None
        body = getattr(self.tool, "func", None) or getattr(self.tool, "coroutine", None)
        sources = []
        for part in (body or type(self.tool), inspect.getmodule(body or type(self.tool))):
            with suppress(OSError, TypeError):
                sources.append(inspect.getsource(part))  # type: ignore[arg-type]
        return hashlib.sha256(repr(sources).encode()).hexdigest()


class Tools:
    """The tools of a graph, its subgraphs and its subagents."""

    def __init__(self, graph: Pregel[Any, Any, Any, Any]) -> None:
        self._seen: set[tuple[int, str | None, Place | None]] = set()
        self._found: dict[tuple[int, str | None], Tool] = {}
        self._middleware: dict[str | None, list[AgentMiddleware[Any, Any]]] = {}
        self._clients: list[object] = []
        self._walk(graph, None, None, 0)
        self.all = list(self._found.values())
        added_tools.watch()

    def find(self, name: str, subagent: str | None, thread_id: str | None = None) -> Tool | None:
        """Return the tool of this name, the subagent's own if it has one.

        A tool that middleware builds during a run is found only with the id of that run's thread.
        """
        if named := [found for found in self.all if found.tool.name == name]:
            return next((found for found in named if found.subagent == subagent), named[0])
        added = added_tools.offered(name, subagent, thread_id) if thread_id else None
        everyones = [one for listed in self._middleware.values() for one in listed]
        added = added or added_tools.held(name, self._middleware.get(subagent) or everyones)
        return Tool(added, subagent) if added else None

    def loop_of_clients(self, default: str) -> str:
        """Return the loop that an earlier graph ties these models or MCP tools to, or `default`."""
        name = next((_loops[id(one)] for one in self._clients if id(one) in _loops), default)
        for client in self._clients:
            if id(client) not in _loops:
                _loops[id(client)] = name
                weakref.finalize(client, _loops.pop, id(client))
        return name

    def schema_of(self, tool: BaseTool) -> Schema | None:
        """Return the schema of any tool, also of one that was made while the graph ran."""
        return next((found for found in self.all if found.tool is tool), Tool(tool, None)).schema

    def _walk(self, thing: Any, subagent: str | None, place: Place | None, depth: int) -> None:
        if depth > _DEPTH or (id(thing), subagent, place) in self._seen:
            return
        self._seen.add((id(thing), subagent, place))
        kind = type(thing)
        if issubclass(kind, BaseChatModel) or (issubclass(kind, BaseTool) and mcp.is_mcp(thing)):
            self._clients.append(thing)
        if issubclass(kind, BaseTool) and place:
            found = self._found.setdefault((id(thing), subagent), Tool(thing, subagent))
            found.places.append(place)
        if issubclass(kind, Pregel) and "model" in thing.nodes:
            hooked = added_tools.middleware_of(thing.nodes["model"].bound)
            self._middleware.setdefault(subagent, []).extend(hooked)
        for name, part in _parts(thing):
            inner = is_a(part, Pregel)
            owner = (inner_name(part) or name or subagent) if inner else subagent
            within = Place(thing, name) if issubclass(kind, Pregel) and name else place
            self._walk(part, owner, within, depth + 1)


def inner_name(graph: Any) -> str | None:
    """Return the name that `create_agent` gave the graph."""
    name: str | None = (graph.config or {}).get("metadata", {}).get("lc_agent_name")
    return name


def _parts(thing: Any) -> Iterator[tuple[str | None, Any]]:
    """Yield what a part of a graph holds. Hand-written nodes keep tools in plain variables."""
    kind = type(thing)
    if issubclass(kind, Pregel):
        yield from ((name, node.bound) for name, node in thing.nodes.items())
    elif issubclass(kind, ToolNode):
        yield from thing.tools_by_name.items()
    elif issubclass(kind, Runnable):
        for name in ("func", "afunc", "coroutine"):
            if is_a(function := inspect.getattr_static(thing, name, None), FunctionType):
                yield None, function
        yield from ((None, inner) for inner in _wrapped(thing))
    elif kind is FunctionType:
        yield from added_tools.closed_over(thing)
        yield from (
            (k, v) for k, v in added_tools.named(thing).items() if not is_a(v, FunctionType)
        )
    elif 0 < len(items := added_tools.items(thing)) <= _WIDTH:
        yield from ((str(key) if is_a(key, str) else None, value) for key, value in items)
    elif len(elements := added_tools.elements(thing)) <= _WIDTH:
        yield from ((None, item) for item in elements if issubclass(type(item), BaseTool))


def _wrapped(runnable: Any) -> list[Any]:
    """Return the runnables that this one is made of, such as its steps or its fallbacks."""
    if issubclass(type(runnable), Pregel | ToolNode | BaseTool | BaseChatModel):
        return []
    held = added_tools.attributes(runnable)
    held += [inner for part in held for inner in _contents(part)]
    held += [inner for part in held if is_a(part, tuple) for inner in _contents(part)]  # branches
    return list({id(one): one for one in held if issubclass(type(one), Runnable)}.values())


def _contents(container: Any) -> list[Any]:
    return [
        *added_tools.elements(container),
        *(value for _key, value in added_tools.items(container)),
    ]


def _only_parameter(tool: TextTool) -> str:
    """Return the label for the one text that a tool takes."""
    body: Any = tool.func or tool.coroutine
    with suppress(TypeError, ValueError, StopIteration):
        if (tool.metadata or {}).get("type") == "custom_tool":  # OpenAI's wraps the function
            [body] = inspect.getclosurevars(body).nonlocals.values()
        if len(name := next(iter(inspect.signature(body).parameters))) > 2:
            return title_of(name)
    return N_("Input")


def _injected(
    tool: BaseTool, model: type[BaseModel], state: Callable[[], Mapping[str, Any]]
) -> dict[str, Any]:
    """Return the arguments that the model does not fill in: the state's, and None for the rest."""
    names = dict.fromkeys(model.model_fields)
    found = dict.fromkeys(names.keys() - patches.without_injected(tool, names).keys())
    for name in found:
        for mark in model.model_fields[name].metadata:
            if mark is InjectedState or isinstance(mark, InjectedState):
                key = getattr(mark, "field", None)
                found[name] = state().get(key) if key else state() or None
    return found


def _json_schema(model: Any) -> Schema:
    if not isinstance(model, dict):
        model = model.model_json_schema() if issubclass(model, BaseModel) else model.schema()
    schema: Schema = plain(model)
    return schema


def problem_at(path: tuple[str | int, ...], message: str) -> Problem:
    """Return a validator's message as the problem of the field at this path."""
    label = ", ".join(
        _(title_of(p)) if isinstance(p, str) else _("item {number}", number=p + 1) for p in path
    )
    sentence = message.removeprefix("Value error, ").rstrip(".") + "."
    return Problem(path, label, _(sentence))


_WEAKEST_FIRST: tuple[Reviewed, ...] = ("no", "when", "breakpoint", "always")


def reviewed_tools(tools: Tools) -> list[ToolInfo]:
    """Return each tool and how it is reviewed: the agent's own first, then each subagent's."""
    # A parent keeps its subagents' definitions, tools included, but cannot call those itself.
    run = {id(tool.tool) for tool in tools.all if _tool_nodes(tool)}
    listed = [
        tool
        for tool in tools.all
        if _tool_nodes(tool) or id(tool.tool) not in run or not _only_in_prebuilt_agents(tool)
    ]
    return sorted(dict.fromkeys(map(_info, listed)), key=lambda info: info.subagent or "")


def _tool_nodes(tool: Tool) -> list[Place]:
    """Return the tool nodes that offer this tool."""
    return [
        place
        for place in tool.places
        if isinstance(node := place.graph.nodes[place.node].bound, ToolNode)
        and node.tools_by_name.get(tool.tool.name) is tool.tool
    ]


def _only_in_prebuilt_agents(tool: Tool) -> bool:
    """Return whether only graphs from `create_agent` hold it. Their other nodes run no tool."""
    return all({"model", "tools"} <= place.graph.nodes.keys() for place in tool.places)


def _info(tool: Tool) -> ToolInfo:
    def strength(info: ToolInfo) -> int:
        return _WEAKEST_FIRST.index(info.reviewed)

    if nodes := _tool_nodes(tool):
        return min((_info_at(place, tool) for place in nodes), key=strength)
    # Among hand-written nodes, the one that shows a tool to the model holds it too.
    return max((_info_at(place, tool) for place in tool.places), key=strength)


def _info_at(place: Place, tool: Tool) -> ToolInfo:
    name = tool.tool.name
    found = ToolInfo(name, tool.subagent, tool.schema)
    for node in place.graph.nodes.values():
        hook = getattr_static(node.bound, "func", None) or getattr_static(node.bound, "afunc", None)
        owner = hook.__self__ if type(hook) is MethodType else None
        if isinstance(owner, HumanInTheLoopMiddleware) and (given := owner.interrupt_on.get(name)):
            decisions = tuple(given["allowed_decisions"])
            if not given.get("when"):
                return replace(found, reviewed="always", decisions=decisions)
            found = replace(found, reviewed="when", decisions=decisions)
    breakpoints = place.graph.interrupt_before_nodes
    if breakpoints == "*" or place.node in breakpoints:
        return replace(found, reviewed="breakpoint", decisions=("approve", "edit", "reject"))
    return found
