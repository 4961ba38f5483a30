"""Logs, metrics and pruning."""

import json
import re
import subprocess
import sys
from contextlib import closing
from datetime import timedelta

import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from hitl import NotFound
from hitl.api import routes
from hitl.cli import main
from hitl.db import graph_state, maintenance, open_database, tables
from hitl.db.columns import now
from tests.kit import REFUND, Chat, agent, approve, calls, reject
from tests.server import clean_env

pytestmark = pytest.mark.both_databases


def leak(messages):
    raise RuntimeError("The key shop-123456 was refused at postgresql://ana:hunter2@db/desk")


leaky = agent(calls(REFUND), leak)
TALK = """
from hitl import Desk, logs
from hitl.settings import Settings
from tests.kit import Chat, approve
logs.set_up(Settings.load())
with Desk.open({"agent": "tests.cli.test_operating:leaky"}) as desk:
    chat = Chat(desk)
    chat.send("A private request")
    chat.decide(approve())
    print(chat.thread, chat.audit[0].review_id)
"""


@pytest.mark.parametrize("form", ["json", "text"])
@pytest.mark.slow
def test_the_log_names_the_thread_and_the_review_and_holds_no_secret(form):
    env = clean_env(HITL_LOG_FORMAT=form, SHOP_TOKEN="shop-123456")
    done = subprocess.run([sys.executable, "-c", TALK], env=env, capture_output=True, text=True)
    thread, review = done.stdout.split()
    assert "The key ******** was refused at postgresql://ana:********@db" in done.stderr
    assert not re.search('shop-123456|hunter2|private request|"order"', done.stderr)
    if form == "text":
        assert f"thread_id={thread} review_id={review} run_id=" in done.stderr.splitlines()[0]
        return
    lines = [json.loads(line) for line in done.stderr.splitlines()]
    assert {line["thread_id"] for line in lines} == {thread}
    assert sorted((x["message"].splitlines()[0], x.get("review_id", "")) for x in lines) == [
        ("A run failed.", review),
        ("review decided", review),
        ("review opened", review),
        ("run ended", ""),
        ("run ended", review),
        ("run started", ""),
        ("run started", review),
    ]


def test_metrics_count_waiting_reviews_runs_and_failures(open_desk):
    desk = open_desk(agent=leaky, unused=leaky)
    failing, *waiting = Chat(desk), Chat(desk), Chat(desk)
    assert [c.send() for c in (failing, *waiting)] == ["waiting"] * 3
    assert failing.decide(approve()) == "failed"
    scraped = routes.text(desk.view.metrics(), desk.view.agents).decode()
    found = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(scraped)
        for sample in family.samples
    }
    age = (now() - waiting[0].review.opened_at).total_seconds()
    assert 0 < found["hitl_oldest_review_age_seconds",] <= age
    assert found["hitl_run_seconds_sum", "agent"] > 0
    assert found.items() >= {
        (("hitl_reviews_waiting",), 2),
        (("hitl_runs_running",), 0),
        (("hitl_runs_total", "agent", "waiting"), 3),
        (("hitl_runs_total", "agent", "failed"), 1),
        (("hitl_runs_total", "unused", "failed"), 0),
        (("hitl_run_seconds_count", "agent"), 4),
        (("hitl_run_seconds_bucket", "agent", "300.0"), 4),
    }


def age(database, *chats):
    old = tables.threads.update().where(tables.threads.c.id.in_([c.thread for c in chats]))
    with closing(open_database(database)) as db, db.write() as tx:
        tx.execute(old.values(updated_at=now() - timedelta(31)))


def holding(database, thread):
    with closing(open_database(database)) as db, db.read() as tx:
        every = (*tables.metadata.sorted_tables, *graph_state.metadata.sorted_tables)
        return {t.name for t in every if thread in repr(tx.execute(sa.select(t)).all())}


def played(desk):
    c = Chat(desk)
    assert c.send() == "waiting"
    assert c.decide(approve()) == "idle"
    return c


def branch_of(c):
    return Chat(c.desk, c.desk.lab("ana").branch(c.audit[0].review_id).thread_id)


def test_pruning_deletes_old_conversations_and_leaves_the_trail(open_desk, database, capsys):
    desk = open_desk(agent(calls(REFUND)))
    old, recent, branched, waiting = played(desk), played(desk), played(desk), Chat(desk)
    waiting.send()
    old_branch, new_branch = branch_of(old), branch_of(branched)
    age(database, old, old_branch, branched, waiting)
    trail, prune = desk.audit(), ["prune", "--older-than", "30", "--database", database]

    assert main([*prune, "--dry-run"]) == 0
    assert old.wait() == "idle"
    assert main(prune) == 0
    assert main(prune) == 0
    assert main(["audit", "verify", "--database", database]) == 0
    assert re.findall(r"deleted: (\d)", capsys.readouterr().out) == ["2", "2", "0"]

    assert holding(database, old.thread) == {"hitl_records", "hitl_chain"}
    assert holding(database, old_branch.thread) == {"hitl_chain"}
    with pytest.raises(NotFound):
        old.send()
    assert (desk.audit(), old.audit) == (trail, trail[:1])
    assert recent.send() == "waiting"
    assert waiting.decide(approve()) == "idle"
    assert new_branch.decide(reject()) == "idle"


def test_pruning_spares_a_conversation_that_is_taken_up_meanwhile(open_desk, database, monkeypatch):
    desk = open_desk(agent(calls(REFUND)))
    written, branched = played(desk), played(desk)
    age(database, written, branched)
    listed = maintenance.deletable

    def list_then_race(tx, before):
        found = listed(tx, before)
        written.send(), branch_of(branched)
        return found

    monkeypatch.setattr(maintenance, "deletable", list_then_race)
    assert main(["prune", "--older-than", "30", "--database", database]) == 0
    assert written.wait() == "waiting"
    assert branched.wait() == "idle"
