"""The fault campaign in short: a kill at each named point, some at random, and some races."""

import gc
import json
import os
import signal
import socket
import subprocess
import sys
from collections import Counter
from itertools import product
from pathlib import Path

import pytest
import requests
from langchain_mcp_adapters.client import MultiServerMCPClient

from benchmarks.faults import checks, kills, races, tally
from benchmarks.faults.agents import AGENTS
from benchmarks.faults.careless import DEADLY
from benchmarks.faults.ledger import Ledger
from benchmarks.faults.points import POINTS, kill_at
from benchmarks.faults.processes import fork, kill_after
from benchmarks.faults.trial import Trial
from benchmarks.faults.with_desk import WithDesk
from hitl import Desk
from tests.kit import Chat, agent, approve, calls, respond, until
from tests.server import Server, clean_env

pytestmark = pytest.mark.slow

# For each point: the reviews that the reviewer saw, the starts before the kill, and all starts.
# A `warned` review is the uncertain one, and is answered with Run it again.
EXPECTED = {
    "before the review commits": (["submitted"], 0, 1),
    "before the decision commits": (["submitted", "submitted"], 0, 1),
    "after the decision commits": (["submitted"], 0, 1),
    "after the run is claimed": (["submitted"], 0, 1),
    "before the graph gets the answer": (["submitted"], 0, 1),
    "before the start commits": (["submitted"], 0, 1),
    "before the body": (["submitted", "warned"], 0, 1),
    "in the body": (["submitted", "warned"], 1, 2),
    "before the result commits": (["submitted", "warned"], 1, 2),
    "after the result commits": (["submitted"], 1, 1),
    "before the run's end commits": (["submitted"], 1, 1),
}

BANK = """
import os, time
from mcp.server.fastmcp import FastMCP

server = FastMCP("bank", log_level="ERROR")

@server.tool()
def wire() -> str:
    "Wires money."
    with open("wired", "a") as file:
        print(os.getpid(), file=file)
    time.sleep(120)

server.run()
"""


class Approving(Trial):
    def decision(self, call, by):
        return approve()

    def verdict(self, call):
        return approve()


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    """Pytest's own process has threads, so a new one does the forking."""
    folder = tmp_path_factory.mktemp("campaign")
    command = [sys.executable, "-m", "tests.benchmarks.test_campaign"]
    env = clean_env(TEST_LEDGER=folder)
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("kind", AGENTS)
@pytest.mark.parametrize("point", POINTS)
def test_a_kill_at_a_named_point_has_its_exact_outcome(campaign, point, kind):
    trial = Trial("", "", [["0.0"]], Ledger(Path(campaign["points"][f"{point}/{kind}"])))
    events = [event["event"] for event in trial.ledger.events()]
    reviews = [event for event in events if event in ("submitted", "warned")]
    before = events[: events.index("killed")].count("started")
    assert (reviews, before, events.count("started")) == EXPECTED[point]
    assert checks.faults(trial) == set()
    assert len(trial.ledger.events("ended")[0]["recorded"]) == 1 + reviews.count("warned")


def test_random_kills_and_races_break_no_promise(campaign):
    counts = Counter(campaign["random"])
    assert (counts[tally.KILLS], [fault for fault in tally.FAULTS if counts[fault]]) == (4, [])
    assert campaign["chain_holds"]


def test_an_mcp_call_that_is_killed_midway_is_put_to_a_person(campaign):
    assert campaign["mcp"] == {"asked": ["uncertain", "wire"], "last": "Results | Yes", "starts": 1}


@pytest.mark.parametrize(
    ("decision", "amounts", "fault"),
    [
        ({"type": "approve", "amount": 80}, [80, 80], checks.TWICE),
        ({"type": "approve", "amount": 80}, [], checks.LOST),
        ({"type": "edit", "amount": 5}, [80], checks.ALTERED),
        ({"type": "reject", "amount": None}, [80], checks.REJECTED),
    ],
)
def test_the_checks_see_each_fault(tmp_path, decision, amounts, fault):
    trial = Trial("", "", [["0.0"]], Ledger(tmp_path / "events"))
    trial.ledger.add("accepted", decisions=[{"call": "0.0", "by": "ben", **decision}])
    for amount in amounts:
        trial.ledger.add("started", call="0.0", amount=amount)
    assert {fault, checks.STUCK} <= checks.faults(trial)


def test_the_checks_see_a_careless_agent_that_was_not_contained(tmp_path):
    trial = Trial("", "", [], Ledger(tmp_path / "events"), careless=DEADLY)
    trial.ledger.add("ended", replied=True)
    trial.ledger.add("retried")
    assert checks.faults(trial) == {checks.BLAMED, checks.UNCONTAINED}


def test_sigterm_lets_a_running_tool_finish(tmp_path, ledger, database, open_desk):
    transfer = ("transfer", {"amount": 5})
    source = f"from tests.kit import agent, calls\nbank = agent(calls({transfer!r}))\n"
    (tmp_path / "teller.py").write_text(source)
    served = f"{tmp_path / 'teller.py'}:bank"
    with Desk.open([served], database) as desk:
        [name] = desk._agents
        first = Chat(desk, agent=name)
        first.send()
        desk._worker.close()  # so that the run is left for the server
        first.desk.decide(first.review.id, [approve()], by="ben")
    with Server(tmp_path, served, HITL_DATABASE=database) as server:
        until(lambda: ledger.calls)
        probe = {"Host": "10.0.0.7:8501"}  # as an orchestrator names the machine
        answers = [
            requests.get(f"{server.url}/api/v1/{to}", headers=probe) for to in ("health", "metrics")
        ]
        assert [answer.status_code for answer in answers] == [200, 401]
        server.process.terminate()
        until(lambda: not listening(server))
        assert server.process.poll() is None
        ledger.signal("bank")
        server.process.wait(60)
    c = Chat(open_desk(**{name: served}), first.thread)
    assert c.wait() == "idle"
    assert c.outcomes == ["succeeded"]
    assert ledger.calls == [transfer]
    assert c.last == "Results | Sent 5"


def listening(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) == 0


async def with_mcp():
    bank = {"transport": "stdio", "command": sys.executable, "args": ["-c", BANK]}
    tools = await MultiServerMCPClient({"bank": bank}).get_tools()
    return agent(calls(("wire", {})), tools=tools)


def kill_in_an_mcp_call():
    wired, told = Path("wired"), Path("told")

    def approve_it():
        c = Chat(Desk.open({"agent": with_mcp}, "mcp.db"))
        c.send()
        c.decide(approve())

    def come_back():
        with Desk.open({"agent": with_mcp}, "mcp.db") as desk:
            c = Chat(desk, desk.audit()[0].thread_id)
            c.wait()
            [action] = c.review.actions
            c.decide(respond("Yes"))
            told.write_text(json.dumps({"asked": [action.kind, action.name], "last": c.last}))

    child = fork(approve_it)
    try:
        server = int(until(lambda: wired.exists() and wired.read_text()))
    finally:
        kill_after(child, 0)
    os.kill(server, signal.SIGKILL)
    kill_after(fork(come_back), 60)
    return {**json.loads(told.read_text()), "starts": len(wired.read_text().split())}


def short_campaign():
    """Runs in a process of its own, which opens no desk."""
    gc.freeze()
    folder, ledgers = Path.cwd(), {}
    database = str(folder / "desk.db")
    for number, (place, kind) in enumerate(product(POINTS, AGENTS)):
        name, point = f"{place}/{kind}", POINTS[place]
        ledgers[name] = str(folder / f"point-{number}")
        kill_at(point, database, Approving(name, kind, [["0.0"]], Ledger(Path(ledgers[name]))))
    where = (WithDesk, database, folder, 1)
    trials = [
        *kills.run(*where, 4),
        *races.run(*where, 2, processes=False),
        *races.run(*where, 2, processes=True),
    ]
    return {
        "points": ledgers,
        "random": tally.of("desk", trials),
        "chain_holds": tally.chain_holds(WithDesk, database),
        "mcp": kill_in_an_mcp_call(),
    }


if __name__ == "__main__":
    print(json.dumps(short_campaign()))
