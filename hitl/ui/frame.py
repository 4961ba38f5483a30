"""What every page has: its styles, its script, and a plain word in place of a traceback."""

import functools
from pathlib import Path

import streamlit as st

from hitl.errors import DeskError
from hitl.ui import pulse, text, visitor


def frame() -> None:
    """Set the page up."""
    st.set_page_config("Approval Desk", page_icon=str(Path(__file__).with_name("icon.svg")))
    st.html(f"<style>{_assets('*.css')}</style>")
    with st.container(key="hitl-hidden-frame"):
        st.html(f"<script>{_assets('*.js')}</script>", unsafe_allow_javascript=True)


def navigate(pages: Path) -> None:
    """Offer the pages, and run the one that is asked for."""
    waiting = pulse.waiting_count()
    inbox = f"Inbox ({waiting})" if waiting else "Inbox"
    offered = [
        st.Page(pages / "chat.py", title="Chat", icon=":material/chat:", default=True),
        st.Page(pages / "inbox.py", title=inbox, icon=":material/inbox:"),
        st.Page(pages / "audit.py", title="Audit", icon=":material/history:"),
    ]
    page = st.navigation(offered)
    if page.url_path:  # the chat has the name among its own sidebar
        with st.sidebar:
            visitor.name_field()
    page.run()


def show_error(error: Exception) -> bool:
    """Streamlit has logged the traceback by now."""
    known = str(error) if isinstance(error, DeskError) else None
    st.error(text.label(known or "This page ran into a problem. Reload it to go on."))
    return True


@functools.cache
def _assets(pattern: str) -> str:
    files = sorted(Path(__file__).parent.rglob(pattern))
    return "\n".join(file.read_text(encoding="utf-8") for file in files)
