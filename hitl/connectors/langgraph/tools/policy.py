"""Reads from a graph, without running it, which of its tools are reviewed."""

from dataclasses import replace
from inspect import getattr_static
from types import MethodType

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.prebuilt import ToolNode

from hitl.agent import Reviewed, ToolInfo
from hitl.connectors.langgraph.tools.discovery import Place, Tool, Tools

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
