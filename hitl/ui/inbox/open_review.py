"""The review that is open beside the list. It changes only when this person moves on.

The address names a review that they picked, so that a reload and the browser's Back both work.
Until they pick one, the first of the list is open.
"""

from contextlib import suppress

import streamlit as st

from hitl.desk.rows import Line, Thread
from hitl.domain.review import StoredReview
from hitl.errors import NotFound
from hitl.i18n import _
from hitl.ui import text, wording
from hitl.ui.app import visitor
from hitl.ui.chat import transcript
from hitl.ui.inbox.waiting import Listing
from hitl.ui.review import card
from hitl.ui.server import desk


def choose(listing: Listing) -> StoredReview | None:
    """Return the review to show, which someone else may have decided in the meantime."""
    state, picked = st.session_state, st.query_params.get("review")
    review = _read(picked or state.get("inbox-open"))
    before: list[str] = state.get("inbox-ids", [])
    refiltered = state.get("inbox-filters", listing.filters) != listing.filters
    if review is None or (refiltered and review.id not in listing.ids):
        review, picked = _read(next(iter(listing.ids), None)), None
    elif state.get("inbox-skip") == review.id or _is_done(review, listing):
        later = before[before.index(review.id) + 1 :] if review.id in before else []
        following = [one for one in [*later, *listing.ids] if one in listing.ids]
        review = _read(next(iter(following), None))
    open_id = review.id if review else None
    if not (picked and open_id):
        st.query_params.pop("review", None)
    elif picked != open_id:
        st.query_params["review"] = open_id
    state.update({"inbox-open": open_id, "inbox-filters": listing.filters})
    if open_id in listing.ids:  # once it has left the list, its old place tells which is next
        state["inbox-ids"] = listing.ids
    return review


def draw(review: StoredReview | None, listing: Listing) -> Thread | None:
    """Draw the review under the request that led to it, and return its thread."""
    thread = visitor.view().thread(review.thread_id) if review else None
    is_open = review is not None and review.state == "open"
    with st.container(gap="xsmall"):
        # On a narrow screen, this button's presence shows the card in place of the list.
        if "review" in st.query_params:
            label, icon = _("Back to the list"), ":material/chevron_left:"
            st.button(label, "inbox-back", icon=icon, on_click=st.query_params.clear)
        visitor.draw_message()
        if thread:
            _draw_request(thread)
    card.draw(desk(), visitor.name, review if is_open else None, "inbox")
    if review and not is_open:
        text.write(_("This review is no longer waiting."), "quiet")
        st.button(_("Next review"), "inbox-next", on_click=_skip, args=(review.id,))
    if not listing.ids and any(listing.filters):
        st.info(_("Nothing is waiting that matches."), icon=":material/search_off:")
    elif not listing.ids:
        hint = _("When an assistant needs someone's approval, it appears here.")
        st.success(f"{_('Nothing is waiting here.')} {hint}", icon=":material/done_all:")
    return thread


def _read(review_id: str | None) -> StoredReview | None:
    with suppress(NotFound):
        return visitor.view().review(review_id) if review_id else None
    return None


def _is_done(review: StoredReview, listing: Listing) -> bool:
    """Return whether this person has done their part on the review."""
    view = visitor.view()
    if review.state == "open":
        return listing.for_me and any(map(view.person().is_named, review.approved_by))
    return any(view.person().is_named(str(name)) for name in review.deciders)


def _skip(review_id: str) -> None:
    st.session_state["inbox-skip"] = review_id
    card.forget(review_id)


def _draw_request(thread: Thread) -> None:
    request, *since = visitor.view().last_turn(thread.id)
    agent = visitor.agent_title(thread.agent)
    name, when = wording.person(request.by or ""), wording.when(request.at)
    text.write(_("{name} asked {agent} {when}", name=name, agent=agent, when=when), "quiet")
    for entry in (request, *since):
        transcript.draw_line(thread.id, Line(entry))
    text.link(_("Open the conversation"), f"./?thread={thread.id}")
