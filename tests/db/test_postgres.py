"""Several processes on one PostgreSQL desk."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from procrastinate.schema import SchemaManager

from hitl import Desk, DeskError
from hitl.cli import main
from hitl.db import chain, graph_state, open_database
from hitl.db.audit.verify import verify
from tests.kit import REFUND, Chat, agent, approve, calls, reject, until
from tests.server import clean_env


@pytest.fixture
def database(postgres):
    return postgres.new_database()


def test_a_sqlite_desk_moves_whole(database, tmp_path, ledger, capsys):
    graph, old = agent(calls(REFUND), calls(REFUND)), str(tmp_path / "old.db")
    with Desk.open({"agent": graph}, old) as desk:
        c = Chat(desk)
        c.send("退款")
        c.decide(approve())
        before = (c.transcript, c.audit, c.review)
        assert main(["move", database, "--database", old]) == 2
    assert [main(["move", database, "--database", old]) for _ in range(2)] == [0, 2]
    assert "holds a desk already" in capsys.readouterr().err
    with Desk.open({"agent": graph}, database) as desk:
        c = Chat(desk, c.thread)
        assert (c.transcript, c.audit, c.review) == before
        assert c.decide(approve()) == "idle"
        assert ledger.calls == [REFUND] * 2
        branch = Chat(desk, desk.lab("ana").branch(c.audit[0].review_id).thread_id)
        assert branch.decide(reject()) == "waiting"
    with closing(open_database(database)) as moved, moved.read() as tx:
        assert (verify(tx).fault, verify(tx).entries) == (None, 6)


def test_a_short_campaign_with_two_servers_and_three_workers_breaks_no_promise(database):
    fleet = ["--only=desk", f"--database={database}", "--servers=2", "--workers=3", "--skew=600"]
    command = [sys.executable, "-m", "benchmarks.faults", *fleet, "--kills=2", "--races=4"]
    done = subprocess.run(command, env=clean_env(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"\| Kills \| 2 \|.*The chain verifies", done.stdout, re.DOTALL)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (str, "There is no desk in the database desk_"),
        (lambda url: url + "x", "does not exist"),
        (lambda url: url + "?colour=red", "URL cannot be read"),
    ],
)
def test_a_wrong_database_is_named_without_its_password(database, capsys, spoil, cause):
    url = spoil(database.replace("desk@", "desk:hunter2@"))
    assert main(["audit", "verify", "--database", url]) == 2
    said = capsys.readouterr().err
    assert (cause in said, "hunter2" in said, said.count("\n")) == (True, False, 1)


def test_a_database_that_is_not_in_utf8_is_refused(postgres):
    url = postgres.new_database("TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")
    with pytest.raises(DeskError, match="encoded in LATIN1"):
        open_database(url)


def test_checkpoints_keep_their_order_under_a_danish_collation(postgres):
    url = postgres.new_database("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'da' LOCALE 'C'")
    with closing(open_database(url)) as database, database.write() as tx:
        assert tx.exec_driver_sql("SELECT '1aa' > '1ab'").scalar()
        for name in ("1aa", "1ab"):
            tx.exec_driver_sql(f"INSERT INTO checkpoints VALUES ('t', '', '{name}')")
        latest = graph_state.checkpoint(tx, {"thread_id": "t", "checkpoint_ns": ""})
    assert latest.checkpoint_id == "1ab"


def test_one_threads_writer_holds_up_no_other_thread(postgres):
    with Desk.open({"agent": agent(calls(REFUND))}, postgres.emptied()) as desk:
        busy, other = Chat(desk), Chat(desk)
        other.send()
        with desk._database.write(busy.thread) as tx:
            tx.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            chain.append(tx, "withdrawal", review_id="r", reason="It waits for its commit.")
            assert other.decide(approve()) == "idle"
            assert Chat(desk).send() == "waiting"
        with desk._database.read() as tx:
            assert verify(tx).fault is None


def test_a_crowd_of_writers_in_one_thread_leaves_connections_for_the_others(postgres):
    def write(thread_id):
        with database.write(thread_id) as tx:
            return tx.exec_driver_sql("SELECT 1").scalar()

    with closing(open_database(postgres.emptied())) as database, ThreadPoolExecutor(40) as pool:
        with database.write("flood") as tx:
            tx.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            crowd = [pool.submit(write, "flood") for _ in range(40)]
            until(lambda: all(one.running() for one in crowd))
            assert write("other") == 1
        assert [one.result() for one in crowd] == [1] * 40


def test_a_newer_procrastinates_migrations_are_applied_once(postgres, tmp_path, monkeypatch):
    url = postgres.new_database()
    open_database(url).close()
    (tmp_path / "03.00.00_01_applied.sql").write_text("SELECT 1 / 0")
    (tmp_path / "99.00.00_01_new.sql").write_text("ALTER TABLE procrastinate_jobs ADD later int")
    monkeypatch.setattr(SchemaManager, "get_migrations_path", lambda: str(tmp_path))
    open_database(url).close()
    with closing(open_database(url)) as database, database.read() as tx:
        assert tx.exec_driver_sql("SELECT later FROM procrastinate_jobs").all() == []
