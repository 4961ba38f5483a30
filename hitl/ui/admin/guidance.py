"""The Admin page's tab for guidance: what reviewers should check before they approve an action."""

import streamlit as st

from hitl.i18n import _
from hitl.team.admin import LONGEST_GUIDANCE, Admin
from hitl.ui import text
from hitl.ui.admin import feedback


def draw(admin: Admin) -> None:
    """Draw a form for each action that waits for a review."""
    text.write(_("Tell reviewers what to check. It is shown on every card of that action."))
    catalog, written = admin.catalog(), admin.guidance()
    for tool in dict.fromkeys([*catalog.action_titles(None), *written]):
        saved, place = written.get(tool, ""), f"guidance-{tool}"
        icon = ":material/notes:" if saved else ":material/add:"
        st.session_state[place] = st.session_state.get(place, False)  # or a new icon would close it
        with st.expander(text.label(catalog.title(tool)), icon=icon, key=place, on_change="rerun"):
            if (display := catalog.displays.get(tool)) and display.guidance:
                text.write(_("Written in hitl.toml, and changed there."), "quiet")
                text.prose(display.guidance)
            _draw_form(admin, tool, saved, place)


def _draw_form(admin: Admin, tool: str, saved: str, place: str) -> None:
    if f"{place}-text" not in st.session_state:
        st.session_state.update({f"{place}-text": saved, f"{place}-seen": saved})
    with st.form(f"{place}-form", border=False):
        st.text_area(_("Before you approve"), key=f"{place}-text", max_chars=LONGEST_GUIDANCE)
        feedback.draw(place)
        st.form_submit_button(_("Save"), on_click=_save, args=(admin, tool, place))


def _save(admin: Admin, tool: str, place: str) -> None:
    state = st.session_state
    with feedback.at(place):
        admin.save_guidance(tool, state[f"{place}-text"], state[f"{place}-seen"])
        feedback.confirm(place, _("Saved."))
    state[f"{place}-seen"] = admin.guidance().get(tool, "")
