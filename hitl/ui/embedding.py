"""The review card for someone else's Streamlit script."""

from functools import partial

import streamlit as st

from hitl.desk import Desk
from hitl.desk.rows import Thread, View
from hitl.errors import DeskError
from hitl.i18n import _
from hitl.ui import assets, text, wording
from hitl.ui.app import polling
from hitl.ui.review import card, request


def review_card(desk: Desk, thread_id: str, *, by: str) -> None:
    """Draw the thread's open review, if it has one, for the person `by` to decide.

    The script reruns whenever the thread changes, so the card comes and goes by itself.
    """
    if not isinstance(by, str) or not by.strip():
        st.error(_("Say who you are first: the record needs a name."))
        return
    name = by.strip()
    view = desk.view.of(name)
    wording.use_titles(view)
    assets.add_styles(assets.CARD_STYLE_SHEETS)
    assets.run_script(f"card-{thread_id}", assets.read("review/card.js"))
    try:
        # The thread is read first, so that a change after this reading is noticed.
        thread = view.thread(thread_id)
        review = next(iter(view.open_reviews(thread_id)), None)
        asked = next(iter(view.last_turn(thread_id)), None)
        with st.container():
            if review:
                request.draw(view, thread)
        card.draw(desk, lambda: name, review, thread_id, asked.at if asked else None)
        for grant in view.grants(thread_id):
            if grant.name:
                take_back = partial(_take_back, desk, thread_id, name, grant.name)
                card.draw_grant(thread_id, grant, take_back)
    except DeskError as error:
        st.error(text.label(str(error)))
        return
    seconds = polling.FAST_SECONDS if thread.status == "running" else polling.SLOW_SECONDS
    # A rerun from within the script itself would cut the rest of it short.
    st.session_state[f"hitl-drawing-{thread_id}"] = True
    with st.container(key=f"hitl-hidden-watch-{thread_id}"):
        st.fragment(_watch, run_every=seconds)(view, thread)


def _take_back(desk: Desk, thread_id: str, by: str, tool: str) -> None:
    try:
        desk.auto_accept(thread_id, False, by=by, tool=tool)
    except DeskError as error:
        st.error(text.label(str(error)))


def _watch(view: View, drawn: Thread) -> None:
    if st.session_state.pop(f"hitl-drawing-{drawn.id}", False):
        return
    try:
        changed = view.thread(drawn.id).version != drawn.version
    except DeskError:  # the whole script says why
        changed = True
    if card.needs_redraw() or changed:
        st.rerun()
