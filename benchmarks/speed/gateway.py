"""An exempt call through the gateway, beside the same call through a bare FastMCP proxy.

By default that proxy connects to its server anew for each call. Here it is given a connected
client, so that it keeps one connection, as the gateway does.
"""

import json
import os
import subprocess
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks.speed.table import Row, times

ROOT = Path(__file__).resolve().parents[2]


def measure(folder: Path, quick: bool) -> list[Row]:
    """In a process of its own, since the other measures run on version 1 of `mcp`."""
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([f"{sys.prefix}/fastmcp", str(ROOT)])}
    command = [sys.executable, "-m", __name__, str(folder), "3" if quick else "201"]
    ours, bare = json.loads(subprocess.check_output(command, env=env))
    return [times("An exempt call through the gateway", ours, bare, "a FastMCP proxy", 1.5)]


def _medians(folder: Path, rounds: int) -> list[float]:
    import asyncio
    from contextlib import ExitStack, asynccontextmanager, closing
    from functools import partial

    from fastmcp import Client
    from fastmcp.server import create_proxy
    from starlette.applications import Starlette

    from benchmarks.faults.ledger import Ledger
    from benchmarks.gateway import PATH, Child, bank, desk, tokens
    from benchmarks.speed.sampling import by_turns, timed

    def proxy(url: str) -> Starlette:
        @asynccontextmanager
        async def connected(outer: Starlette) -> AsyncIterator[None]:
            async with Client(url) as client:
                app = create_proxy(client).http_app(PATH)
                outer.mount("", app)
                async with app.lifespan(app):
                    yield

        return Starlette(lifespan=connected)

    database = str(folder / "desk.db")
    [token] = tokens(database, "bot")
    with ExitStack() as stack:
        server = stack.enter_context(closing(Child(lambda: bank(Ledger(folder / "ledger")))))
        apps = lambda: desk(folder, database, server.url), lambda: proxy(server.url)
        fronts = [stack.enter_context(closing(Child(app))) for app in apps]
        runner = stack.enter_context(asyncio.Runner())
        clients = [Client(fronts[0].url, auth=token), Client(fronts[1].url)]
        for client in clients:
            runner.run(client.__aenter__())
            stack.callback(lambda client=client: runner.run(client.close()))

        def look_up(client: Client) -> None:
            result = runner.run(client.call_tool_mcp("look_up", {"order": 7}))
            assert result.structured_content == {"id": 7, "total": 80}, result

        return by_turns([partial(timed, partial(look_up, one)) for one in clients], rounds, 3)


if __name__ == "__main__":
    print(json.dumps(_medians(Path(sys.argv[1]), int(sys.argv[2]))))
