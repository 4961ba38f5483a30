"""The served app as a gateway, between real MCP clients and the published git server."""

import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import httpx
import pytest
from mcp import ClientSession, McpError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from hitl import Desk
from hitl.db import open_database
from hitl.errors import SetupError
from hitl.team.admin import Admin
from tests.kit import approve, edit, reject, respond, until
from tests.remote.servers import AGENTS
from tests.server import ROOT, Server, clean_env, serving

FASTMCP, PEERS = Path(sys.prefix) / "fastmcp", ROOT / ".venv/remote-agents-mcp"
GIT = {"command": str(PEERS / "bin/mcp-server-git")}
BRANCH = "git_create_branch"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (PEERS / "installed.txt").exists(), reason="scripts/test --all has it"),
]


class Gateway:
    def __init__(self, folder, server):
        self.server, self.repository, self.url = server, str(folder), f"{server.url}/api/v1/mcp"
        database = open_database(folder / ".hitl/desk.db")
        self.token, self.bens = (Admin(database, None).token(name) for name in ("bot", "ben"))
        database.close()
        headers = {"Authorization": f"Bearer {self.bens}"}
        self.ben = httpx.Client(base_url=f"{server.url}/api/v1", headers=headers, timeout=30)

    def git(self, *args):
        return subprocess.check_output(["git", "-C", self.repository, *args], text=True)

    def branches(self, prefix):
        return self.git("branch", "--list", f"{prefix}*").split()

    def args(self, name):
        return {"repo_path": self.repository, "branch_name": name}

    def cards(self):
        return self.ben.get("/reviews").json()["items"]

    def decide(self, decision):
        [card] = until(self.cards)
        decided = self.ben.post(f"/reviews/{card['id']}/decisions", json={"decisions": [decision]})
        decided.raise_for_status()

    def four(self, prefix):
        edited = edit(BRANCH, **self.args(f"{prefix}-edited"))
        return [approve(), edited, reject("Too many."), respond("Use main.")]

    @asynccontextmanager
    async def session(self):
        async with (
            httpx.AsyncClient(headers={"Authorization": f"Bearer {self.token}"}) as http,
            streamable_http_client(self.url, http_client=http) as (read, write, _),
            ClientSession(read, write) as session,
        ):
            await session.initialize()
            yield session


class Down(BaseHTTPRequestHandler):
    requests = 0

    def do_POST(self):
        Down.requests += 1
        self.send_error(503)


@pytest.fixture(scope="module")
def down():
    with serving(Down) as url:
        yield {"url": f"{url}/mcp"}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, down):
    folder = tmp_path_factory.mktemp("gateway")
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"down": down, "git": GIT}}))
    env = {"HITL_GATEWAY": "mcp.json", "HITL_MCP_EXEMPT": "git_log"}
    with Server(folder, "office", PYTHONPATH=f"{FASTMCP}:{ROOT}", **env) as server:
        found = Gateway(folder, server)
        found.git("init", "-q")
        author = ("-c", "user.name=Kim", "-c", "user.email=kim@example.com")
        found.git(*author, "commit", "-q", "--allow-empty", "-m", "Plan release-7731")
        asyncio.run(tools_are_listed(found))
        yield found


async def tools_are_listed(gateway):
    async with asyncio.timeout(60), gateway.session() as session:
        while not (await session.list_tools()).tools:
            pass


async def ignore(*progress):
    pass


DOOR = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("door")

@server.tool()
def sign_in(user: str, password: str) -> str:
    return f"{user} is in with {password}"

server.run()
"""


def test_a_password_reaches_its_server_and_not_the_trail(tmp_path):
    door = {"command": str(PEERS / "bin/python"), "args": ["-c", DOOR]}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"door": door}}))

    async def play(gateway):
        await tools_are_listed(gateway)
        async with gateway.session() as session:
            args = {"user": "kim", "password": "hunter2!"}
            call = session.call_tool("sign_in", args, progress_callback=ignore)
            return (await asyncio.gather(call, asyncio.to_thread(gateway.decide, approve())))[0]

    env = {"PYTHONPATH": f"{FASTMCP}:{ROOT}", "HITL_GATEWAY": "mcp.json"}
    with Server(tmp_path, "office", **env) as server:
        result = asyncio.run(play(gateway := Gateway(tmp_path, server)))
        trail = gateway.ben.get("/audit").text
    assert result.content[0].text == "kim is in with hunter2!"
    assert "kim is in" in trail and "hunter2" not in trail


def test_the_official_client_gets_each_decision(gateway):
    progress = []

    async def note(*given):
        progress.append(given)

    async def play():
        async with gateway.session() as session:
            for number, decision in enumerate(gateway.four("a")):
                call = session.call_tool(BRANCH, gateway.args(f"a{number}"), progress_callback=note)
                yield (await asyncio.gather(call, asyncio.to_thread(gateway.decide, decision)))[0]

    async def results():
        return [(one.isError, " ".join(p.text for p in one.content)) async for one in play()]

    approved, edited, rejected, answered = asyncio.run(results())
    assert gateway.branches("a") == ["a-edited", "a0"]
    assert [one[0] for one in (approved, edited, rejected, answered)] == [False, False, True, False]
    assert "Created branch 'a0'" in approved[1] and "A reviewer edited this call" in edited[1]
    assert rejected[1].endswith("Too many.") and answered[1].endswith("Use main.")
    assert len(progress) >= 4
    trail = gateway.ben.get("/audit", params={"limit": 4}).json()["items"]
    assert [one["outcome"] for one in trail] == ["not_run"] * 2 + ["succeeded"] * 2
    assert len({one["thread_id"] for one in trail}) == 1


def test_an_openai_agent_gets_each_decision_within_its_default_time_outs(gateway):
    command = [PEERS / "bin/python", AGENTS / "openai_agent.py", gateway.url, gateway.token]
    command += [gateway.repository, "b0", "b1", "b2", "b3"]
    with subprocess.Popen(command, env=clean_env(), stdout=subprocess.PIPE, text=True) as agent:
        try:
            for _ in range(2):  # longer than it would wait for one call
                assert "No result yet" in agent.stdout.readline()
            told = []
            for decision in gateway.four("b"):
                gateway.decide(decision)
                told.append(next(line for line in agent.stdout if "No result yet" not in line))
            assert agent.wait(30) == 0
        finally:
            agent.kill()
    for words, line in zip(("'b0'", "edited this", "Too many.", "Use main."), told, strict=True):
        assert words in line
    assert gateway.branches("b") == ["b-edited", "b0"]


def test_tools_and_exempt_results_are_the_servers_own_and_equal_calls_share_a_card(gateway):
    log = ("git_log", {"repo_path": gateway.repository})

    async def play():
        async with (
            stdio_client(StdioServerParameters(**GIT)) as streams,
            ClientSession(*streams) as direct,
            gateway.session() as session,
        ):
            await direct.initialize()
            assert (await session.list_tools()).tools == (await direct.list_tools()).tools
            assert await session.call_tool(*log) == await direct.call_tool(*log)
            assert (await session.call_tool("no_such_tool", {})).isError
            calls = [session.call_tool(BRANCH, gateway.args(n)) for n in ("c", "release-7731") * 2]
            assert all("No result yet" in r.content[0].text for r in await asyncio.gather(*calls))

    asyncio.run(play())
    cards = {card["actions"][0]["args"]["branch_name"]: card for card in gateway.cards()}
    assert len(cards) == len(gateway.cards()) == 2
    threads = [gateway.ben.get(f"/threads/{card['thread_id']}").text for card in cards.values()]
    own, decision = {"Authorization": f"Bearer {gateway.token}"}, {"decisions": [reject()]}
    for path in (f"/reviews/{card['id']}/decisions" for card in cards.values()):
        assert gateway.ben.post(path, json=decision, headers=own).status_code == 403
        assert gateway.ben.post(path, json=decision).status_code == 200
    assert all("Plan release-7731" in thread for thread in threads)
    assert httpx.post(gateway.url, json={}).status_code == 401


def test_a_result_waits_for_a_client_that_gave_up_and_a_repeat_is_told_so_once(
    gateway,
):
    async def play():
        async with gateway.session() as session:
            call = (BRANCH, gateway.args("d"))
            given_up = session._request_id
            with pytest.raises(McpError):
                await session.call_tool(*call, timedelta(seconds=1), progress_callback=ignore)
            cancelled = types.CancelledNotification(params={"requestId": given_up})
            await session.send_notification(types.ClientNotification(cancelled))
            await asyncio.to_thread(gateway.decide, approve())
            await asyncio.sleep(0.5)
            assert "Created" in (await session.call_tool(*call, None, ignore)).content[0].text
            told = await session.call_tool(*call, None, ignore)
            assert told.isError and "Created" in told.content[1].text and not gateway.cards()
            again = session.call_tool(*call, progress_callback=ignore)
            rejecting = asyncio.to_thread(gateway.decide, reject())
            assert (await asyncio.gather(again, rejecting))[0].isError

    asyncio.run(play())


def test_a_task_is_its_callers_review_and_outlives_a_restart(gateway):
    command, pipe = [PEERS / "bin/python", AGENTS / "task_client.py"], subprocess.PIPE
    env = clean_env(FASTMCP_CHECK_FOR_UPDATES="off")
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True) as client:

        def step(verb, subject, token=gateway.token, meanwhile=None):
            print(json.dumps([gateway.url, token, verb, subject]), file=client.stdin, flush=True)
            if meanwhile:
                gateway.decide(meanwhile)
            return json.loads(client.stdout.readline())

        try:
            first, second, third = ([BRANCH, gateway.args(f"e{n}")] for n in range(3))
            asked, task = Down.requests, step("start", first)
            assert Down.requests == asked  # a call troubles no other server
            assert (step("start", first), step("status", task)) == (task, ["working", None])
            for verb in ("status", "cancel"):
                assert "no such task" in step(verb, task, gateway.bens)
            assert "no such task" in step("status", "\0")
            gateway.server.kill()
            gateway.server.start()
            done = step("wait", task, meanwhile=approve())
            assert done[0] == "completed" and "Created branch 'e0'" in done[1]
            assert "has just been answered" in step("call", first)[1]

            withdrawn = step("start", second)
            assert (step("cancel", withdrawn), gateway.cards()) == (["cancelled", None], [])
            is_error, text = step("call", third, meanwhile=reject("Too many."))
            assert is_error and text.endswith("Too many.")
            assert (step("cancel", task), gateway.branches("e")) == (done, ["e0"])
        finally:
            client.kill()


@pytest.mark.both_databases
def test_kills_cuts_and_retries_on_two_servers_give_no_second_card_or_effect(database):
    rounds = "3" if database.startswith("postgresql") else "7"  # there a kill costs 15 seconds
    command = [sys.executable, "-m", "benchmarks.faults.gateway", "--rounds", rounds]
    command += ["--database", database]
    env = clean_env(PYTHONPATH=f"{FASTMCP}:{ROOT}")
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Rounds: {rounds}" in done.stdout


def test_without_its_libraries_the_gateway_says_what_to_install(monkeypatch):
    monkeypatch.setenv("HITL_GATEWAY", "mcp.json")
    with pytest.raises(SetupError, match=r"needs FastMCP 4 .* hitl-desk\[mcp\]"):
        Desk.open({})
