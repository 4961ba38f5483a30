"""What an agent shows beside its replies: hosted calls, progress, UI messages, files, speakers."""

from typing import Annotated

import pytest
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.ui import delete_ui_message, push_ui_message, ui_message_reducer
from langgraph.types import Command, interrupt

from hitl.connectors.langgraph.transcript import content
from tests.kit import Ledger, agent, calls, note, one_node, respond, until

PAGE, CONTACT = "https://trains.example.com/times", "seats@trains.example.com"
SEARCHES = {
    "anthropic": [
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "train"}},
        {
            "type": "web_search_tool_result",
            "tool_use_id": "s1",
            "content": [{"type": "web_search_result", "url": PAGE, "encrypted_content": "zzz"}],
        },
        {
            "type": "text",
            "text": "At six.",
            "citations": [
                {"type": "web_search_result_location", "url": PAGE, "cited_text": CONTACT}
            ],
        },
    ],
    "openai": [
        {
            "type": "web_search_call",
            "id": "s1",
            "status": "completed",
            "action": {"query": "train"},
        },
        {
            "type": "text",
            "text": "At six.",
            "annotations": [{"type": "url_citation", "url": PAGE, "title": CONTACT}],
        },
    ],
}


def having(c, detail):
    return [entry for entry in c.transcript if detail in entry.details]


@pytest.mark.parametrize("provider", SEARCHES)
def test_a_hosted_search_is_a_line_and_what_it_cites_is_a_source(chat, provider):
    @tool
    def send_email(to: str) -> str:
        """Sends an email."""

    reply = calls(("send_email", {"to": CONTACT}))
    reply.content, reply.response_metadata = SEARCHES[provider], {"model_provider": provider}
    c = chat(agent(reply, tools=[send_email]))
    assert c.send() == "waiting"
    search = having(c, "name")[0].details
    assert (search["name"], search["state"]) == ("web_search", "succeeded")
    assert search["args"] == {"query": "train"}
    assert c.transcript[-1].details["citations"][0]["url"] == PAGE
    assert "zzz" not in repr(c.transcript)
    assert "unsourced" not in [w.code for w in c.desk.explain(c.review.id)[0].warnings]


def test_a_block_of_an_unknown_kind_is_kept_as_data():
    shown = content.of_message(AIMessage([{"type": "forecast", "rain": 3}]))
    assert shown.details == {"other": [{"kind": "forecast", "data": {"rain": 3}}]}


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
        {"type": "image_url", "image_url": "data:image/png;base64,AAAA"},
    ],
)
def test_a_picture_is_shown_in_any_spelling(block):
    for output in ([block], ToolMessage([block], tool_call_id="1")):
        assert content.of_output(output).details == {"pictures": ["data:image/png;base64,AAAA"]}


def test_progress_is_one_line_that_changes_while_the_node_works(chat):
    def work(state):
        for number in range(500):
            get_stream_writer()(f"Row {number}")
        get_stream_writer()({"rows_left": 7})
        until(lambda: Ledger().signalled("seen"))
        return {"messages": [AIMessage("Done")]}

    c = chat(one_node(work))
    c.desk.send(c.thread, "Go", by="ana")
    until(lambda: c.last == "Rows left: 7")
    Ledger().signal("seen")
    c.wait()
    assert [entry.text for entry in c.transcript] == ["Go", "Rows left: 7", "Done"]
    assert having(c, "progress")[0].details["progress"][-2] == "Row 499"


def test_ui_messages_are_merged_removed_and_not_repeated_after_a_pause(chat):
    class State(MessagesState):
        ui: Annotated[list, ui_message_reducer]

    def offer(state):
        push_ui_message("spinner", {"text": "Wait"}, id="wait")
        return {"ui": [{"type": "ui", "id": "q", "name": "quote", "props": {"total": 5}}]}

    def ask(state):
        push_ui_message("terms", {"days": 30})
        interrupt("Accept?")
        delete_ui_message("wait")
        push_ui_message("quote", {"paid": "Today"}, id="q", merge=True)

    c = chat(StateGraph(State).add_sequence([offer, ask]).add_edge(START, "offer").compile())
    c.send()
    assert [e.details["result"] for e in having(c, "output")] == ["Spinner", "Quote", "Terms"]
    assert c.decide(respond("yes")) == "idle"
    assert [e.text for e in having(c, "output")] == ["Total: 5\nPaid: Today", "Days: 30"]


@pytest.mark.parametrize(
    ("value", "names"),
    [
        ({"plan.md": "# Plan"}, ["plan.md"]),
        ({"/notes": {"content": ["a"], "modified_at": "today"}}, ["/notes"]),
        ([{"filename": "a.csv", "content": "1,2"}], ["a.csv"]),
        (b"%PDF", ["made"]),
        ({"example.com": "A shop", "https://example.com/a.html": "A page"}, []),
    ],
)
def test_files_are_offered_under_any_key(chat, value, names):
    class State(MessagesState):
        made: object

    graph = StateGraph(State).add_node("make", lambda state: {"made": value})
    c = chat(graph.add_edge(START, "make").compile())
    assert c.send() == "idle"
    assert [entry.text for entry in having(c, "download")] == names
    assert bool(having(c, "output")) is not bool(names)


def test_a_teams_replies_have_speakers_and_a_hand_over_follows_its_agents_reply(chat):
    @tool
    def pass_on(runtime: ToolRuntime) -> Command:
        """Hands over."""
        said = [*runtime.state["messages"], ToolMessage("Over", tool_call_id=runtime.tool_call_id)]
        return Command(goto="billing", graph=Command.PARENT, update={"messages": said})

    front = agent(
        calls(("pass_on", {}), text="One moment."), tools=[pass_on], review={}, name="front"
    )
    team = StateGraph(MessagesState).add_node("front", front).add_edge(START, "front")
    c = chat(team.add_node("billing", agent("", "Paid.")).compile())
    assert c.send() == "idle"
    assert [(e.details["speaker"], e.text) for e in having(c, "speaker")] == [
        ("front", "One moment."),
        ("billing", "Paid."),
    ]
    assert [(e.details["handed_to"], e.text) for e in having(c, "name")] == [("billing", "Over")]
    assert [e.text for e in c.transcript] == ["Go", "One moment.", "Over", "Paid."]


def test_a_lone_agents_name_is_no_speaker(chat):
    c = chat(agent("Hi", name="clerk"))
    c.send()
    assert (c.last, having(c, "speaker")) == ("Hi", [])


@pytest.mark.parametrize("whole_call", [True, False])
def test_a_call_that_a_node_makes_and_then_reports_is_shown_once(chat, whole_call):
    def node(state):
        asked = calls(("note", {"text": "a"}), ("note", {"text": "a"}))
        results = [
            note.invoke(call)
            if whole_call
            else ToolMessage(note.invoke(call["args"]), tool_call_id=call["id"])
            for call in asked.tool_calls
        ]
        return {"messages": [asked, *results]}

    c = chat(one_node(node))
    c.send()
    assert [entry.text for entry in having(c, "name")] == ["Noted: a"] * 2
