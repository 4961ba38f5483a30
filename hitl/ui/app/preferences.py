"""The preferences that a browser keeps in cookies: its language, and the name typed in it."""

import streamlit as st

from hitl import i18n
from hitl.i18n import _
from hitl.ui import assets, cookies, internals, wording

_LANGUAGE_COOKIE, _NAME_COOKIE = "hitl_language", "hitl_name"


def language() -> str:
    """Return the chosen language, or else the browser's. Outside a page, it is English."""
    if not internals.in_page():
        return "en"
    chosen = st.session_state.get("language") or cookies.read(_LANGUAGE_COOKIE)
    if chosen in i18n.LANGUAGES:
        return str(chosen)
    return "zh_Hans" if str(st.context.locale).lower().startswith("zh") else "en"


def draw_language_switch() -> None:
    """Draw the switch. Until the person uses it, the page follows the browser's language."""
    if not internals.available("translation"):
        return

    def choose() -> None:
        st.session_state["language"] = st.session_state["language-switch"]

    st.session_state["language-switch"] = current = language()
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
        cookies.write(_LANGUAGE_COOKIE, current)
    assets.run_script("lang", f'document.documentElement.lang = "{current.replace("_", "-")}"')


def typed_name() -> str:
    """Return the name that the person typed, on a desk where nobody signs in."""
    if "name" in st.session_state:
        return str(st.session_state["name"])
    return cookies.read(_NAME_COOKIE)


def draw_name_field() -> None:
    """Ask for a name. A cookie keeps it over a reload, since a link must never carry it."""
    st.session_state.setdefault("name", typed_name())
    st.text_input(
        _("Your name"),
        key="name",
        placeholder=_(wording.GUEST),
        max_chars=80,
        help=_("Recorded with each decision that you make."),
        persist_state="session",
    )
    cookies.write(_NAME_COOKIE, typed_name())
    cookies.keep_browser_id()
