"""Lets an auditor verify the trail, and shows its head."""

import logging
import threading
from collections.abc import Callable
from datetime import UTC, datetime

import streamlit as st

from hitl import i18n
from hitl.db.audit.verify import Verification
from hitl.desk.trail import Trail
from hitl.errors import DeskError
from hitl.i18n import _
from hitl.ui import text, wording
from hitl.ui.app import visitor

log = logging.getLogger(__name__)

_QUICK_SECONDS = 0.5


class _Check:
    """One verification, on its own thread, because Streamlit ends a page's at the next click."""

    def __init__(self, trail: Trail, earlier_head: str) -> None:
        self.earlier_head, self.at = earlier_head, datetime.now(UTC)
        self.found: Verification | None = None
        self.problem = _("This page ran into a problem. Reload it to go on.")
        self.finished = threading.Event()
        threading.Thread(target=self._run, args=(trail, i18n.language()), daemon=True).start()

    def _run(self, trail: Trail, language: str) -> None:
        try:
            with i18n.using(language):
                self.found = trail.verify(self.earlier_head)
        except DeskError as error:
            self.problem = str(error)
        except Exception:
            log.exception("Verifying the audit trail failed.")
        self.finished.set()


def draw() -> Callable[[], bool]:
    """Draw the button that verifies, and its result. Return a test for whether a new one is in."""
    with st.expander(_("Verify the trail"), key="audit-verify"):
        about = _(
            "This checks that no record was changed or removed. It ends with the head, a "
            "fingerprint of the whole trail. Keep that somewhere else, and enter it next time to "
            "check that the trail has only grown since."
        )
        text.write(about, "quiet")
        earlier = st.text_input(_("Earlier head (optional)"), key="audit-head").strip()
        check: _Check | None = st.session_state.get("audit-check")
        pressed = st.button(_("Verify"), key="audit-verify-now")
        if pressed and (check is None or check.finished.is_set()):
            check = st.session_state["audit-check"] = _Check(visitor.view().trail, earlier)
            check.finished.wait(_QUICK_SECONDS)
        if check and not check.finished.is_set():
            note = _("Verifying… A long trail can take minutes. You can go on using this page.")
            st.info(note, icon="spinner")
            return check.finished.is_set
        if check and check.earlier_head == earlier:
            _draw_result(check)
    return bool


def _draw_result(check: _Check) -> None:
    if (found := check.found) is None:
        text.write(check.problem, "problem")
        return
    if found.fault:
        text.write(_("The audit trail does not verify. {fault}", fault=found.fault), "problem")
        return
    blanks = {"when": wording.when(check.at), "count": format(found.entries, ",")}
    text.write(_("✓ The trail verified {when}. Entries: {count}.", **blanks), "strong")
    if check.earlier_head:
        text.write(_("It still holds everything up to the earlier head."))
    text.write(_("Head"), "quiet")
    st.code(found.head, language=None, wrap_lines=True)
