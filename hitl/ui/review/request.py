"""Draws what was asked and agreed, for a card that stands away from its conversation."""

import streamlit as st

from hitl.desk.rows import Entry, Thread, View
from hitl.i18n import _
from hitl.ui import text, wording

_MOST_ENTRIES = 200


def draw(view: View, thread: Thread) -> None:
    """Draw the request, the agent's last offer and the answer. The rest opens in place."""
    if not (exchange := view.exchange(thread.id)):
        return
    first, agent = exchange[0], view.agent_title(thread.agent)
    name, when = wording.person(first.by or ""), wording.when(first.at)
    with st.container(key=f"hitl-request-{thread.id}", gap="xxsmall"):
        text.write(_("{name} asked {agent} {when}", name=name, agent=agent, when=when), "quiet")
        _draw_entry(first, "asked", "")
        for number, entry in enumerate(exchange[1:]):
            speaker = _speaker(entry, agent)
            _draw_entry(entry, "asked", speaker if number else _("Later, {name}", name=speaker))
        label, key = _("The whole conversation"), f"hitl-whole-{thread.id}"
        with st.expander(label, type="compact", key=key, on_change="rerun") as whole:
            if whole.open:
                _draw_conversation(view, thread, agent)


def _draw_conversation(view: View, thread: Thread, agent: str) -> None:
    conversation = view.conversation(thread.id, _MOST_ENTRIES)
    if conversation.has_earlier:
        text.write(_("Only the latest {count} entries are shown.", count=_MOST_ENTRIES), "quiet")
    for line in conversation.lines:
        entry = line.call or line.entry
        if line.record:
            summary = f"{view.title(line.record)} · {wording.decided(line.record)}"
            text.fold([(summary, "quiet")], entry.show() if line.call else "")
        elif entry.role == "tool" and "name" in entry.details:
            text.fold([(wording.title(entry.details["name"]), "quiet")], entry.show())
        elif entry.role in ("user", "assistant") and entry.text:
            _draw_entry(entry, "whole", _speaker(entry, agent))


def _speaker(entry: Entry, agent: str) -> str:
    return wording.person(entry.by or "") if entry.role == "user" else agent


def _draw_entry(entry: Entry, place: str, speaker: str) -> None:
    with st.container(key=f"hitl-said-{place}-{entry.role}-{entry.id}", gap=None):
        if speaker:
            text.write(speaker, "quiet")
        if entry.role == "user":
            text.write(entry.text)
        else:
            text.prose(entry.show())
        if attached := entry.details.get("attached"):
            text.write(_("Attached: {names}", names=wording.listed(attached)), "quiet")
