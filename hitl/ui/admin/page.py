"""The frame of the Admin page."""

import streamlit as st

from hitl.i18n import _
from hitl.ui import text
from hitl.ui.admin import people, rules
from hitl.ui.app import polling, visitor
from hitl.ui.server import desk


def admin_page() -> None:
    """Draw the tabs for rules and people, under any notices that are not getting through."""
    admin = desk().admin(visitor.name())
    text.write(_("Admin"), "title")
    for channel, waiting, problem in admin.backlog():
        if problem:
            warning = _(
                "{count} notice(s) wait for {channel}. {problem}",
                count=waiting,
                channel=channel,
                problem=problem,
            )
            st.warning(text.label(warning))
    first, second = st.tabs(_tab_names(), key="admin-tab", on_change="rerun")
    with first if first.open else second:
        (rules if first.open else people).draw(admin)
    polling.watch()


def _tab_names() -> list[str]:
    """Return the tabs' names, and keep the open tab, which Streamlit knows by name, open."""
    names, state = [_("Rules"), _("People")], st.session_state
    before = state.get("admin_tab_names", names)
    if before != names and state.get("admin-tab") in before:
        state["admin-tab"] = names[before.index(state["admin-tab"])]
    state["admin_tab_names"] = names
    return names
