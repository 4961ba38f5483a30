from types import SimpleNamespace

import pytest
import streamlit as st

from hitl.ui import server

DIRECT = {"Host": "localhost:8501", "Origin": "http://localhost:8501"}


@pytest.mark.parametrize(
    ("address", "headers", "url", "local"),
    [
        ("127.0.0.1", DIRECT, "", True),
        ("::1", {"Host": "[::1]:8501", "Origin": "http://[::1]:8501"}, "", True),
        ("0.0.0.0", DIRECT, "", False),
        (None, DIRECT, "", False),
        ("127.0.0.1", DIRECT, "https://desk.example", False),
        ("127.0.0.1", {**DIRECT, "Host": "desk.example"}, "", False),
        ("127.0.0.1", {**DIRECT, "Origin": "https://desk.example"}, "", False),
        ("127.0.0.1", {**DIRECT, "X-Forwarded-Proto": "https"}, "", False),
        ("127.0.0.1", {**DIRECT, "Forwarded": "for=192.0.2.1"}, "", False),
        ("127.0.0.1", {"Host": "localhost"}, "", False),
    ],
)
def test_only_a_browser_on_this_machine_may_make_it(monkeypatch, address, headers, url, local):
    monkeypatch.setattr(st, "get_option", {"server.address": address}.get)
    monkeypatch.setattr(st, "context", SimpleNamespace(headers=headers))
    if url:
        monkeypatch.setenv("HITL_URL", url)
    assert server.visitor_is_local() == local
