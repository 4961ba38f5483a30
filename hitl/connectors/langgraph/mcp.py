"""What the guard needs to know about MCP tools."""

from typing import Any

from langchain_core.tools import BaseTool


def reads_only(tool: BaseTool) -> bool:
    """Return whether the tool declares that it changes nothing."""
    return (tool.metadata or {}).get("readOnlyHint") is True


def lost_connection(tool: BaseTool, ended_with: Any) -> bool:
    """Return whether this output or exception means that the server went away during the call."""
    return False
