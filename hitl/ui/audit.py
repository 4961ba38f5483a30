"""The audit page: who decided what, with filters, charts and exports."""

from collections import Counter
from datetime import datetime, time, timedelta
from statistics import median
from typing import Any

import streamlit as st

from hitl.review import DECISION_TYPES
from hitl.store.records import Filter
from hitl.ui import changes, paging, pulse, routes, text, transcript, visitor
from hitl.values import title_of

PAGE = 20
CHARTED = 2000
_WAITS = {
    "Under 10 s": 10,
    "Under 1 min": 60,
    "Under 10 min": 600,
    "Under 1 hour": 3600,
    "Under 1 day": 86400,
    "Longer": float("inf"),
}
_OUTCOMES = ("succeeded", "failed", "not_run", "unknown", "queued", "started")


def audit_filters() -> Filter:
    """Draw the heading and the filters."""
    text.write("Audit", "title")
    people, names = visitor.view().trail.kinds()
    with st.container(horizontal=True, key="hitl-filters", gap="xsmall"):
        person = paging.choice("Person", people, "audit")
        name = paging.choice("Action", names, "audit", title_of)
        decision = paging.choice("Decision", DECISION_TYPES, "audit", str.capitalize)
        outcome = paging.choice("Outcome", _OUTCOMES, "audit", transcript.OUTCOMES.__getitem__)
        since, until = _day("From", 0), _day("To", 1)
    return Filter(None, person, name, decision, outcome, since, until)


def audit_charts(wanted: Filter) -> None:
    """Decisions for each action, and how long they took."""
    with st.expander("Charts", key="audit-charts", on_change="rerun") as charts:
        timings = visitor.view().trail.timings(wanted, CHARTED) if charts.open else []
        if not timings:
            return
        counts = Counter((title_of(name), decision.capitalize()) for name, decision, _ in timings)
        rows = [{"Action": a, "Decision": d, "Decisions": n} for (a, d), n in counts.items()]
        _bars("Decisions per action", rows, "Action", list(dict.fromkeys(a for a, _ in counts)))
        waits = Counter(next(w for w, most in _WAITS.items() if s < most) for *_, s in timings)
        rows = [{"Wait": wait, "Decisions": waits[wait]} for wait in _WAITS]
        middle = timedelta(seconds=round(median(seconds for *_, seconds in timings)))
        _bars(f"Time to decide (median {middle})", rows, "Wait", list(_WAITS))
        if len(timings) == CHARTED:
            text.write(f"The charts cover the latest {CHARTED:,} matching decisions.", "quiet")


def audit_records(wanted: Filter) -> None:
    """A page of records, newest first, and the exports of all that match."""
    changes.draw()
    found = visitor.view().trail.page(wanted, PAGE + 1, paging.page("audit") * PAGE)
    if not found:
        st.info("No decision matches." if wanted != Filter() else "Nothing has been decided yet.")
    else:
        with st.container(horizontal=True):
            for kind, name in (("csv", "CSV"), ("jsonl", "JSON Lines")):
                address = routes.export_url(kind, wanted)
                st.link_button(f"Download {name}", address, icon=":material/download:")
    for record, action in found[:PAGE]:
        with st.container(border=True, gap="xxsmall", key=f"hitl-record-{record.id}"):
            transcript.decision(record, action)
            if record.identity == "self-declared":
                text.write("The name is self-declared.", "quiet")
            text.link("Open the conversation", f"./?thread={record.thread_id}")
    paging.buttons("audit", len(found) > PAGE, "Newer", "Older")
    pulse.watch()


def _day(label: str, days_later: int) -> datetime | None:
    day = st.date_input(label, None, format="YYYY-MM-DD", on_change=paging.turn, args=("audit", 0))
    return datetime.combine(day + timedelta(days_later), time(), visitor.zone()) if day else None


def _bars(title: str, rows: list[dict[str, Any]], by: str, order: list[str]) -> None:
    text.write(title, "strong")
    encoding: dict[str, Any] = {
        "y": {"field": by, "type": "nominal", "sort": order, "title": None},
        "x": {"field": "Decisions", "type": "quantitative", "axis": {"tickMinStep": 1}},
        "tooltip": [{"field": name} for name in rows[0]],
    }
    if "Decision" in rows[0]:
        kinds = [kind.capitalize() for kind in DECISION_TYPES]
        scale = {"domain": kinds, "range": ["#17806e", "#4c8edb", "#d9603b", "#9a9a9a"]}
        encoding["color"] = {"field": "Decision", "scale": scale, "legend": {"orient": "bottom"}}
    mark = {"type": "bar", "color": "#17806e"}
    st.vega_lite_chart(rows, {"mark": mark, "encoding": encoding}, alt=title)
