"""What a page puts into the browser: style sheets, scripts and cookies."""

import functools
import json
import secrets
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote

import streamlit as st

from hitl.i18n import _

# Where two rules are equally specific, the one from the later sheet wins.
STYLE_SHEETS = (
    *("form/style.css", "auth/style.css", "text.css", "app/style.css"),
    *("review/style.css", "inbox/style.css", "lab/style.css"),
)
# These style only the card's own elements, so they can be added to anyone's page.
CARD_STYLE_SHEETS = ("form/style.css", "text.css", "review/style.css")


def add_styles(sheets: Sequence[str] = STYLE_SHEETS) -> None:
    """Add the style sheets to the page."""
    st.html(f"<style>{''.join(map(read, sheets))}</style>")


def add_scripts() -> None:
    """Add the scripts that every page of the app needs."""
    offline = [
        _("Approval Desk cannot be reached"),
        _(
            "This page connects again by itself, and nothing can be decided here until then. "
            "If it takes long, check your network or ask whoever runs Approval Desk."
        ),
    ]
    page = f"{{ const words = {json.dumps(offline)};\n{read('app/page.js')} }}"
    run_script("page", read("review/card.js") + page)


def run_script(name: str, code: str) -> None:
    """Run JavaScript without taking room on the page. `name` must be unique on the page."""
    with st.container(key=f"hitl-hidden-{name}"):
        st.html(f"<script>{code}</script>", unsafe_allow_javascript=True)


@functools.cache
def read(name: str) -> str:
    """Return the text of a file of this package."""
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


_ID_COOKIE = "hitl_browser"


def read_cookie(name: str) -> str:
    """Return the cookie as it was when this tab connected."""
    value = st.context.cookies.get(name)
    return unquote(value) if isinstance(value, str) else ""


def write_cookie(name: str, value: str) -> None:
    """Make the browser keep a cookie for a year. A page can only do so through a script."""
    cookie = f"{name}={quote(value, safe='', errors='replace')}; path=/; max-age=31536000"
    run_script(name, f'document.cookie = "{cookie}; samesite=strict"')


def browser_id() -> str:
    """Return a random id for this browser, under which a guest's drafts are kept."""
    known = read_cookie(_ID_COOKIE)[:64]
    return str(st.session_state.setdefault("browser_id", known or secrets.token_hex(16)))


def keep_browser_id() -> None:
    """Make the browser keep its id."""
    write_cookie(_ID_COOKIE, browser_id())
