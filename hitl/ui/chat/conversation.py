"""The chat's live end: its open review, the reply as it streams, Stop and Try again.

A press or a typed field here redraws only this part, so the outcome of a decision shows at once.
The whole page always follows a moment later: the browser may have sent a press in the sidebar
together with the field that it took the focus from.
"""

import streamlit as st

from hitl.errors import NotAllowed, NotFound
from hitl.i18n import _
from hitl.queries.view import Conversation
from hitl.store.threads import Thread
from hitl.ui import text
from hitl.ui.app import polling, visitor
from hitl.ui.app.server import desk
from hitl.ui.chat import transcript
from hitl.ui.review import card

_LATEST = 8
_CATCH_UP_SECONDS = 0.1


def live_end(conversation: Conversation) -> None:
    """Draw all that stands between the history and the message box."""
    st.session_state["whole_page"] = True
    st.fragment(_draw)(conversation)


def _draw(page: Conversation) -> None:
    alone = not st.session_state.pop("whole_page", False)
    try:
        now = visitor.view().conversation(page.thread.id, _LATEST) if alone else page
    except (NotAllowed, NotFound):  # the whole page says why
        st.rerun()
    slot, seen = st.empty(), page.lines[-1].entry.id if page.lines else 0
    if new := [line for line in now.lines if line.entry.id > seen]:
        with slot.container(key="hitl-latest"):
            transcript.lines(now.thread.id, new)
    asked = [line.entry.at for line in now.lines if line.entry.role == "user"]
    card.reviews(now.review, now.thread.id, max(asked, default=None))

    seconds = polling.FAST_SECONDS if now.thread.status == "running" else polling.SLOW_SECONDS
    polling.watch(lambda: _poll(now.thread) or alone, _CATCH_UP_SECONDS if alone else seconds)
    with st.container():
        if now.own:
            _stop_or_retry(now.thread)
        if not alone:  # or the redraw would wipe it
            visitor.draw_notice()


def _poll(drawn: Thread) -> bool:
    thread = visitor.view().thread(drawn.id)
    if drawn.status == "running":
        with st.chat_message("assistant", avatar=text.ASSISTANT):
            if thread.draft:
                text.prose(thread.draft)
            else:
                text.write(_("Working…"), "quiet")
    return thread.version != drawn.version


def _stop_or_retry(thread: Thread) -> None:
    def stop() -> None:
        with visitor.told_of_refusals():
            desk().stop(thread.id, by=visitor.name())

    def retry() -> None:
        with visitor.told_of_refusals():
            desk().retry(thread.id, by=visitor.name())

    if thread.status == "running":
        st.button(_("Stop"), icon=":material/stop_circle:", on_click=stop)
    elif thread.status == "failed":
        st.button(_("Try again"), type="primary", icon=":material/refresh:", on_click=retry)
