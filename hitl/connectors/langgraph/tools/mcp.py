"""What the guard needs to know about MCP tools, from either of LangChain's two clients."""

import re
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool

from hitl.connectors.langgraph import failures

_CLIENTS = ("langchain.mcp", "langchain_mcp_adapters")
# A closed connection, and a time-out in version 2 and in version 1 of the `mcp` package.
_NO_ANSWER = (-32000, -32001, 408)
# By name, since each client brings its own HTTP library and neither need be installed.
_BROKEN = {
    *("TransportError", "HTTPStatusError", "ConnectionError", "TimeoutError"),
    *("ClosedResourceError", "BrokenResourceError", "EndOfStream"),
}
# `langchain.mcp` catches these errors, and leaves only its own sentence for the model.
_SAID_LOST = re.compile(
    r"MCP tool '.+' (timed out\.|failed with \w+\. The server may be unavailable)"
)


def is_mcp(tool: BaseTool) -> bool:
    """Return whether one of the MCP clients made this tool."""
    module = getattr(getattr(tool, "coroutine", None), "__module__", None) or ""
    return module.startswith(_CLIENTS)


def reads_only(tool: BaseTool) -> bool:
    """Return whether the tool declares that it changes nothing."""
    places = [tool.metadata or {}]
    for key in ("mcp", "tool", "annotations"):
        inner = places[-1].get(key)
        places.append(inner if isinstance(inner, dict) else {})
    names = ("readOnlyHint", "read_only_hint")
    return any(place.get(name) is True for place in (places[0], places[-1]) for name in names)


def lost_connection(tool: BaseTool, ended_with: Any) -> bool:
    """Return whether this output or exception means that the server gave no answer to the call.

    The call may then have had its effect. An error that the server itself reported is an answer.
    """
    if not isinstance(ended_with, BaseException):
        return bool(_SAID_LOST.match(_error_text(ended_with)))
    for error in failures.causes(ended_with):
        kinds = {kind.__name__ for kind in type(error).__mro__}
        code = getattr(getattr(error, "error", None), "code", None)
        if kinds & {"McpError", "MCPError"} and code in _NO_ANSWER:
            return True
        status = getattr(getattr(error, "response", None), "status_code", 500)
        if is_mcp(tool) and kinds & _BROKEN and status >= 500:
            return True
    return False


def _error_text(output: Any) -> str:
    """Return the text of a failed result. Given bare arguments, a tool returns only content."""
    if isinstance(output, ToolMessage):
        return output.text if output.status == "error" else ""
    first = output[0] if isinstance(output, list) and output else None
    return str(first.get("text", "")) if isinstance(first, dict) else ""
