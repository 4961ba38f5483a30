"""Auto-accepted plans, progress, and attachments."""

import base64

import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph

import hitl
from hitl.domain import events, limits
from hitl.forms.diff import plan_of
from hitl.reviews import opening
from tests.kit import REFUND, Chat, agent, approve, calls, one_node
from tests.provider import provider


def job():
    def work(state):
        for state_of_step in ("running", "done"):
            get_stream_writer()({"step": {"id": 1, "title": "Look", "state": state_of_step}})
        get_stream_writer()({"step": {"id": 2, "title": "Write", "state": "waiting"}})

    steps = [
        ("plan", lambda state: hitl.gate("plan", "plan", {"steps": ["Look", "Write"]}) and None),
        ("work", work),
        ("deliver", lambda state: hitl.gate("delivery", "post", {"report": "Done"}) and None),
    ]
    return StateGraph(MessagesState).add_sequence(steps).add_edge(START, "plan")


def test_auto_accept_is_for_one_threads_plans_and_names_who_switched_it_on(chat):
    c = chat(job())
    c.desk.auto_accept(c.thread, True, by="cy")
    assert c.send() == "waiting"
    assert c.review.actions[0].kind == "delivery"
    assert [(r.by, r.kind) for r in c.audit] == [("Auto-accept plans (switched on by cy)", "plan")]
    assert c.last == "1 of 2 steps done"
    other = Chat(c.desk)
    assert other.send() == "waiting"
    assert other.review.actions[0].kind == "plan"
    c.decide(approve())
    c.desk.auto_accept(c.thread, False, by="cy")
    assert c.send() == "waiting"
    assert c.review.actions[0].kind == "plan"


def test_auto_accept_never_skips_a_tools_review(chat, ledger):
    c = chat(agent(calls(REFUND)))
    c.desk.auto_accept(c.thread, True, by="cy")
    assert c.send() == "waiting"
    assert ledger.calls == []


def test_an_agent_that_plans_for_ever_comes_to_a_person(chat, monkeypatch):
    monkeypatch.setattr(opening, "MOST_IN_A_ROW", 3)

    def again(state):
        while True:
            hitl.gate("plan", "plan", {"steps": []})

    c = chat(one_node(again))
    c.desk.auto_accept(c.thread, True, by="cy")
    assert c.send() == "waiting"
    assert len(c.audit) == 3


def test_a_new_version_of_a_plan_is_marked_step_by_step():
    def version(*steps):
        return {"goal": "G", "steps": [{"title": s[0], "description": s[1:]} for s in steps]}

    plan = plan_of(version("b1", "a1", "c2", "e1"), version("a1", "b1", "c1", "d1"))
    assert [step.mark for step in plan.steps] == ["Moved", "Moved", "Changed", "New"]
    assert (plan.removed, plan.about[0].mark) == (["d"], "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_attachments_reach_any_agent_as_standard_blocks(chat, encoding):
    got = []
    c = chat(one_node(lambda state: got.extend(state["messages"][-1].content_blocks)))
    files = {
        "价格.csv": "产品,价格\r\n台灯,80\r\n".encode(encoding),
        "big.pdf": bytes(limits.ATTACHED_BYTES + 1),
        "small.pdf": b"%PDF",
    }
    c.desk.send(c.thread, "Read these", by="ana", attachments=files)
    assert c.wait() == "idle"
    words, table, pdf = got
    assert (words["text"], table["type"]) == ("Read these", "text")
    assert table["text"] == "\n\nAttached file 价格.csv:\n产品,价格\n台灯,80\n"
    assert (pdf["mime_type"], base64.b64decode(pdf["base64"])) == ("application/pdf", b"%PDF")
    [reason] = c.transcript[0].details["left_out"]
    assert str(events.from_json(reason)).startswith("big.pdf is left out")


def test_a_real_client_can_send_an_attached_text_and_pdf(chat):
    seen = []
    with provider(["Read."], seen) as url:
        c = chat(create_agent(ChatOpenAI(model="local", base_url=url, api_key="none")))
        c.desk.send(c.thread, "Read", by="ana", attachments={"a.txt": b"Hello", "b.pdf": b"%PDF"})
        assert c.wait() == "idle"
        assert c.last == "Read."
    parts = seen[0][2]["messages"][0]["content"]
    assert [part["type"] for part in parts] == ["text", "text", "file"]
    assert "Hello" in parts[1]["text"]


@pytest.mark.parametrize(("fails", "state"), [(False, "done"), (True, "stopped")])
def test_one_list_of_steps_follows_a_review_and_a_failure(chat, fails, state):
    def work(_):
        get_stream_writer()({"step": {"id": 1, "title": "Look", "state": "running"}})
        hitl.gate("plan", "plan", {"steps": ["Look"]})

    def finish(_):
        if fails:
            raise OSError("The disk is full.")
        get_stream_writer()({"step": {"id": 1, "title": "Look", "state": "done"}})

    def states():
        return [e.details["steps"]["1"]["state"] for e in c.transcript if "steps" in e.details]

    c = chat(StateGraph(MessagesState).add_sequence([work, finish]).add_edge(START, "work"))
    c.send()
    assert states() == ["waiting"]
    c.decide(approve())
    assert states() == [state]
