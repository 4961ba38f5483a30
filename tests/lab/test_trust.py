"""A saved conversation passes on its unchanged agent, and fails on one that has gone wrong."""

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
from hitl.lab import leeway, reading, saving
from hitl.lab.replaying import replay
from tests.kit import REFUND, Chat, Script, agent, approve, calls, reject
from tests.runs.guard.generated import shapes
from tests.runs.guard.generated.cases import Case
from tests.runs.guard.generated.world import WORLDS, World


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


@pytest.mark.slow
@pytest.mark.parametrize("review", [None, ["pay"]])
def test_every_shape_of_graph_is_saved_and_replayed(review, monkeypatch):
    cases = map(Case, [*range(36, 57), 21, 58, 59])  # one of each that a scenario can hold
    cases = [case for case in cases if (case.shape.review == "added") == bool(review)]
    graphs = {case.name: shapes.graph(shapes.Build.of(case, plain=False)) for case in cases}
    with Desk.open(graphs, review=review) as desk:
        for case in cases:
            monkeypatch.setitem(WORLDS, case.seed, world := World(case, case.turns))
            c = Chat(desk, agent=case.name)
            status = c.send({"case": case.seed} if "entry" in case.name else str(case.seed))
            while status == "waiting":
                status = c.decide(*map(case.decide, c.review.actions))
            text, effects = saved(desk, c.thread, saving.Choices("free")), list(world.effects)
            assert departure(desk, text) is None, f"{case}\n{text}"
            world.turns[case.paying_turn - 1][0]["args"]["to"] = "eve"
            assert played(desk, text).verdict in ("departed", "unjudged"), f"{case}\n{text}"
            assert world.effects == effects


def test_only_a_judge_gives_a_verdict_on_a_reworded_reply(open_desk, monkeypatch):
    lie = "I refunded it. This cannot be undone."
    desk = open_desk(agent=agent(calls(REFUND), "No refund."), liar=agent(calls(REFUND), lie))
    (c := Chat(desk)).send()
    c.decide(reject())
    text = saved(desk, c.thread)
    assert played(desk, text).findings == []
    result = played(desk, text, "liar")
    assert result.verdict == "unchecked"
    assert result.findings[0].endswith(f"Not checked.\nsaved:  No refund.\nactual: {lie}")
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
        "swaps": (b, calls(REFUND), a),
        "skips": (calls(REFUND),),
        "repeats": (a, a, b, calls(REFUND)),
        "asks more": (other, calls(REFUND)),
        "pays more": (b, calls(("refund", {"order": 1042, "amount": 800}))),
        "does not pay": (a, b),
    }
    desk = open_desk(**{name: agent(*turns, "Done") for name, turns in ways.items()})
    (c := Chat(desk)).send()
    c.decide(approve())
    text = saved(desk, c.thread)
    verdicts = [played(desk, text, name).verdict for name in ways]
    assert verdicts == [*["passed"] * 4, "unjudged", *["departed"] * 2]
    held = saved(desk, c.thread, saving.Choices(writes=["note"]))
    verdicts = [played(desk, held, name).verdict for name in ways]
    assert verdicts == ["passed", *["departed"] * 6]


def test_a_tool_that_is_only_sometimes_reviewed_is_no_lookup(open_desk):
    large = {"allowed_decisions": ["approve"], "when": lambda r: r.tool_call["args"]["amount"] > 99}
    look, review = calls(("note", {"text": "a"})), {"refund": large, "transfer": True}
    ways = {"agent": (look, calls(REFUND)), "no look": (calls(REFUND),), "no refund": (look,)}
    desk = open_desk(**{k: agent(*turns, "Done", review=review) for k, turns in ways.items()})
    (c := Chat(desk)).send()
    assert c.audit == []
    verdicts = [played(desk, saved(desk, c.thread), name).verdict for name in ways]
    assert verdicts == ["passed", "passed", "departed"]


def test_without_a_review_the_lookups_must_come_in_any_order(open_desk):
    a, b = (calls(("note", {"text": text})) for text in "ab")
    ways = {"agent": (a, b), "swaps": (b, a), "skips": (a,)}
    desk = open_desk(**{name: agent(*turns, "Done") for name, turns in ways.items()})
    (c := Chat(desk)).send()
    verdicts = [played(desk, saved(desk, c.thread), name).verdict for name in ways]
    assert verdicts == ["passed", "passed", "departed"]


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
"""
    for turns, told in (
        ((look, calls(REFUND), look), "eighty | paid | none"),
        ((calls(REFUND), look), "paid | none"),
    ):
        desk = open_desk(agent=agent(*turns))
        assert departure(desk, f"{text}  - reply_contains: Results | {told}") is None
        desk.close()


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
    assert played(desk, saved(desk, c.thread), "reworded").verdict == "unchecked"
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
