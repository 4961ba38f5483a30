"""A loaded agent."""

import uuid
from collections.abc import Mapping
from typing import Any

from langgraph.pregel import Pregel

from hitl.runtime.tools import Tools, inner_name
from hitl.values import title_of

Graph = Pregel[Any, Any, Any, Any]


class Agent:
    """A graph with the desk's checkpointer, and what the pages say about it."""

    def __init__(self, name: str, graph: Graph) -> None:
        self.name = name
        self.graph = graph
        self.inner_name = inner_name(graph)
        self.tools = Tools(graph)
        # Code cannot change without a new loading, so a review from this one needs no second look.
        self.build = uuid.uuid4().hex

        given = (graph.config or {}).get("metadata", {}).get("approval_desk")
        about: Mapping[str, Any] = given if isinstance(given, Mapping) else {}
        self.title = str(about.get("title") or title_of(name))
        self.description = str(about.get("description") or "")
        self.examples = [str(prompt) for prompt in about.get("examples") or []]
        self.demo_model = bool(about.get("demo_model"))
