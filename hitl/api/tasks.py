"""MCP's Tasks extension, by which a client follows a reviewed call. The task is the call's turn.

FastMCP's own tasks run in a queue of their own, so these are handlers for the SDK's server.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import mcp_types
from fastmcp.utilities.tasks import TASKS_EXTENSION_ID
from mcp import MCPError
from mcp.server.mcpserver import require_client_extension
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from hitl.desk.gateway import GatewayCaller, Task, Ticket
from hitl.errors import NotFound, ThreadBusy

Json = dict[str, Any]
_Method = Callable[[GatewayCaller, str], Awaitable[Json]]


def add_to(server: Any, caller: GatewayCaller) -> None:
    """Let this server announce the extension, and answer for this caller's tasks."""

    async def handle(method: _Method, context: Any, params: Any) -> Json:
        require_client_extension(context, TASKS_EXTENSION_ID)
        try:
            return await method(caller, params.task_id)
        except NotFound as error:
            raise MCPError(mcp_types.INVALID_PARAMS, str(error)) from None

    server.extensions[TASKS_EXTENSION_ID] = {}
    for name, method in ("tasks/get", _get), ("tasks/update", _update), ("tasks/cancel", _cancel):
        server.add_request_handler(name, mcp_types.GetTaskRequestParams, partial(handle, method))


def are_offered(context: Any) -> bool:
    """Return whether the client takes a task in answer to this request."""
    declared = getattr(context.session.client_capabilities, "extensions", None) or {}
    return TASKS_EXTENSION_ID in declared and context.protocol_version in MODERN_PROTOCOL_VERSIONS


async def handle_of(caller: GatewayCaller, ticket: Ticket) -> Json:
    """Return the answer to a call that goes on as a task."""
    return {**_fields(await asyncio.to_thread(caller.task, ticket.turn_id)), "resultType": "task"}


async def _get(caller: GatewayCaller, task_id: str) -> Json:
    task = await asyncio.to_thread(caller.task, task_id)
    if task.status != "working":
        await asyncio.to_thread(caller.note_sent, task.ticket)
    result = {"result": {**task.result, "resultType": "complete"}} if task.result else {}
    return _fields(task) | result


async def _update(caller: GatewayCaller, task_id: str) -> Json:
    """Ignore the answers, since no task asks its client anything."""
    await asyncio.to_thread(caller.task, task_id)
    return {}


async def _cancel(caller: GatewayCaller, task_id: str) -> Json:
    for _try in range(30):
        with suppress(ThreadBusy):
            await asyncio.to_thread(caller.cancel, task_id)
            break
        await asyncio.sleep(0.1)
    return {}


def _fields(task: Task) -> Json:
    return {
        "taskId": task.ticket.turn_id,
        "status": task.status,
        "createdAt": task.created_at.isoformat(),
        "lastUpdatedAt": task.updated_at.isoformat(),
        "ttlMs": None,
        "pollIntervalMs": 1000,
    }
