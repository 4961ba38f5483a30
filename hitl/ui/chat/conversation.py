"""The body of the chat: its heading, its history, and its live end.

The live end holds the open review, the reply as it streams, Stop, Try again and the message box. A
click or a typed field there redraws only that part, so the outcome of a decision shows at once. The
whole page always follows a moment later, because the browser may have sent a click in the sidebar
together with the field that lost the focus.
"""

import streamlit as st

from hitl.desk.rows import Agent, Conversation, Thread
from hitl.errors import NotAllowed, NotFound
from hitl.i18n import _
from hitl.ui import text
from hitl.ui.app import paging, polling, visitor
from hitl.ui.chat import composer, sidebar, transcript
from hitl.ui.review import card
from hitl.ui.server import desk

_LATEST_LINES = 8
_CATCH_UP_SECONDS = 0.1


def history(conversation: Conversation) -> None:
    """Draw the latest part of the conversation, or a welcome if it has not begun."""
    thread = conversation.thread
    draw_rehearsal_warning(thread)
    with st.container(key="hitl-transcript"):
        _draw_heading(conversation)
        if conversation.has_earlier:
            shown = st.session_state.get("shown", sidebar.PAGE_SIZE)
            paging.draw_show_more(_("Show earlier"), "shown", shown + sidebar.PAGE_SIZE)
        transcript.draw_lines(thread, conversation.lines)


def live_end(conversation: Conversation) -> None:
    """Draw what follows the history and changes with a decision."""
    st.session_state["whole_page"] = True
    st.fragment(_draw_live_end)(conversation)


def draw_rehearsal_warning(thread: Thread) -> None:
    """Say that the thread is a rehearsal, if it is one. Outside any container, it stays in view."""
    if not thread.rehearsal:
        return
    warning = _(
        "**Rehearsal.** No tool runs here, and nothing goes to the Inbox or the audit trail."
    )
    with st.container(key="hitl-rehearsal"):
        st.warning(warning, icon=":material/theater_comedy:")
    agent = visitor.view().agents.get(thread.agent)
    if agent and agent.has_own_nodes:
        more = _("This agent also runs code outside tools, which a rehearsal cannot hold back.")
        text.write(more, "problem")


def _draw_heading(conversation: Conversation) -> None:
    thread = conversation.thread
    text.write(visitor.agent_title(thread.agent), "title")
    if thread.is_outside:
        text.write(_("What {name} has asked for", name=thread.started_by), "quiet")
        return
    if (agent := visitor.view().agents.get(thread.agent)) is None:
        st.warning(
            _("This agent is not running here. You can read the conversation, but not go on.")
        )
        return
    if agent.demo_model:
        summary = _("Demo model: it follows simple rules, and is not an AI. Connect a real one")
        steps = [
            _("Put these two lines in a file named .env, then start the app again:"),
            "HITL_MODEL=openai:gpt-5\nOPENAI_API_KEY=" + _("your key"),
            _("For an OpenAI-compatible server, add HITL_MODEL_BASE_URL."),
        ]
        text.fold([(summary, "quiet")], "\n\n".join(steps))
    for warning in agent.warnings:
        text.write(_(warning), "problem")
    if not conversation.lines and agent.start_form is None:
        _draw_welcome(thread, agent)


def _draw_welcome(thread: Thread, agent: Agent) -> None:
    text.write(_("The assistant proposes an action, and you approve, change or reject it."))
    if agent.description:
        text.write(_(agent.description), "quiet")
    with st.container(key="hitl-examples", gap="xsmall"):
        for prompt in [_(one) for one in agent.examples] or [_("What can you do?")]:
            label, args = text.label(prompt), (thread.id, prompt)
            st.button(label, width="stretch", wrap=True, on_click=composer.send, args=args)


def _draw_live_end(page: Conversation) -> None:
    partial = not st.session_state.pop("whole_page", False)
    try:
        now = visitor.view().conversation(page.thread.id, _LATEST_LINES) if partial else page
    except (NotAllowed, NotFound):  # the whole page says why
        st.rerun()
    thread = now.thread
    # The box comes first. Streamlit drops the unsent end of a drawing when a press starts the next,
    # and a page that loses its box for a moment is built anew, without its focus and scroll.
    if page.own and not thread.is_outside:
        composer.message_box(thread)
    slot, last_drawn = st.empty(), page.lines[-1].entry.id if page.lines else 0
    if new := [line for line in now.lines if line.entry.id > last_drawn]:
        with slot.container(key="hitl-latest"):
            transcript.draw_lines(thread, new)
    sent = [line.entry.at for line in now.lines if line.entry.role == "user"]
    last_sent = max(sent, default=None)
    card.draw(desk(), visitor.name, now.review, thread.id, last_sent, in_fragment=True)

    seconds = polling.FAST_SECONDS if thread.status == "running" else polling.SLOW_SECONDS
    polling.watch(lambda: _poll(thread) or partial, _CATCH_UP_SECONDS if partial else seconds)
    with st.container():
        if now.own:
            _draw_stop_or_retry(thread)
        if not partial:  # the redraw that follows would wipe it
            visitor.draw_message()


def _poll(drawn: Thread) -> bool:
    """Draw the reply so far, and return whether the thread has changed since it was drawn."""
    thread = visitor.view().thread(drawn.id)
    if drawn.status == "running":
        with st.chat_message("assistant", avatar=text.ASSISTANT):
            if thread.partial_reply:
                text.prose(thread.partial_reply)
            else:
                text.write(_("Working…"), "quiet")
    return thread.version != drawn.version


def _draw_stop_or_retry(thread: Thread) -> None:
    @visitor.reporting_errors()
    def stop() -> None:
        desk().stop(thread.id, by=visitor.name())

    @visitor.reporting_errors()
    def retry() -> None:
        desk().retry(thread.id, by=visitor.name())

    if thread.status == "running":
        st.button(_("Stop"), icon=":material/stop_circle:", on_click=stop)
    elif thread.status == "failed":
        st.button(_("Try again"), type="primary", icon=":material/refresh:", on_click=retry)
