"""The card in someone else's script."""

from streamlit.testing.v1 import AppTest

from tests.explain.scenes import tool
from tests.kit import Chat, agent, approve, calls

SCRIPT = """
import streamlit as st
from hitl.ui import review_card
review_card(st.session_state.desk, st.session_state.thread, by="ana")
"""


def test_it_shows_what_was_agreed_and_takes_a_grant_back(open_desk):
    turns = iter(["Which one?", "Shall I cancel it for a fee?", calls(("cancel", {}))])
    chat = Chat(open_desk(agent(lambda messages: next(turns), tools=[tool("cancel")])))
    for message in ("Cancel my trip", "The one to Rome", "Yes, go ahead"):
        chat.send(message)
    chat.desk.auto_accept(chat.thread, True, by="ana", tool="other")
    app = AppTest.from_string(SCRIPT, default_timeout=120)
    app.session_state["desk"], app.session_state["thread"] = chat.desk, chat.thread
    drawn = " ".join(element.proto.body for element in app.run().get("html"))
    assert all(words in drawn for words in ("Cancel my trip", "for a fee?", "Yes, go ahead"))
    next(button for button in app.button if button.label == "Take it back").click().run()
    assert chat.desk.view.grants(chat.thread) == []


def test_a_later_request_is_shown_after_the_decision_that_came_before_it(open_desk):
    turns = iter([calls(("cancel", {})), "When?", "For 90?", calls(("book", {}))])
    tools = [tool("cancel"), tool("book")]
    chat = Chat(open_desk(agent(lambda messages: next(turns), tools=tools)))
    chat.send("Cancel my trip")
    chat.decide(approve())
    chat.wait()
    for message in ("Book Oslo", "In May", "Yes, go ahead"):
        chat.send(message)
    app = AppTest.from_string(SCRIPT, default_timeout=120)
    app.session_state["desk"], app.session_state["thread"] = chat.desk, chat.thread
    drawn = " ".join(element.proto.body for element in app.run().get("html"))
    said = [
        "Cancel my trip",
        "approved this",
        "Book Oslo",
        "… more messages …",
        "For 90?",
        "Yes, go ahead",
    ]
    assert sorted(said, key=drawn.rindex) == said
    assert "In May" not in drawn
