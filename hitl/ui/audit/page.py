"""The audit page: who decided what, with filters, charts and exports."""

from datetime import datetime, time, timedelta
from typing import Any

import streamlit as st
from babel.dates import format_timedelta

from hitl import i18n
from hitl.desk.rows import Filter
from hitl.desk.trail import MAX_CHARTED, Statistics
from hitl.domain.decisions import DECISION_TYPES
from hitl.domain.records import MAX_SEARCH_LENGTH
from hitl.i18n import N_, _
from hitl.ui import text, wording
from hitl.ui.app import paging, polling, routes, visitor
from hitl.ui.audit import changes, record, verification
from hitl.ui.chat import transcript

PAGE = 20
_OUTCOMES = ("succeeded", "failed", "not_run", "unknown", "queued", "started")


def audit_filters() -> Filter:
    """Draw the heading and the filters, and return what they select."""
    text.write(_("Audit"), "title")
    trail = visitor.view().trail
    people = {
        by: found.show("by") if found.identity == "rule" else wording.person(by)
        for by, found in trail.deciders().items()
    }
    search = st.text_input(
        _("Search"),
        key="audit-search",
        max_chars=MAX_SEARCH_LENGTH,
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
    changes.draw()
    has_result = verification.draw()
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
        record.draw(decided, action)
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
