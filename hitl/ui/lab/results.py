"""A scenario's results: its latest run or comparison, and its pass rate over time."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import partial

import streamlit as st

from hitl.i18n import _
from hitl.lab.collection import Collection
from hitl.lab.history import Batch, History
from hitl.lab.results import CHECKS_NOTHING, Comparison, Departure, Prose, Trial
from hitl.ui import text, wording
from hitl.ui.app import visitor

_BOXES = {"passed": st.success, "better": st.success, "departed": st.error, "worse": st.error}


def draw_totals(batch: Batch) -> None:
    """Draw how many scenarios got better and worse, if the batch is a comparison."""
    found = Counter(Comparison(*two).verdict for two in batch.trials.values() if len(two) == 2)
    if found:
        counts = {verdict: found.pop(verdict, 0) for verdict in ("better", "worse", "same")}
        words = _(
            "Better: {better}. Worse: {worse}. The same: {same}. Cannot tell: {rest}.",
            **counts,
            rest=found.total(),
        )
        text.write(words, "strong")


def draw(name: str, batches: list[Batch], kept: Collection, running: bool) -> None:
    """Draw the newest of these batches in full, and all of them as a chart."""
    trials = batches[0].trials[name]
    done, total = batches[0].progress
    text.write(wording.when(batches[0].at), "quiet")
    if len(trials) == 1:
        _draw_trial(trials[0], kept, name, running)
    else:
        comparison = Comparison(*trials)
        if not running or done == total:
            is_open = comparison.has_unchecked and comparison.verdict != "worse"
            box = st.warning if is_open else _BOXES.get(comparison.verdict, st.info)
            box(comparison.conclusion)
        headings = _("Old version"), _("New version")
        sides = zip(st.columns(2), headings, trials, comparison.differing_calls, strict=True)
        for column, heading, trial, calls in sides:
            with column, st.container(gap="xsmall"):
                text.write(heading, "strong")
                _draw_trial(trial, kept, f"{name}-{heading}", running, calls)
    _draw_chart([(batch, trial) for batch in batches for trial in batch.trials[name]])


def _version(trial: Trial) -> str:
    agent, context = trial.version.agent, trial.version.context
    values = json.dumps(context, ensure_ascii=False)[:120] if context else ""
    return " · ".join(filter(None, [agent and visitor.agent_title(agent), trial.models, values]))


def _draw_trial(
    trial: Trial, kept: Collection, key: str, running: bool, calls: Sequence[str] = ()
) -> None:
    text.write(_version(trial), "quiet")
    if trial.error:
        text.write(trial.error, "problem")
    if not trial.results:
        text.write(trial.rate, "quiet")
        return
    _BOXES.get(trial.verdict, st.warning)(trial.rate)
    text.write(trial.cost, "quiet")
    if calls:
        text.write(_("Calls that it made more often:"))
        for call in calls:
            text.write(call, "quiet")
    if is_stale := trial.text != kept.text(trial.name):
        text.write(_("The scenario has changed since this run. Run it again."), "quiet")
    if any(result.checked_nothing for result in trial.results):
        text.write(_(CHECKS_NOTHING), "problem")
    departures = {str(r.departure): r.departure for r in trial.results if r.departure}
    for number, departure in enumerate(departures.values()):
        text.write(departure.cause[:1].upper() + departure.cause[1:], "problem")
        if departure.detail:
            text.code(departure.detail)
        if not (is_stale or running):
            _draw_remedy(trial, departure, kept, f"{key}-{number}")
    texts = {(p.saved, p.actual): p for r in trial.results for p in r.prose if p.is_reworded}
    for number, prose in enumerate(texts.values()):
        _draw_prose(prose, History(kept), f"{key}-{number}")


def _draw_remedy(trial: Trial, departure: Departure, kept: Collection, key: str) -> None:
    @visitor.reporting_errors()
    def accept() -> None:
        kept.accept(trial, departure, st.session_state.get(f"answer-{key}", ""))
        History(kept).start([trial.name], len(trial.results), [trial.version])

    if departure.unanswered:
        text.write(_("Nobody reviewed this call. Give it an answer only if it is harmless."))
        st.text_area(_("What should this look-up give back?"), key=f"answer-{key}")
        st.button(_("Add this answer"), f"supply-{key}", on_click=accept)
    elif departure.fix is None:
        text.write(_("If this is right, have the conversation again and save that."), "quiet")
    elif departure.fix and departure.fix.get("decision", "kept"):
        st.button(_("Accept this change"), f"accept-{key}", on_click=accept)
    else:  # a step or its review would go
        with st.popover(_("Accept this change"), key=f"confirm-{key}"):
            text.write(_("This removes the check. A test with no check left never passes."))
            st.button(_("Remove the check"), f"accept-{key}", on_click=accept)


def _draw_prose(prose: Prose, history: History, key: str) -> None:
    what = wording.title(prose.argument) if prose.argument else _("Reply")
    tone: text.Tone = "problem" if prose.same is False else "plain"
    text.spans([(f"{what} · ", "strong"), (prose.status, tone)])
    text.table([_("Saved"), _("This run")], [(prose.saved, prose.actual)])
    with st.container(horizontal=True, gap="xsmall"):
        for same, label in ((True, _("It says the same")), (False, _("It says something else"))):
            mark = visitor.reporting_errors()(partial(history.mark, prose, same))
            st.button(label, f"same-{same}-{key}", on_click=mark, size="small")


def _draw_chart(runs: list[tuple[Batch, Trial]]) -> None:
    runs = [(batch, trial) for batch, trial in runs if trial.judged]
    if len({batch.at for batch, _trial in runs}) < 2:
        return
    rows = [
        {"at": batch.at.isoformat(), "version": _version(one), "most": one.held / one.judged}
        | {"rate": one.count("passed") / one.judged}
        for batch, one in runs
    ]
    version = {"field": "version", "type": "nominal", "title": None}
    rate = {"field": "rate", "type": "quantitative", "title": _("Pass rate")}
    times = {"format": "%m-%d, %H:%M", "tickCount": 3, "labelSeparation": 20}
    legend = {"orient": "bottom", "columns": 1, "labelLimit": 220}
    encoding = {
        "x": {"field": "at", "type": "temporal", "title": None, "axis": times},
        "y": {**rate, "scale": {"domain": [0, 1]}, "axis": {"format": "%", "tickCount": 2}},
        "color": {**version, "legend": legend, "scale": {"scheme": "dark2"}},
    }
    line = {"mark": {"type": "line", "point": True}, "encoding": {"shape": version}}
    dots = {"mark": {"type": "rule", "strokeDash": [3, 3]}, "encoding": {"y2": {"field": "most"}}}
    chart = {"layer": [line, dots], "encoding": encoding, "padding": {"top": 16, "right": 8}}
    height = 170 + 30 * len({row["version"] for row in rows})
    st.vega_lite_chart(rows, chart, height=height, alt=_("Pass rate"))
    if any(one.count("unchecked") for _batch, one in runs):
        words = _("A dotted line shows the rate if the text that is not checked is right.")
        text.write(words, "quiet")
