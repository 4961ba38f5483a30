"""What a run gives its graph: the thread's context, who is asking, and the input of a turn.

As on LangGraph's Agent Server, a thread's values reach the graph twice: as `runtime.context`, and
in `config["configurable"]`, where older graphs look for them.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import HumanMessage
from langgraph.pregel import Pregel
from pydantic import BaseModel, ValidationError
from typing_extensions import is_typeddict

from hitl import forms
from hitl.agent import Agent, ContextSpec
from hitl.connectors.langgraph.loading import schemas
from hitl.domain.thread import REQUESTER_KEYS, Thread
from hitl.domain.values import Schema
from hitl.errors import DeskError
from hitl.i18n import _

Graph = Pregel[Any, Any, Any, Any]

_RESERVED = ("thread_id", "run_id", "task_id", "assistant_id", "graph_id")
_RESERVED_PREFIXES = ("__", "checkpoint_", "langgraph_")


class DeclaredContext(ContextSpec):
    """The context of a LangGraph graph, here or on a server, as its JSON Schema declares it."""

    def __init__(self, declared: Schema, preset: Mapping[str, Any]) -> None:
        super().__init__()
        self._declared = declared
        self.preset = preset

    @property
    def schema(self) -> Schema:
        schema = {k: v for k, v in self._declared.items() if k not in ("required", "description")}
        if listed := schema.get("properties"):
            schema["properties"] = {
                k: part for k, part in listed.items() if not self.is_reserved(k)
            }
        return schema

    def is_reserved(self, key: str) -> bool:
        return key in _RESERVED or key.startswith(_RESERVED_PREFIXES)

    def _needed(self, class_name: str) -> list[str]:
        """Return the required keys that a graph cannot do without."""
        # Graphs read their older `config_schema` with defaults of their own. LangGraph keeps it in
        # the same attribute as a context schema, so only its name tells the two apart.
        required = [] if "config" in class_name.lower() else self._declared.get("required", [])
        return [key for key in required if not schemas.takes_none(self._declared, key)]


class ContextSchema(DeclaredContext):
    """The values that a graph takes as its context. With no class, it takes any."""

    def __init__(self, graph: Graph) -> None:
        self.cls = _context_class(graph)
        declared = schemas.json_schema(self.cls) if self.cls else {"type": "object"}
        super().__init__(declared, (graph.config or {}).get("configurable") or {})
        # LangGraph fails on any context if the schema is, say, `dict[str, str]`.
        self._takes_context = isinstance(graph.context_schema, type | None)
        self.user_key = schemas.key_of(self.cls, "user_id")
        self.keys = list(schemas.annotations(self.cls)) if self.cls else []

    def is_reserved(self, key: str) -> bool:
        return key not in REQUESTER_KEYS and super().is_reserved(key)

    def missing(self, values: Mapping[str, Any], requester: str) -> list[str]:
        needed: list[str] = self._declared.get("required", [])
        if self.cls and is_typeddict(self.cls):  # any other class enforces its required keys
            needed = self._needed(self.cls.__name__)
        supplied = self._arguments(values, requester, "")
        return [key for key in needed if key not in supplied]

    def build(self, values: Mapping[str, Any], requester: str, thread_id: str = "") -> Any:
        if self.cls is None:
            return super().build(values, requester)
        arguments = self._arguments(values, requester, thread_id)
        try:
            if issubclass(self.cls, BaseModel):
                return self.cls.model_validate(arguments)
            return self.cls(**schemas.typed(self.cls, arguments))
        except Exception as error:  # the class is the agent's own code
            raise DeskError(
                _("The assistant cannot start with these settings: {cause}", cause=_cause(error))
            ) from error

    def for_run(self, thread: Thread) -> Any:
        """Return the value for `context=` in this thread's runs."""
        if not self._takes_context:
            return None
        return self.build(thread.context or {}, thread.started_by, thread.id)

    def configurable(self, thread: Thread) -> dict[str, Any]:
        """Return the `configurable` part of the config for this thread's runs."""
        who = {key: thread.started_by for key in REQUESTER_KEYS if key not in self.preset}
        return {**who, **(thread.context or {}), "thread_id": thread.id}

    def unmet_subgraphs(self, graph: Graph) -> Iterator[tuple[str, list[str]]]:
        """Yield each subgraph that declares context fields which this context lacks."""
        for name, subgraph in _subgraph_nodes(graph):
            cls = subgraph.context_schema
            declared = schemas.annotations(cls) if cls and schemas.has_fields(cls) else {}
            if lacking := [key for key in declared if key not in self.keys]:
                yield name, lacking

    def _arguments(self, values: Mapping[str, Any], requester: str, thread: str) -> dict[str, Any]:
        found = {key: self.preset[key] for key in self.keys if key in self.preset}
        takes_others = bool(self._declared.get("additionalProperties"))
        found |= {key: value for key, value in values.items() if takes_others or key in self.keys}
        if "thread_id" in self.keys:
            found["thread_id"] = thread
        if self.user_key in self.keys:
            user = {self.user_key: values.get("user_id", self.preset.get("user_id", requester))}
            # A name cannot stand in a field that takes, say, only numbers.
            is_set = "user_id" in values or "user_id" in self.preset
            if is_set or not forms.problems(self.schema, user):
                found |= user
        return found


def turn_input(agent: Agent, message: Any, message_id: str, before: list[Any]) -> Any:
    """Return the graph's input for a person's message, with the messages `before` it.

    A message that has other inputs is a dict of them, with its own content under "messages".
    """
    if agent.start_form is not None:
        return message
    given = message if isinstance(message, dict) else {"messages": message}
    new = [HumanMessage(given["messages"], id=message_id)] if "messages" in given else []
    return {**given, "messages": [*before, *new]}


def _context_class(graph: Graph) -> type | None:
    """Return the graph's context class, or else a subgraph's, which inherits the context."""
    own = [each.context_schema for each in (graph, *(sub for _name, sub in _subgraph_nodes(graph)))]
    if graph.context_schema is not None:
        own = own[:1]
    else:
        # A node that calls a subgraph may pass it a context itself, so nothing is demanded for it.
        called = [
            getattr(s, "context_schema", None) for _name, s in graph.get_subgraphs(recurse=True)
        ]
        own += [c for c in called if c and schemas.has_fields(c) and not _has_required(c)]
    return next(filter(schemas.has_fields, own), None)


def _has_required(cls: type) -> bool:
    return bool(schemas.json_schema(cls)["required"])


def _subgraph_nodes(graph: Graph) -> Iterator[tuple[str, Graph]]:
    """Yield the subgraphs that are nodes themselves, at any depth."""
    for name, node in graph.nodes.items():
        if isinstance(node.bound, Pregel):
            yield name, node.bound
            yield from _subgraph_nodes(node.bound)


def _cause(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error) or type(error).__name__
    # Pydantic's own text would quote the values, which may be secret.
    found = [(".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()[:5]]
    return "; ".join(f"{place}: {text}" if place else text for place, text in found)
