"""Redraws a page when what it shows has changed, in whichever process that happened."""

import time
from collections.abc import Callable

import streamlit as st

from hitl.errors import NotAllowed, NotFound
from hitl.ui.app import visitor

FAST_SECONDS, SLOW_SECONDS = 0.25, 3.0


def waiting_count() -> int:
    """How many reviews wait. The page redraws when this is no longer true."""
    count = st.session_state["waiting_count"] = visitor.view().inbox.count()
    return count


def watch(poll: Callable[[], bool] = bool, seconds: float = SLOW_SECONDS) -> None:
    """Once on each page: call `poll` now and then, and redraw when it says so. It may draw."""
    st.session_state["drawing"] = True
    st.fragment(_beat, run_every=seconds)(poll)


def redraw_in(seconds: float) -> None:
    """Have the page redraw soon, though nothing changes."""
    st.session_state["redraw_at"] = time.monotonic() + seconds


def _beat(poll: Callable[[], bool]) -> None:
    state = st.session_state
    # A rerun in the middle of the whole page would drop the widgets that are not yet drawn.
    if state.pop("drawing", False):
        poll()
        return
    try:
        changed = poll() or _frame_changed()
    except (NotAllowed, NotFound):  # signed out, or a role is gone: the whole page says which
        changed = True
    due = state.get("redraw_at", float("inf")) < time.monotonic()
    if changed or due:
        state.pop("redraw_at", None)
        st.rerun()


def _frame_changed() -> bool:
    view, state = visitor.view(), st.session_state
    roles, count = view.person().roles, view.inbox.count()
    return bool(state.get("roles", roles) != roles or state.get("waiting_count", count) != count)
