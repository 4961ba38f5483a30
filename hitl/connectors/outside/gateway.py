"""The gateway as an agent: it holds the MCP servers, and its runs make the approved calls."""

import asyncio
import json
import logging
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa
from langchain_core.messages import ToolMessage

from hitl import mcp_file
from hitl.connectors.langgraph.tools.shortening import shorten_text
from hitl.connectors.langgraph.transcript import content
from hitl.connectors.outside.connector import OutsideConnector, Request
from hitl.connectors.outside.servers import Json, McpServer
from hitl.db import actions, calls, runs
from hitl.db.reviews import NewReview, Origin
from hitl.domain import limits
from hitl.domain.events import Event
from hitl.domain.review import StoredAction, StoredReview
from hitl.domain.thread import GATEWAY
from hitl.forms.masking import SecretMask
from hitl.runs import loop
from hitl.runs.connector import Connector, NotResumed, RunContext, ServedAgent
from hitl.runs.guard import recovery, substitutes
from hitl.runs.guard.guard import RunOver
from hitl.settings import Settings

log = logging.getLogger(__name__)

# How long a client waits for a server's list of tools. Some clients give up after five seconds.
_LISTING_SECONDS = 3


class Gateway(ServedAgent):
    """The servers that a file names. It connects to them in the background."""

    def __init__(self, file: Path, settings: Settings) -> None:
        super().__init__(GATEWAY, {})
        found, warnings = mcp_file.read(file)
        for warning in warnings:
            log.warning("%s", warning)
        self.exempt = settings.mcp_exempt
        self.servers = {name: McpServer(name, found[name], settings.mcp_timeout) for name in found}
        loop.submit(self.tools(), self.loop_name)

    def connector(self, context: RunContext) -> Connector:
        return _Connector(context, self.servers)

    def close(self) -> None:
        """Disconnect from the servers."""
        for server in self.servers.values():
            loop.call(server.close(), self.loop_name)

    async def tools(self) -> list[Json]:
        """Return the tools of the servers that answer. Of two with one name, the first is kept."""
        asked = {server: server.refresh() for server in self.servers.values()}
        if awaited := [listing for server, listing in asked.items() if not server.hangs]:
            await asyncio.wait(awaited, timeout=_LISTING_SECONDS)
        found: dict[str, Json] = {}
        for server in self.servers.values():
            found |= {name: tool for name, tool in server.tools.items() if name not in found}
        return list(found.values())

    def server_of(self, tool: str) -> McpServer | None:
        """Return the server that offered this tool when it was last asked."""
        return next((server for server in self.servers.values() if tool in server.tools), None)

    def schema_of(self, tool: str) -> Json | None:
        """Return the schema of the tool's arguments, without asking any server."""
        server = self.server_of(tool)
        return server.tools[tool]["inputSchema"] if server else None


def text_of(result: Json) -> str:
    """Return a result as the transcript shows it."""
    text = "\n".join(part["text"] for part in result["content"] if part.get("type") == "text")
    if not text and (data := result.get("structuredContent")) is not None:
        text = json.dumps(data, ensure_ascii=False)
    return shorten_text(text) if len(text) > limits.RESULT_CHARACTERS else text


def details_of(result: Json) -> Json:
    """Return the structured content and the pictures of a result, for its transcript entry."""
    data = result.get("structuredContent")
    artifact = data and {"structured_content": data}
    message = ToolMessage(result["content"], tool_call_id="", artifact=artifact)
    return content.of_message(message).details


class _Connector(OutsideConnector):
    """Makes a turn's one call. The turn's id is the call's key in the journal."""

    def __init__(self, context: RunContext, servers: dict[str, McpServer]) -> None:
        super().__init__(context)
        self._servers = servers
        self._key = context.thread.turn_id or ""

    async def uncertain_calls(self) -> list[StoredAction]:
        request, call = await self.context.read(self._progress)
        return [recovery.question(call, request.schema)] if call and call.state == "started" else []

    async def resume(self, review: StoredReview, origin: Origin) -> NotResumed | None:
        request, call = await self.context.read(self._progress)
        [decided] = await self.context.read(lambda tx: actions.of_review(tx, review.id))
        may_start = call.state == "released" if call else decided.state == "unused"
        if not may_start or decided.approved is None:
            return None
        request = replace(request, args=decided.approved)
        # Asked first, because a call that is sent to a dead server leaves its outcome in doubt.
        if server := self._servers.get(request.server):
            await asyncio.wait([server.refresh()])
        if server is None or request.name not in server.tools:
            await self.context.write(
                lambda tx: (
                    calls.end(tx, call, "unknown", substitutes.MAY_HAVE_RUN)
                    if call
                    else actions.note_outcome(tx, decided, "not_run", Event("tool_unreachable"))
                )
            )
            return None
        return await self._call(server, request, [] if call else [decided])

    async def _call(
        self, server: McpServer, request: Request, approvals: list[actions.DecidedAction]
    ) -> NotResumed | None:
        attempt = calls.Attempt(self._key, "", self._key, request.name, request.args, False, False)
        shown = SecretMask(request.schema, request.args).shown

        def start(tx: sa.Connection) -> calls.Call:
            if runs.get(tx, self.context.run.id).stopped_by or not self.context.guard.takes_calls:
                raise RunOver
            return calls.start(tx, self.context.run, attempt, approvals, shown, None)

        self.is_calling = True
        try:
            call = await self.context.write(start, flush=True)
            result = await server.call(request.name, request.args)
            if result is None:
                return NotResumed(review=NewReview([recovery.question(call, request.schema)]))
            state: calls.State = "failed" if result.get("isError") else "succeeded"
            text, output = text_of(result), ("mcp", json.dumps(result).encode())
            details = details_of(result)
            await self.context.write(
                lambda tx: calls.end(tx, call, state, text, output, **details), flush=True
            )
            return None
        finally:
            self.is_calling = False

    def _progress(self, tx: sa.Connection) -> tuple[Request, calls.Call | None]:
        return Request(**runs.get(tx, self._key).message), calls.get(tx, self._key)
