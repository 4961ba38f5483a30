"""Makes each press and each pick count once and in order, also over a slow connection.

Left to itself, Streamlit fails at this in three ways, and each has its function here.
"""

from collections.abc import Callable
from typing import Any

import streamlit as st

Callback = Callable[[], None]


def in_order(key: str, act: Callback, *, last: bool = False) -> dict[str, Any]:
    """Return the key and the callback for a button that does `act`.

    Streamlit handles presses that arrive together newest first, so Submit would overtake the
    Reject before it. These are handled in the order of the page, with `last` after all others.
    """
    buttons: dict[str, tuple[bool, Callback]] = st.session_state.setdefault("hitl_buttons", {})
    buttons.pop(key, None)
    buttons[key] = last, act

    def handle_all() -> None:
        pressed = [each for each in buttons if each == key or st.session_state.get(each)]
        for each in sorted(pressed, key=lambda each: buttons[each][0]):
            buttons.pop(each)[1]()

    return {"key": key, "on_click": handle_all}


def once(key: str, drawn: Any, pick: Callable[[Any], None]) -> dict[str, Any]:
    """Return the key and the callback for a widget that is replaced when its value changes.

    A browser that lags still reports the old widget. Streamlit takes each such report for a change,
    which would undo what replaced the widget.
    """
    seen = drawn

    def handle() -> None:
        nonlocal seen
        if (value := st.session_state.get(key)) not in (None, seen):
            seen = value
            pick(value)

    return {"key": key, "on_change": handle}


def uninterrupted(name: str, draw: Callback) -> None:
    """Draw widgets whose callbacks always finish. `name` must be unique on the page.

    Outside a fragment, each press stops the handling of the one before it.
    """
    errors: list[Exception] = []

    def fragment() -> None:
        if not st.session_state.pop(f"hitl-whole-page-{name}", False):
            st.rerun()
        try:
            draw()
        except Exception as error:  # a fragment would report it, in place of the page
            errors.append(error)

    st.session_state[f"hitl-whole-page-{name}"] = True
    st.fragment(fragment)()
    if errors:
        raise errors[0]
