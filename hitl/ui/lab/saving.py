"""Saving a conversation as a scenario, with the tester's choice of what must stay the same."""

from functools import partial
from urllib.parse import urlencode

import streamlit as st

from hitl.i18n import N_, _
from hitl.lab import saving
from hitl.lab.collection import Collection
from hitl.lab.leeway import Leeway
from hitl.ui import text, wording
from hitl.ui.app import visitor
from hitl.ui.server import desk

_REPLIES: dict[saving.Replies, str] = {
    "outcome": N_("Must tell the same outcome, in any words"),
    "exact": N_("Must stay the same, word for word"),
    "free": N_("May be anything"),
}
_LEEWAYS: dict[Leeway | None, str] = {
    None: N_("Must stay the same"),
    "wording": N_("May be reworded"),
    "date": N_("Moves with the day, like “tomorrow”"),
    "weekday": N_("Moves with the week, like “Friday”"),
    "anything": N_("May be anything"),
}


def draw(thread_id: str) -> None:
    """Draw the choices, folded until they are wanted."""
    key = f"save-{thread_id}"
    with st.expander(
        _("Save as scenario"), key=key, icon=":material/save:", on_change="rerun"
    ) as box:
        if box.open:
            _draw_choices(thread_id, key)


def _draw_choices(thread_id: str, key: str) -> None:
    recording = desk().lab(visitor.name()).recording(thread_id)
    text.write(_("A replay must make the same calls and ask for the same reviews."))
    replies = st.selectbox(
        _("Replies"), list(_REPLIES), format_func=lambda k: _(_REPLIES[k]), key=f"{key}-replies"
    )
    labels = {_(words): kind for kind, words in _LEEWAYS.items()}
    arguments = {}
    with st.expander(_("Values")):
        for (action, name), suggested in saving.suggestions(recording).items():
            label = text.label(f"{wording.title(action)} · {wording.title(name)}")
            index = list(_LEEWAYS).index(suggested)
            kind = labels[st.selectbox(label, list(labels), index, key=f"{key}-{action}-{name}")]
            if kind != suggested:
                arguments[action, name] = kind
    choices = saving.Choices(replies, arguments)
    address = f"export/conversation/{thread_id}.yaml?{urlencode({'choices': choices.to_json()})}"
    with st.container(horizontal=True):
        if visitor.view().person().has("requester"):
            keep = partial(_keep, thread_id, choices)
            st.button(_("Keep in the Lab"), f"{key}-keep", type="primary", on_click=keep)
        st.link_button(_("Download the file"), address, icon=":material/download:")


@visitor.reporting_errors()
def _keep(thread_id: str, choices: saving.Choices) -> None:
    Collection(desk(), visitor.name()).keep(thread_id, choices)
    st.session_state.update({"lab-view": "scenarios", f"save-{thread_id}": False})
