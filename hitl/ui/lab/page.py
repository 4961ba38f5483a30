"""The frame of the Lab page: the choice of thread, the tabs, and the agent's graph."""

import streamlit as st

from hitl.desk.timeline import Timeline
from hitl.i18n import _, language
from hitl.ui import text, wording
from hitl.ui.app import polling, visitor
from hitl.ui.chat import navigation
from hitl.ui.chat.conversation import draw_rehearsal_warning
from hitl.ui.form.presses import once
from hitl.ui.lab import compare, corrections, saving, scenarios
from hitl.ui.lab.timeline import draw_timeline
from hitl.ui.review import card
from hitl.ui.server import desk

_MAX_LISTED = 50


def lab_page() -> None:
    """Draw one conversation, the reviewers' corrections, or the kept scenarios."""
    text.write(_("Lab"), "title")
    views = {"conversation": _("Conversations"), "corrections": _("Corrections")}
    if visitor.view().person().has("requester"):
        views["scenarios"] = _("Scenarios")
    chosen = st.session_state.get("lab-view", "conversation")
    # The control reports its choice by label, so each language needs its own.
    key = f"lab-view-{language()}"
    st.session_state[key] = chosen = chosen if chosen in views else "conversation"
    st.segmented_control(
        _("Lab"),
        list(views),
        required=True,
        format_func=views.__getitem__,
        key=key,
        on_change=lambda: st.session_state.update({"lab-view": st.session_state[key]}),
        label_visibility="collapsed",
    )
    if chosen == "conversation":
        _draw_conversation()
        return
    (corrections if chosen == "corrections" else scenarios).draw()
    polling.watch()


def _draw_conversation() -> None:
    """Draw a conversation's timeline, its branches and its agent's graph."""
    if (thread_id := _choose_thread()) is None:
        visitor.draw_message()
        st.info(_("Have a conversation first. Then look into it here, and try other decisions."))
        polling.watch()
        return
    lab, view = desk().lab(visitor.name()), visitor.view()
    timeline = lab.timeline(thread_id)
    thread = timeline.thread
    draw_rehearsal_warning(thread)
    visitor.draw_message()
    if thread.rehearsal:
        review = next(iter(view.open_reviews(thread.id)), None)
        card.draw(desk(), visitor.name, review, thread.id)
    tree = lab.tree(thread.id)
    names = [_("Timeline"), _("Branches"), _("Graph")]
    if wanted := st.session_state.pop("lab_next_tab", None):
        st.session_state[f"lab-tab-{language()}"] = names[wanted]
    first, second, third = st.tabs(names, key=f"lab-tab-{language()}", on_change="rerun")
    if first.open:
        with first:
            draw_timeline(timeline)
            _draw_downloads(timeline)
    elif second.open:
        with second:
            compare.draw(tree, thread.id)
    else:
        with third:
            _draw_graph(timeline)
    watched = [thread, *(one for _depth, one in tree)]
    busy = any(one.status == "running" for one in watched)
    polling.watch(
        lambda: any(visitor.view().thread(one.id).version != one.version for one in watched),
        polling.FAST_SECONDS if busy else polling.SLOW_SECONDS,
    )


def _choose_thread() -> str | None:
    """Draw the menu of conversations, and return the chosen one's id if there are any."""
    view = visitor.view()
    wanted = navigation.current_thread_id()
    found = {thread.id: thread for thread in view.threads(limit=_MAX_LISTED)}
    if wanted and wanted not in found and (thread := view.thread(wanted)).title:
        found = {thread.id: thread, **found}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if found:
            current = wanted if wanted and wanted in found else next(iter(found))
            titles = {
                t.id: f"{n}. {wording.thread_title(t)}" for n, t in enumerate(found.values(), 1)
            }
            # A menu reports its choice by label, so other labels need another menu.
            key = f"lab-thread-{hash((current, *titles.items()))}"
            st.selectbox(
                _("Conversation"),
                list(found),
                list(found).index(current),
                format_func=titles.__getitem__,
                **once(key, current, navigation.show_thread),
            )
        if view.person().has("requester"):
            _draw_new_rehearsal()
    if not found:
        return None
    navigation.put_in_address(current)
    return current


def _draw_new_rehearsal() -> None:
    tip = _("A conversation in which no tool runs, for safe demos.")
    with st.popover(_("New rehearsal"), help=tip):
        for name, agent in visitor.view().agents.items():
            reason = text.label(agent.no_rehearsal.translated()) if agent.no_rehearsal else None
            label = text.label(visitor.agent_title(name))
            if st.button(label, f"rehearse-{agent.name}", disabled=bool(reason), help=reason):
                navigation.show_thread(desk().start(name, by=visitor.name(), rehearsal=True))
                st.switch_page("pages/chat.py")


def _draw_downloads(timeline: Timeline) -> None:
    kinds = {"md": _("Download Markdown"), "json": _("Download JSON")}
    with st.container(horizontal=True):
        for kind, words in kinds.items():
            address = f"export/conversation/{timeline.thread.id}.{kind}"
            st.link_button(words, address, icon=":material/download:")
    agent = visitor.view().agents.get(timeline.thread.agent)
    if not (agent and agent.no_rehearsal):  # the timeline gives the reason
        saving.draw(timeline.thread.id)


def _draw_graph(timeline: Timeline) -> None:
    """Draw the agent's graph, and mark the node that the thread has reached."""
    agent = visitor.view().agents.get(timeline.thread.agent)
    if agent is None or (drawn := agent.diagram()) is None:
        st.info(_("This agent's graph cannot be drawn."))
        return
    # Nodes are numbered and names are only labels, so that no name is read as DOT.
    numbers = {name: number for number, name in enumerate(drawn.nodes)}
    titles = {"__start__": _("Start"), "__end__": _("End")}
    lines = ['node [shape=box style="rounded,filled" fillcolor="#f4f6f5" fontname=sans]']
    lines += ['bgcolor=transparent; edge [color="#888888"]']
    for name, number in numbers.items():
        here = name == timeline.node
        label = ("▶ " * here + titles.get(name, name)).replace("\\", "\\\\").replace('"', '\\"')
        colours = ' fillcolor="#0f6b5c" fontcolor=white' if here else ""
        lines.append(f'{number} [label="{label}"{colours}]')
    for source, target, conditional in drawn.edges:
        style = "dashed" if conditional else "solid"
        lines.append(f"{numbers[source]} -> {numbers[target]} [style={style}]")
    if timeline.node:
        text.write(_("It stands at: {node}", node=titles.get(timeline.node, timeline.node)))
    st.graphviz_chart("digraph {\n" + "\n".join(lines) + "\n}", alt=_("The agent's graph"))
