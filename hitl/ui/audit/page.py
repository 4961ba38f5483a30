"""The Audit page: who decided what, with filters, charts, exports and verification."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from typing import Any

import streamlit as st
from babel.dates import format_timedelta

from hitl import forms, i18n
from hitl.desk.inbox import values_line
from hitl.desk.rows import Filter, Record, Verification
from hitl.desk.trail import MAX_CHARTED, Statistics, Trail
from hitl.domain import events, limits
from hitl.domain.decisions import DECISION_TYPES
from hitl.domain.records import MAX_SEARCH_LENGTH, Step
from hitl.domain.review import WARNINGS, StoredAction
from hitl.domain.values import Schema
from hitl.errors import DeskError
from hitl.i18n import N_, _
from hitl.ui import assets, text, wording
from hitl.ui.app import paging, polling, routes, visitor
from hitl.ui.chat import transcript
from hitl.ui.form import draw_changes

_STEP = 50
_BOOKKEEPING = ("number", "previous", "event", "time", "by", "review_id", "thread_id")


def draw_other_entries() -> None:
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
        case "guidance":
            blanks["name"] = wording.title(entry["name"])
            return _("{by} changed the guidance for “{name}” {when}", **blanks)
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
        ("address" in entry, N_("{by} changed where the notices of {name} go {when}")),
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


_STEPS = {
    "ask": N_("{name} asked {when}"),
    "approve": N_("{name} approved this {when}"),
    "edit": N_("{name} edited and approved this {when}"),
    "reject": N_("{name} rejected this {when}"),
    "respond": N_("{name} answered this {when}"),
}


def draw_record(record: Record, action: StoredAction | None) -> None:
    """Draw a record. Its action is None if the conversation has been deleted."""
    shown = replace(action or StoredAction(record.kind, record.name), name=record.name)
    with st.container(border=True, gap="xxsmall", key=f"hitl-record-{record.id}"):
        transcript.draw_decision(record, shown)
        if record.kind == "tool" and record.args and not limits.excess(record.args):
            text.write(values_line(record.approved_args or record.args, shown.schema))
        _draw_steps(record, shown.schema)
        if record.warnings:
            names = wording.listed(
                _(WARNINGS.get(code, code.replace("_", " "))) for code in record.warnings
            )
            unseen = record.identity == "rule"
            label = _("Warnings: {names}") if unseen else _("Warnings shown: {names}")
            text.write(label.format(names=names), "quiet")
        if record.identity == "self-declared":
            text.write(_("The name is self-declared."), "quiet")
        if action:
            text.link(_("Open the conversation"), f"./?thread={record.thread_id}")
        else:
            text.write(_("The conversation has been deleted."), "quiet")


def _draw_steps(record: Record, schema: Schema | None) -> None:
    """Draw who did what, except a single decision or edit, which the heading already shows."""
    decisions = [step for step in record.steps if step.type != "ask"]
    told = len(decisions) == 1 and decisions[0].at == record.at
    before = record.args
    for step in record.steps:
        if step.type == "ask" or not told:
            text.write(_step_sentence(record, step), "quiet")
        if step.args is not None:
            if (before, step.args) != (record.args, record.edited_args):
                draw_changes(forms.changes(before, step.args, schema))
            before = step.args


def _step_sentence(record: Record, step: Step) -> str:
    by_rule = record.identity == "rule" and step is record.steps[-1]
    name = record.show("by") if by_rule else wording.person(step.by)
    return _(_STEPS[step.type], name=name, when=wording.when(step.at))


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


def draw_verification() -> Callable[[], bool]:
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


PAGE = 20
_OUTCOMES = ("succeeded", "failed", "not_run", "unknown", "queued", "started")


def audit_filters() -> Filter:
    """Draw the heading and the filters, and return what they select."""
    text.write(_("Audit"), "title")
    trail = visitor.view().trail
    people = {by: wording.person(events.show(found)) for by, found in trail.deciders().items()}
    assets.run_script("audit", assets.read("audit/download.js"))
    search = st.text_input(
        _("Search"),
        key="audit-search",
        max_chars=MAX_SEARCH_LENGTH,
        live=True,
        placeholder=_("An order, an amount, an address…"),
        on_change=paging.set_page,
        args=("audit",),
    )
    with st.container(horizontal=True, key="hitl-filters", gap="xsmall"):
        person = paging.draw_filter(
            N_("Person"), list(people), "audit", lambda by: people.get(by, by)
        )
        name = paging.draw_filter(N_("Action"), trail.action_names(), "audit", wording.title)
        decision = paging.draw_filter(N_("Decision"), DECISION_TYPES, "audit", wording.decision)
        outcome = paging.draw_filter(N_("Outcome"), _OUTCOMES, "audit", transcript.outcome_name)
        since = _draw_date_filter(_("From (date)"), "audit-since", 0)
        until = _draw_date_filter(_("To (date)"), "audit-until", 1)
    return Filter(None, person, name, decision, outcome, since, until, search.strip() or None)


def audit_charts(wanted: Filter) -> None:
    """Draw charts of the decisions on each action, and of how long they took."""
    with st.expander(_("Charts"), key="audit-charts", on_change="rerun") as charts:
        counted = visitor.view().trail.statistics(wanted) if charts.open else None
        if not counted:
            return
        _chart_decisions(counted)
        _chart_waits(counted)
        if counted.decisions.total() == MAX_CHARTED:
            count = format(MAX_CHARTED, ",")
            note = _("The charts cover the latest {count} matching decisions.", count=count)
            text.write(note, "quiet")


def audit_records(wanted: Filter) -> None:
    """Draw a page of records, newest first, and the exports of all that match."""
    draw_other_entries()
    has_result = draw_verification()
    found = visitor.view().trail.page(wanted, PAGE + 1, paging.page("audit") * PAGE)
    if not found:
        empty = _(
            "Nothing has been decided yet. Each decision appears here, with who made it and what "
            "came of it."
        )
        st.info(_("No decision matches.") if wanted != Filter() else empty)
    else:
        with st.container(horizontal=True):
            for kind, name in (("csv", "CSV"), ("jsonl", "JSON Lines")):
                address = routes.export_url(kind, wanted)
                st.link_button(
                    _("Download {format}", format=name), address, icon=":material/download:"
                )
        if wanted != Filter():
            note = _("A filtered download cannot prove that nothing was left out or rewritten.")
            text.write(note, "quiet")
    for decided, action in found[:PAGE]:
        draw_record(decided, action)
    paging.draw_buttons("audit", len(found) > PAGE, _("Newer"), _("Older"))
    polling.watch(has_result)


def _draw_date_filter(label: str, key: str, days_later: int) -> datetime | None:
    label = label.removesuffix(" (date)")  # it tells the message from an email's "To"
    day = st.date_input(
        label, None, key=key, format="YYYY-MM-DD", on_change=paging.set_page, args=("audit",)
    )
    return (
        datetime.combine(day + timedelta(days_later), time(), wording.time_zone()) if day else None
    )


def _chart_decisions(counted: Statistics) -> None:
    rows = [
        {"action": wording.title(name), "decision": wording.decision(kind), "count": count}
        for (name, kind), count in counted.decisions.most_common()
    ]
    _draw_bars(_("Decisions per action"), rows, "action")


def _chart_waits(counted: Statistics) -> None:
    rows = [{"wait": _(wait), "count": count} for wait, count in counted.waits.items()]
    middle = format_timedelta(
        timedelta(seconds=round(counted.median_seconds)), threshold=2, locale=i18n.language()
    )
    _draw_bars(_("Time to decide (median {duration})", duration=middle), rows, "wait")


def _draw_bars(title: str, rows: list[dict[str, Any]], by: str) -> None:
    text.write(title, "strong")
    titles = {
        "action": _("Action"),
        "decision": _("Decision"),
        "wait": _("Wait"),
        "count": _("Decisions"),
    }
    named = {field: {"field": field, "title": titles[field]} for field in rows[0]}
    order = list(dict.fromkeys(row[by] for row in rows))
    encoding: dict[str, Any] = {
        "y": {"field": by, "type": "nominal", "sort": order, "title": None},
        "x": {**named["count"], "type": "quantitative", "axis": {"tickMinStep": 1}},
        "tooltip": list(named.values()),
    }
    if "decision" in named:
        kinds = [wording.decision(kind) for kind in DECISION_TYPES]
        scale = {"domain": kinds, "range": ["#17806e", "#4c8edb", "#d9603b", "#9a9a9a"]}
        legend = {"orient": "bottom", "columns": 2}
        encoding["color"] = {**named["decision"], "scale": scale, "legend": legend}
    mark = {"type": "bar", "color": "#17806e"}
    st.vega_lite_chart(rows, {"mark": mark, "encoding": encoding}, alt=title)
