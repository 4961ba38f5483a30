"""The tester's page."""

import streamlit as st

from hitl.i18n import _, language
from hitl.lab.timeline import Timeline
from hitl.ui import text
from hitl.ui.app import polling, visitor
from hitl.ui.app.server import desk
from hitl.ui.chat import navigation as conversation_page
from hitl.ui.chat import rehearsal
from hitl.ui.lab import compare, graph
from hitl.ui.lab import timeline as steps
from hitl.ui.review import card

_LISTED = 50


def lab_page() -> None:
    """A conversation's timeline, its branches and its agent's graph."""
    text.write(_("Lab"), "title")
    if (thread_id := _choose()) is None:
        visitor.draw_notice()
        st.info(_("Have a conversation first. Then look into it here, and try other decisions."))
        polling.watch()
        return
    bench, view = desk().lab(visitor.name()), visitor.view()
    timeline = bench.timeline(thread_id)
    thread = timeline.thread
    rehearsal.draw_label(thread)
    visitor.draw_notice()
    if thread.rehearsal:
        card.reviews(next(iter(view.open_reviews(thread.id)), None), thread.id)
    original = thread.parent_id or thread.id
    family = bench.branches(original)
    names = [_("Timeline"), _("Branches"), _("Graph")]
    if wanted := st.session_state.pop("lab_wants", None):
        st.session_state[f"lab-tab-{language()}"] = names[wanted]
    first, second, third = st.tabs(names, key=f"lab-tab-{language()}", on_change="rerun")
    if first.open:
        with first:
            steps.draw(timeline)
            _downloads(timeline)
    elif second.open:
        with second:
            compare.draw(original, family, thread.id)
    else:
        with third:
            graph.draw(timeline)
    watched = [thread, *family]
    busy = any(one.status == "running" for one in watched)
    polling.watch(
        lambda: any(visitor.view().thread(one.id).version != one.version for one in watched),
        polling.FAST_SECONDS if busy else polling.SLOW_SECONDS,
    )


def _choose() -> str | None:
    view = visitor.view()
    wanted = conversation_page.linked_thread()
    found = {thread.id: thread for thread in view.threads(limit=_LISTED)}
    if wanted and wanted not in found and (thread := view.thread(wanted)).title:
        found = {thread.id: thread, **found}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if found:
            current = wanted if wanted and wanted in found else next(iter(found))
            titles = {t.id: f"{n}. {rehearsal.title(t)}" for n, t in enumerate(found.values(), 1)}
            # A menu reports its choice by label, so other labels need another menu.
            key = f"lab-thread-{hash((current, *titles.items()))}"
            st.selectbox(
                _("Conversation"),
                list(found),
                list(found).index(current),
                key=key,
                format_func=titles.__getitem__,
                on_change=lambda: conversation_page.show(st.session_state[key]),
            )
        if view.person().has("requester"):
            told = _("A conversation in which no tool runs, for safe demos.")
            with st.popover(_("New rehearsal"), help=told):
                for name, agent in view.agents.items():
                    if st.button(text.label(view.agent_title(name)), f"rehearse-{agent.name}"):
                        conversation_page.show(
                            desk().start(name, by=visitor.name(), rehearsal=True)
                        )
                        st.switch_page("pages/chat.py")
    if not found:
        return None
    conversation_page.show_in_link(current)
    return current


def _downloads(timeline: Timeline) -> None:
    kinds = {
        "md": _("Download Markdown"),
        "json": _("Download JSON"),
        "yaml": _("Save as scenario"),
    }
    with st.container(horizontal=True):
        for kind, words in kinds.items():
            address = f"export/conversation/{timeline.thread.id}.{kind}"
            st.link_button(words, address, icon=":material/download:")
