"""Preferences that outlast a reload. A page cannot set a cookie but through a script."""

from urllib.parse import quote, unquote

import streamlit as st


def read(name: str) -> str:
    """The cookie as it was when this tab connected."""
    kept = st.context.cookies.get(name)
    return unquote(kept) if isinstance(kept, str) else ""


def keep(name: str, value: str) -> None:
    """Have the browser keep this for a year."""
    cookie = f"{name}={quote(value, safe='', errors='replace')}; path=/; max-age=31536000"
    script(name, f'document.cookie = "{cookie}; samesite=strict"')


def script(name: str, code: str) -> None:
    """Run our own JavaScript, taking no room on the page."""
    with st.container(key=f"hitl-hidden-{name}"):
        st.html(f"<script>{code}</script>", unsafe_allow_javascript=True)
