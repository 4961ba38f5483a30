"""`review=` makes a tool pause although its agent asks for no review."""

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.tools import tool
from langgraph.prebuilt import ToolNode

import hitl
from hitl import Desk
from hitl.cli import main
from tests.connectors.langgraph.test_breakpoints import THREE, by_hand, held_before
from tests.kit import (
    REFUND,
    Chat,
    Ledger,
    Script,
    agent,
    approve,
    calls,
    edit,
    note,
    one_node,
    refund,
    reject,
    respond,
)

NOTE = ("note", {"text": "x"})


@pytest.fixture
def reviewing(database):
    opened = []

    def start(graph, *tools, thread=None):
        for desk in opened:
            desk.close()
        opened[:] = [Desk.open({"agent": graph}, database, review=list(tools))]
        return Chat(opened[0], thread)

    yield start
    for desk in opened:
        desk.close()


def deep():
    money = {"name": "money", "description": "d", "system_prompt": "p", "tools": [refund]}
    task = calls(("task", {"subagent_type": "money", "description": "Go"}))
    subagents = [{**money, "model": Script(turns=[THREE])}]
    return create_deep_agent(model=Script(turns=[task]), subagents=subagents)


def hand_built(tools):
    return held_before(tools).builder.compile()


SHAPES = [
    lambda: create_agent(Script(turns=[THREE]), [refund]),
    lambda: hand_built(ToolNode([refund])),
    deep,
]


@pytest.mark.parametrize("graph", SHAPES)
def test_each_call_gets_a_card_with_all_four_decisions(reviewing, ledger, graph):
    c = reviewing(graph(), "refund")
    assert (c.send(), ledger.calls) == ("waiting", [])
    actions = c.review.actions
    assert [action.args["order"] for action in actions] == [1, 2, 3]
    assert actions[0].allowed == ["approve", "edit", "reject", "respond"]
    assert (actions[0].description, actions[0].schema["required"][0]) == (
        "Refunds an order.",
        "order",
    )
    c = reviewing(graph(), "refund", thread=c.thread)
    assert c.decide(edit("refund", order=1, amount=9.0), respond("Paid"), approve()) == "idle"
    assert [(args["order"], args["amount"]) for _, args in ledger.calls] == [(1, 9.0), (3, 1.0)]
    assert c.outcomes == ["succeeded", "not_run", "succeeded"]
    assert not [entry for entry in c.transcript if entry.role == "error"]


def test_a_node_that_makes_the_calls_itself_is_asked_about_each(reviewing, ledger):
    c = reviewing(hand_built(by_hand), "refund")
    c.send()
    for decision in (approve(), reject("No"), approve()):
        status = c.decide(decision)
    assert (status, [args["order"] for _, args in ledger.calls]) == ("idle", [1, 3])
    assert "with reason: No" in c.last


def test_one_approval_does_not_cover_an_identical_call(reviewing, ledger):
    c = reviewing(one_node(lambda s: [note.invoke(NOTE[1]) for _ in range(2)] and {}), "*")
    c.send()
    assert c.decide(approve()) == "waiting"
    assert c.decide(reject()) == "idle"
    assert ledger.calls == [NOTE]


def test_a_rejection_holds_after_the_flag_is_dropped(reviewing, ledger):
    graph = create_agent(Script(turns=[calls(REFUND, NOTE)]), [refund, note])
    c = reviewing(graph, "refund")
    c.send()
    assert reviewing(graph, thread=c.thread).decide(reject()) == "idle"
    assert ledger.calls == [NOTE]


def test_a_call_that_the_agent_reviews_is_asked_about_once(reviewing, ledger, mode):
    c = reviewing(agent(calls(REFUND), mode=mode), "*")
    c.send()
    assert c.decide(approve()) == "idle"
    assert ledger.calls == [REFUND]


def test_so_is_a_call_of_a_tool_that_asks_from_inside(reviewing, ledger):
    @tool
    def book(room: str) -> str:
        """Asks, and then books."""
        if hitl.gate("tool", "book", {"room": room})["type"] == "approve":
            Ledger().add("book", room=room)
        return "Done"

    c = reviewing(create_agent(Script(turns=[calls(("book", {"room": "A"}))]), [book]), "book")
    c.send()
    assert c.decide(edit("book", room="B")) == "idle"
    assert ledger.calls == [("book", {"room": "B"})]


def test_a_branch_decides_an_added_review_again(reviewing, ledger):
    c = reviewing(create_agent(Script(turns=[calls(REFUND)]), [refund]), "refund")
    c.send()
    review = c.review
    c.decide(approve())
    branch = Chat(c.desk, c.desk.lab("ana").branch(review.id).thread_id)
    assert branch.decide(reject("No")) == "idle"
    assert ledger.calls == [REFUND]


def test_an_unknown_name_is_an_error_that_lists_the_tools(reviewing):
    with pytest.raises(hitl.DeskError, match=r"“refnd”.*note, refund"):
        reviewing(agent(tools=[refund, note]), "refnd")


def test_check_shows_an_added_review(capsys, tmp_path):
    (tmp_path / "plain.py").write_text("from tests import kit\nagent = kit.agent(review={})")
    main(["check", "plain.py:agent", "--review", "note"])
    lines = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert ["note", "always"] in lines
    assert ["refund", "no"] in lines
