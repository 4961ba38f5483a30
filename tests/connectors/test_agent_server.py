"""The desk before a real Agent Server on an older LangGraph, and before the newest one."""

import json
import re
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from langgraph.pregel.remote import RemoteGraph
from langgraph_sdk import get_sync_client

from hitl import AlreadyDecided, Desk, DeskError
from hitl.connectors.agent_server import connector
from hitl.db import runs, threads
from hitl.runs import watching
from hitl.runs.connector import Standing
from tests.kit import Chat, agent, approve, edit, reject, respond, until
from tests.remote.servers import Proxy, unique

pytestmark = pytest.mark.slow
both_versions = pytest.mark.parametrize("version", ["agent_server", "newest_server"])


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    """The desk looks for other programs' pauses only in the tests that are about them."""
    monkeypatch.setattr(watching, "SECONDS", 600)
    monkeypatch.setattr(connector, "SETTLE_SECONDS", 0.2)
    monkeypatch.setattr(connector, "RETRY_SECONDS", (0.05, 0.05))


@pytest.fixture
def proxy(agent_server):
    with Proxy(agent_server) as proxy:
        yield proxy


@pytest.fixture
def talk(chat, proxy):
    """Starts a thread with one of the server's graphs."""
    return lambda graph="refunds": chat(f"{proxy.spec}#{graph}")


@pytest.fixture
def other(agent_server):
    """Another program that uses the same server."""
    with get_sync_client(url=agent_server.url, api_key=None) as client:
        for thread in client.threads.search(status="interrupted", limit=1000):
            client.threads.delete(thread["thread_id"])
        yield client


def said(text):
    return {"messages": [{"type": "human", "content": text}]}


@both_versions
@pytest.mark.parametrize("graph", ["refunds", "nested"])
def test_each_decision_reaches_its_own_call(chat, request, version, graph):
    agent_server = request.getfixturevalue(version)
    chat, (a, b, c, d) = chat(f"{agent_server.spec}#{graph}"), (unique() for _ in range(4))
    assert chat.send(f"{a}+{b}+{c} {d}") == "waiting"
    assert [action.args["order"] for action in chat.review.actions] == [a, b, c]
    assert chat.decide(approve(), edit("refund", order=b, amount=5.5), reject("No")) == "waiting"
    assert chat.decide(respond("Paid in cash")) == "idle"

    assert [agent_server.amounts(order) for order in (a, b, c, d)] == [[80.0], [5.5], [], []]
    assert chat.outcomes == ["succeeded", "succeeded", "not_run", "not_run"]
    assert chat.audit[1].result == f"Refunded 5.5 on {b}"
    assert re.search(
        f"No.* Refunded 80.0 on {a} .*Refunded 5.5 on {b} .* in cash$", chat.last, re.S
    )
    assert [entry.role for entry in chat.transcript].count("tool") == 2


def test_a_reply_streams_and_stop_cancels_the_run_on_the_server(talk, other):
    chat = talk("talker")
    chat.desk.send(chat.thread, unique(), by="ana")
    until(lambda: chat.desk.view.thread(chat.thread).partial_reply == "The first half, ")
    chat.desk.stop(chat.thread, by="ana")
    assert chat.wait() == "idle"
    assert [run["status"] for run in other.runs.list(chat.thread)] == ["interrupted"]


def test_other_formats_are_answered_and_a_node_gets_each_answer_once(talk):
    allow = {"allow_accept": True, "allow_edit": False, "allow_respond": False}
    inbox = {"action_request": {"action": "post", "args": {"text": "Hi"}}, "config": allow}
    chat = talk("asker")
    chat.send(json.dumps(["Which day?", "Which day?", [inbox]]))
    chat.decide(respond("Monday"))
    chat.decide(respond(None))
    assert chat.decide(approve()) == "idle"
    assert chat.last == 'Got ["Monday", null, [{"type": "accept", "args": null}]]'
    # The server reports no result for what a node did with an approval.
    assert chat.outcomes == ["succeeded", "succeeded", "unknown"]


def test_a_graph_that_starts_from_a_form_waits_at_its_breakpoint(talk, agent_server):
    chat, topic = talk("writer"), unique()
    assert chat.send({"topic": topic}) == "waiting"
    assert ("write", {"topic": topic}) not in agent_server.calls
    assert chat.decide(approve()) == "idle"
    assert f"All about {topic}" in chat.last
    assert chat.outcomes == ["succeeded"]


def test_an_entrypoint_that_takes_one_text_gets_just_that(talk):
    chat = talk("shouter")
    assert (chat.send("hello"), chat.last) == ("idle", "HELLO")


def test_the_calls_at_a_breakpoint_have_their_own_cards_and_run_only_together(talk, agent_server):
    chat, (a, b, c) = talk("stepper"), (unique() for _ in range(3))
    chat.send(f"{a} {b}+{c}")
    assert chat.decide(approve()) == "waiting"
    shown = [(action.name, action.args["order"], action.allowed) for action in chat.review.actions]
    assert shown == [("refund", order, ["approve", "reject"]) for order in (b, c)]
    assert "only together" in chat.review.actions[0].description
    assert chat.decide(approve(), reject()) == "idle"
    assert [agent_server.amounts(order) for order in (a, b, c)] == [[80.0], [], []]
    assert chat.outcomes == ["succeeded", "not_run", "not_run"]


def test_an_answer_in_a_second_review_is_no_result_of_the_first_approval(talk, agent_server):
    chat, order = talk("twice"), unique()
    chat.send(order)
    assert chat.decide(approve()) == "waiting"
    chat.decide(respond("Paid in cash"))
    assert (agent_server.amounts(order), chat.outcomes) == ([], ["unknown", "not_run"])


def test_a_remote_graph_gets_the_context_and_who_asks(open_desk, agent_server):
    desk = open_desk(RemoteGraph("greeter", url=agent_server.url, api_key="unused"))
    with pytest.raises(DeskError, match="Office"):
        desk.start("agent", by="ana")
    with pytest.raises(DeskError, match="no rehearsals"):
        desk.start("agent", by="ana", context={"office": "Leeds"}, rehearsal=True)
    chat = Chat(desk, desk.start("agent", by="ana", context={"office": "Leeds"}))
    chat.send()
    assert chat.last == "Leeds ana ana"


@pytest.mark.parametrize(("form", "seen"), [("config", True), ("context", None)])
def test_a_resume_keeps_another_programs_settings_in_their_form(
    open_desk, newest_server, monkeypatch, form, seen
):
    """Of a context, the graph gets only the keys that it declares. Of a config, it gets all."""
    monkeypatch.setattr(watching, "SECONDS", 0.2)
    values = {"dry_run": True, "office": "Leeds"}
    given = {form: {"configurable": values} if form == "config" else values}
    with get_sync_client(url=newest_server.url, api_key=None) as other:
        thread = other.threads.create()["thread_id"]
        other.runs.wait(thread, "rehearser", input=said("Go"), **given)
        desk = open_desk(f"{newest_server.spec}#rehearser")
        until(desk.pending)
        chat = Chat(desk, thread)
        chat.decide(respond("Yes"))
        assert chat.last == f"Saw [{seen}, 'Leeds']"
        assert other.runs.list(thread)[0]["kwargs"]["context"]["dry_run"] is True


def test_a_remote_graphs_own_settings_reach_the_newest_server(open_desk, newest_server):
    settings = {"configurable": {"dry_run": True, "office": "Leeds"}}
    graph = RemoteGraph("rehearser", url=newest_server.url, api_key="unused", config=settings)
    chat = Chat(open_desk(graph))
    chat.send()
    chat.decide(respond("Yes"))
    assert chat.last == "Saw [True, 'Leeds']"


@pytest.mark.parametrize("key", ["an-owner", "no-assistants"])
def test_a_graph_that_access_rules_hide_runs_by_its_name(chat, newest_server, monkeypatch, key):
    headers = {newest_server.url: {"authorization": key}}
    monkeypatch.setenv("HITL_REMOTE_HEADERS", json.dumps(headers))
    chat, order = chat(f"{newest_server.spec}#refunds"), unique()
    assert (chat.send(order), chat.decide(approve())) == ("waiting", "idle")
    assert (newest_server.amounts(order), chat.outcomes) == ([80.0], ["succeeded"])


def test_a_result_counts_before_its_step_has_ended_and_a_huge_one_is_shortened(talk, agent_server):
    chat, huge, slow = talk(), unique("huge"), unique("slow")
    chat.send(f"{huge}+{slow}")
    chat.desk.decide(chat.review.id, [approve(), approve()], by="ben")
    until(lambda: chat.outcomes == ["succeeded", "started"])
    chat.desk.stop(chat.thread, by="ana")
    assert (chat.wait(), chat.outcomes) == ("idle", ["succeeded", "unknown"])
    assert chat.audit[0].result.startswith("Shortened")


def test_an_unknown_graph_is_an_error_that_lists_the_graphs(open_desk, agent_server):
    with pytest.raises(DeskError, match="asker, greeter, nested"):
        open_desk(f"{agent_server.spec}#refund")


def test_try_again_goes_on_after_a_failure_on_the_server(talk, agent_server):
    chat, signal = talk("printer"), unique()
    assert chat.send(signal) == "failed"
    assert chat.last == (
        "The assistant failed on its server. "
        "Check before you try again: it may repeat an action that needed no approval."
    )
    assert "jammed" in chat.transcript[-1].details["detail"]
    agent_server.signal(signal)
    assert chat.retry() == "idle"
    assert chat.last == "Printed"


def test_try_again_repeats_a_call_that_raised_only_if_a_person_says_so(talk, agent_server):
    chat, order, later = talk(), unique("broken"), unique()
    chat.send(order)
    assert chat.decide(approve()) == "failed"
    assert chat.retry() == "waiting"
    assert (chat.review.actions[0].kind, agent_server.amounts(order)) == ("uncertain", [80.0])
    assert chat.decide(approve()) == "failed"
    chat.retry()
    assert chat.decide(reject()) == "idle"
    assert agent_server.amounts(order) == [80.0, 80.0]
    assert chat.send(later) == "waiting"
    assert chat.outcomes == ["unknown", "unknown", "not_run"]


def test_a_message_after_a_stopped_review_does_not_run_its_call(talk, agent_server):
    chat, first, second = talk(), unique(), unique()
    chat.send(first)
    chat.desk.stop(chat.thread, by="ana")
    chat.send(second)
    assert chat.decide(approve()) == "idle"
    assert (agent_server.amounts(first), agent_server.amounts(second)) == ([], [80.0])


def test_a_resume_whose_answer_is_lost_is_found_and_not_sent_again(talk, proxy, agent_server):
    chat, first, second = talk(), unique(), unique()
    chat.send(f"{first} {second}")
    proxy.cut_once(0)
    assert chat.decide(approve()) == "waiting"
    assert (len(proxy.resumes), chat.outcomes) == (1, ["succeeded"])
    assert (agent_server.amounts(first), agent_server.amounts(second)) == ([80.0], [])


@pytest.mark.parametrize("point", ["request", 0])
def test_a_server_that_goes_down_at_the_resume_gets_it_once(talk, proxy, agent_server, point):
    chat, order = talk(), unique()
    chat.send(order)
    proxy.cut_once(point, then=lambda: setattr(proxy, "is_down", True))
    assert chat.decide(approve()) == "failed"
    assert "may have arrived" in chat.last
    assert chat.outcomes == ["unknown"]
    proxy.is_down = False
    assert chat.retry() == "idle"
    assert (len(proxy.resumes), agent_server.amounts(order)) == (1, [80.0])
    assert chat.outcomes == ["succeeded"]


def test_a_person_is_asked_if_the_server_has_lost_the_runs_that_could_tell(talk, proxy, other):
    chat = talk()
    chat.send(unique())
    proxy.cut_once("request")
    assert chat.decide(approve()) == "failed"
    other.threads.delete(chat.thread)
    assert chat.retry() == "waiting"
    assert chat.review.actions[0].allowed == ["respond", "reject"]
    assert chat.decide(reject()) == "idle"
    assert (proxy.resumes, chat.outcomes) == ([], ["unknown", "not_run"])


def test_a_desk_that_closes_in_a_call_learns_its_result_later(open_desk, proxy, agent_server):
    spec, order = f"{proxy.spec}#refunds", unique("slow")
    chat = Chat(open_desk(spec))
    chat.send(order)
    chat.desk.decide(chat.review.id, [approve()], by="ben")
    until(lambda: agent_server.amounts(order))
    chat.desk.close()
    chat = Chat(open_desk(spec), chat.thread)
    agent_server.signal(order)
    assert chat.wait() == "idle"
    assert (len(proxy.resumes), chat.outcomes) == (1, ["succeeded"])


def test_a_server_that_is_down_when_the_desk_opens_keeps_its_reviews(database, proxy):
    with Desk.open([proxy.spec], database) as desk:
        assert {"refunds", "talker", "writer"} <= set(desk.view.agents)
        chat = Chat(desk, agent="refunds")
        chat.send(unique())
    proxy.is_down = True
    with Desk.open([proxy.spec, "office"], database) as desk:
        assert set(desk.view.agents) == {"refunds", "office"}
        chat = Chat(desk, chat.thread)
        assert chat.decide(approve()) == "failed"
        assert chat.last.endswith("The decision has not arrived there. Try again sends it.")
        assert chat.outcomes == ["not_run"]
        proxy.is_down = False
        assert (chat.retry(), chat.outcomes) == ("idle", ["succeeded"])


def test_a_decision_on_what_was_answered_elsewhere_is_not_sent(talk, proxy, other, agent_server):
    chat, first, second = talk(), unique(), unique()
    chat.send(f"{first} {second}")
    other.runs.wait(chat.thread, "refunds", command={"resume": {"decisions": [approve()]}})
    assert chat.decide(approve()) == "waiting"
    assert chat.review.actions[0].args["order"] == second
    assert (proxy.resumes, agent_server.amounts(second), chat.outcomes) == ([], [], ["not_run"])


@pytest.mark.parametrize(
    ("word", "outcome", "sentence"),
    [("order", "unknown", "at the same moment"), ("slow", "not_run", "withdrawn")],
)
def test_another_program_answers_while_the_resume_is_on_its_way(
    talk, proxy, other, agent_server, word, outcome, sentence
):
    """The other program's run has ended when the resume arrives, or it is still in its tool."""
    chat, first, second = talk(), unique(word), unique()
    chat.send(f"{first} {second}")
    answer = {"resume": {"decisions": [edit("refund", order=first, amount=1.0)]}}

    def answer_first(point):
        if point == "request":
            start = other.runs.create if word == "slow" else other.runs.wait
            start(chat.thread, "refunds", command=answer)
        else:
            agent_server.signal(first)

    proxy.on_resume = answer_first
    assert chat.decide(approve()) == "waiting"
    assert chat.review.actions[0].args["order"] == second
    assert (agent_server.amounts(first), agent_server.amounts(second)) == ([1.0], [])
    assert chat.outcomes == [outcome]
    assert any(sentence in entry.text for entry in chat.transcript)


def test_another_programs_pause_in_a_thread_of_the_desk_appears_too(talk, other, monkeypatch):
    monkeypatch.setattr(watching, "SECONDS", 0.2)
    chat = talk("asker")
    assert chat.send("[]") == "idle"
    other.runs.wait(chat.thread, "asker", input=said('["Which day?"]'))
    [review] = until(lambda: chat.desk.pending(chat.thread))
    assert review.actions[0].description == "Which day?"


def test_another_programs_pause_appears_once_and_is_withdrawn_when_answered_there(
    database, other, agent_server, monkeypatch
):
    monkeypatch.setattr(watching, "SECONDS", 0.2)
    first, second, third = unique(), unique(), unique()
    thread = other.threads.create()["thread_id"]
    other.runs.wait(thread, "refunds", input=said(f"{first} {second} {third}"), context={"a": 1})

    def waiting_for(order):
        return until(lambda: [r for r in desk.pending() if r.actions[0].args["order"] == order])

    with ExitStack() as stack:
        for _ in range(2):
            desk = stack.enter_context(Desk.open([f"{agent_server.spec}#refunds"], database))
        [review] = waiting_for(first)
        other.runs.wait(thread, "refunds", command={"resume": {"decisions": [reject("No")]}})
        waiting_for(second)
        with pytest.raises(AlreadyDecided, match="Another program"):
            desk.decide(review.id, [approve()], by="ben")
        chat = Chat(desk, thread)
        assert chat.decide(approve()) == "waiting"
        desk.stop(thread, by="ben")

        # By the time that a later pause is found, the stopped one would have come back.
        later = other.threads.create()["thread_id"]
        other.runs.wait(later, "refunds", input=said("later"), context={"a": 1})
        waiting_for("later")
        assert [review.thread_id for review in desk.pending()] == [later]
        assert Chat(desk, later).decide(reject()) == "idle"
        assert other.runs.list(later)[0]["kwargs"]["context"]["a"] == 1

        requests = [(entry.by, entry.text) for entry in chat.transcript if entry.role == "user"]
        assert requests == [("Another program", f"{first} {second} {third}")]
        assert sum("withdrawn" in entry.text for entry in chat.transcript) == 1
        assert [agent_server.amounts(o) for o in (first, second, third)] == [[], [80.0], []]


@pytest.mark.parametrize("from_elsewhere", [False, True])
def test_a_failed_pause_is_tried_unasked_only_if_no_person_here_wrote_in_the_thread(
    open_desk, monkeypatch, from_elsewhere
):
    desk, name = open_desk(agent()), "Another program"
    monkeypatch.setattr(watching, "now", lambda: datetime.now(UTC) + timedelta(hours=1))
    with desk._database.write() as tx:
        thread_id = threads.add(tx, "not served", name)
        run = runs.enqueue(tx, threads.get(tx, thread_id), message=None if from_elsewhere else "Hi")
        threads.touch(tx, thread_id, status="failed")
        runs.change(tx, run.id, state="done")
        standing = Standing("pause", run.id, datetime.now(UTC))
        watching._queue_catch_up(tx, "not served", thread_id, threads.get(tx, thread_id), standing)
        assert runs.get(tx, run.id).state == ("queued" if from_elsewhere else "done")
