"""The inbox: every open review, oldest first, and one of them on its card."""

from dataclasses import dataclass

import streamlit as st

from hitl.domain.review import StoredReview
from hitl.i18n import N_, _
from hitl.queries import Line, Thread
from hitl.ui import text, wording
from hitl.ui.app import paging, polling, visitor
from hitl.ui.chat import transcript
from hitl.ui.inbox import bulk
from hitl.ui.review import card
from hitl.ui.server import desk

PAGE = 8


@dataclass(frozen=True)
class Inbox:
    """The page of reviews that the filters give, and the one that is open on screen."""

    listed: list[StoredReview]
    has_more: bool
    current: StoredReview | None
    thread: Thread | None


def inbox_filters() -> Inbox:
    """Draw the heading and the filters, and return the reviews that match."""
    view = visitor.view()
    text.write(_("Inbox"), "title")
    agents, names = view.inbox.kinds()
    with st.container(horizontal=True):
        agent = paging.draw_filter(N_("Agent"), agents, "inbox", visitor.agent_title)
        name = paging.draw_filter(N_("Action"), names, "inbox", wording.title)
    for_me = view.person().verified and st.toggle(
        _("For me"), key="for-me", on_change=paging.set_page, args=("inbox",)
    )
    found = view.inbox.waiting(agent, name, PAGE + 1, paging.page("inbox") * PAGE, for_me=for_me)
    if not found and paging.page("inbox"):
        paging.set_page("inbox")
        found = view.inbox.waiting(agent, name, PAGE + 1, for_me=for_me)

    # The card stays while others come and go, until it is decided or filtered out.
    chosen = st.session_state.get("inbox_review")
    current = next((review for review in found[:PAGE] if review.id == chosen), None)
    current = current or next(iter(found), None)
    st.session_state["inbox_review"] = current.id if current else None
    thread = view.thread(current.thread_id) if current else None
    return Inbox(found[:PAGE], len(found) > PAGE, current, thread)


def inbox_card(inbox: Inbox) -> None:
    """Draw the current review, under the request that led to it and the agent's reasons."""
    review, thread = inbox.current, inbox.thread
    if bulk.draw():
        return
    visitor.draw_message()
    with st.container(gap="xsmall"):
        if review:
            _draw_request(review)
    card.draw(desk(), visitor.name, review, "inbox")
    if review is None:
        st.success(_("Nothing is waiting here."), icon=":material/done_all:")
    polling.watch(lambda: review is not None and visitor.view().thread(review.thread_id) != thread)


def inbox_list(inbox: Inbox) -> None:
    """Draw the list of waiting reviews, from which to pick another."""
    if "bulk" in st.session_state or (len(inbox.listed) < 2 and not paging.page("inbox")):
        return
    text.write(_("Waiting, oldest first"), "heading")
    ticked = []
    with st.container(key="hitl-inbox", gap="xsmall"):
        for review in inbox.listed:
            shown = _("Shown above") + " · " if review is inbox.current else ""
            asked = _("asked {when}", when=wording.when(review.opened_at))
            summary = f"{_summary(review)} · {asked}"
            with st.container(
                horizontal=True, wrap=False, vertical_alignment="center", gap="xsmall"
            ):
                if bulk.draw_checkbox(review, text.label(summary)):
                    ticked.append(review)
                st.button(
                    text.label(shown + summary),
                    key=f"pick-{review.id}",
                    width="stretch",
                    wrap=True,
                    on_click=st.session_state.update,
                    args=({"inbox_review": review.id},),
                )
    bulk.draw_button(ticked)
    paging.draw_buttons("inbox", inbox.has_more, _("Older"), _("Newer"))


def _draw_request(review: StoredReview) -> None:
    view = visitor.view()
    request, *since = view.last_turn(review.thread_id)
    agent = visitor.agent_title(view.thread(review.thread_id).agent)
    name, when = wording.person(request.by or ""), wording.when(request.at)
    text.write(_("{name} asked {agent} {when}", name=name, agent=agent, when=when), "quiet")
    for entry in (request, *since):
        transcript.draw_line(review.thread_id, Line(entry))
    text.link(_("Open the conversation"), f"./?thread={review.thread_id}")


def _summary(review: StoredReview) -> str:
    first = review.actions[0]
    question = wording.description(first)[:80] if first.kind == "question" else ""
    what = question or _(first.title)
    if others := len(review.actions) - 1:
        what = _("{action} and {count} more", action=what, count=others)
    title = visitor.view().thread(review.thread_id).title
    return f"{what} · “{title}”"
