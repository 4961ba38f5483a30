"""Made the files in `desk/` and `surface.json`, by using the release, commit d0d9150.

They are frozen: when a test here fails, mend the product. To add a case, run this again with a
checkout of that commit, PostgreSQL, Chromium and the `time-machine` package:

    PYTHONPATH=CHECKOUT python tests/release/make.py
"""

import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import observing
import surface
import time_machine
from hitl.runtime.worker import Worker

from hitl import Desk, settings
from hitl.audit.verify import verify
from hitl.lab.export import FORMATS
from tests.kit import Chat, approve, edit, reject, respond, until

HERE = Path(__file__).resolve().parent
DESK = HERE / "desk"
AGENTS = [str(DESK / "langgraph.json"), "office", "research"]
PEOPLE = {"ben": ["reviewer"], "cy": ["finance"], "dee": ["finance"], "eve": ["auditor"]}
SHOWN = ["decisions", "rules", "trouble", "withdrawn", "chinese"]
NOTES = Path("notes.json")


def call(tool, /, **args):
    return f"{tool} {json.dumps(args)}"


def refunds(*orders, amount=80.0):
    return "\n".join(call("refund", order=order, amount=amount) for order in orders)


class Session:
    """One life of the desk's process. Its notes pass to the next."""

    def __init__(self, database):
        self.desk = Desk.open(AGENTS, database)
        self.notes = json.loads(NOTES.read_text()) if NOTES.exists() else {"threads": {}}

    def begin(self, name, agent, message, status="waiting"):
        chat = Chat(self.desk, agent=agent)
        self.notes["threads"][name] = chat.thread
        assert chat.send(message) == status, chat.transcript
        return chat

    def chat(self, name):
        return Chat(self.desk, self.notes["threads"][name])

    def start_transfer(self, chat, amount):
        self.desk.decide(chat.review.id, [approve()], by="ben")
        until(lambda: f"transfer {amount}" in Path("effects").read_text())

    def die(self):
        NOTES.write_text(json.dumps(self.notes))
        os.kill(os.getpid(), signal.SIGKILL)


def first(database):
    """Finish some conversations, leave others waiting, and die in the middle of a call."""
    session = Session(database)
    desk, begin, admin = session.desk, session.begin, session.desk.admin(None)
    admin.add("ana", observing.PASSWORD, None)
    for name, roles in PEOPLE.items():
        admin.add(name, None, roles)
    admin.add("gone", None, ["reviewer"])
    session.notes["tokens"] = {name: admin.token(name) for name in ("ana", "dee", "gone")}
    admin.set_disabled("gone", True)

    chat = begin("decisions", "batched", refunds(1, 2, 3, 4))
    review = chat.review
    chat.decide(
        approve(), edit("refund", order=2, amount=60.5), reject("Too late"), respond("Paid")
    )
    (DESK / "scenario.yaml").write_text(FORMATS["yaml"](desk.lab("ana").timeline(chat.thread)))
    session.notes["threads"]["branch"] = desk.lab("ana").branch(review.id).thread_id
    chat.send(call("log_in", user="ana", password="tulip-4471"))
    chat.decide(approve())

    chat = begin("rules", "batched", refunds(5, amount=2.0), "idle")
    chat.send(refunds(13))
    chat.send(refunds(88))
    until(lambda: len(chat.audit) == 3)
    chat.wait()
    chat.send(refunds(77))
    until(lambda: chat.review.escalated_to)
    desk.decide(chat.review.id, [approve()], by="cy")
    chat.wait()
    desk.auto_accept(chat.thread, True, by="ben", tool="refund")
    chat.send(refunds(6))

    chat = begin("trouble", "batched", refunds(7))
    desk.stop(chat.thread, by="ana")
    assert chat.send("Fail") == "failed"
    chat.send(call("charge", cents=900))
    assert chat.decide(approve()) == "failed"

    begin("chinese", "office", "调用 draft_notice 记录：明天上午十点开会。").decide(
        reject("时间未定")
    )
    session.chat("chinese").send("调用 draft_notice 记录：下午放假。")
    begin("plan", "research", "Research the Larkfield market: prices and customers")
    begin("withdrawn", "asking", "Paint it")
    chat = begin("two_people", "batched", call("pay", amount=1200))
    desk.decide(chat.review.id, [approve()], by="cy")
    for mode in ("batched", "per_call"):
        begin(mode, mode, refunds(21, 22, 23) + "\n" + call("note", text="seen"))
    begin("secret", "batched", call("log_in", user="ben", password="daisy-9902"))
    begin("breakpoint", "held", refunds(31, 32))
    begin("inside", "inside", call("book", guest="Kim")).decide(respond("Friday"))
    begin("siblings", "siblings", call("note", text="first") + "\n" + call("cancel", order=41))
    begin("subagent", "delegating", call("task", subagent_type="clerk", description=refunds(51)))
    begin("node_asks", "node_asks", refunds(61, 62)).decide(approve())
    begin("queued", "queued", refunds(71, 72, 73))
    session.start_transfer(begin("uncertain", "batched", call("transfer", amount=100)), 100)
    session.die()


def second(database):
    """Find the uncertain call, withdraw a review, and die in a call that nobody recovers."""
    os.environ["QUESTION"] = "Which size?"
    session = Session(database)
    assert session.desk.wait(session.chat("uncertain").thread, 180) == "waiting"
    assert session.chat("withdrawn").decide(respond("Red")) == "waiting"
    session.chat("withdrawn").decide(respond("Large"))
    session.start_transfer(session.begin("killed", "killed", call("transfer", amount=200)), 200)
    session.die()


def third(database):
    """Decide a review while no worker runs, and note what the desk says of every thread."""
    Worker.begin = lambda self, chores: None
    session = Session(database)
    desk, notes = session.desk, session.notes
    decisions = [reject(), approve(), edit("refund", order=73, amount=7.5)]
    desk.decide(session.chat("queued").review.id, decisions, by="ben")
    notes["seen"] = {
        name: observing.thread(desk, thread)
        for name, thread in notes["threads"].items()
        if name not in ("killed", "queued")
    }
    with desk._database.read() as tx:
        notes["head"] = verify(tx).head
    session.die()


def use(database):
    shutil.copy(DESK / "hitl.toml", ".")
    env = {**os.environ, "TEST_LEDGER": str(Path.cwd()), "TRANSFER_SECONDS": "600"}
    for life in ("first", "second", "third"):
        ended = subprocess.run([sys.executable, __file__, life, database], env=env)
        assert ended.returncode == -signal.SIGKILL
    return json.loads(NOTES.read_text())


def save(path, value):
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def on_sqlite():
    from playwright.sync_api import sync_playwright

    from tests.browser import chromium
    from tests.server import Server

    notes = use("desk.db")
    with closing(sqlite3.connect("desk.db")) as connection:
        (DESK / "sqlite.sql").write_text("\n".join(connection.iterdump()) + "\n", encoding="utf-8")
    save(DESK / "sqlite.json", notes)
    threads = {name: notes["threads"][name] for name in SHOWN}
    env = {"HITL_DATABASE": "desk.db", "TEST_LEDGER": Path.cwd()}
    with Server(Path.cwd(), *AGENTS, **env) as server, sync_playwright() as playwright:
        browser = chromium.launch(playwright)
        shown = {to: observing.pages(browser, server.url, to, threads) for to in observing.LOCALES}
    save(DESK / "pages.json", shown)


def on_postgresql():
    from tests.postgres import PostgresServer, programs

    with PostgresServer() as server:
        save(DESK / "postgresql.json", use(url := server.new_database()))
        pg_dump = (programs() / "pg_ctl").resolve().with_name("pg_dump")
        command = [pg_dump, "--inserts", "--no-owner", "--no-privileges", url]
        dump = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    # Comments, psql's own commands and the time-outs differ between versions of PostgreSQL.
    dump = re.sub(r"(?m)^(--( .*)?|\\(un)?restrict .*|SET \w+_timeout .*)\n", "", dump)
    (DESK / "postgresql.sql").write_text(dump, encoding="utf-8")


def record_surface():
    save(HERE / "surface.json", {"parts": surface.describe(), "settings": settings._NAMES})


if __name__ == "__main__":
    if len(sys.argv) == 3:
        # The desk is dated well in the past, so that no machine's clock is behind it.
        time_machine.travel(1_740_000_000 + 3600 * len(list(Path().glob("life-*")))).start()
        Path(f"life-{sys.argv[1]}").touch()
        globals()[sys.argv[1]](sys.argv[2])
    for step in sys.argv[1:] or ["record_surface", "on_sqlite", "on_postgresql"]:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            globals()[step]()
