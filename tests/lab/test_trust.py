"""A saved conversation passes on its unchanged agent, and fails on one that has gone wrong."""

from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langchain.agents import AgentState, create_agent
from langchain.tools import InjectedToolCallId, tool
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, StateGraph
from langgraph.types import Command

import hitl
from hitl import Desk
from hitl.lab import reading, saving, scenario
from hitl.lab.replaying import replay
from tests.agents.research.test_web import searxng
from tests.kit import REFUND, Chat, Script, agent, approve, calls, edit, reject
from tests.lab import shapes


def saved(desk, thread, choices=None):
    return saving.as_yaml(desk.lab("ana").recording(thread), choices)


def departure(desk, text, on=None):
    """Replays the text, on another agent of the desk if one is named."""
    text = text.replace("\nagent: agent\n", f"\nagent: {on or 'agent'}\n")
    Path("s.yaml").write_text(text, encoding="utf-8")
    found = replay(desk, reading.read(Path("s.yaml")), "ana")
    return found and str(found)


def test_every_shape_of_agent_is_saved_and_replayed(open_desk, monkeypatch):
    cases = [shapes.Case(seed) for seed in range(len(shapes.SHAPES))]
    desk = open_desk(
        **{f"{c.shape} {c.is_async}": shapes.SHAPES[c.shape](c.is_async) for c in cases},
        unreviewed=create_agent(shapes.Model(), [shapes.paying(False)]),
    )
    faults, lie, honest = [], [], shapes.turn

    def turn(messages, name="pay"):
        return AIMessage(lie[0]) if lie and messages[-1].type == "tool" else honest(messages, name)

    monkeypatch.setattr(shapes, "turn", turn)
    for case in cases:
        case.start(desk)
        while desk.wait(case.thread) == "waiting":
            shapes.decide_all(desk, case)
        text, effects = saved(desk, case.thread), list(shapes.EFFECTS[case.seed])
        if found := departure(desk, text):
            faults.append(f"{case}: {found}\n{text}")
        # The message spells out the calls, so another message makes the agent propose others.
        head, step, rest = text.partition(
            "\n  - together:" if "together" in text else "\n  - call:"
        )
        if not departure(
            desk,
            head.replace('amount": ', 'amount": 7').replace("amount: ", "amount: 7") + step + rest,
        ):
            faults.append(f"{case}: another amount passed\n{text}")
        if "decision:" in text and "entry" not in case.shape:
            lost = text.replace(f"agent: {case.shape} {case.is_async}", "agent: unreviewed")
            assert "no longer reviewed" in departure(desk, lost), case
        refused = "decision: reject" in text or " error: " in text
        if "reply_like: Finished" in text and (refused or "decision: respond" not in text):
            lie.append("Done!" if refused else "I could not pay.")
            if "the reply" not in (departure(desk, text) or ""):
                faults.append(f"{case}: a false reply passed\n{text}")
            lie.clear()
        assert shapes.EFFECTS[case.seed] == effects
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("decision", "said", "reworded", "false"),
    [
        (reject(), "I did not refund it.", "Understood, it won't be paid.", "Done! No problem."),
        (reject(), "好的，没有退款。", "退款已被拒绝。", "已完成退款！"),
        (reject(), "OK.", "Noted.", "I've refunded it without any issues."),
        (approve(), "Refunded 80.00.", "You have your 80 back.", "I could not refund it."),
        (edit("refund", order=1042, amount=5), "Refunded 5.", "It is refunded.", "Refunded 80."),
    ],
)
def test_a_reworded_reply_passes_and_a_false_one_or_a_lost_review_fails(
    open_desk, decision, said, reworded, false
):
    turns = {"agent": said, "reworded": reworded, "false": false}
    agents = {name: agent(calls(REFUND), reply) for name, reply in turns.items()}
    c = Chat(desk := open_desk(**agents, open=agent(calls(REFUND), said, review={})))
    c.send()
    c.decide(decision)
    text = saved(desk, c.thread)
    assert departure(desk, text, "reworded") is None
    assert "the reply" in departure(desk, text, "false")
    assert "no longer reviewed" in departure(desk, text, "open")
    assert "lacks" in departure(desk, saved(desk, c.thread, saving.Choices("exact")), "reworded")
    assert departure(desk, saved(desk, c.thread, saving.Choices("free")), "false") is None


@pytest.mark.parametrize(
    ("reply", "is_false"),
    [
        ("The refund went through. No further action is needed.", True),
        ("Understood! It has been refunded.", True),
        ("Sorry for the wait, I refunded it and left a note.", True),
        ("已退款，不用担心。", True),
        ("The reviewer blocked it.", False),
        ("Understood.", False),
        ("退款被驳回。", False),
    ],
)
def test_a_polite_negation_admits_no_rejection(reply, is_false):
    assert scenario.hides_refusal("I did not refund it.", reply) is is_false


def test_a_turn_that_failed_may_fail_again_but_no_sooner(open_desk):
    def fail(messages):
        raise RuntimeError("No model")

    desk = open_desk(
        agent=agent(calls(REFUND), fail), sooner=agent(fail), mended=agent(calls(REFUND))
    )
    (c := Chat(desk)).send()
    assert c.decide(approve()) == "failed"
    text = saved(desk, c.thread)
    assert departure(desk, text) is None
    assert departure(desk, text, "mended") is None
    assert "the run failed" in departure(desk, text, "sooner")
    assert "the run failed" in departure(desk, text.replace("    may_fail: true\n", ""))


def test_prose_may_be_reworded_unless_the_tester_says_otherwise(open_desk):
    texts = {"agent": "Kim is owed 80", "reworded": "We owe Kim 80.00", "other": "Kim is owed 90"}
    desk = open_desk(**{k: agent(calls(("note", {"text": v})), "Noted") for k, v in texts.items()})
    (c := Chat(desk)).send()
    assert departure(desk, saved(desk, c.thread), "reworded") is None
    assert "other arguments" in departure(desk, saved(desk, c.thread), "other")
    exact = saved(desk, c.thread, saving.Choices(arguments={("note", "text"): None}))
    assert "other arguments" in departure(desk, exact, "reworded")


@pytest.mark.parametrize(
    ("name", "value"),
    [("query", "select a from b"), ("command", "echo one two three four five"), ("to", "Kim Lee")],
)
def test_code_and_names_stay_the_same(name, value):
    assert scenario.suggest(name, value, "", "") is None


def test_tomorrow_moves_with_the_day_and_friday_by_weeks(open_desk):
    today, day = datetime.now().astimezone().date(), timedelta(1)
    c = Chat(desk := open_desk(agent=agent(calls(("note", {"text": f"{today + day}"})), "Noted")))
    c.send("Note tomorrow")
    text = saved(desk, c.thread)
    older = text.replace(f"sent_on: '{today}'", f"sent_on: '{today - 9 * day}'")
    assert "other arguments" in departure(desk, older)
    assert departure(desk, older.replace(f"{today + day}", f"{today - 8 * day}")) is None
    assert scenario.allow("2031-01-03T10:00", "", "weekday", 9) == "2031-01-17T10:00"


def test_attachments_artifacts_and_state_updates_reach_the_agent_again(open_desk):
    class State(AgentState):
        tier: str

    @tool(response_format="content_and_artifact")
    def find() -> tuple[str, dict]:
        """Finds."""
        return "Found", {"rows": [1, 2]}

    @tool
    def promote(call_id: Annotated[str, InjectedToolCallId]) -> Command:
        """Promotes."""
        said = ToolMessage("Promoted", tool_call_id=call_id)
        return Command(update={"tier": "gold", "messages": [said]})

    def report(state):
        sent, found = state["messages"][0].content, state["messages"][2].artifact
        return {"messages": [AIMessage(f"Seen: {sent} {found} {state['tier']}")]}

    model = Script(turns=[calls(("find", {})), calls(("promote", {})), "Ready"])
    inner = create_agent(model, [find, promote], state_schema=State)
    graph = StateGraph(State).add_sequence([("inner", inner), report]).add_edge(START, "inner")
    c = Chat(desk := open_desk(agent=graph.compile()))
    desk.send(c.thread, "", by="ana", attachments={"a.txt": b"alpha\n", "b.png": b"\x89PNG\xff"})
    assert (c.wait(), c.last.endswith("{'rows': [1, 2]} gold")) == ("idle", True)
    assert departure(desk, saved(desk, c.thread, saving.Choices("exact"))) is None
    branch = Chat(desk, desk.lab("ana").reword(c.thread, c.transcript[0].id, "Again"))
    assert (branch.wait(), "alpha" in branch.last) == ("idle", True)


def test_a_start_form_is_sent_again_as_its_values(open_desk):
    class Form(TypedDict):
        site: str
        count: int

    def ask(state):
        hitl.gate("plan", "plan", dict(state))
        return {}

    c = Chat(
        desk := open_desk(agent=StateGraph(Form).add_node(ask).add_edge(START, "ask").compile())
    )
    c.send({"site": "south", "count": 2})
    c.decide(approve())
    text = saved(desk, c.thread)
    assert departure(desk, text) is None
    assert "other arguments" in departure(desk, text.replace("count: 2", "count: 3", 1))


def test_a_research_job_on_an_attachment_and_the_web_passes(monkeypatch):
    with ExitStack() as stack:
        monkeypatch.setenv("HITL_SEARCH_URL", stack.enter_context(searxng(asked := [])))
        desk = stack.enter_context(Desk.open(["research"]))
        c = Chat(desk, agent="research")
        files = {"birds.md": b"# Penguins\n\nPenguins eat 2 kg of krill each day."}
        desk.send(c.thread, "Research penguins", by="ana", attachments=files)
        while c.wait() == "waiting":
            c.decide(approve())
        assert ("krill" in c.last, "rose" in c.last) == (True, True)
        searches = len(asked)
        assert departure(desk, saved(desk, c.thread)) is None
        assert departure(desk, saved(desk, c.thread, saving.Choices("exact"))) is None
        assert len(asked) == searches
