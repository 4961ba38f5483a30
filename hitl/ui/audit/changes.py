"""The entries of the audit trail other than decisions, each as a sentence."""

from datetime import datetime
from typing import Any

import streamlit as st

from hitl import fields
from hitl.domain import events
from hitl.i18n import _
from hitl.ui import text, wording
from hitl.ui.app import visitor

_MAX_SHOWN = 50
_BOOKKEEPING = ("number", "previous", "event", "time", "by", "review_id", "thread_id")


def draw() -> None:
    """Draw the latest changes to rules, accounts and approvals given in advance."""
    with st.expander(
        _("Changes to rules and people"), key="audit-changes", on_change="rerun"
    ) as box:
        found = visitor.view().trail.changes(_MAX_SHOWN) if box.open else []
        for entry in found:
            when = wording.when(datetime.fromisoformat(entry["time"]))
            details = {key: value for key, value in entry.items() if key not in _BOOKKEEPING}
            by = events.show(entry["by"]) if "by" in entry else _("The desk")
            text.fold([(_sentence(entry, by=by, when=when), "plain")], fields.readable(details))
        if box.open and not found:
            text.write(_("None yet."), "quiet")


def _sentence(entry: dict[str, Any], **blanks: str) -> str:
    blanks["name"] = entry.get("name") or ""
    match entry["event"]:
        case "rule" if entry["rule"]:
            return _("{by} saved the rule “{name}” {when}", **blanks)
        case "rule":
            return _("{by} removed the rule “{name}” {when}", **blanks)
        case "account" if "roles" in entry:
            blanks["roles"] = wording.listed(map(wording.role, entry["roles"])) or _("none")
            return _("{by} gave {name} these roles: {roles} {when}", **blanks)
        case "account":
            return _("{by} changed the account of {name} {when}", **blanks)
        case "grant":
            blanks["switch"] = (
                _("Allow “{action}”", action=wording.title(entry["name"]))
                if entry["name"]
                else _("Auto-accept plans")
            )
            if entry["on"]:
                return _("{by} switched on {switch} for a conversation {when}", **blanks)
            return _("{by} switched off {switch} for a conversation {when}", **blanks)
        case "approval":
            return _("{by} gave one of several approvals {when}", **blanks)
        case "escalation":
            blanks["role"] = wording.role(entry["role"])
            return _("{by} passed a review on to {role} {when}", **blanks)
        case "deletion":
            return _("{by} deleted old conversations {when}", **blanks)
        case "withdrawal":
            return _("{by} recorded a withdrawal {when}", **blanks)
    return _("{by} recorded a {event} {when}", event=entry["event"], **blanks)
