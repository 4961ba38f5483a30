"""The list of waiting reviews, with its search, its order and its selection."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import streamlit as st

from hitl import i18n
from hitl.desk.inbox import Order, Row
from hitl.domain.review import StoredReview
from hitl.explain import explanation
from hitl.i18n import N_, _
from hitl.reviews.batch import MOST
from hitl.ui import text, wording
from hitl.ui.app import paging, visitor
from hitl.ui.inbox import batch, rows
from hitl.ui.review.state import drafts
from hitl.ui.server import desk

PAGE = 10
_LONGEST_ABOUT = 60
_ORDERS: dict[Order, str] = {
    "oldest": N_("Oldest first"),
    "newest": N_("Newest first"),
    "deadline": N_("Nearest deadline"),
    "action": N_("By action"),
    "requester": N_("By who asked"),
}


@dataclass(frozen=True)
class Listing:
    """One page of the reviews that match. `find` returns any page, given a limit and a skip."""

    ids: list[str]
    has_more: bool
    for_me: bool
    filters: tuple[object, ...]  # what narrows the list, if anything does
    find: Callable[[int, int], list[StoredReview]]


def draw_filters() -> Listing:
    """Draw the search, the order and the filters, and return the page that they give."""
    view = visitor.view()
    agents, names = view.inbox.kinds()
    restart = partial(paging.set_page, "inbox")
    orders = {order: _(label) for order, label in _ORDERS.items()}
    with st.container(key="hitl-inbox-filters", horizontal=True, vertical_alignment="bottom"):
        search = st.text_input(
            _("Search"),
            key="inbox-search",
            type="search",
            placeholder=_("Name or value"),
            live=True,
            on_change=restart,
            persist_state="session",
        )
        wording.keep_choice("inbox-order")
        order = st.selectbox(
            _("Sort"),
            list(orders),
            key="inbox-order",
            format_func=orders.__getitem__,
            filter_mode=None,
            on_change=restart,
            persist_state="session",
        )
        agent = paging.draw_filter(N_("Agent"), agents, "inbox", visitor.agent_title)
        title = partial(explanation.title, displays=view.settings.tools)
        name = paging.draw_filter(N_("Action"), names, "inbox", title)
        for_me = view.person().verified and st.toggle(
            _("For me"), key="for-me", on_change=restart, persist_state="session"
        )
    find = partial(view.inbox.waiting, agent, name, for_me=for_me, search=search, order=order)
    while not (found := find(PAGE + 1, paging.page("inbox") * PAGE)) and paging.page("inbox"):
        paging.set_page("inbox", paging.page("inbox") - 1)
    ids = [review.id for review in found[:PAGE]]
    return Listing(ids, len(found) > PAGE, for_me, (search.strip(), agent, name, for_me), find)


def draw_list(listing: Listing, open_id: str | None) -> None:
    """Draw the page's rows, under the buttons that act on the selection."""
    inbox, selected = visitor.view().inbox, rows.current_selection()
    waiting = inbox.still_waiting(selected.ids)
    selected.ids = [review_id for review_id in selected.ids if review_id in waiting]
    if not (listing.ids or selected.ids):
        return
    _draw_selection(listing, len(selected.ids))
    edited = drafts(desk(), visitor.name()).with_edits()
    listed = inbox.rows(listing.ids)
    warnings = _warnings(listed)
    with st.container(key="hitl-inbox-rows", gap=None):
        for row in listed:
            review_id = row.review.id
            _draw_row(row, warnings[review_id], review_id in edited, selected)
    if open_id:
        st.html(f"<style>.st-key-hitl-row-{open_id} {{ --open: 1 }}</style>")
    paging.draw_buttons("inbox", listing.has_more, _("Previous"), _("Next"))
    with st.container(key="hitl-inbox-keys"):
        text.write(_("Keys: J and K move, Enter opens, X ticks, / searches."), "quiet")


def _draw_selection(listing: Listing, count: int) -> None:
    def select_all() -> None:
        selected = rows.current_selection()
        selected.replace([*selected.ids, *(review.id for review in listing.find(MOST, 0))])

    with st.container(key="hitl-inbox-selection", gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.button(_("Select all"), key="select-all", on_click=select_all)
            # These stay in place and enabled, or a click right after a tick would be lost.
            st.button(
                _("Approve selected"), key="batch-approve", on_click=batch.offer, args=("approve",)
            )
            st.button(
                _("Reject selected"), key="batch-reject", on_click=batch.offer, args=("reject",)
            )
        with st.container(horizontal=True, vertical_alignment="center", key="hitl-inbox-count"):
            if count >= MOST:
                text.write(_("{count} selected, the most for one batch", count=count), "strong")
            elif count:
                text.write(_("{count} selected", count=count), "strong")
            else:
                tone: text.Tone = "problem" if st.session_state.pop("none-ticked", 0) else "quiet"
                text.write(_("Tick reviews to decide them together."), tone)
            if count:
                clear = lambda: rows.current_selection().replace([])  # noqa: E731
                st.button(_("Clear selection"), key="select-none", type="tertiary", on_click=clear)


def _draw_row(row: Row, warnings: list[str], edited: bool, selected: rows.Selection) -> None:
    """Draw a row as two lines, whose ends are cut off: the actions, and then their state."""
    review_id, parts = row.review.id, rows.summary(row, between="; ")
    label = text.label("".join(words for words, _tone in parts))
    if edited:
        parts.append(("✎ " + _("Changed, not submitted") + " · ", "strong"))
    if notes := [*filter(None, [row.eligibility.shortage]), *warnings]:
        count = f"({len(notes)}) " if len(notes) > 1 else ""
        parts.append((f"⚠ {count}{' '.join(notes[0].split())} · ", "warning"))
    if about := row.about():
        parts.append((f"{textwrap.shorten(about, _LONGEST_ABOUT, placeholder='…')} · ", "plain"))
    parts.append((" ".join(rows.origin(row).split()), "quiet"))
    with st.container(key=f"hitl-row-{review_id}", horizontal=True, wrap=False, gap=None):
        selected.draw_box(review_id, label)
        text.spans(parts)
        # The style sheet spreads this button over the row's text.
        pick = partial(st.query_params.update, review=review_id)
        st.button(label, key=f"pick-{review_id}", type="tertiary", on_click=pick)


def _warnings(listed: list[Row]) -> dict[str, list[str]]:
    """Return the warnings of the rows in view. They are kept, since each keystroke redraws."""
    key = f"inbox-warnings-{i18n.language()}"
    kept: dict[str, list[str]] = st.session_state.get(key, {})
    found = {
        row.review.id: kept[row.review.id]
        if row.review.id in kept
        else row.warnings(visitor.view().warnings(row.review))
        for row in listed
    }
    st.session_state[key] = found
    return found
