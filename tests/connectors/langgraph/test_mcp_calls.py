"""Calls of MCP tools through both clients, and what a model's provider is sent of them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langchain_openai import ChatOpenAI

from hitl import Desk
from hitl.agents import mcp
from hitl.connectors.langgraph.models.tool_protocol import ToolProtocol
from hitl.connectors.langgraph.tools.mcp import reads_only
from hitl.settings import Settings
from tests.kit import Chat, approve
from tests.provider import provider
from tests.server import ROOT

pytestmark = pytest.mark.slow

FASTMCP = Path(sys.prefix) / "fastmcp"


def shop():
    """Use the shop's tools in someone's own agent, with whichever client this process has."""
    program = [str(ROOT / "tests/mcp_servers/shop.py")]
    entry = {"command": sys.executable, "args": program, "env": {"PYTHONPATH": "${PYTHONPATH:-}"}}
    Path("mcp.json").write_text(json.dumps({"mcpServers": {"shop": entry}}))
    os.environ["HITL_MCP"] = "mcp.json"
    replies, seen = [], []

    async def build():
        tools, _ = await mcp.load(Settings.load())
        assert [tool.name for tool in tools if reads_only(tool)] == ["stock.show"]
        review = HumanInTheLoopMiddleware({tool.name: True for tool in tools})
        return create_agent(ChatOpenAI(base_url=url, api_key="k"), tools, middleware=[review])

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


def test_names_that_would_clash_or_are_too_long_stay_apart_and_come_back():
    names = ["a.b", "a_b", "a/b", "查询", "删除", "x" * 70, "x" * 71]
    declared = [{"name": name, "input_schema": {}} for name in names]
    protocol = ToolProtocol(None, {"tools": declared, "tool_choice": {"name": "a.b"}})
    sent = [tool["name"] for tool in protocol.options["tools"]]
    assert (len(set(sent)), sent[1], protocol.options["tool_choice"]["name"]) == (7, "a_b", sent[0])
    assert all(name.isascii() and name.isidentifier() and len(name) <= 64 for name in sent)

    reply = AIMessage("", tool_calls=[{"name": name, "args": {}, "id": name} for name in sent])
    [again] = protocol.request([protocol.reply(reply)])
    assert [call["name"] for call in reply.tool_calls] == names
    assert [call["name"] for call in again.tool_calls] == sent


def test_another_protocol_keeps_the_pictures_and_links_that_it_can_read():
    kept = [
        {"type": "image", "base64": "AAAA", "mime_type": "image/png"},
        {"type": "file", "url": "https://example.com/a", "mime_type": "application/pdf"},
    ]
    page = {"type": "file", "url": "https://example.com/b", "mime_type": "text/html"}
    protocol = ToolProtocol(ChatOpenAI(api_key="k", use_responses_api=True), {})
    [sent] = protocol.request([ToolMessage([*kept, page], tool_call_id="1")])
    link = {"type": "text", "text": "[A link (text/html): https://example.com/b]"}
    assert sent.content == [*kept, link]


if __name__ == "__main__":
    shop()
