"""Draws what was asked and agreed, for a card that stands away from its conversation."""

from collections.abc import Sequence
from itertools import groupby

import streamlit as st

from hitl.desk.rows import Entry, Line, Thread, View
from hitl.i18n import _
from hitl.ui import text, wording

_MOST_ENTRIES = 200


def draw(view: View, thread: Thread) -> None:
    """Draw the messages that led to the card. The rest opens in place."""
    conversation, agent = (
        view.conversation(thread.id, _MOST_ENTRIES),
        view.agent_title(thread.agent),
    )
    if not (lines := _leading_up(conversation.lines)):
        return
    with st.container(key=f"hitl-request-{thread.id}", gap="xxsmall"):
        _draw_lines(view, lines, agent, "asked")
        label, key = _("The whole conversation"), f"hitl-whole-{thread.id}"
        with st.expander(label, type="compact", key=key, on_change="rerun") as whole:
            if whole.open and conversation.has_earlier:
                note = _("Only the latest {count} entries are shown.", count=_MOST_ENTRIES)
                text.write(note, "quiet")
            if whole.open:
                _draw_lines(view, conversation.lines, agent, "whole")


def _leading_up(lines: list[Line]) -> list[Line | None]:
    """Return the lines that a decision most needs, since nothing marks where a request begins.

    They are the first message, the last decision and the first message since, and the last message
    with the agent's words on each side of it. None stands for messages that are left out.
    """
    asked = [n for n, line in enumerate(lines) if line.entry.role == "user"]
    if not asked:
        return []
    said = [n for n, line in enumerate(lines) if line.entry.role == "assistant" and line.entry.text]
    decided = [n for n, line in enumerate(lines) if line.record and n < asked[-1]][-1:]
    since = [n for n in asked if decided and n > decided[0]][:1]
    offer = [n for n in said if n < asked[-1]][-1:]
    kept = {asked[0], *decided, *since, *offer, asked[-1], *said[-1:]}
    places = (n if n in kept else None for n in sorted({*asked, *said, *decided}))
    return [None if n is None else lines[n] for n, _run in groupby(places)]


def _draw_lines(view: View, lines: Sequence[Line | None], agent: str, place: str) -> None:
    for line in lines:
        if line is None:
            text.write(_("… more messages …"), "quiet")
            continue
        entry = line.call or line.entry
        if line.record:
            summary = f"{view.title(line.record)} · {wording.decided(line.record)}"
            text.fold([(summary, "quiet")], entry.show() if line.call else "")
        elif entry.role == "tool" and "name" in entry.details:
            text.fold([(wording.title(entry.details["name"]), "quiet")], entry.show())
        elif entry.role == "user" or (entry.role == "assistant" and entry.text):
            _draw_message(entry, agent, place)


def _draw_message(entry: Entry, agent: str, place: str) -> None:
    with st.container(key=f"hitl-said-{place}-{entry.role}-{entry.id}", gap=None):
        if entry.role == "user":
            name, when = wording.person(entry.by or ""), wording.when(entry.at)
            text.write(
                _("{name} wrote to {agent} {when}", name=name, agent=agent, when=when), "quiet"
            )
            text.write(entry.text)
        else:
            text.write(agent, "quiet")
            text.prose(entry.show())
        if attached := entry.details.get("attached"):
            text.write(_("Attached: {names}", names=wording.listed(attached)), "quiet")
