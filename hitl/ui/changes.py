"""The entries of the log that are no decisions, each as a sentence."""

from datetime import datetime
from typing import Any

import streamlit as st

from hitl import fields
from hitl.ui import text, visitor
from hitl.values import title_of

SHOWN = 50
_BOOKKEEPING = ("number", "previous", "event", "time", "by", "review_id", "thread_id")


def draw() -> None:
    """The latest changes of rules, roles and standing approvals."""
    with st.expander("Changes to rules and people", key="audit-changes", on_change="rerun") as box:
        found = visitor.view().trail.changes(SHOWN) if box.open else []
        for entry in found:
            when = visitor.clock(datetime.fromisoformat(entry["time"]))
            details = {key: value for key, value in entry.items() if key not in _BOOKKEEPING}
            line = f"{entry.get('by', 'The desk')} {_did(entry)} {when}"
            text.fold([(line, "plain")], fields.readable(details))
        if box.open and not found:
            text.write("None yet.", "quiet")


def _did(entry: dict[str, Any]) -> str:
    match entry["event"]:
        case "rule":
            return f"{'saved' if entry['rule'] else 'removed'} the rule “{entry['name']}”"
        case "account" if "roles" in entry:
            return f"gave {entry['name']} these roles: {', '.join(entry['roles']) or 'none'}"
        case "account":
            return f"changed the account of {entry['name']}"
        case "grant":
            what = f"Allow “{title_of(entry['name'])}”" if entry["name"] else "Auto-accept plans"
            return f"switched {'on' if entry['on'] else 'off'} {what} for a conversation"
        case "approval":
            return "gave one of several approvals"
        case "escalation":
            return f"passed a review on to {entry['role']}"
    return f"recorded a {entry['event']}"
