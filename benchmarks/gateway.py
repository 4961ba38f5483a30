"""A bank's MCP server, a desk's gateway in front of it, and a client that can be cut off.

This needs FastMCP 4, as with `PYTHONPATH=.venv/fastmcp`.
"""

import asyncio
import json
import os
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

import uvicorn
from fastmcp import FastMCP
from fastmcp.server.dependencies import get_http_request
from starlette.applications import Starlette
from starlette.routing import Mount

import hitl.api.gateway  # noqa: F401 (so that no child has to import it)
from benchmarks.faults.ledger import Ledger
from benchmarks.faults.processes import fork
from hitl import Desk, api
from hitl.db import open_database
from hitl.team.admin import Admin

PATH = "/api/v1/mcp"
BANK_KEY = "Bearer the-banks-own-key"


class Child:
    """A forked server. Its port stays open while it is dead, so a client just waits."""

    def __init__(self, make_app: Callable[[], Any]) -> None:
        self._make_app = make_app
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}{PATH}"
        self._process = fork(self._serve)

    def restart(self) -> None:
        """Kill it, and start it again."""
        self._kill()
        self._process = fork(self._serve)

    def close(self) -> None:
        self._kill()
        self._listener.close()

    def _kill(self) -> None:
        self._process.kill()
        self._process.join()

    def _serve(self) -> None:
        config = uvicorn.Config(self._make_app(), log_level="error", ws="none")
        uvicorn.Server(config).run([self._listener])


def bank(ledger: Ledger) -> Any:
    """The app of a server whose `pay` has its effect in the middle of the call."""
    server = FastMCP("bank")

    @server.tool
    async def pay(order: int) -> dict[str, int]:
        await asyncio.sleep(0.03)
        ledger.add("paid", order=order, key=get_http_request().headers.get("authorization"))
        await asyncio.sleep(0.03)
        return {"paid": order}

    @server.tool
    async def look_up(order: int) -> dict[str, int]:
        return {"id": order, "total": 80}

    return server.http_app(PATH)


def desk(folder: Path, database: str, bank_url: str) -> Any:
    """The app of a desk's API, with a gateway to the bank."""
    os.chdir(folder)
    for variable in [name for name in os.environ if name.startswith("HITL_")]:
        del os.environ[variable]
    servers = {"bank": {"url": bank_url, "headers": {"Authorization": BANK_KEY}}}
    (file := Path(f"mcp-{os.getpid()}.json")).write_text(json.dumps({"mcpServers": servers}))
    os.environ.update(HITL_GATEWAY=str(file), HITL_MCP_EXEMPT="look_up")
    opened = Desk.open({}, database)
    return Starlette(routes=[Mount("/api/v1", api.build(lambda: opened))])


def tokens(address: str, *names: str) -> list[str]:
    """A token for each name."""
    with closing(open_database(address)) as database:
        return [Admin(database, None).token(name) for name in names]


class Call:
    """One call of `pay`, which has been sent and not yet answered."""

    def __init__(self, port: int, token: str, order: int) -> None:
        params = {"name": "pay", "arguments": {"order": order}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        headers["Accept"] = "application/json, text/event-stream"
        self._connection = HTTPConnection("127.0.0.1", port, timeout=60)
        self._connection.request("POST", PATH, json.dumps(body), headers)

    def result(self, seconds: float = 60) -> dict[str, Any] | None:
        """The result, unless the connection breaks or is silent for so long. Then it is cut."""
        self._connection.sock.settimeout(seconds)
        with (
            closing(self._connection),
            suppress(OSError, HTTPException),
            self._connection.getresponse() as response,
        ):
            for line in response:
                if line.startswith(b"data:"):
                    return json.loads(line[5:])["result"]
        return None
