"""Says beside a form what came of its last save."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from hitl.errors import DeskError
from hitl.ui import text


@contextmanager
def at(place: str) -> Iterator[None]:
    """Catch a `DeskError`, and keep its text for `draw` at this place."""
    try:
        yield
    except DeskError as error:
        st.session_state["admin_feedback"] = place, str(error), False


def confirm(place: str, message: str) -> None:
    """Keep a success message for `draw` at this place."""
    st.session_state["admin_feedback"] = place, message, True


def draw(place: str) -> None:
    """Show the message that was kept for this place, once.

    Call it just above a form's buttons, since what is under them may be off the screen.
    """
    slot = st.empty()  # it is always there, so that the buttons are not drawn anew
    kept, message, succeeded = st.session_state.get("admin_feedback", (None, "", False))
    if kept == place:
        del st.session_state["admin_feedback"]
        show, icon = (slot.success, "check") if succeeded else (slot.error, "error")
        show(text.label(message), icon=f":material/{icon}:")
