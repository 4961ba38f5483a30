"""The Lab page: its frame, a conversation's branches, and reviewers' corrections."""

from functools import partial
from itertools import zip_longest

import streamlit as st

from hitl.desk import corrections
from hitl.desk.corrections import Correction, ToolCorrections
from hitl.desk.rows import Thread
from hitl.desk.timeline import Event, Timeline, first_difference, turning_point
from hitl.errors import NotFound
from hitl.forms.diff import changes
from hitl.forms.wording import label_at
from hitl.i18n import _, language
from hitl.lab.collection import Collection
from hitl.ui import text, wording
from hitl.ui.app import paging, polling, visitor
from hitl.ui.chat import sidebar
from hitl.ui.chat.conversation import draw_rehearsal_warning
from hitl.ui.form.controls import once
from hitl.ui.lab import scenarios
from hitl.ui.lab.timeline import PAGE_SIZE, draw_decision, draw_summary, draw_timeline
from hitl.ui.review import card
from hitl.ui.server import desk

_STEPS_BEFORE_DIFFERENCE = 1
_NAME_LENGTH = 60
_PAGE_SIZE = 5
_MAX_LISTED = 50


def _draw_branches(tree: list[tuple[int, Thread]], current_id: str) -> None:
    """Draw the tree, let the person pick two of its threads, and mark where they differ."""
    if len(tree) == 1:
        st.info(
            _("There are no branches yet. Make one from a review or a message on the timeline.")
        )
        return
    lab = desk().lab(visitor.name())
    timelines = {thread.id: lab.timeline(thread.id) for _depth, thread in tree}
    names = {}
    with st.container(gap="xxsmall", border=True):
        for number, (depth, thread) in enumerate(tree):
            if depth and thread.parent_id:
                name = (
                    f"{number}. {_branch_name(timelines[thread.parent_id], timelines[thread.id])}"
                )
            else:
                name = _("The first rehearsal") if thread.rehearsal else _("The real conversation")
            names[thread.id] = name
            indent = "\u2003" * (depth - 1) + "└ " if depth else ""
            text.write(indent + name, "strong" if thread.id == current_id else "plain")
    ids = list(names)
    defaults = (0, ids.index(current_id) if current_id in ids[1:] else min(1, len(ids) - 1))
    pair = []
    for column, label, index in zip(st.columns(2), (_("Left"), _("Right")), defaults, strict=True):
        with column:
            key = f"compare-{label}-{hash((current_id, *names.values()))}"
            picked = st.selectbox(label, ids, index, format_func=names.__getitem__, key=key)
            show = partial(sidebar.show_thread, picked)
            st.button(_("Go to it"), f"open-{label}", on_click=show, size="small")
            pair.append(timelines[picked])
    _draw_rows(pair[0], pair[1], [names[timeline.thread.id] for timeline in pair])


def _draw_rows(left: Timeline, right: Timeline, names: list[str]) -> None:
    if (split := first_difference(left, right)) is None:
        st.success(_("These two are the same."))
        return
    start = max(split - _STEPS_BEFORE_DIFFERENCE, 0)
    rows = list(zip_longest(left.events, right.events))[start : start + PAGE_SIZE]
    for position, events in enumerate(rows, start):
        if position == split:
            text.write(_("▼ First difference"), "problem")
        sides = zip(st.columns(2, border=True), events, (left, right), names, strict=True)
        for column, event, timeline, name in sides:
            with column, st.container(gap="xxsmall"):
                mark = _("Rehearsal: {name}", name=name)
                text.write(mark if timeline.thread.rehearsal else name, "quiet")
                if event:
                    draw_summary(event, position + 1, timeline)
                elif position == len(timeline.events):
                    waits = timeline.thread.status in ("waiting", "running")
                    text.write(_("It waits here for a decision.") if waits else _("It ends here."))
        if all(events):
            _draw_other_values(left, position, events[1])


def _draw_other_values(left: Timeline, position: int, other: Event) -> None:
    event = left.events[position]
    if event.name == other.name and event.values is not None and other.values is not None:
        found = changes(event.values, other.values, left.schemas.get(event.name))
        if rows := [(one.label, one.before, one.after) for one in found]:
            text.table([_("Field"), _("Left"), _("Right")], rows)


def _branch_name(parent: Timeline, branch: Timeline) -> str:
    """Return what was decided or written differently in the branch."""
    if (event := turning_point(parent, branch)) is None:
        return _("Not decided yet")
    if not (record := event.record):
        return f"“{event.text[:_NAME_LENGTH]}”"
    detail = record.show("message") if isinstance(record.message, str) else ""
    if record.edited_args is not None:
        edits = changes(record.args, record.edited_args, branch.schemas.get(record.name))
        detail = ", ".join(f"{edit.label} → {edit.after}" for edit in edits)
    parts = wording.decision(record.decision), wording.title(record.name), detail[:_NAME_LENGTH]
    return " · ".join(filter(None, parts))


def _draw_corrections() -> None:
    """Draw the corrections that this person may read."""
    visitor.draw_message()
    if found := desk().lab(visitor.name()).corrections():
        _draw_rates()
        for tool in corrections.by_tool(found):
            with st.container(border=True, gap="xsmall"):
                _draw_tool(tool)
        address = "export/corrections.jsonl"
        st.link_button(_("Download JSON Lines"), address, icon=":material/download:")
    else:
        st.info(_("When a reviewer edits or rejects an action, it is listed here."))
    polling.watch()


def _draw_rates() -> None:
    def share(count: int, of: int) -> str:
        return f"{count}/{of} ({count / of:.0%})"

    rows = [
        (
            f"{wording.title(one.name)} · {visitor.agent_title(one.agent)}",
            one.model or _("Not reported"),
            share(one.edited, one.decided),
            share(one.rejected, one.decided),
        )
        for one in desk().lab(visitor.name()).correction_rates()
    ]
    text.table([_("Action"), _("Model"), _("Edited"), _("Rejected")], rows)


def _draw_tool(tool: ToolCorrections) -> None:
    edits = sum(one.record.decision == "edit" for one in tool.corrections)
    counts = _(
        "{edits} edited, {rejections} rejected",
        edits=edits,
        rejections=len(tool.corrections) - edits,
    )
    about = f" · {visitor.agent_title(tool.agent)} · {counts}"
    text.spans([(wording.title(tool.name), "strong"), (about, "quiet")])
    newest = tool.corrections[0]
    labels = [(label_at((name,), newest.record.args, newest.schema), n) for name, n in tool.fields]
    for heading, counted in ((_("Most often corrected"), labels), (_("Reason"), tool.reasons)):
        if counted:
            text.table([heading, _("Times")], [(what, str(n)) for what, n in counted[:_PAGE_SIZE]])
    may_keep = visitor.view().person().has("requester")
    if (agent := visitor.view().agents.get(tool.agent)) and agent.no_rehearsal:
        may_keep = False
        text.write(agent.no_rehearsal.translated(), "quiet")
    key = f"corrections-{tool.agent}-{tool.name}"
    shown = st.session_state.get(key, _PAGE_SIZE)
    for one in tool.corrections[:shown]:
        with st.container(border=True, gap="xxsmall"):
            text.write(one.request[:300])
            text.write(wording.decided(one.record), "quiet")
            draw_decision(one.record, one.schema)
            if may_keep:
                keep = partial(_keep, one)
                st.button(
                    _("Make a scenario"), f"test-{one.record.id}", on_click=keep, size="small"
                )
    if len(tool.corrections) > shown:
        paging.draw_show_more(_("Show more"), key, shown + _PAGE_SIZE)


@visitor.reporting_errors()
def _keep(correction: Correction) -> None:
    Collection(desk(), visitor.name()).keep_correction(correction.record)
    st.session_state["lab-view"] = "scenarios"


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
    draw = {"corrections": _draw_corrections, "scenarios": scenarios.draw}
    draw.get(chosen, _draw_conversation)()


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
    if thread.parent_id:
        _draw_deleting(thread.id, thread.parent_id)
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
            _draw_branches(tree, thread.id)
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
    wanted = sidebar.current_thread_id()
    found = {thread.id: thread for thread in view.threads(limit=_MAX_LISTED)}
    try:
        if wanted and wanted not in found and (thread := view.thread(wanted)).title:
            found = {thread.id: thread, **found}
    except NotFound:
        visitor.tell(_("That link leads to no conversation."))
        del st.session_state["thread_id"]
        st.query_params.pop("thread", None)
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
                **once(key, current, sidebar.show_thread),
            )
        if view.person().has("requester"):
            _draw_new_rehearsal()
    if not found:
        return None
    sidebar.put_in_address(current)
    return current


def _draw_new_rehearsal() -> None:
    tip = _("A conversation in which no tool runs, for safe demos.")
    with st.popover(_("New rehearsal"), help=tip):
        for name, agent in visitor.view().agents.items():
            reason = text.label(agent.no_rehearsal.translated()) if agent.no_rehearsal else None
            label = text.label(visitor.agent_title(name))
            if st.button(label, f"rehearse-{agent.name}", disabled=bool(reason), help=reason):
                sidebar.show_thread(desk().start(name, by=visitor.name(), rehearsal=True))
                st.switch_page("pages/chat.py")


def _draw_downloads(timeline: Timeline) -> None:
    kinds = {"md": _("Download Markdown"), "json": _("Download JSON")}
    with st.container(horizontal=True):
        for kind, words in kinds.items():
            address = f"export/conversation/{timeline.thread.id}.{kind}"
            st.link_button(words, address, icon=":material/download:")
    agent = visitor.view().agents.get(timeline.thread.agent)
    if not (agent and agent.no_rehearsal):  # the timeline gives the reason
        scenarios.draw_saving(timeline.thread.id)


def _draw_deleting(branch_id: str, parent_id: str) -> None:
    @visitor.reporting_errors()
    def delete() -> None:
        desk().lab(visitor.name()).delete_branch(branch_id)
        sidebar.show_thread(parent_id)

    with st.popover(_("Delete this branch"), key=f"ask-{branch_id}", size="small"):
        text.write(_("The branches that were made from it go too."))
        st.button(_("Delete for good"), f"delete-{branch_id}", on_click=delete)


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
