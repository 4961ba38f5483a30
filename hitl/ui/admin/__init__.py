"""The admin's page."""

import streamlit as st

from hitl.ui import pulse, text, visitor
from hitl.ui.admin import people, rules
from hitl.ui.server import desk


def admin_page() -> None:
    """Rules and people, and notices that are not getting through."""
    admin = desk().admin(visitor.name())
    text.write("Admin", "title")
    for channel, waiting, problem in admin.backlog():
        if problem:
            st.warning(text.label(f"{waiting} notice(s) wait for {channel}. {problem}"))
    first, second = st.tabs(["Rules", "People"], key="admin-tab", on_change="rerun")
    with first if first.open else second:
        (rules if first.open else people).draw(admin)
    pulse.watch()
