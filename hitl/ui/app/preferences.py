"""The preferences that a browser keeps in cookies: its language, its id and the name typed."""

import secrets
from urllib.parse import quote, unquote

import streamlit as st

from hitl import i18n
from hitl.i18n import _
from hitl.ui import assets, internals, wording

_LANGUAGE_COOKIE, _NAME_COOKIE, _ID_COOKIE = "hitl_language", "hitl_name", "hitl_browser"


def language() -> str:
    """Return the chosen language, or else the browser's. Outside a page, it is English."""
    if not internals.in_page():
        return "en"
    chosen = st.session_state.get("language") or _read_cookie(_LANGUAGE_COOKIE)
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
        _write_cookie(_LANGUAGE_COOKIE, current)
    assets.run_script("lang", f'document.documentElement.lang = "{current.replace("_", "-")}"')


def typed_name() -> str:
    """Return the name that the person typed, on a desk where nobody signs in."""
    if "name" in st.session_state:
        return str(st.session_state["name"])
    return _read_cookie(_NAME_COOKIE)


def browser_id() -> str:
    """Return a random id for this browser, under which a guest's drafts are kept."""
    known = _read_cookie(_ID_COOKIE)[:64]
    return str(st.session_state.setdefault("browser_id", known or secrets.token_hex(16)))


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
    _write_cookie(_NAME_COOKIE, typed_name())
    _write_cookie(_ID_COOKIE, browser_id())


def _read_cookie(name: str) -> str:
    """Return the cookie as it was when this tab connected."""
    value = st.context.cookies.get(name)
    return unquote(value) if isinstance(value, str) else ""


def _write_cookie(name: str, value: str) -> None:
    """Make the browser keep a cookie for a year. A page can only do so through a script."""
    cookie = f"{name}={quote(value, safe='', errors='replace')}; path=/; max-age=31536000"
    assets.run_script(name, f'document.cookie = "{cookie}; samesite=strict"')
