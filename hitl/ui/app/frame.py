"""What every page has: its styles, its script, and a plain word in place of a traceback."""

import functools
from pathlib import Path

import streamlit as st
from streamlit.navigation.page import Page

from hitl import i18n
from hitl.errors import DeskError, NotAllowed, NotFound
from hitl.i18n import N_, _
from hitl.ui import text
from hitl.ui.app import cookies, polling, visitor
from hitl.ui.app import preferences as language
from hitl.ui.auth import page as sign_in_form
from hitl.ui.auth.identity import SignedOut

_PAGES = {
    "chat": (N_("Chat"), "chat"),
    "inbox": (N_("Inbox"), "inbox"),
    "audit": (N_("Audit"), "history"),
    "lab": (N_("Lab"), "science"),
    "admin": (N_("Admin"), "settings"),
}

i18n.follow(language.current)


def frame() -> None:
    """Set the page up."""
    st.set_page_config("Approval Desk", page_icon=str(Path(__file__).with_name("icon.svg")))
    _styles()
    cookies.script("frame", _assets("*.js"))


def navigate(folder: Path) -> None:
    """Offer the pages that this person can use, and run the one that is asked for."""
    state = st.session_state
    try:
        _forget_other_people(visitor.account())
        person = visitor.view().person()
    except SignedOut:
        for key in state.keys() - {"language", "language-switch"}:
            del state[key]
        # Without its pages, Streamlit would drop the link that the form must lead back to.
        page = st.navigation(_pages(folder, usable={}), position="hidden")
        sign_in_form.draw(page.url_path)
        language.draw_switch()
        return
    usable = {
        "chat": person.has("requester"),
        "inbox": person.decides,
        "audit": person.has("auditor"),
        "lab": person.has("requester"),
        "admin": person.has("admin"),
    }
    pages = _pages(folder, usable, polling.waiting_count())
    page = st.navigation(pages)
    state.update(page=page.url_path, roles=person.roles, name_drawn=False)
    if not (page.url_path or usable["chat"] or st.query_params.get("thread")):
        for other in pages:
            if other.visibility == "visible":
                st.switch_page(other)
    _run(page)
    with st.sidebar:
        language.draw_switch()


def show_error(error: Exception) -> bool:
    """Streamlit has logged the traceback by now."""
    if isinstance(error, SignedOut):  # a press in a tab that had not yet noticed
        _styles()  # a callback runs before the frame
        sign_in_form.draw(st.session_state.get("page", ""))
        return True
    known = str(error) if isinstance(error, DeskError) else None
    st.error(text.label(known or _("This page ran into a problem. Reload it to go on.")))
    return True


def _pages(folder: Path, usable: dict[str, bool], waiting: int = 0) -> list[Page]:
    """Every page, also those not offered: a link to one gets the desk's own refusal."""
    return [
        st.Page(
            folder / f"{name}.py",
            title=f"{_(title)} ({waiting})" if waiting and name == "inbox" else _(title),
            icon=f":material/{icon}:",
            default=name == "chat",
            visibility="visible" if usable.get(name) else "hidden",
        )
        for name, (title, icon) in _PAGES.items()
    ]


def _run(page: Page) -> None:
    if page.url_path:  # the chat has the name among its own sidebar
        with st.sidebar:
            visitor.name_field()
    try:
        page.run()
    except SignedOut:
        st.rerun()
    except (NotAllowed, NotFound) as refusal:
        st.error(text.label(str(refusal)))
        with st.sidebar:
            visitor.name_field()
        polling.watch()


def _forget_other_people(account: str | None) -> None:
    """A tab that reconnects keeps its state, though its cookies may be someone else's by then."""
    if st.session_state.get("account", account) != account:
        st.session_state.clear()
    st.session_state["account"] = account


def _styles() -> None:
    st.html(f"<style>{_assets('*.css')}</style>")


@functools.cache
def _assets(pattern: str) -> str:
    files = sorted(Path(__file__).parents[1].rglob(pattern))
    return "\n".join(file.read_text(encoding="utf-8") for file in files)
