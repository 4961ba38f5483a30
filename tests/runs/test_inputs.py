"""Start forms, and the limits on what the desk takes."""

from typing import TypedDict

import pytest
from langgraph.func import entrypoint
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel

from hitl import DeskError, InvalidDecision
from hitl.domain import limits
from tests.kit import agent, approve, calls, edit, reject, respond


class Quote(TypedDict):
    item: str
    count: int
    total: float


class Order(BaseModel):
    item: str
    count: int = 1


class Price(TypedDict):
    total: float


def quoting(**schemas):
    def price(state: Quote):
        return {"total": state.get("count", 1) * interrupt("Unit price?")}

    return StateGraph(Quote, **schemas).add_node(price).add_edge(START, "price")


def test_a_graph_without_messages_takes_a_dict_and_shows_its_output(chat):
    c = chat(quoting())
    with pytest.raises(DeskError, match="Count"):
        c.send({"item": "Pen", "count": "two"})
    with pytest.raises(DeskError, match="starts from a form"):
        c.send("Two pens")
    assert c.send({"item": "Pen", "count": 2}) == "waiting"
    assert c.decide(respond(1.5)) == "idle"
    assert c.transcript[0].text == "Item: Pen\nCount: 2"
    assert c.last == "Total: 3.0"


def test_its_own_input_and_output_schemas_count(chat):
    c = chat(quoting(input_schema=Order, output_schema=Price))
    with pytest.raises(DeskError, match="Item"):
        c.send({"count": 2})
    c.send("Pen")  # text fills the only field that is needed
    assert c.decide(respond(4)) == "idle"
    assert c.last == "Total: 4"


def test_an_entrypoint_function_works_too(chat):
    @entrypoint()
    def greet(name: str):
        return f"{interrupt('Greeting?')}, {name}"

    c = chat(greet)
    assert c.send("Kim") == "waiting"
    assert c.decide(respond("Hi")) == "idle"
    assert c.last == "Hi, Kim"


def nested(depth):
    value = "x"
    for _ in range(depth):
        value = [value]
    return value


def test_a_message_or_an_edit_past_a_limit_is_refused(chat):
    c = chat(agent(calls(("note", {"text": "x" * 100_000})), review={"note": True}))
    with pytest.raises(DeskError, match="500,000 characters"):
        c.send("x" * (limits.MESSAGE_CHARACTERS + 1))
    c.send()
    with pytest.raises(InvalidDecision, match="larger than 1 MB"):
        c.decide(edit("note", text="x" * limits.VALUE_BYTES))
    with pytest.raises(InvalidDecision, match="32 levels"):
        c.decide(edit("note", text=nested(100_000)))
    assert c.decide(edit("note", text="y" * 100_000)) == "idle"


@pytest.mark.parametrize(
    ("proposed", "cause"),
    [
        ([("note", {"text": "x" * limits.VALUE_BYTES})], "larger than 1 MB"),
        ([("note", {"text": nested(40)})], "32 levels"),
        ([("note", {"text": "x"})] * (limits.ACTIONS + 1), "101 things"),
    ],
)
def test_a_review_too_large_to_show_can_be_rejected_but_not_approved(chat, ledger, proposed, cause):
    c = chat(agent(calls(*proposed), review={"note": True}))
    c.send()
    with pytest.raises(InvalidDecision, match=cause):
        c.decide(*[approve()] * len(proposed))
    assert c.decide(*[reject()] * len(proposed)) == "idle"
    assert ledger.calls == []
