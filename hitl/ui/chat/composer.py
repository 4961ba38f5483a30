"""Where a person writes to the agent: the message box, and the forms that go with it."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from hitl import forms
from hitl.desk.rows import Agent, Conversation, Thread
from hitl.domain.values import Schema
from hitl.errors import DeskError, StoreUnavailable, ThreadBusy
from hitl.i18n import _
from hitl.ui import assets, internals, text, wording
from hitl.ui.app import visitor
from hitl.ui.chat import sidebar
from hitl.ui.form import BLANK, Form
from hitl.ui.server import desk


def message_box(thread: Thread) -> None:
    """Draw the message box at the foot of the page, unless the agent starts from a form."""
    agent = visitor.view().agents.get(thread.agent)
    if agent and agent.start_form is not None:
        return
    waiting = thread.status == "waiting"
    # Kept until the box is drawn, since a redraw that is cut short would drop the widget's value.
    if refused := st.session_state.get("refused-message"):
        st.session_state["message"] = refused
    assets.run_script("composer", assets.read("chat/composer.js"))
    with internals.chat_foot():
        st.chat_input(
            _("Waiting for the decision above") if waiting else _("Message the assistant"),
            key="message",
            disabled=waiting,
            accept_file="multiple",
            on_submit=_submit,
            args=(thread.id,),
        )
    st.session_state.pop("refused-message", None)


def input_forms(conversation: Conversation) -> None:
    """Draw the thread's settings, and the form that starts the agent or goes with a message."""
    thread = conversation.thread
    agent = visitor.view().agents.get(thread.agent)
    if agent:
        _draw_settings(conversation, agent)
    if not conversation.own:
        owner = wording.person(thread.started_by)
        text.write(_("This conversation belongs to {name}.", name=owner), "quiet")
    elif agent and thread.status in ("idle", "failed"):
        if agent.start_form is None:
            _draw_inputs(conversation, agent)
        else:
            _draw_start_form(conversation, agent.start_form)


def send(thread_id: str, message: str, files: Mapping[str, bytes] | None = None) -> None:
    """Send a message. A refused one goes back into the box, and its files go with the next."""
    files = {**st.session_state.pop(f"unsent-{thread_id}", {}), **(files or {})}
    try:
        view = visitor.view()
        conversation = view.conversation(thread_id, 1)
        schema = _inputs_schema(conversation, view.agent(conversation.thread.agent))
        inputs = _read_form("inputs", thread_id, schema)
        if not (message.strip() or files or inputs):
            raise DeskError(_("Write a message first."))
        _save_settings(conversation.thread)
        desk().requester(visitor.name()).send(thread_id, {**inputs, "messages": message}, files)
        _form("inputs", thread_id, schema).forget()  # the inputs go with one message only
    except DeskError as error:
        if files and isinstance(error, ThreadBusy | StoreUnavailable):
            st.session_state[f"unsent-{thread_id}"] = files
            visitor.tell(_("{error} Your files will go with your next message.", error=error))
        else:
            visitor.tell(str(error))
        if message:
            st.session_state["refused-message"] = message


def _submit(thread_id: str) -> None:
    typed = st.session_state["message"]
    files: dict[str, bytes] = {}
    for number, file in enumerate(getattr(typed, "files", []), 1):
        files[f"({number}) {file.name}" if file.name in files else file.name] = file.getvalue()
    send(thread_id, getattr(typed, "text", typed), files)
    st.rerun()  # the whole page, and not only the part that drew the box


def _draw_start_form(conversation: Conversation, schema: Schema) -> None:
    thread = conversation.thread
    form = Form(f"start-{thread.id}", schema, BLANK, label=_("Input"))

    @visitor.reporting_errors()
    def start() -> None:
        if (reading := form.read()).problems:
            raise DeskError(forms.summarize(reading.problems))
        _save_settings(visitor.view().thread(thread.id))
        desk().requester(visitor.name()).send(thread.id, reading.value)

    # Under a result, the filled-in form would look as if nothing had started.
    folded = bool(conversation.lines) and thread.status == "idle"
    with st.expander(_("Start again"), type="compact") if folded else st.container(border=True):
        if not folded:
            text.write(_("Fill this in to start"), "heading")
        form.draw()
        st.button(_("Start"), type="primary", icon=":material/play_arrow:", on_click=start)


def _draw_settings(conversation: Conversation, agent: Agent) -> None:
    """Draw the thread's context: as a form until the first message, and as text after it."""
    thread = conversation.thread
    if thread.context:
        with st.expander(_("Settings of this conversation"), type="compact"):
            text.write(forms.readable(visitor.view().context(thread), agent.context.schema))
    elif conversation.own and thread.is_blank and (schema := visitor.view().context_form(agent)):
        required = bool(schema["required"])
        with st.expander(_("Settings of this conversation"), required, type="compact"):
            text.write(
                _("Fill these in before your first message. They cannot be changed after it.")
                if required
                else _("These are optional. They cannot be changed after your first message."),
                "quiet",
            )
            if "properties" not in schema:
                advice = _("Add a setting only if this assistant's author has told you its name.")
                text.write(advice, "quiet")
            _form("settings", thread.id, schema).draw()


def _save_settings(thread: Thread) -> None:
    """Give a blank thread what its settings form holds, or raise `DeskError`."""
    if thread.is_blank:
        name, agent = visitor.name(), visitor.view().agent(thread.agent)
        values = _read_form("settings", thread.id, visitor.view().context_form(agent))
        adopt = sidebar.was_started_here(thread.id) or thread.started_by == wording.GUEST
        desk().requester(name).set_up(thread.id, values, adopt=adopt)


def _draw_inputs(conversation: Conversation, agent: Agent) -> None:
    """Draw the form of the inputs that go with the next message."""
    thread = conversation.thread
    if not (schema := _inputs_schema(conversation, agent)):
        return
    # An agent does not say which of its inputs it needs, until it fails for lack of one.
    may_lack = thread.status == "failed" and bool(agent.inputs.unsure)
    expanded = bool(schema["required"]) or may_lack
    with st.expander(_("Details to send with your message"), expanded, type="compact"):
        if may_lack:
            advice = _("If the assistant needs one of these, fill it in and send again.")
            text.write(advice, "quiet")
        _form("inputs", thread.id, schema).draw()
        key = f"send-inputs-{thread.id}"
        st.button(_("Send without a message"), key, on_click=send, args=(thread.id, ""))


def _inputs_schema(conversation: Conversation, agent: Agent) -> Schema | None:
    return desk().requester(visitor.name()).input_form(agent, first=not conversation.lines)


def _form(kind: str, thread_id: str, schema: Schema | None) -> Form:
    return Form(f"{kind}-{thread_id}", schema, BLANK)


def _read_form(kind: str, thread_id: str, schema: Schema | None) -> dict[str, Any]:
    if schema is None:
        return {}
    reading = _form(kind, thread_id, schema).read()
    if reading.problems:
        raise DeskError(
            _("Nothing was sent. {problems}", problems=forms.summarize(reading.problems))
        )
    return dict(reading.value)
