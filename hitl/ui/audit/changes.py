"""The entries of the audit trail other than decisions, each as a sentence."""

from datetime import datetime
from typing import Any

import streamlit as st

from hitl import forms
from hitl.domain import events
from hitl.i18n import N_, _
from hitl.ui import text, wording
from hitl.ui.app import paging, visitor

_STEP = 50
_BOOKKEEPING = ("number", "previous", "event", "time", "by", "review_id", "thread_id")


def draw() -> None:
    """Draw the latest changes to rules, accounts and approvals given in advance."""
    with st.expander(
        _("Changes to rules and people"), key="audit-changes", on_change="rerun"
    ) as box:
        most = st.session_state.get("audit-changes-shown", _STEP)
        found = visitor.view().trail.changes(most + 1) if box.open else []
        for entry in found[:most]:
            when = wording.when(datetime.fromisoformat(entry["time"]))
            details = {
                key: events.show(value) if key == "reason" else value
                for key, value in entry.items()
                if key not in _BOOKKEEPING
            }
            by = events.show(entry["by"]) if "by" in entry else _("The desk")
            text.fold([(_sentence(entry, by=by, when=when), "plain")], forms.readable(details))
        if found[most:]:
            paging.draw_show_more(_("Show earlier"), "audit-changes-shown", most + _STEP)
        if box.open and not found:
            text.write(_("None yet."), "quiet")


def _sentence(entry: dict[str, Any], **blanks: str) -> str:
    blanks["name"] = entry.get("name") or ""
    match entry["event"]:
        case "rule" if entry["rule"]:
            return _("{by} saved the rule “{name}” {when}", **blanks)
        case "rule":
            return _("{by} removed the rule “{name}” {when}", **blanks)
        case "account":
            return _("; ").join(_account_sentences(entry, **blanks))
        case "grant":
            blanks["switch"] = (
                _("Allow “{action}”", action=wording.title(entry["name"]))
                if entry["name"]
                else _("Auto-accept plans")
            )
            if entry["on"]:
                return _("{by} switched on {switch} for a conversation {when}", **blanks)
            return _("{by} switched off {switch} for a conversation {when}", **blanks)
        case "unlogged":
            blanks["names"] = wording.listed(entry["names"])
            return _("{by} ignored a decision of {names} that is not in the log {when}", **blanks)
        case "escalation":
            blanks["role"] = wording.role(entry["role"])
            return _("{by} passed a review on to {role} {when}", **blanks)
        case "deletion":
            return _("{by} deleted old conversations {when}", **blanks)
        case "withdrawal":
            return _("{by} recorded a withdrawal {when}", **blanks)
    return _("{by} recorded a {event} {when}", event=entry["event"], **blanks)


def _account_sentences(entry: dict[str, Any], **blanks: str) -> list[str]:
    """Return a sentence for each thing that one entry did to an account."""
    blanks["roles"] = wording.listed(map(wording.role, entry.get("roles", []))) or _("none")
    if entry.get("added"):
        return [_("{by} added the account of {name} with these roles: {roles} {when}", **blanks)]
    password, own = entry.get("new_password"), entry.get("by") == entry["name"]
    acts = [
        ("roles" in entry, N_("{by} gave {name} these roles: {roles} {when}")),
        (entry.get("disabled"), N_("{by} disabled the account of {name} {when}")),
        (entry.get("disabled") is False, N_("{by} enabled the account of {name} {when}")),
        (password and own, N_("{by} changed their own password {when}")),
        (password and not own, N_("{by} set a new password for {name} {when}")),
        (entry.get("new_token"), N_("{by} made an API token for {name} {when}")),
        (entry.get("tokens_revoked"), N_("{by} revoked the API tokens of {name} {when}")),
        (entry.get("linked"), N_("{by} linked the account of {name} to single sign-on {when}")),
        (
            entry.get("unlinked"),
            N_("{by} unlinked the account of {name} from single sign-on {when}"),
        ),
    ]
    done = [_(sentence, **blanks) for happened, sentence in acts if happened]
    return done or [_("{by} changed the account of {name} {when}", **blanks)]
