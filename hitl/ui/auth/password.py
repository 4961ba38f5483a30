"""The form in which a person changes their own password."""

import streamlit as st

from hitl.errors import DeskError
from hitl.i18n import _
from hitl.team.credentials import SHORTEST_PASSWORD
from hitl.ui import text
from hitl.ui.auth import identity
from hitl.ui.server import desk


def draw_change(name: str) -> None:
    """Draw the form in an expander, if the account has a password."""
    if not desk().accounts.has_password(name):
        return
    with st.expander(
        _("Change password"), key="own-password", on_change="rerun", type="compact"
    ) as box:
        if not box.open:
            return
        with st.form("own-password-form", border=False, clear_on_submit=True):
            label = _("Current password")
            current = st.text_input(label, type="password", autocomplete="current-password")
            draw_new(_("New password"), "own-new-password")
            pressed = st.form_submit_button(_("Change it"))
        if pressed:
            _change(name, current)


def draw_new(label: str, key: str) -> None:
    """Draw the two fields for a new password."""
    least = _("At least {least} characters", least=SHORTEST_PASSWORD)
    st.text_input(label, key=key, type="password", autocomplete="new-password", placeholder=least)
    st.text_input(_("Once more"), key=f"{key}-again", type="password", autocomplete="new-password")


def read_new(key: str) -> str:
    """Return the password in the fields of `draw_new`, or raise `DeskError` if they differ."""
    new: str = st.session_state[key]
    if new != st.session_state[f"{key}-again"]:
        raise DeskError(_("The two passwords differ."))
    return new


def _change(name: str, current: str) -> None:
    session = st.context.cookies.get(identity.COOKIE)
    try:
        desk().accounts.change_password(name, current, read_new("own-new-password"), session)
    except DeskError as error:
        st.error(text.label(str(error)))
    else:
        st.success(_("Your password is changed, and your other browsers are signed out."))
