"""Filters and pages of a long list. A list's name keeps its state apart from the others'."""

from collections.abc import Callable, Sequence

import streamlit as st

from hitl.i18n import _
from hitl.ui import wording


def page(name: str) -> int:
    """The page that the list is on, from 0."""
    return int(st.session_state.get(f"{name}-page", 0))


def turn(name: str, number: int) -> None:
    """Go to a page."""
    st.session_state[f"{name}-page"] = number


def choice(
    label: str, options: Sequence[str], name: str, worded: Callable[[str], str] = str
) -> str | None:
    """A filter, which is None for all. Changing it goes back to the first page.

    The label comes in English, since it is part of the key.
    """
    key = f"{name}-{label}"
    # What was chosen stays on offer when its last match is gone, so the filter does not jump.
    kept = [chosen] if (chosen := st.session_state.get(key)) and chosen not in options else []
    labels = {option: worded(option) for option in [*options, *kept]}
    wording.keep_choice(key)
    return st.selectbox(
        _(label),
        list(labels),
        index=None,
        key=key,
        format_func=lambda option: labels.get(option, option),
        placeholder=_("All"),
        on_change=turn,
        args=(name, 0),
    )


def buttons(name: str, more: bool, back: str, forward: str) -> None:
    """The buttons that turn the page."""
    with st.container(horizontal=True):
        if page(name):
            st.button(
                back, icon=":material/chevron_left:", on_click=turn, args=(name, page(name) - 1)
            )
        if more:
            st.button(
                forward, icon=":material/chevron_right:", on_click=turn, args=(name, page(name) + 1)
            )
