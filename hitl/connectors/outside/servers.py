"""The MCP servers behind the gateway. Tools and results are JSON, as they are on the wire.

All of this runs on the gateway's event loop. No error's text leaves here, since it may hold a key.
"""

import asyncio
import logging
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from fastmcp.client import Client, transports
from mcp import MCPError
from mcp_types import INVALID_PARAMS, METHOD_NOT_FOUND, SERVER_INFO_META_KEY

from hitl import mcp_file

log = logging.getLogger(__name__)

Json = dict[str, Any]
_LONGEST_CALL_SECONDS = 600


class McpServer:
    """One server, with a connection that stays open and is made again when it breaks."""

    def __init__(self, name: str, entry: mcp_file.Server, seconds: float) -> None:
        self.name = name
        self.tools: dict[str, Json] = {}  # as it last listed them; empty while it is down
        self.hangs = False  # whether it let the last request for its tools time out
        self._entry, self._seconds = entry, seconds
        self._client: Any = None
        self._listing: asyncio.Task[None] | None = None
        self._is_down = False

    def refresh(self) -> asyncio.Task[None]:
        """Ask the server for its tools, unless that is under way."""
        if self._listing is None or self._listing.done():
            self._listing = asyncio.create_task(self._list())
        return self._listing

    async def call(self, name: str, args: Json) -> Json | None:
        """Send one call, once. Return its result, or None if it is not known what came of it."""
        try:
            return _json(
                await self._client.call_tool_mcp(name, args, timeout=_LONGEST_CALL_SECONDS)
            )
        except Exception as error:
            if isinstance(error, MCPError) and error.code in (INVALID_PARAMS, METHOD_NOT_FOUND):
                return {"content": [{"type": "text", "text": error.message}], "isError": True}
            log.warning("The MCP server “%s” gave no result: %s.", self.name, type(error).__name__)
            self.refresh()
            return None

    async def close(self) -> None:
        """Disconnect, which ends a local program."""
        if self._listing:
            self._listing.cancel()
            await asyncio.wait([self._listing], timeout=5)
        await self._disconnect()

    async def _list(self) -> None:
        try:
            async with asyncio.timeout(self._seconds):
                listed = await self._ask_for_tools()
        except Exception as error:
            if not self._is_down:
                log.warning("The MCP server “%s” is left out: %s.", self.name, type(error).__name__)
            self.tools, self._is_down, self.hangs = {}, True, isinstance(error, TimeoutError)
        else:
            self.tools = {one.name: _json(one) for one in listed if self._entry.offers(one.name)}
            self._is_down = self.hangs = False

    async def _ask_for_tools(self) -> Any:
        if self._client:
            with suppress(Exception):
                return await self._client.list_tools()
            await self._disconnect()
        where = self._entry.connection
        if isinstance(where, mcp_file.Local):
            transport = transports.StdioTransport(**asdict(where))
        else:
            kind = transports.SSETransport if where.sse else transports.StreamableHttpTransport
            transport = kind(where.url, headers=where.headers)
        self._client = Client(transport, name=self.name, cache=False)
        await self._client.__aenter__()
        return await self._client.list_tools()

    async def _disconnect(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(Exception):
                await client.close()


def _json(model: Any) -> Json:
    """Return a tool or a result, without the stamp that says who is at the connection's end."""
    found: Json = model.model_dump(mode="json", by_alias=True, exclude_unset=True)
    meta = found.pop("_meta", None) or {}
    meta.pop(SERVER_INFO_META_KEY, None)
    return {**found, "_meta": meta} if meta else found
