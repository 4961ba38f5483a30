"""Lets an auditor verify the trail, and shows its head."""

from datetime import UTC, datetime

import streamlit as st

from hitl.errors import DeskError
from hitl.i18n import _
from hitl.ui import text, wording
from hitl.ui.app import visitor

_RESULT = "audit-verification"


def draw() -> None:
    """Draw the button that verifies, and the result of its last press."""
    with st.expander(_("Verify the trail"), key="audit-verify"):
        about = _(
            "This checks that no record was changed or removed. It ends with the head, a "
            "fingerprint of the whole trail. Keep that somewhere else, and enter it next time to "
            "check that the trail has only grown since."
        )
        text.write(about, "quiet")
        earlier = st.text_input(
            _("Earlier head (optional)"), key="audit-head", on_change=_forget_result
        )
        if st.button(_("Verify"), key="audit-verify-now"):
            _verify(earlier)
        if _RESULT in st.session_state:
            _draw_result()


def _forget_result() -> None:
    st.session_state.pop(_RESULT, None)


def _verify(earlier: str) -> None:
    _forget_result()
    try:
        with st.spinner(_("Verifying…"), show_time=True):
            found = visitor.view().trail.verify(earlier)
            st.session_state[_RESULT] = found, datetime.now(UTC), bool(earlier.strip())
    except DeskError as error:
        text.write(str(error), "problem")


def _draw_result() -> None:
    found, at, had_head = st.session_state[_RESULT]
    if found.fault:
        text.write(_("The audit trail does not verify. {fault}", fault=found.fault), "problem")
        return
    blanks = {"when": wording.when(at), "count": format(found.entries, ",")}
    text.write(_("✓ The trail verified {when}. Entries: {count}.", **blanks), "strong")
    if had_head:
        text.write(_("It still holds everything up to the earlier head."))
    text.write(_("Head"), "quiet")
    st.code(found.head, language=None, wrap_lines=True)
