import json

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

from hitl import NotFound
from hitl.db.audit.verify import verify
from hitl.desk.timeline import first_difference
from hitl.lab import export
from tests.connectors.langgraph.test_breakpoints import held_before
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
    refund,
    reject,
    respond,
)
from tests.reviews.test_formats import deep_agent

NOTE = ("note", {"text": "x"})


def branch(c, position=0):
    again = c.desk.lab("ana").branch(c.audit[position].review_id)
    return Chat(c.desk, again.thread_id)


@pytest.fixture
def original(chat, mode):
    c = chat(agent(calls(REFUND), calls(NOTE), mode=mode))
    c.send()
    c.decide(approve())
    return c


def test_a_branch_runs_no_tool_and_leaves_the_original_and_the_trail_alone(original, ledger):
    c, before = original, (original.transcript, original.desk.audit(), ledger.calls)
    rejected, approved, waiting = branch(c), branch(c), branch(c)
    assert rejected.decide(reject("No")) == "idle"
    assert approved.decide(approve()) == "idle"
    assert "with reason: No | Noted: x" in rejected.last
    assert approved.last == c.last == "Results | Refunded 80.0 on 1042 | Noted: x"
    assert (c.transcript, c.desk.audit(), ledger.calls) == before
    assert waiting.wait() == "waiting"
    assert c.desk.pending() == []
    assert c.desk.view.inbox.count() == 0
    with c.desk._database.read() as tx:
        assert (verify(tx).fault, verify(tx).entries) == (None, 3)

    lab = c.desk.lab("ana")
    first, second, third = (lab.timeline(one.thread) for one in (c, rejected, approved))
    kinds = " ".join(event.kind for event in first.events)
    assert kinds == "message model decision call model call model"
    assert (first_difference(first, second), first_difference(first, third)) == (2, None)


@pytest.mark.parametrize("typed", [{"result": "Made up"}, {"result": "Made up", "failed": True}])
def test_for_a_new_call_the_tester_types_a_result_or_an_error(original, ledger, typed):
    ran, b = ledger.calls, branch(original)
    assert b.decide(edit("refund", order=1042, amount=5.0)) == "waiting"
    [asked] = b.review.actions
    assert (asked.kind, asked.args) == ("question", {"order": 1042, "amount": 5.0})
    assert b.decide(respond(typed)) == "idle"
    assert ledger.calls == ran
    assert ("Made up" in b.last, "The call failed" in b.last) == (True, "failed" in typed)


def test_try_each_makes_a_branch_for_every_allowed_decision(original, ledger):
    c, ran = original, ledger.calls
    made = c.desk.lab("ana").try_each(c.audit[0].review_id, 0, {"respond": respond("Paid")})
    branches = [Chat(c.desk, thread) for thread in made]
    assert [b.wait() for b in branches] == ["idle", "waiting", "idle", "idle"]
    assert [r.decision for b in branches for r in b.audit] == ["approve", "reject", "respond"]
    assert ([t.id for _, t in c.desk.lab("ana").tree(c.thread)[1:]], ledger.calls) == (made, ran)


def test_a_branch_from_an_edited_message_has_only_what_came_before(chat):
    c = chat(agent(lambda messages: " ".join(m.text for m in messages if m.type == "human")))
    for message in ("one", "two", "three"):
        c.send(message)
    for position, told in [(0, "new"), (2, "one new")]:
        b = Chat(c.desk, c.desk.lab("ana").reword(c.thread, c.transcript[position].id, "new"))
        assert b.wait() == "idle"
        assert b.last == told
        assert len(b.transcript) == position + 2


def test_a_subagents_review_in_a_later_turn_can_be_branched(chat, ledger):
    c = chat(deep_agent())
    for _ in range(2):
        c.send()
        c.decide(approve(), approve())
    ran, b = ledger.calls, branch(c, 2)
    assert b.decide(reject("No"), approve()) == "idle"
    assert ledger.calls == ran
    assert ("with reason: No" in b.last, "Noted: x" in b.last) == (True, True)
    graph = c.desk.view.agents["agent"].graph
    sizes = [
        len(graph.get_state({"configurable": {"thread_id": t.thread}}).values["messages"])
        for t in (b, c)
    ]
    assert sizes == [10, 10]


def test_a_nodes_second_question_is_branched_with_its_first_answer_kept(chat):
    c = chat(one_node(lambda s: {"messages": [AIMessage(interrupt("A?") + interrupt("B?"))]}))
    c.send()
    c.decide(respond("a"))
    c.decide(respond("b"))
    second, first = branch(c, 1), branch(c, 0)
    assert second.decide(respond("x")) == "idle"
    assert second.last == "ax"
    assert first.decide(respond("y")) == "waiting"
    assert first.decide(respond("z")) == "idle"
    assert first.last == "yz"


def test_a_breakpoint_can_be_branched(chat, ledger):
    c = chat(held_before(ToolNode([refund])))
    c.send()
    c.decide(approve(), approve(), reject())
    ran, b = ledger.calls, branch(c)
    assert b.decide(approve(), reject(), approve()) == "waiting"
    assert b.decide(respond({"result": "Made up"})) == "idle"
    assert ledger.calls == ran
    assert (b.last.startswith("Results | Refunded 1.0 on 1"), b.last[-7:]) == (True, "Made up")


def test_a_tool_that_asked_from_inside_can_be_rejected_in_a_branch(chat):
    c = chat(create_agent(Script(turns=[calls(("book", {}))]), [asking_book]))
    c.send()
    c.decide(approve())
    b = branch(c)
    assert b.decide(reject()) == "idle"
    assert "rejected" in b.last


def test_a_new_conversation_can_be_a_rehearsal_that_only_its_owner_sees(open_desk, ledger):
    desk = open_desk(agent(calls(NOTE), calls(NOTE), calls(REFUND)))
    desk.admin(None).add("ana", None, ["requester"])
    desk.admin(None).add("ben", None, ["reviewer"])
    c = Chat(desk, desk.start("agent", by="ana", rehearsal=True))
    c.send()
    with pytest.raises(NotFound):
        c.decide(respond({"result": "Ben's"}))
    for decision in (respond({"result": "Noted"}), reject()):
        desk.decide(c.review.id, [decision], by="ana")
        c.wait()
    assert (c.last.startswith("Results | Noted | Noted"), ledger.calls) == (True, [])


def test_the_timeline_flags_repeats_and_undone_edits_and_keeps_marks_and_tokens(chat):
    usage = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
    counted = calls(REFUND).model_copy(update={"usage_metadata": usage})
    c = chat(agent(counted, calls(REFUND), calls(REFUND)))
    c.send("``` <img src=x>")
    c.decide(reject())
    c.decide(edit("refund", order=1042, amount=5.0))
    lab = c.desk.lab("ana")
    timeline = lab.timeline(c.thread)
    turns = [event for event in timeline.events if event.turn]
    assert [t.flags for t in turns] == [[], ["repeats a rejected call"], ["undoes an edit"]]
    assert (turns[0].tokens, timeline.node) == ((7, 3), "HumanInTheLoopMiddleware.after_model")
    lab.mark(c.thread, turns[1].turn.key, False, "Stubborn")
    events = json.loads(export.as_json(lab.timeline(c.thread)))["events"]
    assert [e["mark"] for e in events if e["mark"]] == [
        {"good": False, "note": "Stubborn", "by": "ana"}
    ]
    assert "````\n``` <img src=x>\n````" in export.as_markdown(timeline)
