"""Redraws a page when what it shows has changed, in whichever process that happened."""

from collections.abc import Callable

import streamlit as st

from hitl.errors import NotAllowed, NotFound
from hitl.ui.app import visitor
from hitl.ui.review import card

FAST_SECONDS, SLOW_SECONDS = 0.25, 3.0


def watch(has_changed: Callable[[], bool] = bool, seconds: float = SLOW_SECONDS) -> None:
    """Redraw the page when `has_changed`, which may draw, returns True. Call it once per page.

    The page also redraws when the visitor's roles or the number of waiting reviews change.
    """
    st.session_state["drawing"] = True
    st.fragment(_poll, run_every=seconds)(has_changed)


def _poll(has_changed: Callable[[], bool]) -> None:
    # A rerun in the middle of the whole page would drop the widgets that are not yet drawn.
    if st.session_state.pop("drawing", False):
        has_changed()
        return
    try:
        changed = has_changed() or _menu_changed()
    except (NotAllowed, NotFound):  # signed out, or a role is gone: the whole page says which
        changed = True
    if card.needs_redraw() or changed:
        st.rerun()


def _menu_changed() -> bool:
    view = visitor.view()
    now = (view.person().roles, view.inbox.count())
    return bool(st.session_state.get("menu_facts", now) != now)
