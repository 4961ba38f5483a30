"""The approval chat that a careful Streamlit user would write without the desk."""

import sqlite3
from typing import Any

import streamlit as st
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from benchmarks.speed import agent


@st.cache_resource
def load() -> Any:
    """The graph, built once for all sessions."""
    return agent.build(SqliteSaver(sqlite3.connect("plain.db", check_same_thread=False)))


graph = load()
config = {"configurable": {"thread_id": st.query_params.get("thread", "new")}}


# Callbacks run before the script, so a click costs one drawing of the page and not two.
def send() -> None:
    """Start a turn."""
    graph.invoke({"messages": [("user", st.session_state["message"])]}, config)


def decide(decision: str) -> None:
    """Resume the turn."""
    graph.invoke(Command(resume={"decisions": [{"type": decision}]}), config)


st.title("Clerk")
state = graph.get_state(config)
for message in state.values.get("messages", []):
    if message.type == "tool":
        st.caption(message.text)
    elif message.text:
        st.chat_message(message.type).markdown(message.text)
for pause in state.interrupts:
    with st.container(border=True):
        for action in pause.value["action_requests"]:
            st.text(f"{action['name']}: {action['args']}")
        st.button("Approve", on_click=decide, args=("approve",))
        st.button("Reject", on_click=decide, args=("reject",))
st.chat_input("Message", key="message", on_submit=send, disabled=bool(state.interrupts))
