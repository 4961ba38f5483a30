"""Reads from a graph, without running it, which of its tools are reviewed."""

from dataclasses import dataclass
from typing import Literal

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.prebuilt import ToolNode

from hitl.connectors.langgraph.tools.discovery import Place, Tool, Tools

Reviewed = Literal["no", "when", "breakpoint", "always"]
_WEAKEST_FIRST: tuple[Reviewed, ...] = ("no", "when", "breakpoint", "always")


@dataclass(frozen=True)
class Rule:
    """Whether a tool's calls wait for a review, and the decisions that it allows."""

    tool: str
    subagent: str | None
    reviewed: Reviewed
    decisions: tuple[str, ...] = ()


def rules(tools: Tools) -> list[Rule]:
    """One rule for each tool: the agent's own first, then each subagent's."""
    # A parent keeps its subagents' definitions, tools included, but cannot call those itself.
    run = {id(tool.tool) for tool in tools.all if _runners(tool)}
    listed = [
        tool
        for tool in tools.all
        if _runners(tool) or id(tool.tool) not in run or not _only_described(tool)
    ]
    return sorted(dict.fromkeys(map(_rule, listed)), key=lambda rule: rule.subagent or "")


def _runners(tool: Tool) -> list[Place]:
    """The tool nodes that offer this tool."""
    return [
        place
        for place in tool.places
        if isinstance(node := place.graph.nodes[place.node].bound, ToolNode)
        and node.tools_by_name.get(tool.tool.name) is tool.tool
    ]


def _only_described(tool: Tool) -> bool:
    """Whether only graphs from `create_agent` hold it, which run tools in their tool node alone."""
    return all({"model", "tools"} <= place.graph.nodes.keys() for place in tool.places)


def _rule(tool: Tool) -> Rule:
    def strength(rule: Rule) -> int:
        return _WEAKEST_FIRST.index(rule.reviewed)

    if runners := _runners(tool):
        return min((_rule_at(place, tool) for place in runners), key=strength)
    # Among hand-written nodes, the one that shows a tool to the model holds it too.
    return max((_rule_at(place, tool) for place in tool.places), key=strength)


def _rule_at(place: Place, tool: Tool) -> Rule:
    name = tool.tool.name
    found = Rule(name, tool.subagent, "no")
    for node in place.graph.nodes.values():
        hook = getattr(node.bound, "func", None) or getattr(node.bound, "afunc", None)
        owner = getattr(hook, "__self__", None)
        if isinstance(owner, HumanInTheLoopMiddleware) and (given := owner.interrupt_on.get(name)):
            decisions = tuple(given["allowed_decisions"])
            if not given.get("when"):
                return Rule(name, tool.subagent, "always", decisions)
            found = Rule(name, tool.subagent, "when", decisions)
    breakpoints = place.graph.interrupt_before_nodes
    if breakpoints == "*" or place.node in breakpoints:
        return Rule(name, tool.subagent, "breakpoint", ("approve", "edit", "reject"))
    return found
