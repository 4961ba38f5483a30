"""A loaded agent."""

import uuid
from collections.abc import Mapping
from typing import Any

from langgraph.pregel import Pregel

from hitl.connectors.langgraph.loading import inputs
from hitl.connectors.langgraph.loading.context import ContextSchema
from hitl.connectors.langgraph.persistence.saver import DatabaseSaver
from hitl.connectors.langgraph.tools.discovery import Tools, inner_name
from hitl.domain.values import title_of

Graph = Pregel[Any, Any, Any, Any]


class Agent:
    """A graph with the desk's checkpointer, and what the pages say about it."""

    def __init__(self, name: str, graph: Graph) -> None:
        self.name = name
        self.graph = graph
        self.inner_name = inner_name(graph)
        self.tools = Tools(graph)
        self.start_form = inputs.start_form(graph)
        self.inputs = inputs.beside_messages(graph) if self.start_form is None else inputs.Inputs()
        self.context = ContextSchema(graph)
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
        # Reviewed calls of one model turn start one after the other, unless this is set.
        self.parallel_calls = bool(about.get("parallel_calls"))

    @property
    def saver(self) -> DatabaseSaver:
        """The checkpointer that the desk gave this graph."""
        assert isinstance(self.graph.checkpointer, DatabaseSaver)
        return self.graph.checkpointer

    @property
    def has_own_nodes(self) -> bool:
        """Whether it has nodes beyond those of `create_agent`, whose code no guard sees."""
        usual = ("__start__", "model", "tools")
        made = ("HumanInTheLoopMiddleware.", "PatchToolCallsMiddleware.", "TodoListMiddleware.")
        return not all(name in usual or name.startswith(made) for name in self.graph.nodes)
