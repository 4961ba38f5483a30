"""The Inbox: the waiting reviews beside one open card, a batch, or what went wrong."""

import streamlit as st

from hitl import i18n
from hitl.desk.inbox import COUNT_LIMIT
from hitl.i18n import _
from hitl.ui import assets, text
from hitl.ui.app import polling, visitor
from hitl.ui.inbox import batch, failures, open_review, waiting


def inbox_page() -> None:
    """Draw the Inbox."""
    with i18n.using(i18n.language()):  # or each of its many labels would read the cookies again
        _draw()


def _draw() -> None:
    assets.run_script("inbox", assets.read("inbox/keys.js"))
    inbox = visitor.view().inbox
    version = inbox.version()
    if batch.draw():
        return
    with st.container(key="hitl-inbox-top", horizontal=True, vertical_alignment="center"):
        text.write(_("Inbox"), "title")
        shows_failures = _draw_switch(inbox.count_failures())
    thread = None
    if shows_failures:
        failures.draw()
    else:
        listing = waiting.draw_filters()
        with st.container(key="hitl-inbox", horizontal=True, wrap=False, gap="medium"):
            list_pane, card_pane = (st.container(key=f"hitl-inbox-{n}") for n in ("list", "card"))
        review = open_review.choose(listing)
        with card_pane:  # first, so that the list knows of an edit that the card has just saved
            thread = open_review.draw(review, listing)
        with list_pane:
            waiting.draw_list(listing, review.id if review else None)

    def has_changed() -> bool:
        view = visitor.view()
        if thread and view.thread(thread.id) != thread:
            return True
        return view.inbox.version() != version

    polling.watch(has_changed)


def _draw_switch(wrong: int) -> bool:
    """Draw a button for each of the two lists, and return whether the failures are chosen."""
    chosen = st.session_state.get("inbox-list", "waiting")
    count = f" ({wrong - 1}+)" if wrong == COUNT_LIMIT else f" ({wrong})" if wrong else ""
    for name, label in {"waiting": _("Waiting"), "wrong": _("Went wrong") + count}.items():
        st.button(
            label,
            key=f"inbox-{name}",
            type="secondary" if name == chosen else "tertiary",
            on_click=st.session_state.update,
            args=({"inbox-list": name},),
        )
    return bool(chosen == "wrong")
