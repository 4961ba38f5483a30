"""The gateway's MCP endpoint. It keeps no session, so any process can answer any request."""

import asyncio
import json
import time
from contextlib import suppress
from typing import Any
from weakref import WeakSet

import mcp_types
from fastapi import Response
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message, Receive, Scope, Send

from hitl.api import tasks
from hitl.api.refusals import BODY_BYTES
from hitl.desk.gateway import GatewayCaller, Ticket, refusal
from hitl.errors import DeskError

# The OpenAI Agents SDK gives up after 5 seconds. The TypeScript SDK does so after 60, with or
# without progress.
_PATIENCE_SECONDS, _PATIENCE_WITH_PROGRESS_SECONDS = 3.0, 45.0
_WAITING = (
    "No result yet: this call is waiting for a person's approval, or is still running. Make the "
    "same call again, with the same arguments, to get its result. That does not run it twice."
)
_open: WeakSet["Exchange"] = WeakSet()


class Exchange(Response):
    """Answers one HTTP request."""

    def __init__(self, caller: GatewayCaller, body: bytes) -> None:
        super().__init__()
        self._caller, self._body = caller, body
        self._request_id: Any = None
        self._is_abandoned = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread: list[Message] = [{"type": "http.request", "body": self._body}]

        async def receive_again() -> Message:
            message = unread.pop() if unread else await receive()
            self._is_abandoned |= message["type"] == "http.disconnect"
            return message

        self._note_cancellation()
        _open.add(self)
        server = Server(
            "Approval Desk",
            on_list_tools=self._list,
            on_call_tool=self._call,
            # Without this, the SDK has every server list its tools before each call.
            get_tool_input_schema=self._caller.gateway.schema_of,
        )
        tasks.add_to(server, self._caller)
        manager = StreamableHTTPSessionManager(
            server, stateless=True, max_request_body_size=BODY_BYTES
        )
        async with manager.run():
            await manager.handle_request(scope, receive_again, send)

    def _note_cancellation(self) -> None:
        """Before 2026 a client gives up in a second request, which the SDK ties to no first one."""
        if b"notifications/cancelled" not in self._body:
            return
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            named = json.loads(self._body)["params"]["requestId"]
            for other in _open:
                if (other._caller.access, other._request_id) == (self._caller.access, named):
                    other._is_abandoned = True

    async def _list(self, context: Any, params: Any) -> Any:
        return mcp_types.ListToolsResult.model_validate({"tools": await self._caller.tools()})

    async def _call(self, context: Any, params: Any) -> Any:
        began, self._request_id = time.monotonic(), context.request_id
        try:
            answer = await self._caller.call(params.name, params.arguments or {})
            if isinstance(answer, Ticket):
                if tasks.are_offered(context) and not answer.is_repeat:
                    return await tasks.handle_of(self._caller, answer)
                answer = await self._wait(context, answer, began)
        except DeskError as error:
            answer = refusal(str(error))
        return mcp_types.CallToolResult.model_validate(answer)

    async def _wait(self, context: Any, ticket: Ticket, began: float) -> dict[str, Any]:
        wants_progress = (context.meta or {}).get("progress_token") is not None
        patience = _PATIENCE_WITH_PROGRESS_SECONDS if wants_progress else _PATIENCE_SECONDS
        reported = 0
        while (result := await asyncio.to_thread(self._caller.result, ticket)) is None:
            if (waited := time.monotonic() - began) > patience or self._is_abandoned:
                return refusal(_WAITING)
            if waited >= reported:
                reported += 1
                await context.session.report_progress(reported, None, "Waiting for approval")
            await asyncio.sleep(0.1)
        if not self._is_abandoned:
            await asyncio.to_thread(self._caller.note_sent, ticket)
        return result
