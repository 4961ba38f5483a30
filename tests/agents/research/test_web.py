import json
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from hitl import Desk
from tests.kit import Chat, approve, until
from tests.server import serving

MCP_SERVER = '''
from mcp.server.fastmcp import FastMCP

server = FastMCP("web", log_level="ERROR")

@server.tool()
def look(words: str) -> dict:
    """Searches."""
    return {"hits": [{"title": "Wiki", "link": "https://example.com/w", "snippet": f"On {words}"}]}

server.run()
'''


@contextmanager
def searxng(asked, held=lambda topic: False):
    """Notes each query's topic, and answers once it is no longer held. Yields the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            topic = parse_qs(urlsplit(self.path).query)["q"][0].rpartition(": ")[2]
            asked.append(topic)
            until(lambda: not held(topic), 200)
            hit = {"title": "News", "url": "https://example.com/n", "content": f"{topic} rose."}
            self.send_response(500 if topic == "Outages" else 200)
            self.end_headers()
            blocked = {"results": [], "unresponsive_engines": [["brave", "CAPTCHA"]]}
            answer = blocked if topic == "Blocks" else {"results": [hit]}
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *args):
            pass

    with serving(Handler) as address:
        yield f"{address}/search"


@pytest.mark.slow
def test_steps_run_side_by_side_up_to_the_limit_and_a_failed_search_is_named(monkeypatch):
    asked, free = [], set()
    with searxng(asked, lambda topic: topic not in free) as address:
        monkeypatch.setenv("HITL_SEARCH_URL", address)
        monkeypatch.setenv("HITL_PARALLEL_STEPS", "2")
        with Desk.open(["research"]) as desk:
            job = Chat(desk, agent="research")
            job.send("Research bikes: prices, rents, wages and outages")
            assert asked == []
            desk.decide(job.review.id, [approve()], by="ben")
            until(lambda: len(asked) >= 2)
            assert sorted(asked) == ["Prices", "Rents"]
            free.add("Rents")
            until(lambda: len(asked) >= 3 and "1 of 4" in str([e.text for e in job.transcript]))
            assert asked[2:] == ["Wages"]
            free.update(["Prices", "Wages", "Outages"])
            job.wait()
            report = job.review.actions[0].args["report"]
    assert "> Prices rose. [1]" in report
    assert "\n1. News, <https://example.com/n>" in report
    assert "The web search failed for this step." in report.partition("## Outages")[2]
    assert "fictional" not in report


def progress(job):
    [entry] = [entry for entry in job.transcript if "steps" in entry.details]
    return entry.text, [step["state"] for step in entry.details["steps"].values()]


def test_progress_is_true_after_stop_and_after_failed_searches(monkeypatch):
    asked, held = [], {"Rents"}
    with searxng(asked, held.__contains__) as address:
        monkeypatch.setenv("HITL_SEARCH_URL", address)
        monkeypatch.setenv("HITL_PARALLEL_STEPS", "1")
        with Desk.open(["research"]) as desk:
            job = Chat(desk, agent="research")
            job.send("Research bikes: prices, rents and wages")
            desk.decide(job.review.id, [approve()], by="ben")
            until(lambda: "Rents" in asked)
            desk.stop(job.thread, by="ana")
            job.wait()
            held.clear()
            assert progress(job) == ("1 of 3 steps done", ["done", "stopped", "not started"])

            job = Chat(desk, agent="research")
            job.send("Research bikes: prices and blocks")
            job.decide(approve())
            assert progress(job) == ("1 of 2 steps done, 1 failed", ["done", "failed"])
            report = job.review.actions[0].args["report"]
            assert "found nothing" not in report
            assert "These search engines did not answer: brave (CAPTCHA)." in report


def test_search_that_a_shutdown_breaks_off_is_done_after_the_restart(monkeypatch):
    asked, held = [], {"Prices"}
    monkeypatch.setattr("hitl.runs.runner.GRACE_SECONDS", 0.1)
    with searxng(asked, held.__contains__) as address:
        monkeypatch.setenv("HITL_SEARCH_URL", address)
        with Desk.open(["research"]) as desk:
            job = Chat(desk, agent="research")
            job.send("Research bikes: prices")
            desk.decide(job.review.id, [approve()], by="ben")
            until(lambda: asked)
        held.clear()
        with Desk.open(["research"]) as desk:
            job = Chat(desk, job.thread, agent="research")
            job.wait()
            assert progress(job) == ("1 of 1 steps done", ["done"])
            assert "Prices rose." in job.review.actions[0].args["report"]


@pytest.mark.slow
def test_mcp_tool_that_the_settings_name_is_searched(monkeypatch):
    Path("web.py").write_text(MCP_SERVER)
    servers = {"web": {"command": sys.executable, "args": ["web.py"]}}
    Path("mcp.json").write_text(json.dumps({"mcpServers": servers}))
    monkeypatch.setenv("HITL_MCP", "mcp.json")
    monkeypatch.setenv("HITL_SEARCH_TOOL", "look")
    with Desk.open(["research"]) as desk:
        job = Chat(desk, agent="research")
        job.send("Research bikes: prices")
        job.decide(approve())
        report = job.review.actions[0].args["report"]
    assert "> On Bikes: Prices [1]" in report
    assert "\n1. Wiki, <https://example.com/w>" in report
