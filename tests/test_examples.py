import runpy

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from hitl import Desk
from tests.kit import Chat, approve, edit, respond
from tests.provider import provider
from tests.server import ROOT


def test_the_support_agent_is_served_unchanged(monkeypatch):
    with provider([("give_credit", {"customer": "Kim", "amount": 20}), "Done."]) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("SUPPORT_MODEL", "openai:local")
        with Desk.open([f"{ROOT}/examples/support_agent.py:agent"]) as desk:
            c = Chat(desk, agent="support_agent")
            assert c.send("Give Kim 20") == "waiting"
            assert c.decide(edit("give_credit", customer="Kim", amount=15)) == "idle"
            assert c.audit[0].result == "Kim now has 15.00 more credit."


@pytest.mark.parametrize(("status", "sentence"), [(401, "its key"), (429, "too many requests")])
def test_a_real_clients_error_is_a_plain_sentence(monkeypatch, status, sentence):
    with provider([status, "Hello."]) as url:
        monkeypatch.setenv("HITL_MODEL", "openai:local")
        monkeypatch.setenv("HITL_MODEL_BASE_URL", url)
        with Desk.open() as desk:
            c = Chat(desk, agent="office")
            assert c.send("Hi") == "failed"
            assert sentence in c.last
            assert c.retry() == "idle"
            assert c.last == "Hello."


def test_the_example_in_the_python_page_runs():
    page = (ROOT / "docs/developers/python.md").read_text(encoding="utf-8")
    names = {}
    for _ in range(2):  # a reader may well run it again
        exec(page.split("```python\n")[1].split("```")[0], names)
    assert names["review"].actions[0].name == "draft_notice"


def test_the_two_gates_run_on_the_desk():
    with Desk.open([f"{ROOT}/examples/two_gates.py:agent"]) as desk:
        c = Chat(desk, agent="two_gates")
        c.send("Prices")
        c.decide(respond("Ask Kim"))
        [plan] = c.review.actions
        assert (plan.kind, plan.args["steps"][-1]) == ("plan", "Ask Kim")
        assert plan.previous_args == {"steps": ["Look into: Prices", "Sum it up"]}
        c.decide(edit("plan", steps=["Only this"]))
        [delivery] = c.review.actions
        assert (delivery.kind, delivery.args) == ("delivery", {"report": "- Done: Only this"})
        assert c.decide(edit("post_report", report="Mine")) == "idle"
        assert c.last == "Mine"


def test_the_two_gates_run_without_the_desk():
    graph = runpy.run_path(f"{ROOT}/examples/two_gates.py")["agent"].compile(InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    [pause] = graph.invoke({"messages": [("user", "Prices")]}, config)["__interrupt__"]
    assert pause.value["review_configs"][0]["action_name"] == "plan"
    for _ in range(2):
        state = graph.invoke(Command(resume={"decisions": [approve()]}), config)
    assert state["messages"][-1].text.startswith("- Done: Look into: Prices")
