"""Calls of MCP tools through both clients, and what a model's provider is sent of them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI

from hitl import Desk
from hitl.agents import mcp, tool_protocol
from hitl.connectors.langgraph.tools.mcp import reads_only
from hitl.settings import Settings
from tests.kit import Chat, approve
from tests.provider import provider
from tests.server import ROOT

pytestmark = pytest.mark.slow

FASTMCP = Path(sys.prefix) / "fastmcp"


def shop():
    """Use the shop's tools in an agent, with whichever client this process has."""
    program = [str(ROOT / "tests/mcp_servers/shop.py")]
    entry = {"command": sys.executable, "args": program, "env": {"PYTHONPATH": "${PYTHONPATH:-}"}}
    Path("mcp.json").write_text(json.dumps({"mcpServers": {"shop": entry}}))
    os.environ["HITL_MCP"] = "mcp.json"
    replies, seen = [], []

    async def build():
        tools, _ = await mcp.load(Settings.load())
        assert [tool.name for tool in tools if reads_only(tool)] == ["stock.show"]
        review = HumanInTheLoopMiddleware({tool.name: True for tool in tools})
        model = ChatOpenAI(base_url=url, api_key="k")
        return create_agent(model, tools, middleware=[tool_protocol.adapt, review])

    def call(name):
        replies.extend([(name, {}), "Done"])
        assert chat.send() == "waiting", chat.last
        assert chat.decide(approve()) == "idle", chat.last
        assert chat.last == "Done"
        return chat.audit[-1], json.dumps(seen[-1][2]["messages"][-1]["content"])

    with provider(replies, seen) as url, Desk.open({"agent": build}) as desk:
        chat = Chat(desk)
        record, told = call("stock_show")
        assert (record.name, record.outcome) == ("stock.show", "succeeded")
        assert all(part in told for part in ("7 lamps", "file:///stock.csv", "image/gif"))

        assert call("refuse")[0].outcome == "failed"
        sent = json.dumps(seen[-1][2])
        assert ("stock.show" in sent, "image_url" in sent) == (False, False)

        record, told = call("pay")
        assert (record.outcome, Path("paid").read_text()) == ("unknown", "paid\n")
        assert "may have" in told and "retry or continue" not in told, told


def test_a_dotted_name_a_link_a_picture_and_a_dying_server_with_the_adapters():
    shop()


@pytest.mark.skipif(not FASTMCP.is_dir(), reason="scripts/test installs fastmcp")
def test_a_dotted_name_a_link_a_picture_and_a_dying_server_with_langchain_mcp():
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(FASTMCP), str(ROOT)])}
    command = [sys.executable, "-m", "tests.connectors.langgraph.test_mcp_calls"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    shop()
