"""A loaded agent."""

import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, get_type_hints

from langgraph.pregel import Pregel
from pydantic import TypeAdapter
from typing_extensions import is_typeddict

from hitl.runtime.tools import Tools, inner_name
from hitl.store.checkpoints import Checkpoints
from hitl.values import Schema, plain, title_of

Graph = Pregel[Any, Any, Any, Any]


class Agent:
    """A graph with the desk's checkpointer, and what the pages say about it."""

    def __init__(self, name: str, graph: Graph) -> None:
        self.name = name
        self.graph = graph
        self.inner_name = inner_name(graph)
        self.tools = Tools(graph)
        self.start_form = _start_form(graph)
        # Code cannot change without a new loading, so a review from this one needs no second look.
        self.build = uuid.uuid4().hex

        given = (graph.config or {}).get("metadata", {}).get("approval_desk")
        about: Mapping[str, Any] = given if isinstance(given, Mapping) else {}
        self.title = str(about.get("title") or title_of(name))
        self.description = str(about.get("description") or "")
        self.examples = [str(prompt) for prompt in about.get("examples") or []]
        self.warnings = [str(sentence) for sentence in about.get("warnings") or []]
        self.may_plan = bool(about.get("plans", True))
        self.takes_documents = bool(about.get("documents"))
        self.demo_model = bool(about.get("demo_model"))

    @property
    def saver(self) -> Checkpoints:
        """The checkpointer that the desk gave this graph."""
        assert isinstance(self.graph.checkpointer, Checkpoints)
        return self.graph.checkpointer

    @property
    def has_own_nodes(self) -> bool:
        """Whether it has nodes beyond those of `create_agent`, whose code no guard sees."""
        usual = ("__start__", "model", "tools")
        made = ("HumanInTheLoopMiddleware.", "PatchToolCallsMiddleware.", "TodoListMiddleware.")
        return not all(name in usual or name.startswith(made) for name in self.graph.nodes)


def _start_form(graph: Graph) -> Schema | None:
    """The schema of the graph's input, unless that is messages."""
    builder = getattr(graph, "builder", None)
    if builder and "messages" in builder.schemas[builder.input_schema]:
        return None
    try:
        schema: Schema = plain(graph.get_input_jsonschema())
    except Exception:  # a type with no JSON Schema, or `typing.TypedDict` before Python 3.12
        schema = _by_field(builder.input_schema) if builder else {}
    if "messages" in schema.get("properties", {}):
        return None
    if (
        builder
        and builder.input_schema is builder.state_schema
        and is_typeddict(builder.state_schema)
    ):
        schema.pop("required", None)  # the state lists the graph's results too
    return schema


def _by_field(state: type) -> Schema:
    properties: Schema = {}
    definitions: Schema = {}
    for name, annotation in get_type_hints(state).items():
        properties[name] = {}
        with suppress(Exception):
            properties[name] = plain(TypeAdapter(annotation).json_schema())
            definitions.update(properties[name].pop("$defs", {}))
    required = [name for name in properties if name in getattr(state, "__required_keys__", ())]
    return {"type": "object", "properties": properties, "required": required, "$defs": definitions}
