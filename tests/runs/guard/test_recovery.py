"""Runs that are broken off, and a database that is locked or full."""

import sqlite3
from contextlib import closing

import pytest
from deepagents import create_deep_agent
from langchain.tools import tool

import hitl
from hitl.db import database as store
from hitl.runs import runner
from tests.kit import (
    REFUND,
    Chat,
    Ledger,
    Script,
    agent,
    approve,
    calls,
    reject,
    respond,
    until,
    upload,
)

pytestmark = [pytest.mark.both_databases, pytest.mark.slow]

UPLOAD = ("upload", {"name": "a"})


@pytest.fixture
def broken_off(open_desk, ledger, monkeypatch):
    """Approves a call, closes the desk while it runs, and opens another."""
    monkeypatch.setattr(runner, "GRACE_SECONDS", 0)

    def reopen(graph):
        first = Chat(open_desk(graph))
        first.send()
        first.desk.decide(first.review.id, [approve()], by="ben")
        until(lambda: ledger.calls)
        first.desk.close()
        ledger.signal("bank")
        return Chat(open_desk(graph), first.thread)

    return reopen


def with_subagent():
    told = {"name": "files", "description": "d", "system_prompt": "p", "tools": [upload]}
    files = {**told, "model": Script(turns=[calls(UPLOAD)]), "interrupt_on": {"upload": True}}
    task = calls(("task", {"subagent_type": "files", "description": "Go"}))
    return create_deep_agent(model=Script(turns=[task]), subagents=[files])


@pytest.mark.parametrize(
    "graph",
    [lambda: agent(calls(UPLOAD)), lambda: agent(calls(UPLOAD), mode="per_call"), with_subagent],
)
@pytest.mark.parametrize(
    ("decision", "starts", "outcome", "told"),
    [
        (approve(), 2, "succeeded", "Uploaded a"),
        (respond("It is there"), 1, "succeeded", "It is there"),
        (reject(), 1, "unknown", "may or may not have happened"),
    ],
)
def test_a_call_that_left_no_result_is_put_to_a_person(
    broken_off, ledger, graph, decision, starts, outcome, told
):
    c = broken_off(graph())
    assert c.wait() == "waiting"
    assert c.outcomes == ["unknown"]
    assert len(ledger.calls) == 1
    [action] = c.review.actions
    assert (action.kind, action.name, action.args) == ("uncertain", *UPLOAD)
    assert c.decide(decision) == "idle"
    assert (len(ledger.calls), c.outcomes[0], told in c.last) == (starts, outcome, True)


def test_a_call_that_is_run_again_keeps_its_approver_and_its_key(broken_off, ledger):
    @tool
    async def pay() -> str:
        """Pays."""
        approval = hitl.require_approval()
        Ledger().add("pay", by=approval.by, key=approval.idempotency_key)
        return await upload.coroutine("a")

    c = broken_off(agent(calls(("pay", {})), tools=[pay]))
    c.wait()
    c.desk.decide(c.review.id, [approve()], by="cy")
    c.wait()
    first, second = [args for name, args in ledger.calls if name == "pay"]
    assert (first, first["by"]) == (second, "ben")


def test_a_second_desk_leaves_a_living_ones_run_alone_and_can_stop_it(open_desk, ledger):
    first = Chat(open_desk(agent(calls(UPLOAD))))
    first.send()
    first.desk.decide(first.review.id, [approve()], by="ben")
    until(lambda: ledger.calls)
    second = Chat(open_desk(agent(calls(UPLOAD))), first.thread)
    assert Chat(second.desk).send() == "waiting"  # so its worker has looked at the queue
    assert (second.outcomes, second.desk.pending(first.thread)) == (["started"], [])
    second.desk.stop(first.thread, by="cy")
    assert second.wait() == "idle"
    assert ledger.calls == [UPLOAD]


@pytest.fixture
def intruder(database, monkeypatch):
    monkeypatch.setattr(store, "BUSY_SECONDS", 0.2)
    with closing(sqlite3.connect(database, isolation_level=None, timeout=30)) as connection:
        yield connection


@pytest.mark.sqlite_only
def test_a_locked_database_refuses_the_decision_and_loses_nothing(chat, ledger, intruder):
    c = chat(agent(calls(REFUND)))
    c.send()
    intruder.execute("BEGIN IMMEDIATE")
    with pytest.raises(hitl.DeskError, match="locked by another program"):
        c.decide(approve())
    assert (c.audit, ledger.calls, c.review.actions[0].name) == ([], [], "refund")
    intruder.execute("ROLLBACK")
    assert c.decide(approve()) == "idle"
    assert ledger.calls == [REFUND]


@pytest.mark.sqlite_only
def test_a_result_outwaits_a_locked_database(chat, ledger, intruder, caplog):
    c = chat(agent(calls(UPLOAD)))
    c.send()
    c.desk.decide(c.review.id, [approve()], by="ben")
    until(lambda: ledger.calls)
    intruder.execute("BEGIN IMMEDIATE")
    ledger.signal("bank")
    until(lambda: "not saved yet" in caplog.text)
    intruder.execute("ROLLBACK")
    assert c.wait() == "idle"
    assert c.outcomes == ["succeeded"]
    assert ledger.calls == [UPLOAD]


@pytest.mark.sqlite_only
def test_a_full_database_refuses_the_decision_and_loses_nothing(chat, ledger, monkeypatch):
    c = chat(agent(calls(REFUND)))
    c.send()
    connect = sqlite3.connect

    def with_no_room(*args, **options):
        connection = connect(*args, **options)
        connection.execute("PRAGMA max_page_count=1")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", with_no_room)
        c.desk._database.close()  # the next connections are new ones
        with pytest.raises(hitl.DeskError, match="database is full"):
            c.decide(reject("A long reason. " * 5000))
    c.desk._database.close()
    assert c.audit == []
    assert c.decide(approve()) == "idle"
    assert ledger.calls == [REFUND]
