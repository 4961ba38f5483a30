"""Which thread this tab shows. The session keeps its id, and the address mirrors it."""

import streamlit as st

from hitl.desk.rows import Conversation
from hitl.errors import NotFound
from hitl.i18n import _
from hitl.ui.app import visitor
from hitl.ui.server import desk

PAGE_SIZE = 30


def current_conversation() -> Conversation:
    """Return the conversation that the address names, or else this tab's, or else a new one."""
    state, view = st.session_state, visitor.view()
    if current_thread_id() is None:
        start_thread(next(iter(view.agents)))
    try:
        found = view.conversation(state["thread_id"], state.get("shown", PAGE_SIZE))
    except NotFound:
        del state["thread_id"]
        if not view.person().has("requester"):
            raise
        visitor.tell(_("That link leads to no conversation, so this is a new one."))
        start_thread(next(iter(view.agents)))
        found = view.conversation(state["thread_id"], PAGE_SIZE)
    put_in_address(found.thread.id)
    return found


def current_thread_id() -> str | None:
    """Return the thread that the address names, or else this tab's."""
    state, linked = st.session_state, st.query_params.get("thread")
    if linked and (linked != state.get("linked") or "thread_id" not in state):
        show_thread(linked)
    return state.get("thread_id")


def put_in_address(thread_id: str) -> None:
    st.session_state.update(thread_id=thread_id, linked=thread_id)
    if st.query_params.get("thread") != thread_id:
        st.query_params["thread"] = thread_id


def show_thread(thread_id: str) -> None:
    st.session_state.update(thread_id=thread_id, shown=PAGE_SIZE)


def start_thread(agent: str) -> None:
    """Start a blank thread, and show it in this tab."""
    st.session_state["started_here"] = desk().requester(visitor.name()).start_blank(agent)
    show_thread(st.session_state["started_here"])


def was_started_here(thread_id: str) -> bool:
    return bool(st.session_state.get("started_here") == thread_id)
