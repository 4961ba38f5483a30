"""What surrounds every page: styles, sign-in, the menu, and a plain error for a traceback."""

from contextlib import suppress
from pathlib import Path

import streamlit as st

from hitl import i18n
from hitl.desk.inbox import COUNT_LIMIT
from hitl.errors import DeskError, NotAllowed, NotFound
from hitl.i18n import N_, _
from hitl.ui import assets, text
from hitl.ui.app import polling, visitor
from hitl.ui.auth.identity import SignedOut
from hitl.ui.auth.page import draw_sign_in

_PAGES = {
    "chat": (N_("Chat"), "chat"),
    "inbox": (N_("Inbox"), "inbox"),
    "audit": (N_("Audit"), "history"),
    "lab": (N_("Lab"), "science"),
    "admin": (N_("Admin"), "settings"),
}

i18n.follow(visitor.language)


def frame() -> None:
    """Give the page its title, icon, styles and script."""
    icon = str(Path(__file__).with_name("icon.svg"))
    st.set_page_config("Approval Desk", page_icon=icon)
    st.logo(icon)
    assets.add_styles()
    assets.add_scripts()


def navigate(folder: Path) -> None:
    """Offer the pages that this person can use, and run the one that the address names."""
    state = st.session_state
    try:
        _clear_session_of_others(visitor.account())
        person = visitor.view().person()
    except SignedOut:
        for key in state.keys() - {"language", "language-switch"}:
            del state[key]
        # Without its pages, Streamlit would drop the link that the form must lead back to.
        page = st.navigation(_pages(folder, usable={}), position="hidden")
        draw_sign_in(page.url_path)
        visitor.draw_language_switch()
        return
    usable = {
        "chat": person.has("requester"),
        "inbox": person.may_review,
        "audit": person.has("auditor"),
        "lab": person.has("requester"),
        "admin": person.has("admin"),
    }
    waiting = visitor.view().inbox.count()
    capped = waiting == COUNT_LIMIT and not person.has("reviewer")
    count = f"{waiting - 1}+" if capped else str(waiting or "")
    st.set_page_config(f"({count}) Approval Desk" if count else "Approval Desk")
    pages = _pages(folder, usable, count)
    page = st.navigation(pages)
    if page.url_path == "inbox" and not usable["inbox"] and "review" in st.query_params:
        with suppress(NotFound):  # a requester who follows a notice's link gets the conversation
            thread_id = visitor.view().review(st.query_params["review"]).thread_id
            st.switch_page(pages[0], query_params={"thread": thread_id})
    offered = [other for other in pages if other.visibility == "visible"]
    state.update(page=page.url_path, menu_facts=(person.roles, waiting), name_drawn=False)
    if offered and not (page.url_path or usable["chat"] or st.query_params.get("thread")):
        st.switch_page(offered[0])
    if len(offered) == 1:  # Streamlit draws no menu for one page
        st.sidebar.page_link(offered[0], width="stretch")
    _run(page)
    with st.sidebar:
        visitor.draw_language_switch()


def show_error(error: Exception) -> bool:
    """Show a plain message in place of the traceback, which Streamlit has already logged."""
    if isinstance(error, SignedOut):  # a click in a tab that had not yet noticed
        assets.add_styles()  # a callback runs before the frame
        draw_sign_in(st.session_state.get("page", ""))
        return True
    known = str(error) if isinstance(error, DeskError) else None
    st.error(text.label(known or _("This page ran into a problem. Reload it to go on.")))
    return True


def _pages(folder: Path, usable: dict[str, bool], waiting: str = "") -> list[st.Page]:
    """Return every page. Those not offered are hidden, so that a link to one gets a refusal."""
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


def _run(page: st.Page) -> None:
    if page.url_path:  # the chat draws the name within its own sidebar
        with st.sidebar:
            visitor.draw_name()
    try:
        page.run()
    except SignedOut:
        st.rerun()
    except (NotAllowed, NotFound) as refusal:
        st.error(text.label(str(refusal)))
        with st.sidebar:
            visitor.draw_name()
        polling.watch()


def _clear_session_of_others(account: str | None) -> None:
    """Clear the session if the tab has reconnected with someone else's cookies."""
    if st.session_state.get("account", account) != account:
        st.session_state.clear()
    st.session_state["account"] = account
