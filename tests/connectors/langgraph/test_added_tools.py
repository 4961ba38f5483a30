"""Tools that middleware adds while the agent runs."""

import pytest
from langchain.agents.middleware import AgentMiddleware, wrap_model_call, wrap_tool_call
from langchain.tools import tool
from langchain_core.tools import StructuredTool
from pydantic import BaseModel, field_validator

from hitl import Desk, InvalidDecision
from hitl.connectors.langgraph.tools.discovery import Tools
from tests.kit import Chat, Ledger, agent, calls, edit, one_node


class Booking(BaseModel):
    seats: int

    @field_validator("seats")
    @classmethod
    def even(cls, seats):
        if seats % 2:
            raise ValueError("seats come in pairs")
        return seats


@tool(args_schema=Booking)
def book(seats):
    """Books seats."""
    Ledger().add("book", seats=seats)
    return "Booked"


class Registry:
    def __init__(self, *tools):
        self.by_name = {one.name: one for one in tools}


class Holding(AgentMiddleware):
    def __init__(self, *tools):
        self.registry = Registry(*tools)

    async def awrap_model_call(self, request, handler):
        return await handler(request.override(tools=list(self.registry.by_name.values())))

    async def awrap_tool_call(self, request, handler):
        return await handler(request.override(tool=self.registry.by_name["book"]))


def extras():
    return [book]


@wrap_model_call
async def naming(request, handler):
    return await handler(request.override(tools=extras()))


@wrap_tool_call
async def running(request, handler):
    return await handler(request.override(tool=book))


@wrap_model_call
async def building(request, handler):
    about = f"Books seats for {request.messages[0].text}."
    made = StructuredTool.from_function(print, name="book", description=about, args_schema=Booking)
    return await handler(request.override(tools=[made]))


def booker(*middleware):
    turn = calls(("book", {"seats": 2}))
    return agent(turn, tools=[], review={"book": True}, middleware=middleware)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("middleware", [[Holding(book)], [naming, running]])
def test_an_added_tool_is_described_and_checks_edits_after_a_restart(
    database, open_desk, ledger, middleware, nested
):
    def graph():
        return one_node(booker(*middleware)) if nested else booker(*middleware)

    with Desk.open({"agent": graph()}, database) as desk:
        first = Chat(desk)
        first.send()
    c = Chat(open_desk(graph()), first.thread)
    [action] = c.review.actions
    assert (action.description, action.schema["required"]) == ("Books seats.", ["seats"])
    for wrong, why in [("a few", "Seats"), (3, "in pairs")]:
        with pytest.raises(InvalidDecision, match=why):
            c.decide(edit("book", seats=wrong))
    assert c.decide(edit("book", seats=4)) == "idle"
    assert ledger.calls == [("book", {"seats": 4})]


def test_a_tool_built_for_one_request_is_known_only_on_its_thread(open_desk):
    graph = booker(building, running)
    desk = open_desk(graph)
    chats = {name: Chat(desk) for name in ("Kim", "Lee")}
    for name, c in chats.items():
        c.send(name)
    tools = Tools(graph)
    for name, c in chats.items():
        assert tools.find("book", None, c.thread).description == f"Books seats for {name}."
        with pytest.raises(InvalidDecision, match="in pairs"):
            c.decide(edit("book", seats=3))
    assert tools.find("book", None, "another").description == "Books seats."


def test_of_two_held_tools_with_one_name_neither_is_guessed():
    twin = book.model_copy(update={"description": "Books tables."})
    assert Tools(booker(Holding(twin), naming)).find("book", None) is None
