"""Pauses that are no plain approval: a state to edit, choices, and calls that others carry out."""

import json
import operator
from typing import Annotated

import httpx
import pytest
from langchain.agents import create_agent
from langchain.tools import InjectedState, InjectedToolCallId, tool
from langchain_core.documents import Document
from langchain_core.tools import Tool
from langchain_openai import ChatOpenAI
from langgraph.errors import GraphInterrupt
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Interrupt, interrupt
from pydantic import BaseModel, model_validator
from typing_extensions import TypedDict

from hitl import InvalidDecision
from tests.kit import (
    REFUND,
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


class Notes(MessagesState):
    notes: Annotated[list[str], operator.add]
    sources: list
    feedback: str


def change(c, **changes):
    [action] = c.review.actions
    return c.decide(edit(action.name, **{**action.args, **changes}))


DRAFT = {"notes": ["a", "b"], "sources": [Document("old")]}


@pytest.mark.parametrize("way", ["edge", "command", "join", "subgraph", "function"])
def test_an_edit_at_a_breakpoint_leaves_exactly_what_the_form_held(chat, ledger, way):
    def ship(state):
        texts = state["sources"][0].page_content, state["messages"][-1].text
        ledger.add("ship", notes=state["notes"], texts=[*texts, state["feedback"]])

    builder = StateGraph(Notes).add_node(ship).add_edge(START, "draft")
    if way == "command":
        builder.add_node("draft", lambda state: Command(update=DRAFT, goto="ship"))
    else:
        builder.add_node("draft", lambda state: DRAFT)
        builder.add_node("beside", lambda state: None)
        builder.add_edge(START, "beside") if way == "join" else None
        builder.add_edge(["draft", "beside"] if way == "join" else "draft", "ship")
    graph = builder.compile(interrupt_before=["ship"])
    inside = {"subgraph": graph, "function": lambda state: graph.invoke(state)}
    c = chat(one_node(inside[way]) if way in inside else graph)
    c.send()
    sources = [{**c.review.actions[0].args["sources"][0], "page_content": "new"}]
    assert change(c, notes=[*"abc"], sources=sources, feedback="Fine", messages="Hi") == "idle"
    assert ledger.calls == [("ship", {"notes": [*"abc"], "texts": ["new", "Hi", "Fine"]})]
    assert [(record.decision, record.outcome) for record in c.audit] == [("edit", "succeeded")]


def test_an_edit_that_changes_the_route_does_not_pass_the_next_breakpoint(chat, ledger):
    builder = StateGraph(Notes).add_node("draft", lambda state: None).add_edge(START, "draft")
    for name in ("ship", "shred"):
        builder.add_node(name, lambda state, name=name: ledger.add(name))
    builder.add_conditional_edges("draft", lambda s: "shred" if s.get("feedback") else "ship")
    c = chat(builder.compile(interrupt_before=["ship", "shred"]))
    c.send()
    assert change(c, feedback="No") == "waiting"
    assert (c.review.actions[0].name, ledger.calls) == ("shred", [])


def test_an_edit_over_which_an_edge_raises_leaves_the_state_as_it_was(chat, ledger):
    builder = StateGraph(Notes).add_node("draft", lambda state: None).add_edge(START, "draft")
    builder.add_node("ship", lambda state: ledger.add("ship", feedback=state.get("feedback")))
    builder.add_conditional_edges("draft", lambda s: {"": "ship"}[s.get("feedback", "")])
    c = chat(builder.compile(interrupt_before=["ship"]))
    c.send()
    assert change(c, feedback="No") == "waiting"
    assert "could not take these changes" in c.last
    assert c.decide(approve()) == "idle"
    assert ledger.calls == [("ship", {"feedback": None})]


def checked_tags(old, new):
    if any(tag.isdigit() for tag in new):
        raise ValueError("A tag needs letters")
    return sorted({*old, *map(str.lower, new)})


class Reduced(TypedDict):
    notes: Annotated[list[str], operator.add]
    total: Annotated[int, operator.add]
    prices: Annotated[dict[str, int], operator.or_]
    tags: Annotated[list[str], checked_tags]
    latest: Annotated[list[str], lambda old, new: new]


HELD = {"notes": ["a"], "total": 5, "prices": {"pen": 1, "ink": 2}, "tags": ["x"], "latest": ["a"]}


def reduced(ledger):
    builder = StateGraph(Reduced).add_node("ship", lambda state: ledger.add("ship", **state))
    return builder.add_edge(START, "ship").compile(interrupt_before=["ship"])


def test_each_reducer_is_given_the_change_that_leads_to_what_the_form_held(chat, ledger):
    c = chat(reduced(ledger))
    c.send(HELD)
    wanted = {"notes": ["a", "a"], "total": 3, "prices": {"pen": 9, "ink": 2}, "tags": ["w", "x"]}
    assert change(c, **wanted, latest=["a", "b"]) == "idle"
    assert ledger.calls == [("ship", {**wanted, "latest": ["a", "b"]})]


@pytest.mark.parametrize("nest", [lambda graph: graph, lambda graph: in_a_node(graph)])
def test_an_edit_that_a_reducer_refuses_or_alters_is_refused_on_the_card(chat, ledger, nest):
    c = chat(nest(reduced(ledger)))
    c.send(HELD)
    for wrong, why in [
        ({"notes": ["b"]}, "Notes: .* would make this"),
        ({"prices": {"pen": 1}}, "Prices: .* would make this"),
        ({"tags": ["x", "Y"]}, "Tags: .* would make this"),
        ({"tags": ["x", "7"]}, "Tags: A tag needs letters"),
    ]:
        with pytest.raises(InvalidDecision, match=why):
            change(c, **wrong)
    assert (c.audit, ledger.calls) == ([], [])


def in_a_node(graph):
    return StateGraph(Reduced).add_node("inner", graph).add_edge(START, "inner")


def test_an_edit_beside_a_finished_task_keeps_its_result_and_does_not_repeat_it(chat, ledger):
    def check(state):
        if not state.get("feedback"):
            raise GraphInterrupt([Interrupt("Say something")])
        return {"notes": [f"checked {state['notes']}"]}

    builder = StateGraph(Notes).add_node(check).add_edge(START, "check").add_edge(START, "mail")
    builder.add_node("mail", lambda state: ledger.add("mail") or {"notes": ["mailed"]})
    builder.add_node("file", lambda state: ledger.add("file", notes=state["notes"]))
    c = chat(builder.add_edge(["check", "mail"], "file"))
    c.send()
    assert change(c, notes=["one"]) == "waiting"
    assert change(c, feedback="Fine") == "idle"
    assert ledger.calls == [("mail", {}), ("file", {"notes": ["one", "checked ['one']", "mailed"]})]


def test_a_card_says_why_its_state_cannot_be_edited(chat):
    def stop(state):
        raise GraphInterrupt([Interrupt("Stop")])

    beside = StateGraph(Notes).add_node(stop).add_edge(START, "stop").add_edge(START, "ask")
    beside.add_node("ask", lambda state: {"feedback": interrupt("Well?")})
    graphs = {"inner": StateGraph(Notes).add_node(stop).add_edge(START, "stop")}
    graphs["inner"] = graphs["inner"].compile(interrupt_before=["stop"])
    hidden = one_node(lambda state: graphs["inner"].invoke(state))
    for graph, why in [(beside, "another step is waiting"), (hidden, "no changes from outside")]:
        c = chat(graph)
        c.send()
        assert c.review.actions[-1].allowed == ["approve", "reject"]
        assert why in c.review.actions[-1].description
        c.desk.close()


def test_what_a_person_wrote_into_the_state_is_no_reply(chat):
    c = chat(
        StateGraph(TypedDict("Job", {"topic": str, "wish": str, "essay": str}))
        .add_node("write", lambda state: {"essay": f"On {state['wish']}"})
        .add_edge(START, "write")
        .compile(interrupt_before=["write"])
    )
    c.send({"topic": "Bees"})
    change(c, wish="honey")
    assert [e.text for e in c.transcript if e.role == "assistant"] == ["Essay: On honey"]


@pytest.mark.parametrize("in_tool", [False, True])
@pytest.mark.parametrize("decision", [approve(), reject()])
def test_a_pause_that_drops_its_answer_can_be_approved_or_rejected(chat, ledger, in_tool, decision):
    def check(text: str):
        """Checks."""
        name = interrupt("Who?")
        interrupt("Too long")
        ledger.add("went on", name=name)

    c = chat(
        agent(calls(("check", {"text": ""})), tools=[check], review={})
        if in_tool
        else one_node(lambda state: check(""))
    )
    c.send()
    assert c.review.actions[0].allowed == ["respond"]
    c.decide(respond("Ana"))
    assert c.review.actions[0].allowed[:2] == ["approve", "reject"]
    assert c.decide(decision) == "idle"
    assert ledger.calls == [("went on", {"name": "Ana"})] * (decision == approve())


@pytest.mark.parametrize("review", [{}, {"sign_in": True}])
def test_an_argument_that_is_called_a_password_is_masked(chat, ledger, mode, review):
    def sign_in(email: str, password: str, reset_password: bool = False):
        """Signs in."""
        ledger.add("sign_in", password=password)
        return f"Tried {password}"

    call = ("sign_in", {"email": "a@b.c", "password": "hunter-two", "reset_password": True})
    c = chat(agent(calls(call), tools=[sign_in], review=review, mode=mode))
    if c.send("It is hunter-two") == "waiting":
        c.decide(approve())
    assert ledger.calls == [("sign_in", {"password": "hunter-two"})]
    assert "hunter-two" not in repr([c.transcript, c.audit])
    assert "'reset_password': True" in repr([c.transcript, c.audit])


class Label(BaseModel):
    text: str

    @model_validator(mode="after")
    def no_digits(self):
        if self.text.isdigit():
            raise ValueError("A label needs letters")
        return self


def test_a_node_that_takes_no_answer_is_mended_through_its_state(chat, ledger):
    def check(state):
        if len(state.text) > 5:
            raise GraphInterrupt([Interrupt("Too long")])  # what NodeInterrupt does
        ledger.add("printed", text=state.text)

    c = chat(StateGraph(Label).add_node(check).add_edge(START, "check"))
    c.send({"text": "far too long"})
    [action] = c.review.actions
    assert action.allowed == ["approve", "edit", "reject"]
    assert action.description.startswith("The assistant stopped and said: “Too long”")
    assert c.decide(approve()) == "waiting"
    assert "straight back" in c.review.actions[0].description
    with pytest.raises(InvalidDecision, match="A label needs letters"):
        change(c, text="123")
    assert change(c, text="short") == "idle"
    assert ledger.calls == [("printed", {"text": "short"})]
    assert c.outcomes == ["not_run", "succeeded"]


QUESTIONS = [
    {"question": "Paper?", "type": "multiple_choice", "choices": [{"value": "Matt"}]},
    {"question": "Extras?", "multiSelect": True, "options": [{"label": "Fold"}, "Punch"]},
    {"question": "Notes?", "type": "text", "required": False},
]
PICKED = {"1. Paper?": "Other", "2. Extras?": ["Punch", "Other"], "3. Notes?": None}


@pytest.mark.parametrize(
    ("kind", "answers"),
    [
        ("ask_user", ["Silk", '["Punch", "Glue"]', ""]),
        ("survey", {"Paper?": "Silk", "Extras?": ["Punch", "Glue"], "Notes?": ""}),
    ],
)
def test_questions_with_choices_are_answered_in_the_askers_shape(chat, ledger, kind, answers):
    payload = {"type": kind, "questions": QUESTIONS}
    c = chat(one_node(lambda state: ledger.add("got", answers=interrupt(payload)["answers"])))
    c.send()
    whole = {**PICKED, "1. Other": "Silk", "2. Other": "Glue"}
    for wrong in (PICKED, {**whole, "1. Paper?": "Matt"}, "Silk"):
        with pytest.raises(InvalidDecision):
            c.decide(respond(wrong))
    assert c.decide(respond(whole)) == "idle"
    assert ledger.calls == [("got", {"answers": answers})]


@tool
def locate(who: str, call_id: Annotated[str, InjectedToolCallId]) -> str:
    """Has no body."""
    call = {"id": call_id, "name": "locate", "args": {"who": who}}
    return interrupt({"type": "tool", "tool_call": call})


LOCATE = calls(("locate", {"who": "Ana"}), ("locate", {"who": "Ben"}))


def talker(*turns):
    model = Script(turns=list(turns))
    return lambda state: {"messages": [model.invoke(state["messages"])]}


@pytest.mark.parametrize(
    "build", [lambda: one_node(talker(LOCATE)), lambda: agent(LOCATE, tools=[locate], review={})]
)
def test_a_person_gives_the_result_of_a_call_that_the_agent_cannot_make(chat, build):
    c = chat(build())
    assert c.send() == "waiting"
    assert [(a.name, a.args["who"], a.allowed, a.reenters) for a in c.review.actions] == [
        ("locate", who, ["reject", "respond"], None) for who in ("Ana", "Ben")
    ]
    assert c.decide(respond("In Oslo"), reject("Private")) == "idle"
    assert c.last.startswith("Results | In Oslo | ")
    assert "Private" in c.last
    c.send()
    assert c.decide(reject(), reject()) == "idle"
    assert c.send() == "waiting"


def test_a_graph_that_ends_before_its_own_tool_says_so(chat, ledger):
    builder = StateGraph(MessagesState).add_node("talk", talker(calls(REFUND)))
    builder.add_node("tools", ToolNode([refund])).add_edge(START, "talk")
    c = chat(builder.add_conditional_edges("talk", lambda state: END))
    assert c.send() == "idle"
    assert (c.last, ledger.calls) == ("The assistant ended its turn without running “Refund”.", [])


def hosted(approvals, outage=()):
    """An agent with a hosted MCP tool. `approvals` gets what each request answers."""
    call = {"server_label": "helpdesk", "name": "close_ticket", "arguments": '{"ticket": 88}'}

    def provider(request):
        given = json.loads(request.content)["input"]
        answers = [one["approve"] for one in given if one.get("type") == "mcp_approval_response"]
        approvals.extend(answers)
        output = [{"type": "mcp_approval_request", "id": "r1", **call}]
        if answers:
            text = {"type": "output_text", "text": "Over.", "annotations": []}
            output = [{"type": "message", "id": "m1", "role": "assistant", "content": [text]}]
        if answers == [True]:
            if outage:
                return httpx.Response(500, json={})
            made = {"type": "mcp_call", "id": "c1", "approval_request_id": "r1", "output": "Closed"}
            output.insert(0, {**made, **call})
        reply = {"id": f"resp_{len(given)}", "status": "completed", "model": "m", "output": output}
        return httpx.Response(200, json=reply)

    model = ChatOpenAI(
        api_key="none",
        base_url="http://127.0.0.1/v1",
        use_responses_api=True,
        disable_streaming=True,
        max_retries=0,
        http_async_client=httpx.AsyncClient(transport=httpx.MockTransport(provider)),
    )
    return create_agent(model, [{"type": "mcp", "server_label": "helpdesk"}])


@pytest.mark.parametrize(
    ("decision", "sent", "outcome"), [(approve(), True, "succeeded"), (reject(), False, "not_run")]
)
def test_a_hosted_tools_request_is_a_card(chat, decision, sent, outcome):
    c = chat(hosted(approvals := []))
    c.send()
    assert [(a.name, a.args) for a in c.review.actions] == [("close_ticket", {"ticket": 88})]
    assert c.decide(decision) == "idle"
    assert (approvals, c.outcomes, c.last) == ([sent], [outcome], "Over.")
    assert [e.details["in_decision"] for e in c.transcript if e.role == "tool"] == [True] * sent


@pytest.mark.parametrize("go_on", [lambda c: c.retry(), lambda c: c.send()])
def test_a_hosted_approval_that_got_no_reply_is_not_sent_again(chat, go_on):
    c = chat(hosted(approvals := [], outage=True))
    c.send()
    assert c.decide(approve()) == "failed"
    assert go_on(c) == "idle"
    assert (approvals, c.outcomes) == ([True, False], ["unknown"])


def test_a_tool_that_takes_one_text_has_one_field(chat, ledger):
    search = Tool("search", lambda phrase: ledger.add("search", phrase=phrase), "Searches.")
    c = chat(agent(calls(("search", {"__arg1": "cats"})), tools=[search]))
    c.send()
    fields = c.review.actions[0].schema["properties"]
    assert fields == {"__arg1": {"type": "string", "title": "Phrase"}}
    assert change(c, **{"__arg1": "dogs"}) == "idle"
    assert ledger.calls == [("search", {"phrase": "dogs"})]


class Quote(BaseModel):
    words: str
    said: Annotated[list, InjectedState("messages")]
    call_id: Annotated[str, InjectedToolCallId]

    @model_validator(mode="after")
    def was_said(self):
        if self.words not in self.said[0].text:
            raise ValueError("Nobody said that")
        return self


def test_a_validator_sees_the_injected_state_before_an_edit_is_accepted(chat):
    quote = tool("quote", args_schema=Quote, description="Quotes.")(lambda words, **rest: words)
    c = chat(agent(calls(("quote", {"words": "red"})), tools=[quote]))
    c.send("red or green")
    with pytest.raises(InvalidDecision, match="Nobody said that"):
        change(c, words="blue")
    assert change(c, words="green") == "idle"
    assert c.outcomes == ["succeeded"]
