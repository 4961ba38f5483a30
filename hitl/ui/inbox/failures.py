"""The list of what went wrong: failed runs, and approved calls that failed or are uncertain."""

import streamlit as st

from hitl.desk.inbox import FAILURE_DAYS, Failure, telling_values
from hitl.i18n import _
from hitl.ui import text, wording
from hitl.ui.app import paging, visitor
from hitl.ui.inbox import rows

PAGE = 15
_LONGEST_CAUSE = 300


def draw() -> None:
    """Draw a page of the list, newest first."""
    inbox = visitor.view().inbox
    if not (found := inbox.failures(PAGE + 1, paging.page("wrong") * PAGE)):
        paging.set_page("wrong")
        found = inbox.failures(PAGE + 1)
    if not found:
        st.info(_("No failures to show from the last {days} days.", days=FAILURE_DAYS))
        return
    text.write(_("The last {days} days, newest first.", days=FAILURE_DAYS), "quiet")
    for number, failure in enumerate(found[:PAGE]):
        with st.container(border=True, gap="xxsmall", key=f"hitl-failure-{number}"):
            text.spans(_describe(failure))
            text.link(_("Open the conversation"), f"./?thread={failure.thread.id}")
    paging.draw_buttons("wrong", len(found) > PAGE, _("Previous"), _("Next"))


def _describe(failure: Failure) -> list[text.Span]:
    thread, record = failure.thread, failure.record
    asked = _("Asked by {name}", name=wording.person(thread.started_by))
    if record is None:
        title, values = visitor.agent_title(thread.agent), f"“{thread.title}”"
        what, cause = _("The assistant failed."), failure.error.show() if failure.error else ""
        facts = rows.relative(thread.updated_at)
    else:
        title, values = visitor.view().title(record), telling_values(record.approved_args or {})
        failed = record.outcome == "failed"
        what = _("It was approved, but failed.") if failed else _("Nobody knows if it happened.")
        cause, facts = record.show("result"), wording.decided(record)
    if len(cause) > _LONGEST_CAUSE:
        cause = cause[:_LONGEST_CAUSE] + "…"
    return [
        (title, "strong"),
        (f" · {values}" if values else "", "plain"),
        *rows.marked([what]),
        (f" {cause}\n", "plain"),
        (f"{asked} · {facts}", "quiet"),
    ]
