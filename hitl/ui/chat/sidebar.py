"""Which thread this tab shows, and the sidebar in which a person chooses it."""

import streamlit as st

from hitl.desk.rows import Conversation, Grant, Thread
from hitl.errors import NotFound
from hitl.i18n import _, language
from hitl.ui import text, wording
from hitl.ui.app import paging, visitor
from hitl.ui.review import card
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


_PAGE_SIZE = 15


def conversation_list(conversation: Conversation) -> None:
    """Draw the sidebar."""
    current = conversation.thread
    view = visitor.view()
    agent = current.agent if current.agent in view.agents else next(iter(view.agents))
    person = view.person()
    with st.sidebar:
        if person.has("requester"):
            _draw_new_conversation(agent)
        if person.has("reviewer") and _offers_auto_accept(conversation, agent):
            _draw_auto_accept(conversation)
        for grant in (grant for grant in conversation.grants if grant.name):
            _draw_grant(current, grant)
        for reason in view.broken.values():
            text.write(_(reason), "problem")
        visitor.draw_name()
        if person.has("requester"):
            _draw_past_conversations(current)


def _draw_new_conversation(agent: str) -> None:
    view = visitor.view()
    start = visitor.reporting_errors()(start_thread)
    label = _("New conversation")
    st.button(
        label, "hitl-new", icon=":material/add:", width="stretch", on_click=start, args=(agent,)
    )
    key = f"agent-{language()}"  # a menu reports its choice by label
    st.session_state[key] = agent
    st.selectbox(
        _("Agent"),
        list(view.agents),
        key=key,
        format_func={name: visitor.agent_title(name) for name in view.agents}.__getitem__,
        filter_mode=None,
        on_change=lambda: start(st.session_state[key]),
    )


def _draw_grant(thread: Thread, grant: Grant) -> None:
    @visitor.reporting_errors()
    def take_back() -> None:
        desk().auto_accept(thread.id, False, by=visitor.name(), tool=grant.name)

    card.draw_grant(thread.id, grant, take_back)


def _offers_auto_accept(conversation: Conversation, agent: str) -> bool:
    view = visitor.view()
    if any(grant.kind == "plan" for grant in conversation.grants) or view.makes_plans(agent):
        return True
    waiting = conversation.review.actions if conversation.review else []
    return view.agent(agent).makes_plans is None and any(a.kind == "plan" for a in waiting)


def _draw_auto_accept(conversation: Conversation) -> None:
    thread_id = conversation.thread.id
    on = any(grant.kind == "plan" for grant in conversation.grants)

    @visitor.reporting_errors()
    def switch() -> None:
        desk().auto_accept(thread_id, not on, by=visitor.name())

    st.session_state[f"auto-{thread_id}"] = on
    st.toggle(
        _("Auto-accept plans"),
        key=f"auto-{thread_id}",
        on_change=switch,
        help=_(
            "In this conversation, new plans start without waiting for you. "
            "Deliveries and other actions still ask."
        ),
    )


def _draw_past_conversations(current: Thread) -> None:
    search = st.text_input(
        _("Past conversations"), key="search", placeholder=_("Search"), icon=":material/search:"
    )
    limit = st.session_state.get("listed", _PAGE_SIZE)
    found = visitor.view().threads(search, limit + 1)
    with st.container(key="hitl-threads", gap=None):
        for thread in found[:limit]:
            if thread.id == current.id:
                with st.container(key="hitl-current", horizontal=True, wrap=False, gap=None):
                    _draw_thread(thread)
                    _draw_rename(thread)
            else:
                _draw_thread(thread)
    if not found:
        st.caption(_("Nothing matches.") if search else _("Your conversations will appear here."))
    if len(found) > limit:
        paging.draw_show_more(_("Show more"), "listed", limit + _PAGE_SIZE)


def _draw_thread(thread: Thread) -> None:
    mark = ":orange-badge[" + _("Waiting") + "] " if thread.status == "waiting" else ""
    st.button(
        mark + text.label(wording.thread_title(thread)),
        key=f"thread-{thread.id}",
        type="tertiary",
        width="stretch",
        on_click=show_thread,
        args=(thread.id,),
    )


def _draw_rename(thread: Thread) -> None:
    key = f"title-{thread.id}"

    @visitor.reporting_errors()
    def save() -> None:
        desk().rename(thread.id, st.session_state[key], by=visitor.name())

    with st.popover(_("Rename"), icon=":material/edit:", type="tertiary", key="hitl-rename"):
        st.text_input(_("Title"), thread.title or "", key=key, on_change=save)
