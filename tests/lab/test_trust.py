"""A saved conversation passes on its unchanged agent, and fails on one that has gone wrong."""

from contextlib import ExitStack
from datetime import datetime, timedelta
from typing import Annotated, TypedDict

import pytest
from langchain.agents import AgentState, create_agent
from langchain.tools import InjectedToolCallId, tool
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, StateGraph
from langgraph.types import Command

import hitl
from hitl import Desk, models
from hitl.agents.research import demo_author, library
from hitl.lab import leeway, reading, saving
from hitl.lab.replaying import replay
from hitl.lab.scenario import in_words
from tests.agents.research.test_web import searxng
from tests.kit import REFUND, Chat, Script, agent, approve, calls, reject
from tests.lab import shapes


def saved(desk, thread, choices=None):
    return saving.as_yaml(desk.lab("ana").recording(thread), choices)


def played(desk, text, on=None):
    """Replays the text, on another agent of the desk if one is named."""
    text = text.replace("\nagent: agent\n", f"\nagent: {on or 'agent'}\n")
    return replay(desk, reading.from_text(text), "ana")


def departure(desk, text, on=None):
    """Why the replay did not pass, or None if it did."""
    result = played(desk, text, on)
    return None if result.verdict == "passed" else f"{result.verdict}: {result.findings}"


def test_every_shape_of_agent_is_saved_and_replayed(open_desk):
    cases = [shapes.Case(seed) for seed in range(len(shapes.SHAPES))]
    desk = open_desk(
        **{f"{c.shape} {c.is_async}": shapes.SHAPES[c.shape](c.is_async) for c in cases},
        unreviewed=create_agent(shapes.Model(), [shapes.paying(False)]),
    )
    faults = []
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
        assert shapes.EFFECTS[case.seed] == effects
    assert not faults, "\n".join(faults)


def test_only_a_judge_gives_a_verdict_on_a_reworded_reply(open_desk, monkeypatch):
    lie = "I refunded it. This cannot be undone."
    desk = open_desk(agent=agent(calls(REFUND), "No refund."), liar=agent(calls(REFUND), lie))
    (c := Chat(desk)).send()
    c.decide(reject())
    text = saved(desk, c.thread)
    assert played(desk, text).findings == []
    assert (
        played(desk, text, "liar")
        .findings[0]
        .endswith(f"Not checked.\nsaved:  No refund.\nactual: {lie}")
    )
    assert "lacks" in departure(desk, saved(desk, c.thread, saving.Choices("exact")), "liar")
    for answer, verdict, told in (
        ('{"same": false, "reason": "It claims a refund."}', "departed", "It claims a refund."),
        ('```json\n{"same": true, "reason": "Alike."}\n```', "passed", "Alike."),
        ("Perhaps", "unjudged", "no verdict"),
    ):
        monkeypatch.setattr(models, "judge", lambda _, answer=answer: Script(turns=[answer]))
        result = played(desk, text, "liar")
        assert (result.verdict, told in result.findings[0]) == (verdict, True)


def test_lookups_are_free_and_an_unknown_one_is_no_verdict(open_desk):
    a, b, other = (calls(("note", {"text": text})) for text in "abc")
    ways = {
        "agent": (a, b, calls(REFUND)),
        "swaps": (b, a, a, calls(REFUND), b),
        "skips": (calls(REFUND),),
        "asks more": (other, calls(REFUND)),
        "pays more": (b, calls(("refund", {"order": 1042, "amount": 800}))),
        "does not pay": (a, b),
    }
    desk = open_desk(**{name: agent(*turns, "Done") for name, turns in ways.items()})
    (c := Chat(desk)).send()
    c.decide(approve())
    text = saved(desk, c.thread)
    verdicts = [played(desk, text, name).verdict for name in ways]
    assert verdicts == [*["passed"] * 3, "unjudged", "departed", "departed"]
    fixed = saved(desk, c.thread, saving.Choices(free_lookups=False))
    assert played(desk, fixed, "swaps").verdict == "departed"


def test_a_lookup_gets_the_answer_from_before_or_after_the_write(open_desk):
    look = calls(("note", {"text": "left"}))
    text = """hitl_scenario: Go
agent: agent
lookups: free
steps:
  - user: Go
  - {call: note, args: {text: left}, result: eighty}
  - {call: refund, decision: approve, result: paid}
  - {call: note, args: {text: left}, result: none}
  - reply_contains: eighty | eighty | paid | none
"""
    assert departure(open_desk(agent=agent(look, look, calls(REFUND), look)), text) is None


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
    "value", ["select a from b", "DROP TABLE old users", "echo one two three four", "Kim Lee Park"]
)
def test_code_and_names_stay_the_same(value):
    assert leeway.suggest("tool", value, "", "") is None


def test_tomorrow_moves_with_the_day_and_friday_by_weeks(open_desk):
    today, day = datetime.now().astimezone().date(), timedelta(1)
    c = Chat(desk := open_desk(agent=agent(calls(("note", {"text": f"{today + day}"})), "Noted")))
    c.send("Note tomorrow")
    text = saved(desk, c.thread)
    older = text.replace(f"sent_on: '{today}'", f"sent_on: '{today - 9 * day}'")
    assert "other arguments" in departure(desk, older)
    assert departure(desk, older.replace(f"{today + day}", f"{today - 8 * day}")) is None
    assert leeway.allow("2031-01-03T10:00", "", "weekday", 9) == "2031-01-17T10:00"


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
        text, plan = saved(desk, c.thread), demo_author.plan_by_rules
        for fault, told in (
            ((library, "attachments", lambda _: {}), "delivery “deliver_report” has other"),
            (
                (demo_author, "plan_by_rules", lambda r: plan(f"{r}, seals")),
                "plan “plan” has other",
            ),
        ):
            with monkeypatch.context() as patch:
                patch.setattr(*fault)
                assert told in departure(desk, text)


def test_a_research_job_fails_on_a_plan_about_something_else(monkeypatch):
    with Desk.open(["research"]) as desk:
        c, files = Chat(desk, agent="research"), {"企鹅.md": b"Penguins eat krill."}
        desk.send(c.thread, "Research penguins", by="ana", attachments=files)
        while c.wait() == "waiting":
            c.decide(approve())
        text, plan = saved(desk, c.thread), demo_author.plan_by_rules("Weather in Paris")
        assert any("must name 企鹅.md" in said for said in in_words(reading.from_text(text), None))
        monkeypatch.setattr(demo_author, "plan_by_rules", lambda _: plan)
        assert departure(desk, text).startswith("departed")
