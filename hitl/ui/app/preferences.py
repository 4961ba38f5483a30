"""The language of this tab: the browser's, unless the person has chosen another."""

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from hitl import i18n
from hitl.ui.app import cookies

_COOKIE = "hitl_language"


def current() -> str:
    """Runs, routes and commands have no tab, and speak English."""
    if get_script_run_ctx(suppress_warning=True) is None:
        return "en"
    chosen = st.session_state.get("language") or cookies.read(_COOKIE)
    if chosen in i18n.LANGUAGES:
        return str(chosen)
    return "zh_Hans" if str(st.context.locale).lower().startswith("zh") else "en"


def draw_switch() -> None:
    """The switch. Only a choice is remembered, so until then the page follows the browser."""

    def choose() -> None:
        st.session_state["language"] = st.session_state["language-switch"]

    st.session_state["language-switch"] = now = current()
    st.segmented_control(
        "Language · 语言",
        list(i18n.LANGUAGES),
        required=True,
        key="language-switch",
        format_func=i18n.LANGUAGES.__getitem__,
        on_change=choose,
        label_visibility="collapsed",
        size="small",
    )
    if "language" in st.session_state:
        cookies.keep(_COOKIE, now)
    cookies.script("lang", f'document.documentElement.lang = "{now.replace("_", "-")}"')
