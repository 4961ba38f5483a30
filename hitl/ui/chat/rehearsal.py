"""The label that a rehearsal has wherever it is shown."""

import streamlit as st

from hitl.i18n import _
from hitl.store.threads import Thread
from hitl.ui.app import visitor


def draw_label(thread: Thread) -> None:
    """Draws nothing for a real conversation."""
    if not thread.rehearsal:
        return
    said = [
        _("**Rehearsal.** No tool runs here, and nothing goes to the Inbox or the audit trail.")
    ]
    agent = visitor.view().agents.get(thread.agent)
    if agent and agent.has_own_nodes:
        said.append(
            _("This agent also runs code outside tools, which a rehearsal cannot hold back.")
        )
    st.warning(" ".join(said), icon=":material/theater_comedy:")


def title(thread: Thread) -> str:
    """The thread's title, for a list."""
    return _("Rehearsal: {title}", title=thread.title) if thread.rehearsal else thread.title or ""
