"""Choosing a real model, against an OpenAI-compatible server on loopback."""

import json
import os
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from hitl.agents import office
from hitl.errors import SetupError


class Completions(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers["Authorization"], body))
        message = {"role": "assistant", "content": "Done."}
        if body["messages"][-1]["role"] == "user":
            function = {"name": "draft_notice", "arguments": '{"text": "开会"}'}
            message["tool_calls"] = [{"id": "1", "type": "function", "function": function}]
        reply = json.dumps({"choices": [{"index": 0, "message": message}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "LANGSMITH_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Completions) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("local", "local"),
        ("openai:local", "local"),
        ("qwen3:8b", "qwen3:8b"),
        ("openai:qwen3:8b", "qwen3:8b"),
        ("deepseek-r1", "deepseek-r1"),
    ],
)
def test_a_compatible_server_needs_no_key(open_chat, settings, server, saved, name, sent):
    chat = open_chat(replace(settings, model=name, model_base_url=server.url))
    assert chat.say("Record a notice") == [("draft_notice", {"text": "开会"})]
    chat.decide("approve")
    assert (chat.reply, saved("notices")) == ("Done.", ["开会"])
    path, _, body = server.seen[0]
    assert (path, body["model"], len(body["tools"])) == ("/v1/chat/completions", sent, 6)
    assert chat.graph.config["metadata"]["approval_desk"]["demo_model"] is False


def test_a_compatible_server_gets_the_key_that_is_set(open_chat, settings, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    open_chat(replace(settings, model="local", model_base_url=server.url)).say("Hello")
    assert server.seen[0][1] == "Bearer test-key"


@pytest.mark.parametrize(
    ("name", "url", "words"),
    [
        ("openai:gpt-4o", None, "Set OPENAI_API_KEY"),
        ("anthropic:claude-sonnet-4-5", None, "Set ANTHROPIC_API_KEY"),
        ("google_genai:gemini-2.5-flash", None, "Set GOOGLE_API_KEY"),
        ("groq:llama", None, "pip install langchain-groq"),
        ("mystery", None, "provider:model"),
        ("local", "localhost/v1", "HITL_MODEL_BASE_URL"),
    ],
)
def test_a_setup_mistake_is_one_line_that_names_the_cure(settings, monkeypatch, name, url, words):
    monkeypatch.setitem(sys.modules, "langchain_groq", None)
    with pytest.raises(SetupError, match=words) as caught:
        office.build(replace(settings, model=name, model_base_url=url))
    assert "\n" not in str(caught.value)
