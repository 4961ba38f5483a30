"""A loaded graph, and what can be read from it without running it."""

import uuid
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langgraph.channels import DeltaChannel
from langgraph.types import Command

from hitl import agent
from hitl.agent import Diagram, ToolInfo
from hitl.connectors.langgraph.loading.context import (
    ContextSchema,
    Graph,
    beside_messages,
    start_form,
    takes_message_list,
)
from hitl.connectors.langgraph.messages import as_mapping
from hitl.connectors.langgraph.persistence.saver import DatabaseSaver
from hitl.connectors.langgraph.tools import discovery
from hitl.connectors.langgraph.tools.discovery import Tools, inner_name
from hitl.connectors.langgraph.transcript.facts import AgentFacts, Snapshot, ToolFacts
from hitl.connectors.langgraph.transcript.outputs import STRUCTURED
from hitl.domain.decisions import DECISION_TYPES
from hitl.domain.values import plain
from hitl.forms import Problem
from hitl.settings import MODEL_TIMEOUT


def to_json(output: Any, text: str) -> dict[str, Any]:
    """Return what the output holds beside its text. That is nothing for most tools."""
    if isinstance(output, ToolMessage):
        content = None if output.content == text else output.content
        return _without_none(content=plain(content), artifact=plain(output.artifact))
    if isinstance(output, Command):
        update = dict(as_mapping(output.update))
        said = convert_to_messages(update.pop("messages", []))
        result = next((one for one in reversed(said) if isinstance(one, ToolMessage)), None)
        others = [_message(one) for one in said if one is not result]
        targets = output.goto if isinstance(output.goto, list | tuple) else [output.goto]
        goto = [node for node in targets if isinstance(node, str)]
        return {
            **(to_json(result, text) if result else {}),
            "update": plain(update),
            **_without_none(messages=others or None, goto=goto or None, graph=output.graph),
        }
    return {} if isinstance(output, str) else {"value": plain(output)}


def from_json(saved: Mapping[str, Any], result: ToolMessage) -> Any:
    """Undo `to_json`. `result` is the message that holds the output's text."""
    if "value" in saved:
        return saved["value"]
    result = result.model_copy(update={k: saved[k] for k in ("content", "artifact") if k in saved})
    if "update" not in saved:
        return result
    others = convert_to_messages(saved.get("messages", []))
    update = {**saved["update"], "messages": [result, *others]}
    return Command(update=update, goto=saved.get("goto", ()), graph=saved.get("graph"))


def _message(message: BaseMessage) -> dict[str, Any]:
    keys = {"type", "content", "id", "name", "tool_calls", "tool_call_id"}
    return _without_none(**plain(message.model_dump(include=keys)))


def _without_none(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


_USUAL_NODES = ("__start__", "model", "tools")
_USUAL_MIDDLEWARE = (
    "HumanInTheLoopMiddleware.",
    "PatchToolCallsMiddleware.",
    "TodoListMiddleware.",
)


class LoadedGraph(agent.Agent):
    """A graph that has the desk's checkpointer and store."""

    context: ContextSchema

    def __init__(self, name: str, graph: Graph, model_timeout: float = MODEL_TIMEOUT) -> None:
        about = (graph.config or {}).get("metadata", {}).get("approval_desk")
        super().__init__(name, about if isinstance(about, Mapping) else {})
        self.graph = graph
        self.model_timeout = model_timeout
        self.inner_name = inner_name(graph)
        self.tools = Tools(graph)
        self._added_reviews: Collection[str] = ()
        # Code changes only when it is loaded again, so a review from this build needs no recheck.
        self.build = uuid.uuid4().hex
        self.context = ContextSchema(graph)
        self.start_form = start_form(graph)
        if self.start_form is None:
            self.inputs = beside_messages(graph)
        self.has_own_nodes = not all(
            node in _USUAL_NODES or node.startswith(_USUAL_MIDDLEWARE) for node in graph.nodes
        )
        self.needs_history = any(isinstance(one, DeltaChannel) for one in graph.channels.values())

    @property
    def saver(self) -> DatabaseSaver:
        """The checkpointer that the desk gave this graph."""
        assert isinstance(self.graph.checkpointer, DatabaseSaver)
        return self.graph.checkpointer

    @property
    def facts(self) -> AgentFacts:
        """What the transcript needs to know about this graph."""
        keys, builder = self.graph.output_channels, getattr(self.graph, "builder", None)
        has_schema = builder is not None and builder.output_schema is not builder.state_schema
        return AgentFacts(
            output_keys=None if isinstance(keys, str) else keys,
            # `create_agent` always has an output schema, which its author did not choose.
            declares_outputs=has_schema and STRUCTURED not in keys,
            has_start_form=self.start_form is not None,
            own_name=self.inner_name,
            is_team=len({tool.subagent for tool in self.tools.all} - {None}) > 1,
            find_tool=self._tool_facts,
        )

    async def snapshot(self, thread_id: str, checkpoint_id: str | None) -> Snapshot:
        """Return the thread's state at this checkpoint, or at its latest."""
        at = {"checkpoint_id": checkpoint_id} if checkpoint_id else {}
        config: Any = {"configurable": {"thread_id": thread_id, "checkpoint_ns": "", **at}}
        saved = await self.saver.aget_tuple(config)
        state = await self.graph.aget_state(config)
        versions = saved.checkpoint["channel_versions"] if saved else {}
        return Snapshot(as_mapping(state.values), versions, paused=bool(state.tasks))

    def list_tools(self) -> list[ToolInfo]:
        return [
            replace(tool, reviewed="always", decisions=DECISION_TYPES)
            if self.must_review(tool.name) and tool.reviewed in ("no", "when")
            else tool
            for tool in discovery.reviewed_tools(self.tools)
        ]

    def has_tool(self, name: str) -> bool:
        return self.tools.find(name, None) is not None

    def add_reviews(self, tools: Collection[str]) -> None:
        self._added_reviews = tools

    def must_review(self, tool: str) -> bool:
        """Return whether the desk adds a review to this tool's calls."""
        return tool in self._added_reviews or "*" in self._added_reviews

    def argument_problems(
        self,
        tool: str,
        subagent: str | None,
        thread_id: str,
        edited: dict[str, Any],
        original: dict[str, Any],
    ) -> list[Problem]:
        if (found := self.tools.find(tool, subagent, thread_id)) is None:
            return []

        def state() -> Mapping[str, Any]:
            config: Any = {"configurable": {"thread_id": thread_id}}
            return {} if subagent else as_mapping(self.graph.get_state(config).values)

        known = found.problems(original, state)
        return [problem for problem in found.problems(edited, state) if problem not in known]

    def tool_metadata(self, tool: str, subagent: str | None, thread_id: str) -> Mapping[str, Any]:
        found = self.tools.find(tool, subagent, thread_id)
        about = (found.tool.metadata or {}).get("approval_desk") if found else None
        return about if isinstance(about, Mapping) else {}

    def output_as_json(self, output: tuple[str, bytes], text: str) -> dict[str, Any]:
        return to_json(self.saver.serde.loads_typed(output), text)

    def output_from_json(
        self, saved: Mapping[str, Any], tool: str, call_id: str, text: str, failed: bool
    ) -> tuple[str, bytes]:
        status = "error" if failed else "success"
        result = ToolMessage(text, name=tool, tool_call_id=call_id, status=status)
        return self.saver.serde.dumps_typed(from_json(saved, result))

    def diagram(self) -> Diagram | None:
        try:
            drawn = self.graph.get_graph()
        except Exception:  # drawing tries the graph's own reducers, which may raise anything
            return None
        edges = [(edge.source, edge.target, edge.conditional) for edge in drawn.edges]
        return Diagram(list(drawn.nodes), edges)

    def notes(self) -> list[str]:
        return [
            f"The subgraph {subgraph} expects context that the agent lacks: {', '.join(lacking)}."
            for subgraph, lacking in self.context.unmet_subgraphs(self.graph)
        ]

    def obstacles(self) -> list[str]:
        takes_input = self.start_form is not None or takes_message_list(self.graph)
        return [] if takes_input else ["its messages key does not take a list of messages."]

    def _tool_facts(self, name: str) -> ToolFacts | None:
        if (found := self.tools.find(name, None)) is None:
            return None
        return ToolFacts(found.tool.return_direct, any(place.tool_node for place in found.places))
