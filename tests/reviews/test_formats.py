"""Every kind of pause, on real graphs."""

import json
import operator
import uuid
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.tools import tool
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send, interrupt
from pydantic import BaseModel, Field, field_validator

from hitl import InvalidDecision
from hitl.domain.decisions import Approve, Reject
from hitl.reviews import formats
from tests.kit import (
    REFUND,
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


def asking(payload, answers, **options):
    return one_node(lambda state: answers.append(interrupt(payload, **options)))


DUE = date(2031, 1, 31)


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (
            {
                "action_requests": [{"name": "pay", "arguments": {"n": 1, "due": DUE}}],
                "review_configs": [{"action_name": "pay", "allowed_decisions": ["edit"]}],
            },
            {"edited_action": {"name": "pay", "arguments": {"n": 2, "due": DUE}}},
        ),
        (
            {
                "actionRequests": [{"name": "pay", "args": {"n": 1, "due": DUE}}],
                "reviewConfigs": [{"actionName": "pay", "allowedDecisions": ["edit"]}],
            },
            {"editedAction": {"name": "pay", "args": {"n": 2, "due": DUE}}},
        ),
    ],
)
def test_an_edit_is_spelled_as_the_request_was_and_keeps_untouched_objects(chat, payload, expected):
    answers = []
    c = chat(asking(payload, answers))
    c.send()
    [action] = c.review.actions
    assert (action.args, action.allowed) == ({"n": 1, "due": "2031-01-31"}, ["edit"])
    assert c.decide(edit("pay", n=2, due="2031-01-31")) == "idle"
    assert answers == [{"decisions": [{"type": "edit", **expected}]}]
    assert c.outcomes == ["succeeded"]


INBOX = {
    "action_request": {"action": "book", "args": {"minutes": 30}},
    "config": dict.fromkeys(["allow_accept", "allow_edit", "allow_ignore", "allow_respond"], True),
}


def test_agent_inbox_requests_are_answered_by_a_list(chat):
    answers = []
    c = chat(asking([INBOX] * 4, answers))
    c.send()
    with pytest.raises(InvalidDecision, match="Minutes"):
        c.decide(*[edit("book", minutes="45")] * 4)
    c.decide(approve(), edit("book", minutes=45), reject("Why"), respond("Later"))
    assert answers == [
        [
            {"type": "accept", "args": None},
            {"type": "edit", "args": {"action": "book", "args": {"minutes": 45}}},
            {"type": "ignore", "args": None},
            {"type": "response", "args": "Later"},
        ]
    ]


@pytest.mark.parametrize(("decision", "outcome"), [(approve(), "succeeded"), (reject(), "not_run")])
def test_a_tool_that_asks_from_inside_goes_on_with_the_answer(chat, ledger, decision, outcome):
    @tool
    def book(minutes: int) -> str:
        """Books a room."""
        [answer] = interrupt({**INBOX, "config": {"allow_accept": True, "allow_ignore": True}})
        if answer["type"] == "accept":
            ledger.add("book")
        return answer["type"]

    c = chat(create_agent(Script(turns=[calls(("book", {"minutes": 30}))]), [book]))
    c.send()
    assert c.review.actions[0].allowed == ["approve", "reject"]
    assert c.decide(decision) == "idle"
    assert (len(ledger.calls), c.outcomes) == (outcome == "succeeded", [outcome])


@pytest.mark.parametrize("answer", [False, 0, "", [], {}, None, {"a" * 32: 1}, "no"])
def test_any_json_value_answers_a_question_as_it_is(chat, answer):
    answers = []
    c = chat(asking({"question": "Pay?", "amount": Decimal("1.50"), "due": DUE}, answers))
    c.send()
    [action] = c.review.actions
    assert (action.kind, action.description, action.schema) == ("question", "Pay?", None)
    assert action.args == {"amount": "1.50", "due": "2031-01-31"}
    assert c.decide(respond(answer)) == "idle"
    assert repr(answers) == repr([answer])


@pytest.mark.parametrize(
    "payload", [None, 7, [], [1, "a"], {"action_requests": "x"}, {"type": "mcp_elicitation"}, b"x"]
)
def test_a_payload_in_no_known_format_is_still_a_question(chat, payload):
    answers = []
    c = chat(asking(payload, answers))
    assert c.send() == "waiting"
    assert c.decide(respond("x")) == "idle"
    assert answers == ["x"]


class Rollout(BaseModel):
    where: Literal["staging", "production"]
    percent: int = Field(ge=1)

    @field_validator("percent")
    @classmethod
    def not_thirteen(cls, value):
        if value == 13:
            raise ValueError("unlucky")
        return value


def test_a_typed_question_refuses_what_its_schema_or_its_validator_does(chat):
    answers = []
    c = chat(asking("How?", answers, response_schema=Rollout))
    c.send()
    with pytest.raises(InvalidDecision, match="Percent"):
        c.decide(respond({"where": "staging", "percent": 0}))
    assert c.decide(respond({"where": "staging", "percent": 13})) == "waiting"
    assert c.decide(respond({"where": "staging", "percent": 5})) == "idle"
    assert answers == [Rollout(where="staging", percent=5)]


def test_a_yes_or_no_question_takes_only_a_boolean(chat):
    answers = []
    c = chat(asking("Notify?", answers, response_schema={"type": "boolean"}))
    c.send()
    with pytest.raises(InvalidDecision):
        c.decide(respond("no"))
    c.decide(respond(False))
    assert answers[0] is False


def test_an_edit_is_put_to_the_tools_own_validators(chat, ledger):
    @tool(args_schema=Rollout)
    def deploy(where, percent):
        """Deploys."""

    c = chat(agent(calls(("deploy", {"where": "staging", "percent": 1})), tools=[deploy]))
    c.send()
    with pytest.raises(InvalidDecision, match="Percent: unlucky"):
        c.decide(edit("deploy", where="staging", percent=13))


def test_deerflows_gate_shows_the_plan_and_gets_its_prefixes(chat):
    class State(MessagesState):
        current_plan: str

    answers = []
    builder = StateGraph(State)
    builder.add_node(
        "plan", lambda s: {"current_plan": '{"title": "T", "steps": [{"title": "A"}]}'}
    )
    builder.add_node("gate", lambda s: answers.append(interrupt("Please Review the Plan.")))
    c = chat(builder.add_edge(START, "plan").add_edge("plan", "gate"))
    c.send()
    [action] = c.review.actions
    assert (action.kind, action.allowed) == ("plan", ["approve", "respond"])
    assert action.args == {"title": "T", "steps": [{"title": "A"}]}
    c.decide(respond("Add costs"))
    c.send()
    c.decide(approve())
    assert answers == ["[EDIT_PLAN] Add costs", "[ACCEPTED]"]


STEPS = [{"title": "Count desks", "description": "Floor by floor.", "need_search": False}]
PLAN = {"locale": "en-US", "title": "Seating", "steps": STEPS}
WRITTEN = json.dumps(PLAN)


def dumped(content):
    return AIMessage(content).model_dump_json(indent=4, exclude_none=True)


@pytest.mark.parametrize(
    ("kept", "shown"),
    [
        (dumped(WRITTEN), PLAN),
        (dumped(f"```json\n{WRITTEN}\n```"), PLAN),
        (dumped(f"Here it is:\n```ts\n{WRITTEN[:-1]},}}\n```\nGood luck."), PLAN),
        (dumped([{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": WRITTEN}]), PLAN),
        (dumped(json.dumps(STEPS)), {"steps": STEPS}),
        (dumped("Ask around [1]."), {"plan": "Ask around [1]."}),
        (AIMessage(WRITTEN), PLAN),
        ({"content": PLAN}, PLAN),
        (PLAN, PLAN),
        (None, {"plan": None}),
    ],
)
def test_deerflows_plan_is_read_however_its_planner_kept_it(kept, shown):
    pause = formats.RaisedInterrupt("Please Review the Plan.", state={"current_plan": kept})
    assert formats.read(pause)[1][0].args == shown


FLAT = {"action": "archive", "args": {"year": 2020}, "description": "Check this"}


def archivist(wrap=lambda request: [request]):
    @tool
    def archive(year: int) -> str:
        """Archives a year, on any response that it does not know as well."""
        response = interrupt(wrap({**FLAT, "args": {"year": year}}))
        if response["type"] == "response":
            return response["args"]
        Ledger().add("archive", **response["args"]["args"] if response["args"] else {"year": year})
        return "Archived"

    return create_agent(Script(turns=[calls(("archive", {"year": 2020}))]), [archive])


@pytest.mark.parametrize("wrap", [lambda request: [request], dict], ids=["listed", "bare"])
@pytest.mark.parametrize(
    ("decision", "years", "result"),
    [
        (approve(), [2020], "Archived"),
        (edit("archive", year=2019), [2019], "Archived"),
        (respond("Done already"), [], "Done already"),
    ],
)
def test_a_flat_request_is_a_card_with_four_decisions(chat, ledger, wrap, decision, years, result):
    c = chat(archivist(wrap))
    c.send()
    [action] = c.review.actions
    assert (action.kind, action.args, len(action.allowed)) == ("tool", {"year": 2020}, 4)
    with pytest.raises(InvalidDecision, match="Year"):
        c.decide(edit("archive", year="last"))
    assert c.decide(decision) == "idle"
    assert [args["year"] for _, args in ledger.calls] == years
    assert result in c.last


def test_a_rejection_cannot_be_told_to_a_flat_request():
    pause, flat = formats.RaisedInterrupt([FLAT, FLAT]), formats.FORMATS["flat_request"]
    assert flat.answer(pause, [Approve(), Reject()]) is formats.UNANSWERABLE
    assert [one["type"] for one in flat.answer(pause, [Approve()] * 2)] == ["accept"] * 2


@pytest.mark.parametrize(
    "payload",
    [
        {"action": "archive", "args": {"year": 2020}},
        {**FLAT, "action": "Approve or reject this"},
        [{**FLAT, "warning": "No way back"}],
    ],
)
def test_what_only_resembles_a_flat_request_stays_a_question(payload):
    assert formats.read(formats.RaisedInterrupt(payload))[0] == "question"


@pytest.mark.parametrize(
    ("value", "question", "details"),
    [
        ("Which floor?", "Which floor?", {}),
        ({"action": "pick_room", "args": {"seats": 4}}, "Pick room", {"seats": 4}),
        ({"action": "ask", "args": {"question": "When?"}}, "When?", {"action": "Ask"}),
    ],
)
def test_copilotkits_question_is_unwrapped(chat, value, question, details):
    def ask(state):
        echo = [AIMessage("", id=str(uuid.uuid4()))]
        wrapped = {"__copilotkit_interrupt_value__": value, "__copilotkit_messages__": echo}
        return {"messages": [AIMessage(interrupt(wrapped))]}

    c = chat(one_node(ask))
    c.send()
    [action] = c.review.actions
    assert (action.description, action.args) == (question, details)
    assert c.decide(respond("Third")) == "idle"
    assert c.last == "Third"


@pytest.mark.parametrize(
    ("payload", "question"),
    [
        ({"sum": "5 EUR", "todo": "Accept or decline the offer"}, "Accept or decline the offer"),
        ({"q": "Which floor?", "title": "Move"}, "Which floor?"),
        ({"task": "Check the letter", "body": "Are you well?"}, "Check the letter"),
        ({"sum": "5 EUR"}, ""),
    ],
)
def test_a_question_is_found_under_an_unusual_key(payload, question):
    [action] = formats.read(formats.RaisedInterrupt(payload))[1]
    assert (action.description, action.args) == (question, payload)


def test_elicitation_is_answered_under_each_requests_key(chat):
    form = {"mode": "form", "message": "Name?", "requested_schema": {"type": "object"}}
    visit = {"mode": "url", "message": "Sign in", "url": "https://example.com"}
    requests = [{"key": "a", **form}, {"key": "b", **form}, {"key": "c", **visit}]
    answers = []
    c = chat(asking({"type": "mcp_elicitation", "tool_name": "t", "requests": requests}, answers))
    c.send()
    c.decide(respond({"name": "Kim"}), reject(), approve())
    assert answers[0]["responses"] == {
        "a": {"action": "accept", "content": {"name": "Kim"}},
        "b": {"action": "decline"},
        "c": {"action": "accept"},
    }


@pytest.mark.parametrize("depth", [0, 2])
def test_an_answer_that_makes_its_node_raise_is_asked_for_again(chat, ledger, depth):
    def ask(state):
        team = interrupt("Team?")
        ledger.add("account", team=team, seats=int(interrupt("Seats?")))

    graph = one_node(ask)
    for _ in range(depth):
        graph = one_node(graph)
    c = chat(graph)
    c.send()
    c.decide(respond("Billing"))
    for wrong in ("many", "more"):
        assert c.decide(respond(wrong)) == "waiting"
        assert c.review.actions[0].description == "Seats?"
        assert "asks again" in c.last
    assert c.decide(respond("3")) == "idle"
    assert ledger.calls == [("account", {"team": "Billing", "seats": 3})]
    assert c.outcomes == ["succeeded", "failed", "failed", "succeeded"]


def test_of_parallel_branches_only_the_one_that_raised_asks_again(chat, ledger):
    class State(MessagesState):
        paid: Annotated[list, operator.add]

    def pay(number):
        ledger.add("pay", number=number, amount=int(interrupt(f"How much for {number}?")))
        return {"paid": [number]}

    builder = StateGraph(State).add_node("pay", pay)
    c = chat(builder.add_conditional_edges(START, lambda s: [Send("pay", n) for n in (1, 2, 3)]))
    c.send()
    assert c.decide(respond("10"), respond("oops"), respond("30")) == "waiting"
    assert [action.description for action in c.review.actions] == ["How much for 2?"]
    assert c.decide(respond("20")) == "idle"
    assert sorted(args["amount"] for _, args in ledger.calls) == [10, 20, 30]


def test_a_nested_agents_review_names_it_and_shows_what_it_said(chat, ledger, mode):
    inner = agent(calls(REFUND, text="It arrived broken."), mode=mode)
    c = chat(one_node(one_node(inner, "billing"), "office"))
    c.send()
    [action] = c.review.actions
    assert (action.subagent, action.description) == ("billing", "Refunds an order.")
    assert c.last == "It arrived broken."
    assert c.decide(edit("refund", order=1, amount=2.0)) == "idle"
    assert ledger.calls == [("refund", {"order": 1, "amount": 2.0})]
    assert [e.role for e in c.transcript] == ["user", "assistant", "decision", "tool", "assistant"]


def deep_agent():
    def specialist(name, own, args):
        model = Script(turns=[calls((own.name, args))])
        told = {"name": name, "description": name, "system_prompt": name}
        return {**told, "tools": [own], "model": model, "interrupt_on": {own.name: True}}

    tasks = [("task", {"subagent_type": name, "description": "Go"}) for name in ("money", "notes")]
    subagents = [specialist("money", refund, REFUND[1]), specialist("notes", note, {"text": "x"})]
    return create_deep_agent(model=Script(turns=[calls(*tasks)]), subagents=subagents)


def test_two_subagents_pause_at_once_and_each_card_says_which(chat, ledger):
    c = chat(deep_agent())
    c.send()
    actions = c.review.actions
    assert [(a.subagent, a.name) for a in actions] == [("money", "refund"), ("notes", "note")]
    assert actions[0].schema["required"] == ["order", "amount"]
    assert c.decide(edit("refund", order=1, amount=2.0), reject()) == "idle"
    assert ledger.calls == [("refund", {"order": 1, "amount": 2.0})]


def test_reasoning_pictures_and_broken_calls_reach_the_transcript_without_signatures(chat):
    reply = AIMessage(
        [
            {"type": "thinking", "thinking": "Hmm.", "signature": "SIGNATURE"},
            {"type": "redacted_thinking", "data": "SIGNATURE"},
            {"type": "text", "text": "Look."},
            {"type": "image", "base64": "AAAA", "mime_type": "image/png"},
            {"type": "image", "base64": "AAAA", "mime_type": "image/svg+xml"},
            {"type": "image", "url": "https://example.com/a.png"},
        ],
        invalid_tool_calls=[{"name": "note", "args": "text=x", "id": "bad", "error": None}],
    )
    c = chat(agent(reply))
    assert c.send() == "idle"
    assert (c.transcript[1].text, c.transcript[1].details) == (
        "Look.",
        {
            "reasoning": ["Hmm."],
            "pictures": ["data:image/png;base64,AAAA"],
            "unshown": [
                {"code": "picture", "params": {}},
                {"code": "picture_at", "params": {"address": "https://example.com/a.png"}},
            ],
            "broken": [{"name": "note", "args": "text=x"}],
        },
    )
    assert c.send() == "idle"
    assert Ledger().calls == []


def test_a_tool_that_knows_no_rejection_is_not_entered_again(chat, ledger):
    c = chat(archivist())
    c.send()
    assert c.decide(reject("Too early")) == "idle"
    assert (ledger.calls, c.outcomes) == ([], ["not_run"])
    assert "Too early" in c.last
