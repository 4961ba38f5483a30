"""Puts the project's own style sheets and scripts on a page."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path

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
