"""The sidebar of the chat: New conversation, the agent, your name, and past conversations."""

import streamlit as st

from hitl.i18n import _, language, stored
from hitl.queries.view import Conversation
from hitl.store.grants import Grant
from hitl.store.threads import Thread
from hitl.ui import text, wording
from hitl.ui.app import visitor
from hitl.ui.app.server import desk
from hitl.ui.chat import navigation as conversation_page
from hitl.ui.chat import rehearsal

PAGE = 15


def conversation_list(conversation: Conversation) -> None:
    """Draw the sidebar."""
    current = conversation.thread
    view = visitor.view()
    agent = current.agent if current.agent in view.agents else next(iter(view.agents))
    person = view.person()
    with st.sidebar:
        if person.has("requester"):
            _new(agent)
        if view.agents[agent].may_plan and person.has("reviewer"):
            _auto_accept(conversation)
        for grant in (grant for grant in conversation.grants if grant.name):
            _grant(current, grant)
        for reason in view.broken.values():
            text.write(stored(reason), "problem")
        visitor.name_field()
        if person.has("requester"):
            _past(current)


def _new(agent: str) -> None:
    view = visitor.view()
    st.button(
        _("New conversation"),
        icon=":material/add:",
        width="stretch",
        on_click=_begin,
        args=(agent,),
    )
    key = f"agent-{language()}"  # a menu reports its choice by label
    st.session_state[key] = agent
    st.selectbox(
        _("Agent"),
        list(view.agents),
        key=key,
        format_func={name: wording.agent(name) for name in view.agents}.__getitem__,
        filter_mode=None,
        on_change=lambda: _begin(st.session_state[key]),
    )


def _grant(thread: Thread, grant: Grant) -> None:
    def take_back() -> None:
        with visitor.told_of_refusals():
            desk().auto_accept(thread.id, False, by=visitor.name(), tool=grant.name)

    with st.container(border=True, gap="xsmall"):
        text.write(
            _(
                "{name} allowed “{action}” for this conversation.",
                name=wording.person(grant.by),
                action=wording.tool(grant.name),
            ),
            "quiet",
        )
        st.button(_("Take it back"), f"ungrant-{grant.name}", on_click=take_back, size="small")


def _auto_accept(conversation: Conversation) -> None:
    thread_id = conversation.thread.id
    on = any(grant.kind == "plan" for grant in conversation.grants)

    def switch() -> None:
        with visitor.told_of_refusals():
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


def _past(current: Thread) -> None:
    search = st.text_input(
        _("Past conversations"), key="search", placeholder=_("Search"), icon=":material/search:"
    )
    limit = st.session_state.get("listed", PAGE)
    found = visitor.view().threads(search, limit + 1)
    with st.container(key="hitl-threads", gap=None):
        for thread in found[:limit]:
            if thread.id == current.id:
                with st.container(key="hitl-current", horizontal=True, wrap=False, gap=None):
                    _row(thread)
                    _rename(thread)
            else:
                _row(thread)
    if not found:
        st.caption(_("Nothing matches.") if search else _("None yet."))
    if len(found) > limit:
        st.button(
            _("Show more"),
            type="tertiary",
            on_click=st.session_state.update,
            args=({"listed": limit + PAGE},),
        )


def _row(thread: Thread) -> None:
    mark = ":orange-badge[" + _("Waiting") + "] " if thread.status == "waiting" else ""
    st.button(
        mark + text.label(rehearsal.title(thread)),
        key=f"thread-{thread.id}",
        type="tertiary",
        width="stretch",
        on_click=conversation_page.show,
        args=(thread.id,),
    )


def _rename(thread: Thread) -> None:
    key = f"title-{thread.id}"

    def save() -> None:
        with visitor.told_of_refusals():
            desk().rename(thread.id, st.session_state[key], by=visitor.name())

    with st.popover(_("Rename"), icon=":material/edit:", type="tertiary", key="hitl-rename"):
        st.text_input(_("Title"), thread.title or "", key=key, on_change=save)


def _begin(agent: str) -> None:
    with visitor.told_of_refusals():
        conversation_page.begin(agent)
