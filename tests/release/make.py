"""Made `surface.json` and the files in `format2/`, by using that release, commit 708a2f0.

They are frozen: when a test here fails, mend the product. To add a case, run this again with a
checkout of that commit in which `scripts/test` has run, PostgreSQL, Chromium and `time-machine`:

    PYTHONPATH=CHECKOUT python tests/release/make.py

That checkout's own copy of this script made the files in `format1/`, with commit d0d9150.
"""

import json
import lzma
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
from unittest import mock

import observing
import surface
import time_machine
from observing import DESK, Chat

from hitl import Desk, settings
from hitl.db import tables
from hitl.db.audit.verify import verify
from hitl.lab.collection import Collection
from tests.kit import approve, edit, reject, respond, until

OUT = observing.HERE / "format2"
MORE = [
    *("added", "added_node", "approved_inside", "again", "again_per_call", "again_held"),
    *("queued_held", "drafted", "memory"),
]
AGENTS = [str(DESK / "langgraph.json"), *map(observing.spec, MORE), "office", "research"]
PEOPLE = {"ben": ["reviewer"], "cy": ["finance"], "dee": ["finance"], "eve": ["auditor"]}
NOTES = Path("notes.json")


def call(tool, /, **args):
    return f"{tool} {json.dumps(args)}"


def refunds(*orders, amount=80.0):
    return "\n".join(call("refund", order=order, amount=amount) for order in orders)


class Session:
    """One life of the desk's process. Its notes pass to the next."""

    def __init__(self, database, review=None):
        agents = AGENTS if review else [*AGENTS, os.environ["REMOTE"]]
        self.desk = Desk.open(agents, database, review=review)
        self.notes = json.loads(NOTES.read_text()) if NOTES.exists() else {"threads": {}}

    def begin(self, name, agent, message, status="waiting", **options):
        chat = Chat(self.desk, self.desk.start(agent, by="ana", **options))
        self.notes["threads"][name] = chat.thread
        assert chat.send(message) == status, chat.last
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
    """Add the people, and open the reviews that `--review` adds and the one that gets a draft."""
    session = Session(database, review=["refund"])
    begin, admin = session.begin, session.desk.admin(None)
    admin.add("ana", observing.PASSWORD, None)
    for name, roles in PEOPLE.items():
        admin.add(name, None, roles)
    admin.add("gone", None, ["reviewer"])
    session.notes["tokens"] = {name: admin.token(name) for name in ("ana", "dee", "gone")}
    admin.set_disabled("gone", True)

    begin("drafted", "drafted", refunds(91))
    begin("added", "added", refunds(81, 82) + "\n" + call("note", text="seen"))
    assert begin("added_node", "added_node", refunds(83, 84)).decide(approve()) == "waiting"
    session.die()


def type_a_draft(database):
    """Change an amount on a card, and leave without submitting it."""
    from playwright.sync_api import sync_playwright

    from hitl.db import open_database
    from tests.browser import chromium
    from tests.browser.tab import Tab
    from tests.server import Server

    thread = json.loads(NOTES.read_text())["threads"]["drafted"]
    env = {"HITL_DATABASE": database, "PYTHONPATH": os.environ["PYTHONPATH"]}
    with (
        Server(Path.cwd(), observing.spec("drafted"), **env) as server,
        sync_playwright() as playwright,
        closing(open_database(database)) as opened,
    ):
        context = chromium.launch(playwright).new_context()
        observing.sign_in(context, server.url)
        tab = Tab(context.new_page()).open(f"{server.url}/?thread={thread}")
        tab.ready()
        tab.field("Amount").fill("40.25")

        def is_stored():
            with opened.read() as tx:
                return "40.25" in str(tx.execute(tables.drafts.select()).all())

        until(is_stored)


def second(database):
    """Finish some conversations, leave others waiting, and die in the middle of a call."""
    session = Session(database)
    desk, begin = session.desk, session.begin

    chat = begin("decisions", "batched", refunds(1, 2, 3, 4))
    review = chat.review
    chat.decide(
        approve(), edit("refund", order=2, amount=60.5), reject("Too late"), respond("Paid")
    )
    Collection(desk, "ana").keep(chat.thread)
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
    begin("queued_held", "queued_held", refunds(74, 75, 76))
    begin("approved_inside", "approved_inside", call("book", guest="Lee")).decide(approve())
    for agent in ("again", "again_per_call", "again_held"):
        chat = begin(agent, agent, refunds(85) + "\nthen\n" + refunds(85))
        assert chat.decide(reject("Not yet")) == "waiting"
    facts = [call("remember", key="tea", text="green"), call("remember", key="茶", text="绿")]
    begin("memory", "memory", "\n".join(facts), "idle", context={"site": "south"})
    assert begin("remote", "refunds", "901 902+903").decide(approve()) == "waiting"
    session.start_transfer(begin("uncertain", "batched", call("transfer", amount=100)), 100)
    session.die()


def third(database):
    """Find the uncertain call, withdraw a review, and die in a call that nobody recovers."""
    os.environ["QUESTION"] = "Which size?"
    session = Session(database)
    assert session.chat("uncertain").wait() == "waiting"
    assert session.chat("withdrawn").decide(respond("Red")) == "waiting"
    session.chat("withdrawn").decide(respond("Large"))
    session.start_transfer(session.begin("killed", "killed", call("transfer", amount=200)), 200)
    session.die()


def fourth(database):
    """Decide two reviews while no worker runs, and note what the desk says of every thread."""
    Desk._start_worker = mock.Mock()
    session = Session(database)
    desk, notes = session.desk, session.notes
    decisions = [reject(), approve(), edit("refund", order=73, amount=7.5)]
    desk.decide(session.chat("queued").review.id, decisions, by="ben")
    decisions = [reject(), approve(), edit("refund", order=76, amount=7.5)]
    desk.decide(session.chat("queued_held").review.id, decisions, by="ben")
    notes["remote"] = os.environ["REMOTE"].removeprefix("ag-ui+")
    notes["seen"] = {
        name: observing.thread(desk, thread, 2)
        for name, thread in notes["threads"].items()
        if name not in ("killed", "queued", "queued_held")
    }
    assert notes["seen"]["remote"]["pending"]
    with desk._database.read() as tx:
        notes["head"] = verify(tx).head
    session.die()


def use(database):
    from tests.remote import servers

    # The remote agent's orders are text, which would fall under the rules' short deadlines.
    rules = (DESK / "hitl.toml").read_text()
    Path("hitl.toml").write_text(
        rules.replace('tool = "refund"', 'agent = "batched"\ntool = "refund"')
    )
    with servers.ag_ui_agent(Path("remote").resolve()) as remote:
        env = {"TEST_LEDGER": str(Path.cwd()), "TRANSFER_SECONDS": "600", "REMOTE": remote.spec}
        for life in ("first", "second", "third", "fourth"):
            ended = subprocess.run([sys.executable, __file__, life, database], env=os.environ | env)
            assert ended.returncode == -signal.SIGKILL
            if life == "first":
                type_a_draft(database)
    return json.loads(NOTES.read_text())


def save(kind, notes, dump):
    text = json.dumps(notes, indent=1, ensure_ascii=False) + "\n"
    (OUT / f"{kind}.json").write_text(text, encoding="utf-8")
    (OUT / f"{kind}.sql.xz").write_bytes(lzma.compress(dump.encode()))


def on_sqlite():
    notes = use("desk.db")
    with closing(sqlite3.connect("desk.db")) as connection:
        save("sqlite", notes, "\n".join(connection.iterdump()) + "\n")
    shutil.rmtree(OUT / "scenarios", ignore_errors=True)
    shutil.copytree(".hitl/scenarios", OUT / "scenarios")


def on_postgresql():
    from tests.postgres import PostgresServer, programs

    with PostgresServer() as server:
        notes = use(url := server.new_database())
        pg_dump = (programs() / "pg_ctl").resolve().with_name("pg_dump")
        command = [pg_dump, "--inserts", "--no-owner", "--no-privileges", url]
        dump = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    # Comments, psql's own commands and the time-outs differ between versions of PostgreSQL.
    dump = re.sub(r"(?m)^(--( .*)?|\\(un)?restrict .*|SET \w+_timeout .*)\n", "", dump)
    save("postgresql", notes, dump)


def record_surface():
    root = Path(settings.__file__).parent.parent
    pages = [root / "README.md", *root.glob("docs/*/*.md")]
    manual = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    found = {
        "parts": surface.documented(surface.describe(), manual),
        "settings": [name for name in settings._NAMES if f"HITL_{name.upper()}" in manual],
    }
    (observing.HERE / "surface.json").write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        # The desk is dated well in the past, so that no machine's clock is behind it.
        time_machine.travel(1_740_000_000 + 3600 * len(list(Path().glob("life-*")))).start()
        Path(f"life-{sys.argv[1]}").touch()
        globals()[sys.argv[1]](sys.argv[2])
    for step in sys.argv[1:] or ["record_surface", "on_sqlite", "on_postgresql"]:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            globals()[step]()
