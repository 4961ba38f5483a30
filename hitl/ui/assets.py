"""Puts the project's own style sheets and scripts on a page."""

import functools
from pathlib import Path

import streamlit as st

# Where two rules are equally specific, the one from the later sheet wins.
STYLE_SHEETS = ("form/style.css", "auth/style.css", "text.css", "app/style.css", "review/style.css")


def add_styles() -> None:
    """Add every style sheet to the page."""
    st.html(f"<style>{''.join(map(read, STYLE_SHEETS))}</style>")


def run_script(name: str, code: str) -> None:
    """Run JavaScript without taking room on the page. `name` must be unique on the page."""
    with st.container(key=f"hitl-hidden-{name}"):
        st.html(f"<script>{code}</script>", unsafe_allow_javascript=True)


@functools.cache
def read(name: str) -> str:
    """Return the text of a file of this package."""
    return (Path(__file__).parent / name).read_text(encoding="utf-8")
