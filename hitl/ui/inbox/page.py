"""The Inbox: the waiting reviews beside one open card, a batch, or what went wrong.

The address names the review that a person picked, so that a reload and Back both work. Until
they pick one, the first of the list is open.
"""

from contextlib import suppress
from functools import partial

import streamlit as st

from hitl import i18n
from hitl.desk.inbox import COUNT_LIMIT, FAILURE_DAYS, Failure, values_line
from hitl.desk.rows import Thread
from hitl.domain.review import StoredReview
from hitl.errors import NotFound
from hitl.i18n import _
from hitl.ui import assets, text, wording
from hitl.ui.app import paging, polling, visitor
from hitl.ui.inbox import batch, rows, waiting
from hitl.ui.inbox.waiting import Listing
from hitl.ui.review import card, request
from hitl.ui.server import desk

PAGE = 15
_LONGEST_CAUSE = 300


def _draw_failures() -> None:
    """Draw a page of the list, newest first."""
    inbox = visitor.view().inbox
    if not (found := inbox.failures(PAGE + 1, paging.page("wrong") * PAGE)):
        paging.set_page("wrong")
        found = inbox.failures(PAGE + 1)
    if not found:
        st.info(_("No failures to show from the last {days} days.", days=FAILURE_DAYS))
        return
    text.write(_("The last {days} days, newest first.", days=FAILURE_DAYS), "quiet")
    for number, failure in enumerate(found[:PAGE]):
        with st.container(border=True, gap="xxsmall", key=f"hitl-failure-{number}"):
            text.spans(_describe(failure))
            text.link(_("Open the conversation"), f"./?thread={failure.thread.id}")
    paging.draw_buttons("wrong", len(found) > PAGE, _("Previous"), _("Next"))


def _describe(failure: Failure) -> list[text.Span]:
    thread, record = failure.thread, failure.record
    asked = _("Asked by {name}", name=wording.person(thread.started_by))
    if record is None:
        title, values = visitor.agent_title(thread.agent), f"“{thread.title}”"
        what, cause = _("The assistant failed."), failure.error.show() if failure.error else ""
        facts = rows.relative(thread.updated_at)
    else:
        title, values = visitor.view().title(record), values_line(record.approved_args or {})
        failed = record.outcome == "failed"
        what = _("It was approved, but failed.") if failed else _("Nobody knows if it happened.")
        cause, facts = record.show("result"), wording.decided(record)
    if len(cause) > _LONGEST_CAUSE:
        cause = cause[:_LONGEST_CAUSE] + "…"
    return [
        (title, "strong"),
        (f" · {values}" if values else "", "plain"),
        *rows.marked([what]),
        (f" {cause}\n", "plain"),
        (f"{asked} · {facts}", "quiet"),
    ]


def choose(listing: Listing) -> StoredReview | None:
    """Return the review to show, which someone else may have decided in the meantime."""
    state, picked = st.session_state, st.query_params.get("review")
    review = _read(picked or state.get("inbox-open"))
    was_shown = review is not None and review.id == state.get("inbox-open")
    before: list[str] = state.get("inbox-ids", [])
    refiltered = state.get("inbox-filters", listing.filters) != listing.filters
    if picked and review is None and not refiltered:  # a link never opens another card instead
        state["inbox-open"] = None
        return None
    if review is None or (refiltered and review.id not in listing.ids):
        review, picked = _read(next(iter(listing.ids), None)), None
    elif was_shown and (state.pop("inbox-skip", None) == review.id or _is_done(review, listing)):
        if review.state != "open":
            card.forget(review.id)
        later = before[before.index(review.id) + 1 :] if review.id in before else []
        following = [one for one in [*later, *listing.ids] if one in listing.ids]
        review = _read(next(iter(following), None))
    elif changed := _changed_for_them(review, was_shown):
        card.forget(review.id)
        review = _read(changed)
    open_id = review.id if review else None
    if not (picked and open_id):
        st.query_params.pop("review", None)
    elif picked != open_id:
        st.query_params["review"] = open_id
    state.update({"inbox-open": open_id, "inbox-filters": listing.filters})
    if open_id in listing.ids:  # once it has left the list, its old place tells which is next
        state["inbox-ids"] = listing.ids
    return review


def _draw_open_review(review: StoredReview | None, listing: Listing) -> Thread | None:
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
            request.draw(visitor.view(), thread)
    if review:  # each has a place of its own, so that a note on one never stands under another
        card.draw(desk(), visitor.name, review if is_open else None, f"inbox-{review.id}")
    elif "review" in st.query_params:
        st.warning(_("There is no such review, or you may not read it."), icon=":material/info:")
    if review and not is_open:
        _draw_closed(review)
    if thread:
        text.link(_("Open the conversation"), f"./?thread={thread.id}")
    if not listing.ids and any(listing.filters):
        st.info(_("Nothing is waiting that matches."), icon=":material/search_off:")
    elif not listing.ids:
        hint = _("When an assistant needs someone's approval, it appears here.")
        st.success(f"{_('Nothing is waiting here.')} {hint}", icon=":material/done_all:")
    return thread


def _changed_for_them(review: StoredReview, was_shown: bool) -> str | None:
    """Return the review that took this one's place, unless they may be typing on this one."""
    view = visitor.view()
    has_approved = any(map(view.person().is_named, review.approved_by))
    return view.inbox.follow_up(review) if has_approved or not was_shown else None


def _draw_closed(review: StoredReview) -> None:
    """Say what became of a review, and offer the way on."""
    inbox = visitor.view().inbox
    if changed := inbox.follow_up(review):
        text.write(_("{name} changed this, and it waits again.", name=review.show_deciders()))
        pick = partial(st.query_params.update, review=changed)
        st.button(_("Open the changed review"), "inbox-changed", type="primary", on_click=pick)
        return
    for row in inbox.rows([review.id]):
        who = "" if card.is_remembered(review.id) else wording.already_decided(review)
        text.spans(
            [*rows.summary(row), (f"{_('This review is no longer waiting.')} {who}", "quiet")]
        )
    st.button(_("Next review"), "inbox-next", on_click=_skip, args=(review.id,))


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
        _draw_failures()
    else:
        listing = waiting.draw_filters()
        with st.container(key="hitl-inbox", horizontal=True, wrap=False, gap="medium"):
            list_pane, card_pane = (st.container(key=f"hitl-inbox-{n}") for n in ("list", "card"))
        review = choose(listing)
        with card_pane:  # first, so that the list knows of an edit that the card has just saved
            thread = _draw_open_review(review, listing)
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
