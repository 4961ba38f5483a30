"""Choosing a real model, against an OpenAI-compatible server on loopback."""

import os
import sys
from types import SimpleNamespace

import pytest

from hitl.agents import office
from hitl.errors import SetupError
from tests.provider import provider


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "LANGSMITH_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server():
    seen = []
    with provider([("draft_notice", {"text": "开会"}), "Done."], seen) as url:
        yield SimpleNamespace(url=url, seen=seen)


@pytest.mark.slow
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
    chat = open_chat(settings.model_copy(update={"model": name, "model_base_url": server.url}))
    assert chat.say("Record a notice") == [("draft_notice", {"text": "开会"})]
    chat.decide("approve")
    assert (chat.reply, saved("notices")) == ("Done.", ["开会"])
    path, _, body = server.seen[0]
    assert (path, body["model"], len(body["tools"])) == ("/v1/chat/completions", sent, 7)
    assert chat.graph.config["metadata"]["approval_desk"]["demo_model"] is False


@pytest.mark.slow
def test_a_compatible_server_gets_the_key_that_is_set(open_chat, settings, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    open_chat(settings.model_copy(update={"model": "local", "model_base_url": server.url})).say(
        "Hello"
    )
    assert server.seen[0][1] == "Bearer test-key"


@pytest.mark.slow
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
        office.build(settings.model_copy(update={"model": name, "model_base_url": url}))
    assert "\n" not in str(caught.value)
