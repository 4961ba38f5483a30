from contextlib import closing
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.tools import tool
from langchain_core.messages import AIMessage
from langgraph.types import interrupt
from pydantic import SecretStr

import hitl
from hitl.connectors import catalog
from hitl.lab import reading
from hitl.lab.replaying import ScenarioPlayer
from hitl.lab.saving import as_yaml
from tests.connectors.langgraph.test_changed_agents import asking_book
from tests.kit import (
    REFUND,
    Chat,
    Script,
    agent,
    approve,
    calls,
    edit,
    one_node,
    reject,
    respond,
)
from tests.reviews.test_formats import deep_agent

NOTE = ("note", {"text": "x"})
REFUNDED = """\
hitl_scenario: Go
agent: agent
steps:
  - user: Go
  - call: note
    args:
      text: x
    result: 'Noted: x'
  - call: refund
    args:
      order: 1042
      amount: 80.0
    decision: edit
    changes:
      amount: 5.0
    result: Refunded 5.0 on 1042
"""
FREE = REFUNDED.replace("steps:", "lookups: free\nsteps:")


def saved(c):
    return as_yaml(c.desk.lab("ana").recording(c.thread))


@pytest.fixture
def replay(monkeypatch, ledger):
    """Plays a scenario's text against a graph, and holds that no tool's body ran."""

    def play(text, graph):
        Path("s.yaml").write_text(text, encoding="utf-8")
        monkeypatch.setattr(catalog, "sources", lambda specs, settings: {"agent": graph})
        before = ledger.calls
        with closing(ScenarioPlayer()) as stage:
            departure = stage.play(reading.read(Path("s.yaml"))).departure
        assert ledger.calls == before
        return departure and str(departure)

    return play


def test_a_replay_has_no_mail_server(monkeypatch):
    monkeypatch.setenv("HITL_SMTP_HOST", "127.0.0.1")
    with closing(ScenarioPlayer()) as player:
        assert player._settings.smtp is None


def test_a_saved_conversation_reads_plainly_and_passes(chat, replay):
    graph = agent(calls(NOTE), calls(REFUND))
    c = chat(graph)
    c.send()
    c.decide(edit("refund", order=1042, amount=5.0))
    assert saved(c).startswith(FREE + "  - reply_like: ")
    assert replay(REFUNDED + "  - reply_contains: Refunded 5.0\n", graph) is None


def test_other_arguments_show_as_a_diff(replay):
    changed = agent(calls(NOTE), calls(("refund", {"order": 1042, "amount": 800.0})))
    assert replay(REFUNDED, changed).splitlines() == [
        "line 9: call “refund” has other arguments.",
        "--- expected",
        "+++ actual",
        "  call: refund",
        "  args:",
        "    order: 1042",
        "-   amount: 80.0",
        "+   amount: 800.0",
    ]


@pytest.mark.parametrize(
    ("turns", "review", "told"),
    [
        ([calls(REFUND)], None, "line 5: expected call “note”, but got call “refund”."),
        ([calls(NOTE), "No"], None, "line 9: call “refund” did not come."),
        (
            [calls(NOTE), calls(REFUND), calls(NOTE)],
            None,
            "line 9: after this step, call “note” is",
        ),
        ([calls(NOTE), calls(REFUND)], {}, "line 9: call “refund” is no longer reviewed."),
        ([calls(NOTE)], {"note": True}, "line 5: call “note” is newly reviewed."),
        ([calls(NOTE), lambda messages: 1 / 0], None, "line 5: after this step, the run failed."),
        ([calls(NOTE), calls(REFUND), "Done"], None, "line 17: the reply lacks “Refunded”."),
        (
            [calls(NOTE), calls(REFUND)],
            {"refund": {"allowed_decisions": ["approve"]}},
            "line 9: call “refund” allows approve; not edit.",
        ),
    ],
)
def test_each_kind_of_departure_is_named_with_its_line(replay, turns, review, told):
    text = REFUNDED + "  - reply_contains: Refunded\n"
    assert told in replay(text, agent(*turns, review=review))


@pytest.mark.parametrize(
    ("args", "passes"),
    [
        ("args: any", True),
        ("args_include: {amount: 80}", True),
        ("args: {order: 1042}", False),
        ("args_include: {order: '1042'}", False),
    ],
)
def test_arguments_are_exact_partial_or_any(replay, args, passes):
    text = REFUNDED.replace("args:\n      order: 1042\n      amount: 80.0", args)
    assert (replay(text, agent(calls(NOTE), calls(REFUND))) is None) == passes


def test_parallel_calls_may_come_in_any_order(chat, replay, mode):
    made = [NOTE, REFUND, ("refund", {"order": 7, "amount": 1.0}), ("charge", {"cents": 5})]
    c = chat(agent(calls(*made), calls(("nothing", {})), mode=mode))
    c.send()
    by_order = {1042: reject("Too much"), 7: respond("Paid"), None: approve()}
    if c.decide(*(by_order[a.args.get("order")] for a in c.review.actions)) == "failed":
        c.retry()
    text = saved(c) + "  - reply_contains: [Too much, Paid, The bank did not confirm]\n"
    assert ("together:" in text, "error: " in text, "call: nothing" in text) == (True, True, False)
    assert replay(text, agent(calls(*reversed(made)), mode=mode)) is None


def test_subagents_calls_are_replayed_but_not_the_handing_on(chat, replay):
    c = chat(deep_agent())
    c.send()
    c.decide(approve(), reject())
    assert ("call: task" in saved(c), saved(c).count("- call:")) == (False, 2)
    assert replay(saved(c), deep_agent()) is None


def test_questions_plans_and_deliveries_are_decided_as_they_were(chat, replay):
    def node(state):
        answer = interrupt("Which code?")
        plan = hitl.gate("plan", "plan", {"steps": ["a"], "old": 1})["edited_action"]["args"]
        delivery = hitl.gate("delivery", "report", {"text": "b"})
        return {"messages": [AIMessage(f"{answer!r} {plan} {delivery['message']}")]}

    c = chat(one_node(node))
    c.send()
    for decision in (respond("00420"), edit("plan", steps=["no"]), respond("Shorter")):
        c.decide(decision)
    assert c.last == "'00420' {'steps': ['no']} Shorter"
    assert replay(f'{saved(c)}  - reply_contains: "{c.last}"\n', one_node(node)) is None


def test_stopped_and_unfinished_turns_replay(chat, replay):
    graph = agent(calls(NOTE), calls(REFUND))
    c = chat(graph)
    c.send()
    c.desk.stop(c.thread, by="ana")
    c.send()
    assert ("decision: stop" in saved(c), saved(c).endswith("- stop: true\n")) == (True, True)
    assert replay(saved(c), graph) is None


def test_a_branch_is_saved_with_what_came_before_it(chat, replay):
    graph = agent(calls(NOTE), calls(REFUND))
    c = chat(graph)
    c.send()
    c.decide(reject())
    branch = Chat(c.desk, c.desk.lab("ana").branch(c.audit[0].review_id).thread_id)
    branch.decide(edit("refund", order=1042, amount=5.0))
    branch.decide(respond({"result": "Refunded 5.0 on 1042"}))
    assert saved(branch).startswith(FREE + "  - reply_like: ")


def test_a_review_from_inside_a_tool_is_left_out(chat, replay):
    graph = create_agent(Script(turns=[calls(("book", {}))]), [asking_book])
    c = chat(graph)
    c.send()
    c.decide(approve())
    assert ("decision" in saved(c), replay(saved(c), graph)) == (False, None)
    recording = c.desk.lab("ana").recording(c.thread)
    assert recording.gated == {"book"}  # so it is no look-up
    assert any(event.record and event.inside_tool for event in recording.events)


def test_a_secret_is_not_saved_or_shown_and_its_mask_matches_any(chat, replay):
    @tool
    def sign_in(user: str, password: SecretStr) -> str:
        """Signs in."""
        return "Welcome"

    def signing(user, password):
        return agent(calls(("sign_in", {"user": user, "password": password})), tools=[sign_in])

    c = chat(signing("kim", "hunter22"))
    c.send()
    c.decide(edit("sign_in", user="sam", password="hunter22"))
    assert ("hunter22" in saved(c), replay(saved(c), signing("kim", "other-one"))) == (False, None)
    told = replay(saved(c), signing("lee", "other-one"))
    assert ("+   user: lee" in told, "other-one" in told) == (True, False)
