"""Verifying, exporting and backing up the trail, through the command line."""

import csv
import io
import json
import sqlite3
from contextlib import closing

import pytest
from langchain.tools import tool
from pydantic import SecretStr

from hitl import Desk
from hitl.cli import main
from hitl.db import chain
from tests.kit import REFUND, Chat, agent, approve, calls, edit, reject

pytestmark = pytest.mark.both_databases

REASONS = ["=1+1", " @SUM(A1)", "＋1", "\t-2", '太贵了，"不行"\n第二行']


@pytest.fixture
def trail(chat):
    c = chat(agent(calls(*[REFUND] * 6)))
    c.send()
    c.decide(edit("refund", order=9007199254740993, amount=1.0), *map(reject, REASONS))
    return c


def tamper(database, script):
    with closing(sqlite3.connect(database)) as raw:
        raw.create_function("digest", 1, chain.digest)
        raw.executescript(script)


REWORD = "UPDATE hitl_chain SET body = replace(body, 'ben', 'eve') WHERE number = 3;"


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        (REWORD, "Entry 3 was changed"),
        (REWORD + "UPDATE hitl_chain SET hash = digest(body)", "Entry 3 was changed"),
        ("DELETE FROM hitl_chain WHERE number = 4", "Entry 4 was removed"),
        (
            "UPDATE hitl_chain SET number = -number WHERE number IN (2, 5);"
            "UPDATE hitl_chain SET number = 7 + number WHERE number < 0",
            "Entry 2 was reordered",
        ),
        (
            "UPDATE hitl_records SET person = 'eve' WHERE id = 2",
            "Entry 2: its record, 2, was changed",
        ),
        ("UPDATE hitl_records SET outcome = 'failed' WHERE id = 1", "Entry 8: its record, 1, was"),
        ("DELETE FROM hitl_records WHERE id = 5", "Entry 5: its record, 5, was removed"),
        ("UPDATE hitl_records SET args = '{'", "can no longer be read"),
        ("DELETE FROM hitl_chain", "Record 1 has no entry"),
    ],
)
@pytest.mark.sqlite_only
def test_verify_names_the_first_entry_that_was_tampered_with(trail, hitl, database, script, fault):
    assert hitl("audit", "verify")[0] == 0
    tamper(database, script)
    status, said = hitl("audit", "verify")
    assert (status, fault in said) == (1, True), said


@pytest.mark.sqlite_only
def test_an_earlier_head_shows_a_tail_that_was_cut_cleanly(trail, hitl, database):
    first = hitl("audit", "verify")[1].split()[-1]
    trail.send()
    trail.decide(*[reject()] * 6)
    second = hitl("audit", "verify")[1].split()[-1]
    assert hitl("audit", "verify", "--head", first)[0] == 0
    tamper(
        database, "DELETE FROM hitl_chain WHERE number > 8; DELETE FROM hitl_records WHERE id > 6"
    )
    assert hitl("audit", "verify")[0] == 0
    status, said = hitl("audit", "verify", "--head", second)
    assert (status, "cut off" in said) == (1, True)


@pytest.mark.sqlite_only
def test_a_database_that_is_not_there_does_not_verify(hitl):
    status, said = hitl("audit", "verify")
    assert (status, "There is no desk" in said) == (2, True)


def test_json_lines_hold_each_record_exactly(trail, hitl):
    first, *rest = map(json.loads, hitl("audit", "export")[1].splitlines())
    assert (first["by"], first["args"], first["outcome"]) == ("ben", REFUND[1], "succeeded")
    assert first["edited_args"] == {"order": 9007199254740993, "amount": 1.0}
    assert [record["message"] for record in rest] == REASONS
    assert hitl("audit", "export", "--decision", "edit")[1].count("\n") == 1
    assert hitl("audit", "export", "--until", "2000-01-01")[1] == ""


def test_the_csv_is_marked_as_utf8_and_has_no_formula(trail, hitl):
    text = hitl("audit", "export", "--format", "csv", "--decision", "reject")[1]
    assert text.startswith("\ufeff")
    rows = csv.DictReader(io.StringIO(text[1:], newline=""))
    assert [row["message"] for row in rows] == [*(f"'{r}" for r in REASONS[:4]), REASONS[4]]


@pytest.mark.sqlite_only
def test_a_backup_of_a_live_desk_opens_whole_and_overwrites_nothing(trail, hitl, tmp_path, ledger):
    trail.send()
    copy = tmp_path / "copies" / "desk.db"
    assert hitl("backup", str(copy))[0] == 0
    assert hitl("backup", str(copy))[0] == 2
    assert main(["audit", "verify", "--database", str(copy)]) == 0
    with Desk.open({"agent": agent(calls(*[REFUND] * 6))}, copy) as desk:
        restored = Chat(desk, trail.thread)
        assert (restored.audit, restored.transcript) == (trail.audit, trail.transcript)
        assert restored.decide(approve(), *[reject()] * 5) == "idle"


def test_secrets_reach_the_tool_and_nothing_that_is_shown_logged_or_exported(
    chat, hitl, ledger, caplog
):
    @tool
    def sign_in(user: str, password: SecretStr) -> str:
        """Signs in."""
        ledger.add("sign_in", password=password.get_secret_value())
        raise ValueError(f"{password.get_secret_value()} is wrong")

    proposed = ("sign_in", {"user": "kim", "password": "hunter-one"})
    c = chat(agent(calls(proposed, text="Using hunter-one."), tools=[sign_in]))
    c.send("My password is hunter-one")
    assert c.decide(edit("sign_in", user="kim", password="hunter-two")) == "failed"
    c.retry()
    assert ledger.calls == [("sign_in", {"password": "hunter-two"})]
    assert (c.audit[0].args["password"], c.audit[0].result) == ("••••••••", "•••••••• is wrong")
    with c.desk._database.read() as tx:
        logged = list(chain.rows(tx))
    shown = [
        c.transcript,
        c.audit,
        c.desk.view.threads(),
        logged,
        caplog.text,
        hitl("audit", "export"),
    ]
    assert "hunter" not in repr(shown)
    assert hitl("audit", "export", "--search", "hunter")[1] == ""
    assert hitl("audit", "export", "--search", "kim")[1].count("\n") == 1
    assert hitl("audit", "verify")[0] == 0
