"""On PostgreSQL a run is a job of Procrastinate's, which any number of workers share."""

import asyncio
import signal
import subprocess
import sys
from contextlib import closing

import procrastinate
import psycopg
import pytest
from procrastinate.manager import JobManager

from hitl import DeskError
from hitl.db import jobs, runs
from hitl.runs import postgres_worker, worker
from hitl.runs.postgres_worker import DeskJobManager
from tests.kit import REFUND, Chat, agent, approve, calls, one_node, reject, respond, until
from tests.server import clean_env

UPLOAD = ("upload", {"name": "a"})
uploader = agent(calls(UPLOAD), calls(("note", {"text": "after"})))
WORKER = """
import sys
from hitl.cli import main
from hitl.runs import postgres_worker
postgres_worker.SILENT_SECONDS = 2
main(["worker", "tests.runs.test_postgres_worker:uploader"])
"""


@pytest.fixture
def database(postgres):
    return postgres.emptied()


@pytest.fixture
def queue(database):
    """Procrastinate's own view of the jobs."""
    connector = procrastinate.SyncPsycopgConnector(conninfo=database, min_size=1)
    with closing(procrastinate.App(connector=connector).open()) as app:
        yield app.job_manager


async def no_job(*args, **options):
    return None


def uploading(desk, ledger):
    """Return a thread whose approved upload has started."""
    c = Chat(desk)
    c.send()
    desk.decide(c.review.id, [approve()], by="ben")
    until(lambda: ledger.calls)
    return c


def test_a_run_is_a_job_that_holds_its_threads_lock_until_it_ends(open_desk, ledger, queue):
    c = uploading(open_desk(uploader), ledger)
    [job] = queue.list_jobs()
    assert (job.task_name, job.lock, job.status) == (jobs.RUN_TASK, c.thread, "doing")
    ledger.signal("bank")
    assert c.wait() == "idle"
    until(lambda: not queue.list_jobs())


def test_a_run_that_is_not_committed_leaves_no_job(chat, queue):
    c = chat(uploader)
    with pytest.raises(ZeroDivisionError), c.desk._database.write(c.thread) as tx:
        runs.enqueue(tx, c.desk.view.thread(c.thread), message=1)
        raise ZeroDivisionError
    assert queue.list_jobs() == []


def test_a_worker_takes_only_its_own_agents_runs_and_any_desk_can_stop_them(open_desk, ledger):
    serving, other = open_desk(uploader), open_desk(other=agent("Hello"))
    c = uploading(serving, ledger)
    assert Chat(other, agent="other").send() == "idle"
    other.stop(c.thread, by="ana")
    assert c.wait() == "idle"
    assert (ledger.calls, c.outcomes) == ([UPLOAD], ["unknown"])


def test_a_worker_that_lost_a_run_leaves_its_job_to_the_one_that_has_it(open_desk, ledger, queue):
    def waits_for(signal_name):
        async def node(state):
            ledger.add(signal_name)
            await asyncio.to_thread(until, lambda: ledger.signalled(signal_name))

        return one_node(node)

    slow = open_desk(waits_for("thaw"))
    c = Chat(slow)
    slow.send(c.thread, "Go", by="ana")
    until(lambda: ledger.calls)
    slow._worker._jobs.fetch_job = no_job
    [job] = queue.list_jobs(status="doing")
    open_desk(waits_for("bank"))
    queue.retry_job_by_id(job.id, retry_at=c.transcript[0].at)  # as if it had looked stalled
    until(lambda: len(ledger.calls) == 2)
    ledger.signal("thaw")
    until(lambda: not slow._worker._jobs._held)
    assert [one.status for one in queue.list_jobs(id=job.id)] == ["doing"]
    ledger.signal("bank")
    assert c.wait() == "idle"
    assert len(ledger.calls) == 2


def test_a_job_that_was_handed_out_as_the_connection_broke_is_not_lost(chat, monkeypatch):
    fetch = JobManager.fetch_job

    async def unanswered(self, *args):
        if await fetch(self, *args):
            monkeypatch.undo()
            raise procrastinate.exceptions.ConnectorException from psycopg.OperationalError()

    c = chat(agent("Hello"))
    assert c.send() == "idle"
    monkeypatch.setattr(JobManager, "fetch_job", unanswered)
    assert c.send() == "idle"


def test_health_says_when_no_job_can_be_fetched(chat, monkeypatch):
    c = chat(agent("Hello"))
    with monkeypatch.context() as patch:
        patch.setattr(worker, "UNHEALTHY_SECONDS", 0.1)
        patch.setattr(JobManager, "fetch_job", lambda *args: 1 / 0)
        until(lambda: not c.desk.is_serving())
        c.desk.send(c.thread, "Go", by="ana")
    assert c.wait() == "idle"
    assert c.desk.is_serving()


def test_runs_without_a_job_of_their_own_go_on_and_old_jobs_are_deleted(open_desk, queue, database):
    c = Chat(open_desk(agent("Hello")))
    c.desk._worker.close()
    c.desk.send(c.thread, "Go", by="ana")
    with psycopg.connect(database) as connection:
        connection.execute("UPDATE procrastinate_jobs SET lock = NULL, status = 'doing'")
        connection.execute("UPDATE hitl_runs SET state = 'running', worker = '17', attempt = 1")
    assert Chat(open_desk(agent("Hello")), c.thread).wait() == "idle"
    until(lambda: not queue.list_jobs())


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_another_takes_over_from_a_worker_that_died_or_froze(
    database, open_desk, ledger, monkeypatch, fate
):
    monkeypatch.setattr(postgres_worker, "SILENT_SECONDS", 2)
    with monkeypatch.context() as idle:
        idle.setattr(DeskJobManager, "fetch_job", no_job)
        command, env = [sys.executable, "-c", WORKER], clean_env(HITL_DATABASE=database)
        other = subprocess.Popen(command, env=env)
        try:
            c = Chat(open_desk(uploader=uploader), agent="uploader")
            c.send()
            c.desk.decide(c.review.id, [approve()], by="ben")
            until(lambda: ledger.calls)
            other.send_signal(fate)
            idle.undo()
            assert c.wait() == "waiting"
            assert c.review.actions[0].kind == "uncertain"
            assert c.decide(respond("It is there")) == "idle"
            before = c.transcript
            ledger.signal("bank")
            other.send_signal(signal.SIGCONT)
            other.terminate()
            assert other.wait(60) == (0 if fate == signal.SIGSTOP else -fate)
        finally:
            other.kill()
    assert (ledger.calls, c.transcript) == ([UPLOAD, ("note", {"text": "after"})], before)
    assert c.send() == "waiting"
    assert c.decide(reject()) == "idle"


def test_a_restart_of_the_database_is_ridden_out(postgres, open_desk, ledger):
    c = uploading(open_desk(agent(calls(UPLOAD), calls(REFUND))), ledger)
    postgres.stop()
    try:
        ledger.signal("bank")
        with pytest.raises(DeskError, match="out of reach"):
            c.desk.start("agent", by="ana")
    finally:
        postgres.start()
    assert c.wait() == "waiting"
    assert c.decide(approve()) == "idle"
    assert ledger.calls == [UPLOAD, REFUND]
