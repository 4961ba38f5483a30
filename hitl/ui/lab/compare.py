"""The Branches tab: two branches side by side."""

from functools import partial
from itertools import zip_longest

import streamlit as st

from hitl.errors import NotFound
from hitl.i18n import _
from hitl.lab.timeline import Timeline, first_difference
from hitl.queries import Thread
from hitl.ui import text
from hitl.ui.app import visitor
from hitl.ui.chat import navigation
from hitl.ui.lab.timeline import PAGE_SIZE, draw_summary, event_text
from hitl.ui.server import desk

_STEPS_BEFORE_DIFFERENCE = 1


def draw(original_id: str, branches: list[Thread], current_id: str) -> None:
    """Let the person pick two of the original and its branches, and mark where they differ."""
    if not branches:
        st.info(
            _("There are no branches yet. Make one from a review or a message on the timeline.")
        )
        return
    lab = desk().lab(visitor.name())
    timelines = {thread.id: lab.timeline(thread.id) for thread in branches}
    try:
        original = lab.timeline(original_id)
    except NotFound:  # no longer this person's to read
        original = timelines[branches[0].id]
    names = {t.id: _branch_name(n, original, timelines[t.id]) for n, t in enumerate(branches, 1)}
    names = {original.thread.id: _("The original")} | names
    timelines[original.thread.id] = original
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
                text.write(name, "quiet")
                if event:
                    draw_summary(event, position + 1)
                elif position == len(timeline.events):
                    waits = timeline.thread.status in ("waiting", "running")
                    text.write(_("It waits here for a decision.") if waits else _("It ends here."))


def _branch_name(number: int, original: Timeline, branch: Timeline) -> str:
    split = first_difference(original, branch)
    differing = branch.events[split:][:1] if split is not None else []
    name = _("Branch {number}", number=number)
    if not differing:
        return name
    return f"{name}: {event_text(differing[0])[:60]}"
