"""Reads and writes the cookies that a page keeps in the browser."""

import secrets
from urllib.parse import quote, unquote

import streamlit as st

from hitl.ui import assets

_ID_COOKIE = "hitl_browser"


def read(name: str) -> str:
    """Return the cookie as it was when this tab connected."""
    value = st.context.cookies.get(name)
    return unquote(value) if isinstance(value, str) else ""


def write(name: str, value: str) -> None:
    """Make the browser keep a cookie for a year. A page can only do so through a script."""
    cookie = f"{name}={quote(value, safe='', errors='replace')}; path=/; max-age=31536000"
    assets.run_script(name, f'document.cookie = "{cookie}; samesite=strict"')


def browser_id() -> str:
    """Return a random id for this browser, under which a guest's drafts are kept."""
    known = read(_ID_COOKIE)[:64]
    return str(st.session_state.setdefault("browser_id", known or secrets.token_hex(16)))


def keep_browser_id() -> None:
    """Make the browser keep its id."""
    write(_ID_COOKIE, browser_id())
