"""The Branches tab: the tree of a conversation's branches, and any two side by side."""

from functools import partial
from itertools import zip_longest

import streamlit as st

from hitl.desk.rows import Thread
from hitl.desk.timeline import Event, Timeline, first_difference, turning_point
from hitl.forms.diff import changes
from hitl.i18n import _
from hitl.ui import text, wording
from hitl.ui.app import visitor
from hitl.ui.chat import navigation
from hitl.ui.lab.timeline import PAGE_SIZE, draw_summary
from hitl.ui.server import desk

_STEPS_BEFORE_DIFFERENCE = 1
_NAME_LENGTH = 60


def draw(tree: list[tuple[int, Thread]], current_id: str) -> None:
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
            show = partial(navigation.show_thread, picked)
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
            _draw_other_values(left, position, events[1], [_("Left"), _("Right")])


def _draw_other_values(left: Timeline, position: int, other: Event, names: list[str]) -> None:
    event = left.events[position]
    if event.name == other.name and event.values is not None and other.values is not None:
        differing = changes(event.values, other.values, left.schemas.get(event.name))
        if differing:
            text.table([_("Field"), *names], [(c.label, c.before, c.after) for c in differing])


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
