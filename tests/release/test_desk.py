"""A desk that the release used opens whole, and each of its reviews can be finished."""

import json
import shutil
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pytest
import requests

from hitl import AlreadyDecided, Desk, DeskError, InvalidDecision, NotAllowed
from hitl.cli import main
from tests.browser.conftest import browser  # noqa: F401
from tests.kit import Chat, approve, edit, reject, respond
from tests.release import observing
from tests.server import Server

DESK = Path(__file__).with_name("desk")
PROJECT = str(DESK / "langgraph.json")


def read(name):
    return (DESK / name).read_text(encoding="utf-8")


class Released:
    """A fresh copy of the released desk, with the notes that were made with it."""

    def __init__(self, kind, request, stack):
        self.notes, self._stack = json.loads(read(f"{kind}.json")), stack
        if kind == "sqlite":
            self.database = "desk.db"
            with closing(sqlite3.connect(self.database)) as connection:
                connection.executescript(read("sqlite.sql"))
        else:
            self.database = request.getfixturevalue("postgres").new_database()
            with psycopg.connect(self.database) as connection:
                connection.execute(read("postgresql.sql"))
                # The killed workers died long ago, whatever this machine's clock says.
                connection.execute(
                    "UPDATE public.procrastinate_workers SET last_heartbeat = '2025-01-01'"
                )

    def open(self, agent):
        """Serve one agent, so that only its unfinished runs go on."""
        agents = (
            [agent] if agent in ("office", "research") else {agent: f"{DESK}/agents.py:{agent}"}
        )
        return self._stack.enter_context(Desk.open(agents, self.database))

    def chat(self, name, agent):
        return Chat(self.open(agent), self.notes["threads"][name])

    def verifies(self):
        command = ["audit", "verify", "--head", self.notes["head"], "--database", self.database]
        return main(command) == 0


def effects():
    return Path("effects").read_text("utf-8").splitlines() if Path("effects").exists() else []


@pytest.fixture(params=["sqlite", "postgresql"])
def released(request):
    """Whatever a test does, the chain must still verify and hold its old head."""
    with ExitStack() as stack:
        yield (copy := Released(request.param, request, stack))
    assert copy.verifies()


def test_every_thread_reads_as_it_did(released):
    assert released.verifies()
    desk = released.open("batched")
    for name, seen in released.notes["seen"].items():
        assert observing.thread(desk, released.notes["threads"][name]) == seen, name
    assert effects() == []


def test_a_changed_record_does_not_verify(request):
    copy = Released("sqlite", request, None)
    with closing(sqlite3.connect(copy.database)) as connection, connection:
        connection.execute("UPDATE hitl_records SET args = '{}' WHERE id = 1")
    assert not copy.verifies()


LOWER = edit("refund", order=23, amount=7.5)
DONE, NOT_RUN = "succeeded", "not_run"
# The thread, its agent, the decisions, the effects that follow, and the outcomes of all records.
WAITING = [
    *[
        case
        for mode in ("batched", "per_call")
        for case in [
            (
                *(mode, mode, [approve(), reject(), LOWER]),
                *(["refund 21 80.0", "refund 23 7.5"], [DONE, NOT_RUN, DONE]),
            ),
            (
                *(mode, mode, [respond("Paid"), approve(), reject()]),
                *(["refund 22 80.0"], [NOT_RUN, DONE, NOT_RUN]),
            ),
        ]
    ],
    ("breakpoint", "held", [reject(), approve()], ["refund 32 80.0"], [NOT_RUN, DONE]),
    (
        *("breakpoint", "held", [edit("refund", order=31, amount=7.5), reject()]),
        *(["refund 31 7.5"], [DONE, NOT_RUN]),
    ),
    ("inside", "inside", [respond("19:00")], ["book Kim Friday 19:00"], [DONE, DONE]),
    ("siblings", "siblings", [approve()], ["cancel 41"], [DONE]),
    ("siblings", "siblings", [reject()], [], [NOT_RUN]),
    ("subagent", "delegating", [approve()], ["refund 51 80.0"], [DONE]),
    ("subagent", "delegating", [reject()], [], [NOT_RUN]),
    ("node_asks", "node_asks", [approve()], ["refund 62 80.0"], [DONE, DONE]),
    ("node_asks", "node_asks", [reject()], [], [DONE, NOT_RUN]),
    ("secret", "batched", [approve()], ["log_in ben daisy-9902"], [DONE]),
    ("uncertain", "batched", [approve()], ["transfer 100"], [DONE, DONE]),
    ("uncertain", "batched", [respond("It arrived")], [], [DONE, NOT_RUN]),
    ("uncertain", "batched", [reject()], [], ["unknown", NOT_RUN]),
]


@pytest.mark.parametrize(
    ("name", "agent", "decisions", "expected", "outcomes"),
    WAITING,
    ids=["-".join([case[0], *(decision["type"] for decision in case[2])]) for case in WAITING],
)
def test_a_waiting_review_is_finished(released, name, agent, decisions, expected, outcomes):
    chat = released.chat(name, agent)
    review = chat.review
    assert chat.decide(*decisions) == "idle", chat.last
    # The batch held up its unreviewed note. Per call, the release had already run it.
    held_up = ["note seen"] if name == "batched" else []
    assert (sorted(effects()), chat.outcomes) == (held_up + expected, outcomes)
    assert chat.last.startswith("Results")
    assert "daisy-9902" not in repr([chat.transcript, chat.audit])
    with pytest.raises(AlreadyDecided, match="ben"):
        chat.desk.decide(review.id, decisions, by="ana")
    assert chat.send("Thanks") == "idle"
    assert chat.last == "Hello"


def test_a_decided_review_whose_run_was_queued_is_carried_out(released):
    chat = released.chat("queued", "queued")
    assert chat.wait() == "idle"
    assert chat.outcomes == [NOT_RUN, DONE, DONE]
    assert sorted(effects()) == ["refund 72 80.0", "refund 73 7.5"]


def test_a_call_in_which_the_release_was_killed_is_put_to_a_person(released):
    chat = released.chat("killed", "killed")
    assert chat.wait() == "waiting"
    assert chat.outcomes == ["unknown"]
    assert effects() == []
    [action] = chat.review.actions
    assert (action.kind, action.name, action.args) == ("uncertain", "transfer", {"amount": 200})
    assert chat.decide(approve()) == "idle"
    assert effects() == ["transfer 200"]


def test_a_half_approved_review_needs_one_more_person_with_the_role(released):
    chat = released.chat("two_people", "batched")
    for name in ("cy", "ben", "ana", "gone"):
        with pytest.raises(DeskError):
            chat.desk.decide(chat.review.id, [approve()], by=name)
    chat.desk.decide(chat.review.id, [approve()], by="dee")
    assert chat.wait() == "idle"
    assert effects() == ["pay 1200 for dee"]
    assert [(r.approvers, r.outcome) for r in chat.audit] == [(["cy", "dee"], DONE)]


def test_a_failed_run_goes_on_without_repeating_its_call(released):
    chat = released.chat("trouble", "batched")
    assert chat.retry() == "idle"
    assert effects() == []
    assert chat.outcomes == [NOT_RUN, "failed"]


def test_a_waiting_plan_leads_to_its_report(released):
    chat = released.chat("plan", "research")
    assert chat.decide(approve()) == "waiting"
    assert chat.review.actions[0].kind == "delivery"
    assert chat.decide(approve()) == "idle"
    assert chat.outcomes == [DONE, DONE]
    assert "The average price" in next(Path(".hitl/files").glob("*/*.md")).read_text("utf-8")


def test_a_chinese_conversation_goes_on(released):
    chat = released.chat("chinese", "office")
    assert chat.decide(approve()) == "idle"
    assert chat.outcomes == [NOT_RUN, DONE]
    [notice] = Path(".hitl/files").glob("*/*")
    assert "下午放假。" in notice.read_text("utf-8")


def test_a_waiting_branch_reuses_its_result_and_runs_nothing(released):
    chat = released.chat("branch", "batched")
    chat.desk.decide(chat.review.id, [approve(), reject(), reject(), reject()], by="ana")
    assert chat.wait() == "idle"
    assert ("refund 1 80.0" in chat.last, effects()) == (True, [])


@pytest.mark.parametrize("with_file", [False, True])
def test_rules_and_allowed_tools_stay_in_force(released, with_file):
    if with_file:
        shutil.copy(DESK / "hitl.toml", ".")
    chat = released.chat("rules", "batched")
    assert chat.send('refund {"order": 8, "amount": 80.0}') == "idle"
    assert chat.send('refund {"order": 666, "amount": 80.0}') == "idle"
    other = Chat(chat.desk, agent="batched")
    assert other.send('refund {"order": 9, "amount": 4.5}') == "idle"
    assert other.send('refund {"order": 9, "amount": 5.0}') == "waiting"
    assert effects() == ["refund 8 80.0", "refund 9 4.5"]
    with pytest.raises(NotAllowed):
        chat.desk.start("batched", by="eve")


@pytest.mark.slow
def test_the_rules_file_sets_up_a_new_desk():
    shutil.copy(DESK / "hitl.toml", ".")
    with Desk.open([PROJECT]) as desk:
        chat = Chat(desk, agent="batched")
        assert chat.send('refund {"order": 1, "amount": 2.0}') == "idle"
        assert chat.send('refund {"order": 13, "amount": 2.0}\nlog_in {}') == "waiting"
        with pytest.raises((InvalidDecision, NotAllowed), match="Closed orders"):
            chat.decide(approve(), reject())
    assert effects() == ["refund 1 2.0"]


def test_the_saved_scenario_still_passes():
    shutil.copy(DESK / "scenario.yaml", ".")
    assert main(["replay", "scenario.yaml", "--agent", PROJECT]) == 0
    assert effects() == []


@pytest.mark.slow
def test_passwords_tokens_and_stored_sentences_work_on_a_server(request, tmp_path, browser):  # noqa: F811
    notes = Released("sqlite", request, None).notes
    with Server(tmp_path, PROJECT, "office", HITL_DATABASE="desk.db") as server:

        def api(by, path, body=None):
            headers = {"Authorization": f"Bearer {notes['tokens'][by]}"}
            method = "POST" if body else "GET"
            return requests.request(
                method, f"{server.url}/api/v1{path}", json=body, headers=headers
            )

        for language, pages in json.loads(read("pages.json")).items():
            threads = {name: notes["threads"][name] for name in pages}
            shown = observing.pages(browser, server.url, language, threads)
            for name, lines in pages.items():
                assert [line for line in lines if line not in shown[name]] == [], shown[name]

        assert api("gone", "/reviews").status_code == 401
        [review] = api("dee", "/reviews?for_me=true").json()["items"]
        assert review["approved_by"] == ["cy"]
        decided = api("dee", f"/reviews/{review['id']}/decisions", {"decisions": [approve()]})
        assert decided.json()["settled"]
        assert api("ana", f"/threads/{review['thread_id']}?wait=60").json()["status"] == "idle"
    assert "pay 1200 for dee" in effects()
