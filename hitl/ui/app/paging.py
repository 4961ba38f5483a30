"""The filters and page buttons of a long list. `name` keeps each list's state apart."""

from collections.abc import Callable, Sequence

import streamlit as st

from hitl.i18n import _
from hitl.ui import wording


def page(name: str) -> int:
    """Return the page that the list is on, counted from 0."""
    return int(st.session_state.get(f"{name}-page", 0))


def set_page(name: str, number: int = 0) -> None:
    st.session_state[f"{name}-page"] = number


def draw_filter(
    label: str, options: Sequence[str], name: str, caption: Callable[[str], str]
) -> str | None:
    """Draw a filter and return its choice, or None for all. `label` is the untranslated one."""
    key = f"{name}-{label}"
    # A choice stays on offer when its last match is gone, so that the filter does not jump.
    kept = [chosen] if (chosen := st.session_state.get(key)) and chosen not in options else []
    labels = {option: caption(option) for option in [*options, *kept]}
    wording.keep_choice(key)
    return st.selectbox(
        _(label),
        list(labels),
        index=None,
        key=key,
        format_func=lambda option: labels.get(option, option),
        placeholder=_("All"),
        on_change=set_page,
        args=(name,),
        persist_state="session",
    )


def draw_buttons(name: str, has_more: bool, back: str, forward: str) -> None:
    """Draw the buttons that lead to the previous and the next page, where there is one."""
    now = page(name)
    with st.container(horizontal=True, key=f"hitl-paging-{name}"):
        if now:
            st.button(back, icon=":material/chevron_left:", on_click=set_page, args=(name, now - 1))
        if has_more:
            icon = ":material/chevron_right:"
            st.button(forward, icon=icon, on_click=set_page, args=(name, now + 1))


def draw_show_more(label: str, key: str, count: int) -> None:
    """Draw a button that sets how many items a list shows, which the session keeps under `key`."""
    st.button(label, type="tertiary", on_click=st.session_state.update, args=({key: count},))
