"""Turns the MCP servers of the settings into tools."""

import asyncio
import logging
import sys
import warnings
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from langchain_core.tools import BaseTool

from hitl.errors import SetupError
from hitl.mcp_file import Connection, Local, Server, read
from hitl.settings import Settings

log = logging.getLogger(__name__)

_Client = Callable[[Connection], Awaitable[list[BaseTool]]]
_CLOSING_SECONDS = 5
# Version 1 of `mcp` would wait for ever on an HTTP server that died during a call.
_LONGEST_CALL = timedelta(minutes=10)


async def load(settings: Settings, taken: Collection[str] = ()) -> tuple[list[BaseTool], list[str]]:
    """Return the tools of every server that answers, and a warning for each thing left out.

    `taken` holds the names of the agent's own tools. Call this on the loop that runs the agent.
    """
    if settings.mcp is None:
        return [], []
    tools: list[BaseTool] = []
    try:
        servers, warnings = read(settings.mcp)
        answers = await _list_tools(servers, settings.mcp_timeout)
    except SetupError as error:
        servers, answers, warnings = {}, {}, [f"No MCP tools are available: {error}"]

    owners = dict.fromkeys(taken, "the assistant")
    for name, answer in answers.items():
        if isinstance(answer, str):
            warnings.append(f"The MCP server “{name}” is left out: {answer}.")
            continue
        if unmatched := servers[name].unmatched([tool.name for tool in answer]):
            warnings.append(f"The MCP server “{name}” has no tool called {', '.join(unmatched)}.")
        for tool in (tool for tool in answer if servers[name].offers(tool.name)):
            if owner := owners.get(tool.name):
                warnings.append(
                    f"The tool {tool.name} of the MCP server “{name}” is left out: "
                    f"{owner} has a tool of that name."
                )
            else:
                owners[tool.name] = f"the server “{name}”"
                tools.append(tool)
    if unknown := sorted({*settings.mcp_exempt} - {tool.name for tool in tools}):
        warnings.append(f"HITL_MCP_EXEMPT names no available MCP tool: {', '.join(unknown)}.")
    for warning in warnings:
        log.warning("%s", warning)
    return tools, warnings


async def _list_tools(servers: dict[str, Server], seconds: int) -> dict[str, list[BaseTool] | str]:
    """Return each server's tools, or the reason why there are none."""
    if not servers:
        return {}
    client = await asyncio.to_thread(_client)
    tasks = {
        name: asyncio.ensure_future(client(server.connection)) for name, server in servers.items()
    }
    # Not `wait_for`, which would hang with a client that hangs while it is being cancelled.
    _, late = await asyncio.wait(tasks.values(), timeout=seconds)
    for task in late:
        task.cancel()
    if late:
        await asyncio.wait(late, timeout=_CLOSING_SECONDS)

    answers: dict[str, list[BaseTool] | str] = {}
    for name, task in tasks.items():
        error = task.exception() if task.done() and not task.cancelled() else None
        if task in late:
            answers[name] = f"it did not answer within {seconds} seconds"
        elif error or task.cancelled():
            answers[name] = _fault(servers[name].connection, error)
        else:
            answers[name] = task.result()
    return answers


def _fault(server: Connection, error: BaseException | None) -> str:
    """Describe the failure without the error's own text, in which an address may hold a key."""
    while error:
        if isinstance(error, FileNotFoundError | PermissionError) and isinstance(server, Local):
            return f"its command {server.command} was not found or cannot be run"
        if status := getattr(getattr(error, "response", None), "status_code", None):
            return f"it answered with HTTP status {status}"
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
    return "it stopped before it answered" if isinstance(server, Local) else "it cannot be reached"


def _client() -> _Client:
    # They need different major versions of `mcp`, so at most one of them imports.
    for make in (_langchain_client, _adapters_client):
        with suppress(ImportError):
            return make()
    raise SetupError(
        "no MCP client is installed. Install the extra hitl-desk[mcp], or run: "
        f'{sys.executable} -m pip install "langchain[mcp]"'
    )


def _langchain_client() -> _Client:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        from langchain.mcp import MCPAdapter
    from fastmcp.client import transports

    async def tools(server: Connection) -> list[BaseTool]:
        if isinstance(server, Local):
            transport = transports.StdioTransport(**asdict(server))
        else:
            kind = transports.SSETransport if server.sse else transports.StreamableHttpTransport
            transport = kind(server.url, headers=server.headers)
        try:
            return await MCPAdapter(transport).list_tools()
        except BaseException:
            await transport.close()  # or a hanging program would be kept alive
            raise

    return tools


def _adapters_client() -> _Client:
    from langchain_mcp_adapters.tools import load_mcp_tools

    async def tools(server: Connection) -> list[BaseTool]:
        connection: Any
        if isinstance(server, Local):
            connection = {"transport": "stdio", **asdict(server)}
        else:
            transport = "sse" if server.sse else "streamable_http"
            connection = {"transport": transport, "url": server.url, "headers": server.headers}
            connection["session_kwargs"] = {"read_timeout_seconds": _LONGEST_CALL}
        return await load_mcp_tools(None, connection=connection)

    return tools
