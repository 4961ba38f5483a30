"""The chat's two small forms: a conversation's settings, and the inputs beside a message."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from hitl import fields
from hitl.connectors.langgraph.loading.agent import Agent
from hitl.domain.values import Schema
from hitl.errors import DeskError
from hitl.i18n import _
from hitl.queries.view import Conversation
from hitl.store.threads import Thread
from hitl.threads import contexts
from hitl.threads.messaging import in_words
from hitl.ui import text
from hitl.ui.app import visitor
from hitl.ui.app.server import desk
from hitl.ui.form import BLANK, Form


def draw_settings(conversation: Conversation, agent: Agent) -> None:
    """Draw the context: as a form until the first message, and as text after it."""
    thread = conversation.thread
    if thread.context:
        with st.expander(_("Settings of this conversation"), type="compact"):
            text.write(
                fields.readable(contexts.shown(visitor.view(), thread), agent.context.schema)
            )
    elif conversation.own and thread.is_blank and (schema := contexts.form(agent, visitor.name())):
        required = bool(schema["required"])
        with st.expander(_("Settings of this conversation"), required, type="compact"):
            text.write(
                _("Fill these in before your first message. They cannot be changed after it.")
                if required
                else _("These are optional. They cannot be changed after your first message."),
                "quiet",
            )
            _form("settings", thread, schema).draw()


def draw_inputs(conversation: Conversation, agent: Agent, send: Callable[[], None]) -> None:
    """Draw the inputs that go with the next message. `send` sends them with no message."""
    thread = conversation.thread
    if thread.status in ("running", "waiting"):
        return
    if schema := desk().requester(visitor.name()).input_form(agent, first=not conversation.lines):
        # A graph does not say which keys of its state it needs, until it fails for lack of one.
        may_lack = thread.status == "failed" and bool(agent.inputs.unsure)
        with st.expander(
            _("Details to send with your message"),
            bool(schema["required"]) or may_lack,
            type="compact",
        ):
            if may_lack:
                text.write(
                    _("If the assistant needs one of these, fill it in and send again."), "quiet"
                )
            _form("inputs", thread, schema).draw()
            st.button(_("Send without a message"), f"send-inputs-{thread.id}", on_click=send)


def save_settings(thread_id: str) -> None:
    """Give a blank thread what its settings form holds, or raise `DeskError`."""
    view, name = visitor.view(), visitor.name()
    thread = view.thread(thread_id)
    if thread.is_blank:
        values = _read("settings", thread, contexts.form(view.agent(thread.agent), name))
        adopt = st.session_state.get("begun") == thread.id or thread.started_by == visitor.NO_NAME
        desk().requester(name).set_up(thread.id, values, adopt=adopt)


def read_inputs(thread_id: str) -> dict[str, Any]:
    """Return what the form of other inputs holds, or raise `DeskError`."""
    view = visitor.view()
    conversation = view.conversation(thread_id, 1)
    agent = view.agent(conversation.thread.agent)
    schema = desk().requester(visitor.name()).input_form(agent, first=not conversation.lines)
    return _read("inputs", conversation.thread, schema)


def clear_inputs(thread_id: str) -> None:
    """Empty the form of other inputs, so that they go with one message only."""
    Form(f"inputs-{thread_id}", None, BLANK).forget()


def _form(kind: str, thread: Thread, schema: Schema) -> Form:
    return Form(f"{kind}-{thread.id}", schema, BLANK)


def _read(kind: str, thread: Thread, schema: Schema | None) -> dict[str, Any]:
    if schema is None:
        return {}
    reading = _form(kind, thread, schema).read()
    if reading.problems:
        raise DeskError(_("Nothing was sent. {problems}", problems=in_words(reading.problems)))
    return dict(reading.value)
