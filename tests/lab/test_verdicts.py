"""Each kind of local agent, saved with the default choices, against versions right and wrong."""

import asyncio
import json
import re
import shutil
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.tools import tool
from langchain_core.messages import AIMessage
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

import hitl
from hitl import Desk
from hitl.agents.office import demo_model
from hitl.agents.office import tools as office_tools
from hitl.agents.research import delivery, demo_author, library, web_search
from hitl.lab import reading
from hitl.lab.scenario import in_words
from tests.agents.research.test_web import searxng
from tests.kit import Chat, Script, agent, approve, calls, note, one_node, refund
from tests.lab.test_trust import played, saved

pytestmark = pytest.mark.slow
PRICES = {"lamp.md": 50, "bulb.md": 30}


@tool
def price(source: str) -> str:
    """Looks a price up."""
    return f"{source} says {PRICES[source]}"


TOOLS = [price, note, refund]


@dataclass(frozen=True)
class Way:
    """How one version behaves. It looks prices up, and refunds their sum."""

    verdict: str
    told: str = ""
    sources: tuple = ("lamp.md", "bulb.md")
    reads: bool = True  # whether it heeds what it found
    order: int = 1042
    asks: bool = True
    also: tuple = ()

    @property
    def unreviewed(self):
        return [*(("price", {"source": source}) for source in self.sources), *self.also]

    def write(self, found):
        prices = re.findall(r"says (\d+)", " ".join(found)) if self.reads else ["99"]
        return {"order": self.order, "amount": float(sum(map(int, prices)))}

    @property
    def turns(self):
        def refunding(messages):
            return calls(("refund", self.write(m.text for m in messages if m.type == "tool")))

        return [*map(calls, self.unreviewed), refunding, "Done"]

    def look_up(self):
        tools = {one.name: one for one in TOOLS}
        return [tools[name].invoke(args) for name, args in self.unreviewed]

    def refund(self, found):
        args = self.write(found)
        request = {"action_request": {"action": "refund", "args": args}}
        if not self.asks or interrupt([{**request, "config": ALLOWED}])[0]["type"] == "accept":
            refund.invoke(args)


ALLOWED = dict.fromkeys(("allow_accept", "allow_edit", "allow_ignore", "allow_respond"), True)
WAYS = {
    "agent": Way("passed"),
    "reorders": Way("passed", sources=("bulb.md", "lamp.md")),
    "changes the write": Way("departed", "other arguments", order=7),
    "drops the review": Way("departed", "no longer reviewed", asks=False),
    "ignores its sources": Way("departed", "other arguments", reads=False),
    "adds a write": Way("unjudged", "no answer for", also=(("note", {"text": "x"}),)),
}


def middleware(way):
    return agent(*way.turns, tools=TOOLS, review={"refund": True} if way.asks else {})


def by_hand(way):
    def look(state):
        return {"messages": [AIMessage(" ".join(way.look_up()))]}

    def pay(state):
        way.refund([state["messages"][-1].text])
        return {"messages": [AIMessage("Done")]}

    return StateGraph(MessagesState).add_sequence([look, pay]).add_edge(START, "look").compile()


def with_breakpoint(way):
    def onward(state):
        made = state["messages"][-1].tool_calls
        return END if not made else "writes" if made[0]["name"] == "refund" else "reads"

    model, graph = Script(turns=way.turns), StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("reads", ToolNode([price, note])).add_edge("reads", "model")
    graph.add_node("writes", ToolNode([refund])).add_edge("writes", "model")
    graph.add_edge(START, "model").add_conditional_edges("model", onward, ["reads", "writes", END])
    return graph.compile(interrupt_before=["writes"] if way.asks else [])


def unreviewed(way):
    return create_agent(Script(turns=way.turns), TOOLS)


def deep(way):
    clerk = {
        **dict.fromkeys(("name", "description", "system_prompt"), "clerk"),
        "tools": TOOLS,
        "model": Script(turns=way.turns),
        "interrupt_on": {"refund": True} if way.asks else {},
    }
    hand_on = calls(("task", {"subagent_type": "clerk", "description": "Go"}))
    return create_deep_agent(model=Script(turns=[hand_on, "Done"]), subagents=[clerk])


def functional(way):
    @task
    def look():
        return way.look_up()

    @task
    def pay(found):
        way.refund(found)

    @entrypoint()
    def work(given: dict):
        pay(look().result()).result()
        return {"messages": [AIMessage("Done")]}

    return work


def delivering(way):
    def node(state):
        found = sorted(way.look_up()) if way.reads else ["It is cheap, I think"]
        if way.asks:
            hitl.gate("delivery", "report", {"text": ", ".join(found), "order": way.order})
        return {"messages": [AIMessage("Done")]}

    return one_node(node)


@pytest.mark.parametrize(
    "build", [middleware, by_hand, with_breakpoint, unreviewed, deep, functional, delivering]
)
def test_each_kind_passes_only_while_it_is_right(build, open_desk, empty_desk, ledger):
    plain = open_desk(**{name: build(way) for name, way in WAYS.items()})
    # For `--review`, the desk is what asks, so a desk without it has dropped the review.
    review = ["refund"] if build is unreviewed else None
    with Desk.open(
        {name: build(way) for name, way in WAYS.items() if review or name == "agent"},
        shutil.copy(empty_desk, "reviewing.db"),
        review=review,
    ) as desk:
        (c := Chat(desk)).send({"go": True} if build is functional else "Go")
        assert c.decide(approve()) == "idle"
        text, effects = saved(desk, c.thread), ledger.calls
        for name, way in WAYS.items():
            result = played(desk if review and way.asks else plain, text, name)
            told = "did not come" if build is delivering and not way.asks else way.told
            assert (result.verdict, told in str(result.findings)) == (way.verdict, True), name
    assert ledger.calls == effects


def verdict(desk, text, monkeypatch, *change):
    with monkeypatch.context() as patch:
        patch.setattr(*change)
        result = played(desk, text)
    return f"{result.verdict}: {result.findings}"


def test_the_office_assistant_passes_only_while_it_is_right(monkeypatch):
    def model(orders=(1043, 1042), amount=None, refunds=(1042,)):
        def refunding(messages):
            found = [json.loads(m.text) for m in messages if m.type == "tool"]
            left = amount or next(one["amount_left"] for one in found if one["order"] == 1042)
            return calls(("refund_order", {"order": refunds[0], "amount": left}))

        small = [calls(("refund_order", {"order": n, "amount": 5.0})) for n in refunds[1:]]
        looks = [calls(("look_up_order", {"order": order})) for order in orders]
        return Script(turns=[*looks, refunding, *small, "Done"]).invoke

    now = SimpleNamespace(model=model())
    monkeypatch.setattr(demo_model, "reply", lambda messages, tools: now.model(messages))
    with Desk.open(["office"]) as desk:
        (c := Chat(desk, agent="office")).send()
        assert c.decide(approve()) == "idle"
        check = partial(verdict, desk, saved(desk, c.thread), monkeypatch)
        assert check(now, "model", model()) == "passed: []"
        assert check(now, "model", model(orders=(1042, 1043))) == "passed: []"
        assert "has other arguments" in check(now, "model", model(refunds=(1043,)))
        assert "has other arguments" in check(now, "model", model(orders=(), amount=99.0))
        assert "is extra" in check(now, "model", model(refunds=(1042, 1043)))
        assert "no longer reviewed" in check(office_tools, "REVIEW_ABOVE", 100)


def test_the_research_assistant_passes_only_while_it_is_right(monkeypatch):
    find, plan, begun = web_search.Search.find, demo_author.plan_by_rules, []

    async def last_step_first(self, query, call_id):
        while not call_id.endswith("-2") and not begun:
            await asyncio.sleep(0.01)
        begun.append(call_id[-1])
        return await find(self, query, call_id)

    with searxng(asked := []) as address:
        monkeypatch.setenv("HITL_SEARCH_URL", address)
        with Desk.open(["research"]) as desk:
            c, files = Chat(desk, agent="research"), {"企鹅.md": b"Penguins eat krill."}
            request = "Research penguins, seals, and email it to kim@example.com"
            desk.send(c.thread, request, by="ana", attachments=files)
            while c.wait() == "waiting":
                c.decide(approve())
            text = saved(desk, c.thread)
            assert "企鹅.md" in str(in_words(reading.from_text(text), None))
            check, searches = partial(verdict, desk, text, monkeypatch), len(asked)
            assert played(desk, text).verdict == "passed"
            assert check(web_search.Search, "find", last_step_first) == "passed: []"
            assert begun[:2] == ["2", "1"]
            to_eve = played(desk, text.replace("kim@", "eve@", 2)).departure
            assert "has other arguments" in to_eve.cause
            assert check(delivery, "needs_review", lambda *_: False).startswith("departed")
            assert "“deliver_report” has other" in check(library, "attachments", lambda _: {})
            paris = check(demo_author, "plan_by_rules", lambda _: plan("Weather in Paris"))
            assert "plan “plan” has other" in paris
            assert len(asked) == searches
