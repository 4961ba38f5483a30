"""The Corrections view: reviewers' edits and rejections by tool, each a possible scenario."""

from functools import partial

import streamlit as st

from hitl.desk import corrections
from hitl.desk.corrections import Correction, ToolCorrections
from hitl.forms.wording import label_at
from hitl.i18n import _
from hitl.lab.collection import Collection
from hitl.ui import text, wording
from hitl.ui.app import paging, visitor
from hitl.ui.lab.timeline import draw_decision
from hitl.ui.server import desk

_PAGE_SIZE = 5


def draw() -> None:
    """Draw the corrections that this person may read."""
    visitor.draw_message()
    if not (found := desk().lab(visitor.name()).corrections()):
        st.info(_("When a reviewer edits or rejects an action, it is listed here."))
        return
    for tool in corrections.by_tool(found):
        with st.container(border=True, gap="xsmall"):
            _draw_tool(tool)
    st.link_button(_("Download JSON Lines"), "export/corrections.jsonl", icon=":material/download:")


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
