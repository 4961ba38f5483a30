"""The chat's own parts: which conversation it shows, and the message box."""

from collections.abc import Mapping

import streamlit as st

from hitl.errors import DeskError, NotFound, StoreUnavailable, ThreadBusy
from hitl.i18n import _
from hitl.queries.view import Conversation
from hitl.threads.messaging import in_words
from hitl.ui import text, wording
from hitl.ui.app import visitor
from hitl.ui.app.server import desk
from hitl.ui.chat import composer as options
from hitl.ui.form import BLANK, Form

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
    st.session_state["begun"] = desk().requester(visitor.name()).start_blank(agent)
    show(st.session_state["begun"])


def send(thread_id: str, message: str, files: Mapping[str, bytes] | None = None) -> None:
    """Send a message. A refused one goes back into the box, and its files go with the next."""
    files = {**st.session_state.pop(f"unsent-{thread_id}", {}), **(files or {})}
    try:
        inputs = options.read_inputs(thread_id)
        if not (message.strip() or files or inputs):
            raise DeskError(_("Write a message first."))
        options.save_settings(thread_id)
        desk().requester(visitor.name()).send(thread_id, {**inputs, "messages": message}, files)
        options.clear_inputs(thread_id)
    except DeskError as error:
        kept = isinstance(error, ThreadBusy | StoreUnavailable) and files
        if kept:
            st.session_state[f"unsent-{thread_id}"] = files
        visitor.tell(
            _("{error} Your files will go with your next message.", error=error)
            if kept
            else str(error)
        )
        if message:
            st.session_state["message"] = message


def message_box(conversation: Conversation) -> None:
    """Where the person writes. During a review it points to the card instead."""
    thread = conversation.thread
    agent = visitor.view().agents.get(thread.agent)
    if agent:
        options.draw_settings(conversation, agent)
    if not conversation.own:
        text.write(
            _("This conversation belongs to {name}.", name=wording.person(thread.started_by)),
            "quiet",
        )
        return
    if agent and agent.start_form is not None:
        if thread.status in ("idle", "failed"):
            form = Form(f"start-{thread.id}", agent.start_form, BLANK, label=_("Input"))
            _start_form(
                thread.id, form, folded=bool(conversation.lines) and thread.status == "idle"
            )
        return
    if agent:
        options.draw_inputs(conversation, agent, lambda: send(thread.id, ""))
    waiting = thread.status == "waiting"
    st.chat_input(
        _("Waiting for the decision above") if waiting else _("Message the assistant"),
        key="message",
        disabled=waiting,
        accept_file="multiple",
        on_submit=_submit,
        args=(thread.id,),
    )


def _submit(thread_id: str) -> None:
    typed = st.session_state["message"]
    files: dict[str, bytes] = {}
    for number, file in enumerate(getattr(typed, "files", []), 1):
        files[f"({number}) {file.name}" if file.name in files else file.name] = file.getvalue()
    send(thread_id, getattr(typed, "text", typed), files)


def _start_form(thread_id: str, form: Form, *, folded: bool) -> None:
    def start() -> None:
        reading = form.read()
        if reading.problems:
            visitor.tell(in_words(reading.problems))
            return
        with visitor.told_of_refusals():
            value = {} if reading.value is BLANK else reading.value
            options.save_settings(thread_id)
            desk().requester(visitor.name()).send(thread_id, value)

    # Under a result, the filled-in form would look as if nothing had started.
    with st.expander(_("Start again"), type="compact") if folded else st.container(border=True):
        if not folded:
            text.write(_("Fill this in to start"), "heading")
        form.draw()
        st.button(_("Start"), type="primary", icon=":material/play_arrow:", on_click=start)
