"""Lets an auditor verify the trail, and shows its head."""

import threading
from dataclasses import dataclass
from datetime import UTC, datetime

import streamlit as st

from hitl.audit.verify import Verification
from hitl.errors import DeskError
from hitl.i18n import _
from hitl.ui import text, wording
from hitl.ui.app import visitor


@dataclass(frozen=True)
class _Result:
    found: Verification
    earlier_head: str
    at: datetime


class _Check:
    """A visitor's latest verification. A long one outlasts the run of the page that began it."""

    def __init__(self) -> None:
        self.result: _Result | None = None
        self._running = threading.Lock()

    def run(self, earlier_head: str) -> None:
        """Verify the trail. A second press waits for the first one's result."""
        trail, self.result = visitor.view().trail, None
        with self._running:
            if not (self.result and self.result.earlier_head == earlier_head):
                self.result = _Result(trail.verify(earlier_head), earlier_head, datetime.now(UTC))


def draw() -> None:
    """Draw the button that verifies, and the result of its last press."""
    with st.expander(_("Verify the trail"), key="audit-verify"):
        about = _(
            "This checks that no record was changed or removed. It ends with the head, a "
            "fingerprint of the whole trail. Keep that somewhere else, and enter it next time to "
            "check that the trail has only grown since."
        )
        text.write(about, "quiet")
        earlier = st.text_input(_("Earlier head (optional)"), key="audit-head").strip()
        check: _Check = st.session_state.setdefault("audit-check", _Check())
        try:
            if st.button(_("Verify"), key="audit-verify-now"):
                with st.spinner(_("Verifying…"), show_time=True):
                    check.run(earlier)
        except DeskError as error:
            text.write(str(error), "problem")
        if check.result and check.result.earlier_head == earlier:
            _draw_result(check.result)


def _draw_result(result: _Result) -> None:
    found = result.found
    if found.fault:
        text.write(_("The audit trail does not verify. {fault}", fault=found.fault), "problem")
        return
    blanks = {"when": wording.when(result.at), "count": format(found.entries, ",")}
    text.write(_("✓ The trail verified {when}. Entries: {count}.", **blanks), "strong")
    if result.earlier_head:
        text.write(_("It still holds everything up to the earlier head."))
    text.write(_("Head"), "quiet")
    st.code(found.head, language=None, wrap_lines=True)
