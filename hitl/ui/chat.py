"""The chat's own parts: which conversation it shows, its progress, and the message box."""

from collections.abc import Mapping
from functools import partial

import streamlit as st

from hitl.errors import DeskError, NotFound, StoreUnavailable, ThreadBusy
from hitl.i18n import _
from hitl.messaging import in_words
from hitl.store.threads import Thread
from hitl.ui import pulse, text, visitor, wording
from hitl.ui.form import BLANK, Form
from hitl.ui.server import desk
from hitl.view import Conversation

PAGE = 30


def current_conversation() -> Conversation:
    """The conversation that the link names, else this tab's, else a new one."""
    state = st.session_state
    linked_thread()
    if "thread_id" not in state:
        begin(next(iter(visitor.view().agents)))
    try:
        found = visitor.view().conversation(state["thread_id"], state.get("shown", PAGE))
    except NotFound:
        del state["thread_id"]
        if not visitor.view().person().has("requester"):
            raise
        visitor.tell(_("That link leads to no conversation, so this is a new one."))
        begin(next(iter(visitor.view().agents)))
        found = visitor.view().conversation(state["thread_id"], PAGE)
    show_in_link(found.thread.id)
    return found


def linked_thread() -> str | None:
    """The thread that the link names, else this tab's."""
    state, linked = st.session_state, st.query_params.get("thread")
    if linked and (linked != state.get("linked") or "thread_id" not in state):
        show(linked)
    return state.get("thread_id")


def show_in_link(thread_id: str) -> None:
    """Have the address name this thread."""
    st.session_state.update(thread_id=thread_id, linked=thread_id)
    if st.query_params.get("thread") != thread_id:
        st.query_params["thread"] = thread_id


def show(thread_id: str) -> None:
    """Turn this tab to a conversation."""
    st.session_state.update(thread_id=thread_id, shown=PAGE)


def begin(agent: str) -> None:
    """Turn this tab to a new conversation."""
    show(desk().start(agent, by=visitor.name()))


def send(thread_id: str, message: str, files: Mapping[str, bytes] | None = None) -> None:
    """Send a message. A refused one goes back into the box, and its files go with the next."""
    files = {**st.session_state.pop(f"unsent-{thread_id}", {}), **(files or {})}
    try:
        desk().send(thread_id, message, by=visitor.name(), attachments=files)
    except DeskError as error:
        kept = isinstance(error, ThreadBusy | StoreUnavailable) and files
        if kept:
            st.session_state[f"unsent-{thread_id}"] = files
        visitor.tell(
            _("{error} Your files will go with your next message.", error=error)
            if kept
            else str(error)
        )
        st.session_state["message"] = message


def progress(conversation: Conversation) -> None:
    """The reply as it streams, Stop, and Try again. The page redraws when the thread changes."""
    thread = conversation.thread
    running = thread.status == "running"
    pulse.watch(partial(_poll, thread), pulse.FAST_SECONDS if running else pulse.SLOW_SECONDS)
    with st.container():
        if running and conversation.own:
            st.button(_("Stop"), icon=":material/stop_circle:", on_click=stop, args=(thread.id,))
        elif thread.status == "failed" and conversation.own:
            st.button(
                _("Try again"),
                type="primary",
                icon=":material/refresh:",
                on_click=_retry,
                args=(thread.id,),
            )
        visitor.draw_notice()


def message_box(conversation: Conversation) -> None:
    """Where the person writes. During a review it points to the card instead."""
    thread = conversation.thread
    if not conversation.own:
        text.write(
            _("This conversation belongs to {name}.", name=wording.person(thread.started_by)),
            "quiet",
        )
        return
    agent = visitor.view().agents.get(thread.agent)
    if agent and agent.start_form is not None:
        if thread.status in ("idle", "failed"):
            _start_form(
                thread.id, Form(f"start-{thread.id}", agent.start_form, BLANK, label=_("Input"))
            )
        return
    waiting = thread.status == "waiting"
    st.chat_input(
        _("Waiting for the decision above") if waiting else _("Message the assistant"),
        key="message",
        disabled=waiting,
        accept_file="multiple",
        on_submit=_submit,
        args=(thread.id,),
    )


def stop(thread_id: str) -> None:
    """End the turn."""
    with visitor.told_of_refusals():
        desk().stop(thread_id, by=visitor.name())


def _submit(thread_id: str) -> None:
    typed = st.session_state["message"]
    files: dict[str, bytes] = {}
    for number, file in enumerate(getattr(typed, "files", []), 1):
        files[f"({number}) {file.name}" if file.name in files else file.name] = file.getvalue()
    send(thread_id, getattr(typed, "text", typed), files)


def _start_form(thread_id: str, form: Form) -> None:
    def start() -> None:
        reading = form.read()
        if reading.problems:
            visitor.tell(in_words(reading.problems))
            return
        with visitor.told_of_refusals():
            value = {} if reading.value is BLANK else reading.value
            desk().send(thread_id, value, by=visitor.name())

    with st.container(border=True):
        text.write(_("Fill this in to start"), "heading")
        form.draw()
        st.button(_("Start"), type="primary", icon=":material/play_arrow:", on_click=start)


def _retry(thread_id: str) -> None:
    with visitor.told_of_refusals():
        desk().retry(thread_id, by=visitor.name())


def _poll(drawn: Thread) -> bool:
    thread = visitor.view().thread(drawn.id)
    if drawn.status == "running":
        with st.chat_message("assistant", avatar=text.ASSISTANT):
            if thread.draft:
                text.prose(thread.draft)
            else:
                text.write(_("Working…"), "quiet")
    return thread.version != drawn.version
