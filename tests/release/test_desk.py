"""A desk that a release used opens whole, and each of its reviews can be finished."""

import json
import lzma
import shutil
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pytest
import requests
from playwright.sync_api import expect

from hitl import AlreadyDecided, Desk, DeskError, InvalidDecision, NotAllowed
from tests.browser.conftest import browser  # noqa: F401
from tests.browser.tab import Tab
from tests.kit import approve, edit, reject, respond
from tests.release import observing
from tests.release.observing import DESK, HERE, Chat, command, spec
from tests.server import Server

PROJECT = str(DESK / "langgraph.json")
since_format_2 = pytest.mark.parametrize("format", [2])


class Released:
    """A fresh copy of a released desk, with the notes that were made with it."""

    def __init__(self, format, kind, request, stack):
        self.folder, self._stack = HERE / f"format{format}", stack
        self.notes = json.loads((self.folder / f"{kind}.json").read_bytes())
        dump = lzma.decompress((self.folder / f"{kind}.sql.xz").read_bytes()).decode()
        if "ag_ui_agent" in request.fixturenames:  # which listens on another port today
            url = request.getfixturevalue("ag_ui_agent").url
            dump = dump.replace(self.notes["remote"], f"{url}/refunds")
        if kind == "sqlite":
            self.database = "desk.db"
            with closing(sqlite3.connect(self.database)) as connection:
                connection.executescript(dump)
        else:
            self.database = request.getfixturevalue("postgres").new_database()
            with psycopg.connect(self.database) as connection:
                connection.execute(dump)
                # The killed workers died long ago, whatever this machine's clock says.
                connection.execute(
                    "UPDATE public.procrastinate_workers SET last_heartbeat = '2025-01-01'"
                )

    def open(self, agent):
        """Serve one agent, so that only its unfinished runs go on."""
        is_named = agent in ("office", "research") or ":" in agent
        agents = [agent] if is_named else {agent: spec(agent)}
        review = ["refund"] if agent.startswith("added") else None
        return self._stack.enter_context(Desk.open(agents, self.database, review=review))

    def chat(self, name, agent):
        return Chat(self.open(agent), self.notes["threads"][name])

    def verifies(self):
        head = self.notes["head"]
        return command("audit", "verify", "--head", head, "--database", self.database) == 0


def effects():
    return Path("effects").read_text("utf-8").splitlines() if Path("effects").exists() else []


@pytest.fixture(params=[1, 2], ids="format{}".format)
def format(request):
    return request.param


@pytest.fixture(params=["sqlite", "postgresql"])
def released(format, request):
    """Whatever a test does, the chain must still verify and hold its old head."""
    with ExitStack() as stack:
        yield (copy := Released(format, request.param, request, stack))
    assert copy.verifies()


def test_every_thread_reads_as_it_did(released, format):
    assert released.verifies()
    desk = released.open("batched")
    for name, seen in released.notes["seen"].items():
        assert observing.thread(desk, released.notes["threads"][name], format) == seen, name
    assert effects() == []


def test_a_changed_record_does_not_verify(format, request):
    copy = Released(format, "sqlite", request, None)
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
WAITING_SINCE_FORMAT_2 = [
    ("added", "added", [approve(), reject()], ["refund 81 80.0"], [DONE, NOT_RUN]),
    (
        *("added", "added", [respond("Paid"), edit("refund", order=82, amount=7.5)]),
        *(["refund 82 7.5"], [NOT_RUN, DONE]),
    ),
    ("added_node", "added_node", [approve()], ["refund 84 80.0"], [DONE, DONE]),
    ("added_node", "added_node", [reject()], [], [DONE, NOT_RUN]),
    *[
        case
        for name in ("again", "again_per_call", "again_held")
        for case in [
            (name, name, [approve()], ["refund 85 80.0"], [NOT_RUN, DONE]),
            (name, name, [reject()], [], [NOT_RUN, NOT_RUN]),
        ]
    ],
]
CASES = [(1, *case) for case in WAITING] + [(2, *case) for case in WAITING + WAITING_SINCE_FORMAT_2]


@pytest.mark.parametrize(
    ("format", "name", "agent", "decisions", "expected", "outcomes"),
    CASES,
    ids=[
        "-".join([f"format{c[0]}", c[1], *(decision["type"] for decision in c[3])]) for c in CASES
    ],
)
def test_a_waiting_review_is_finished(released, name, agent, decisions, expected, outcomes):
    chat = released.chat(name, agent)
    review = chat.review
    assert chat.decide(*decisions) == "idle", chat.last
    # The batch held up its unreviewed note. Per call, the release had already run it.
    held_up = ["note seen"] if name == "batched" else []
    assert (sorted(effects()), chat.outcomes) == (held_up + expected, outcomes)
    assert chat.last.startswith("Results")
    assert "daisy-9902" not in repr([chat.desk.transcript(chat.thread), chat.audit])
    with pytest.raises(AlreadyDecided, match="ben"):
        chat.desk.decide(review.id, decisions, by="ana")
    assert chat.send("Thanks") == "idle"
    assert chat.last == "Hello"


def test_a_decided_review_whose_run_was_queued_is_carried_out(released):
    chat = released.chat("queued", "queued")
    assert chat.wait() == "idle"
    assert chat.outcomes == [NOT_RUN, DONE, DONE]
    assert sorted(effects()) == ["refund 72 80.0", "refund 73 7.5"]


@since_format_2
def test_a_decided_breakpoint_whose_run_was_queued_is_carried_out(released):
    chat = released.chat("queued_held", "queued_held")
    assert chat.wait() == "idle"
    assert chat.outcomes == [NOT_RUN, DONE, DONE]
    assert sorted(effects()) == ["refund 75 80.0", "refund 76 7.5"]


@since_format_2
def test_an_approved_tool_that_asks_from_inside_gets_its_answers(released):
    chat = released.chat("approved_inside", "approved_inside")
    assert chat.decide(respond("Monday")) == "waiting"
    assert chat.decide(respond("12:30")) == "idle"
    assert (effects(), chat.outcomes) == (["book Lee Monday 12:30"], [DONE] * 3)


@since_format_2
def test_the_store_and_a_threads_context_are_kept(released):
    chat = released.chat("memory", "memory")
    assert chat.send("recall {}") == "idle"
    assert chat.last == "Results | tea=green, 茶=绿"


@pytest.mark.slow
@since_format_2
def test_a_remote_review_is_finished(ag_ui_agent, released):
    earlier = len(ag_ui_agent.calls)
    chat = released.chat("remote", ag_ui_agent.spec)
    assert chat.decide(reject("Too late"), approve()) == "idle"
    refunded = [args["order"] for name, args in ag_ui_agent.calls[earlier:] if name == "refund"]
    assert (refunded, chat.outcomes) == (["903"], [DONE, NOT_RUN, DONE])
    assert "Refunded 80.0 on 901 | Too late | Refunded 80.0 on 903" in chat.last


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
    chat.desk.retry(chat.thread, by="ana")
    assert chat.wait() == "idle"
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
    other = Chat(chat.desk, chat.desk.start("batched", by="ana"))
    assert other.send('refund {"order": 9, "amount": 4.5}') == "idle"
    assert other.send('refund {"order": 9, "amount": 5.0}') == "waiting"
    assert effects() == ["refund 8 80.0", "refund 9 4.5"]
    with pytest.raises(NotAllowed):
        chat.desk.start("batched", by="eve")


@pytest.mark.slow
def test_the_rules_file_sets_up_a_new_desk():
    shutil.copy(DESK / "hitl.toml", ".")
    with Desk.open([PROJECT]) as desk:
        chat = Chat(desk, desk.start("batched", by="ana"))
        assert chat.send('refund {"order": 1, "amount": 2.0}') == "idle"
        assert chat.send('refund {"order": 13, "amount": 2.0}\nlog_in {}') == "waiting"
        with pytest.raises((InvalidDecision, NotAllowed), match="Closed orders"):
            chat.decide(approve(), reject())
    assert effects() == ["refund 1 2.0"]


def test_the_saved_scenario_still_passes(format):
    [scenario] = (HERE / f"format{format}").rglob("*.yaml")
    assert command("replay", str(scenario), "--agent", PROJECT) == 0
    assert effects() == []


@pytest.mark.slow
def test_passwords_tokens_and_stored_sentences_work_on_a_server(request, tmp_path, browser):  # noqa: F811
    notes = Released(1, "sqlite", request, None).notes
    with Server(tmp_path, PROJECT, "office", HITL_DATABASE="desk.db") as server:

        def api(by, path, body=None):
            headers = {"Authorization": f"Bearer {notes['tokens'][by]}"}
            method = "POST" if body else "GET"
            return requests.request(
                method, f"{server.url}/api/v1{path}", json=body, headers=headers
            )

        for language, pages in json.loads((HERE / "format1/pages.json").read_bytes()).items():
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


@pytest.mark.slow
@since_format_2
def test_a_draft_a_kept_scenario_and_a_token_work_on_a_server(released, tmp_path, browser):  # noqa: F811
    shutil.copytree(released.folder / "scenarios", ".hitl/scenarios")
    thread, token = released.notes["threads"]["drafted"], released.notes["tokens"]["ana"]
    env = {"HITL_DATABASE": released.database}
    with (
        Server(tmp_path, spec("drafted"), spec("batched"), **env) as server,
        browser.new_context() as context,
    ):
        observing.sign_in(context, server.url)
        tab = Tab(context.new_page()).open(f"{server.url}/?thread={thread}")
        expect(tab.field("Amount")).to_have_value("40.25")
        tab.open(f"{server.url}/lab").main.get_by_text("Scenarios", exact=True).click()
        tab.press("Run all")
        tab.sees("1 of 1 passed")
        headers = {"Authorization": f"Bearer {token}"}
        found = requests.get(f"{server.url}/api/v1/threads/{thread}", headers=headers)
        assert found.json()["status"] == "waiting"
    assert effects() == []
