"""A careless agent, a dying process or a wrong clock costs nobody else anything."""

import asyncio
import re
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain.tools import tool
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.base import id as checkpoint_ids
from langgraph.types import Command

from hitl.db import clock, runs
from hitl.domain import limits
from hitl.runs import runner, worker
from tests.kit import REFUND, Chat, Script, agent, approve, calls, one_node, until

ROOT = Path(__file__).parents[2]


def test_an_agent_that_blocks_its_loop_holds_up_no_other(open_desk, ledger):
    async def blocks(state):
        ledger.signal("blocking")
        until(lambda: ledger.signalled("bank"))

    desk = open_desk(agent=agent("Hello"), careless=one_node(blocks))
    desk.send(desk.start("careless", by="ana"), "Go", by="ana")
    until(lambda: ledger.signalled("blocking"))
    assert Chat(desk).send() == "idle"
    assert desk.is_serving()


def test_an_agent_keeps_its_loop_and_shares_it_with_one_that_shares_its_model(open_desk):
    loops = []
    model = Script(turns=[calls(("where", {}))])

    @tool
    async def where() -> str:
        """Notes its loop."""
        loops.append(asyncio.get_running_loop())
        return "Here"

    graphs = {name: create_agent(model, [where]) for name in ("first", "second")}
    for _ in range(2):
        desk = open_desk(**graphs)
        for name in graphs:
            Chat(desk, agent=name).send()
        desk.close()
    assert (len(loops), len(set(loops))) == (4, 1)


def test_the_worker_recovers_from_any_error_and_says_when_it_has_not(chat, monkeypatch):
    c = chat(agent("Hello"))
    with monkeypatch.context() as patch:
        patch.setattr(worker, "UNHEALTHY_SECONDS", 0.1)
        patch.setattr(runs, "unfinished", lambda *args: 1 / 0)
        c.desk.send(c.thread, "Go", by="ana")
        until(lambda: not c.desk.is_serving())
    assert c.wait() == "idle"
    assert c.desk.is_serving()


@pytest.mark.both_databases
def test_health_says_when_runs_are_claimed_but_cannot_be_carried_out(chat, monkeypatch):
    c = chat(agent("Hello"))
    with monkeypatch.context() as patch:
        patch.setattr(worker, "UNHEALTHY_SECONDS", 1.2)
        patch.setattr(runner.Runner, "_commit", lambda *args: 1 / 0)
        c.desk.send(c.thread, "Go", by="ana")
        until(lambda: not c.desk.is_serving())
    assert c.wait() == "idle"
    until(c.desk.is_serving)


HUGE = "x" * 3000
TEXT_CUT = r"3,000 characters\.\n\nx{8}"
ONLY_TEXT = r"[\d,]+ bytes, so only its text was kept\.\n\nHere"


def result(content, **fields):
    return ToolMessage(content, tool_call_id="call_0", **fields)


@pytest.mark.parametrize(
    ("output", "kept"),
    [
        (HUGE, TEXT_CUT),
        (Command(update={"messages": [result(HUGE)]}), TEXT_CUT),
        (result("Here", artifact=HUGE), ONLY_TEXT),
        ([{"type": "text", "text": "Here"}, {"type": "image", "base64": HUGE}], ONLY_TEXT),
    ],
    ids=["text", "command", "artifact", "picture"],
)
def test_a_huge_result_is_shortened_and_says_so(chat, database, monkeypatch, output, kept):
    monkeypatch.setattr(limits, "RESULT_CHARACTERS", 200)
    monkeypatch.setattr(limits, "SHORTENED_CHARACTERS", 8)
    monkeypatch.setattr(limits, "RESULT_BYTES", 2000)

    @tool
    def dump() -> object:
        """Returns too much."""
        return output

    c = chat(agent(calls(("dump", {})), tools=[dump]))
    c.send()
    c.decide(approve())
    assert re.fullmatch(f"Shortened: this result had {kept}", c.audit[0].result)
    assert c.last == f"Results | {c.audit[0].result}"
    c.desk.close()
    assert HUGE[:100].encode() not in Path(database).read_bytes()


@tool
def explode() -> str:
    """Fails at length."""
    raise ValueError(HUGE)


def exploding(*middleware):
    return agent(calls(("explode", {})), tools=[explode], review={}, middleware=middleware)


@pytest.mark.parametrize(
    "build",
    [
        exploding,
        lambda: exploding(ToolRetryMiddleware(max_retries=0)),
        lambda: one_node(lambda state: explode.func()),
    ],
    ids=["tool", "told to the model", "node"],
)
def test_a_huge_error_is_shortened_and_says_so(chat, database, monkeypatch, build):
    monkeypatch.setattr(limits, "RESULT_CHARACTERS", 2000)
    monkeypatch.setattr(limits, "SHORTENED_CHARACTERS", 8)
    c = chat(build())
    c.send()
    c.desk.close()
    stored = Path(database).read_bytes()
    assert HUGE[:100].encode() not in stored
    assert b"Shortened: this result had 3,000 characters." in stored


@pytest.mark.both_databases
def test_a_thread_goes_on_after_the_clock_is_set_back(open_desk, ledger, monkeypatch):
    monkeypatch.setattr(clock, "_server_offset", None)
    monkeypatch.setattr(clock, "_last", clock._last)
    graph, real = agent(calls(REFUND)), time.time_ns
    with monkeypatch.context() as ahead:
        ahead.setattr(time, "time_ns", lambda: real() + 3600 * 10**9)
        ahead.setattr(time, "time", lambda: time.time_ns() / 1e9)
        ahead.setattr(checkpoint_ids, "_last_v6_timestamp", None)
        c = Chat(open_desk(graph))
        c.send()
        c.decide(approve())
        c.desk.close()
    clock._last = (0.0, 0.0)  # as in a new process
    c = Chat(open_desk(graph), c.thread)
    assert c.send() == "waiting"
    assert c.decide(approve()) == "idle"
    times = [entry.at for entry in c.transcript]
    assert (ledger.calls, times) == ([REFUND] * 2, sorted(times))


@pytest.mark.both_databases
def test_a_deadline_passes_after_the_clock_is_set_back(team, monkeypatch):
    monkeypatch.setattr(clock, "_server_offset", None)
    monkeypatch.setattr(clock, "_last", clock._last)
    c = team(agent(calls(REFUND)), {"deadline": "1s"}, accounts=False)
    c.send()
    with time_machine.travel(time.time() - 600):
        until(lambda: c.audit)
        assert (c.wait(), c.outcomes) == ("idle", ["not_run"])


def test_a_run_follows_the_last_in_its_thread_though_this_process_is_behind(chat, monkeypatch):
    monkeypatch.setattr(clock, "_server_offset", None)
    monkeypatch.setattr(clock, "_last", clock._last)
    c = chat(agent("Hello"))
    with time_machine.travel(time.time() + 600):
        c.send("First")
    clock._last = (0.0, 0.0)  # as in another process, which was open all along
    c.send("Second")
    with c.desk._database.read() as tx:
        assert "Second" in str(runs.last(tx, c.thread).message)


def test_the_clock_follows_the_database_server_and_never_goes_back(monkeypatch):
    monkeypatch.setattr(clock, "_server_offset", None)
    monkeypatch.setattr(clock, "_last", clock._last)
    server = datetime.now(UTC) - timedelta(minutes=10)
    clock.follow_server(server)
    first = clock.now()
    clock.follow_server(server - timedelta(minutes=1))
    assert server <= first < clock.now() < server + timedelta(minutes=5)


POISON = """
import os, sys
from hitl import Desk
from hitl.runs import postgres_worker, worker
from tests.kit import Ledger, one_node, until

postgres_worker.SILENT_SECONDS = 0.5

def deadly(state):
    until(lambda: Ledger().calls)
    os._exit(9)

def bystander(state):
    Ledger().add("began")
    worker.HEAD_START_SECONDS = worker.LAST_HEAD_START_SECONDS = 0  # as if it had outlived them
    until(lambda: Ledger().signalled("set-aside"))  # so it is there at every death

agents = {"other": one_node(bystander), "deadly": one_node(deadly)}
for start in range(10):
    if (child := os.fork()) == 0:
        with Desk.open(agents, sys.argv[1]) as desk:
            other, killer = [desk.start(name, by="ana", key=name) for name in agents]
            for thread in (other, killer) if start == 0 else ():
                desk.send(thread, "Go", by="ana")
            status = desk.wait(killer)
            Ledger().signal("set-aside")
            print(start, [desk.wait(other), status], desk.transcript(killer)[-1].text)
        sys.exit(0)
    if os.waitpid(child, 0)[1] == 0:
        break
"""

HUNG = """
from hitl import Desk
from hitl.runs import runner
from tests.kit import Ledger, agent, calls, until

runner.GRACE_SECONDS = 0.1
from langchain.tools import tool
import time

@tool
def hang() -> str:
    '''Hangs.'''
    Ledger().add("hang")
    time.sleep(3600)

with Desk.open({"a": agent(calls(("hang", {})), tools=[hang], review={})}, "d.db") as desk:
    desk.send(desk.start("a", by="ana"), "Go", by="ana")
    until(lambda: Ledger().calls)
print("closed")
"""


def run(script, monkeypatch, *args):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    return subprocess.check_output([sys.executable, "-c", script, *args], text=True, timeout=200)


@pytest.mark.slow
@pytest.mark.both_databases
def test_a_run_that_keeps_killing_its_worker_is_set_aside_and_its_neighbour_is_not(
    monkeypatch, database
):
    said = run(POISON, monkeypatch, database)
    assert said.startswith(f"{runner.MOST_CRASHES} ['idle', 'failed'] The server stopped")


@pytest.mark.slow
def test_a_hung_tool_does_not_keep_the_process_alive(monkeypatch):
    assert run(HUNG, monkeypatch) == "closed\n"
