"""The Lab's scenarios: saving a conversation as one, and running them on one version or two."""

from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

import streamlit as st

from hitl.errors import DeskError
from hitl.i18n import N_, _
from hitl.lab import notation, reading, saving
from hitl.lab.collection import Collection
from hitl.lab.history import Batch, History
from hitl.lab.results import COMPARED_RUNS, Version
from hitl.lab.scenario import LEEWAYS, Scenario, in_words
from hitl.textfiles import LineError
from hitl.ui import text, wording
from hitl.ui.app import polling, visitor
from hitl.ui.lab import results
from hitl.ui.server import desk

_MOST_REPEATS = 50
_REPLIES: dict[saving.Replies, str] = {
    "outcome": N_("Must tell the same outcome, in any words"),
    "exact": N_("Must stay the same, word for word"),
    "free": N_("May be anything"),
}


def draw_saving(thread_id: str) -> None:
    """Draw the choices, folded until they are wanted."""
    key = f"save-{thread_id}"
    with st.expander(
        _("Save as scenario"), key=key, icon=":material/save:", on_change="rerun"
    ) as box:
        if box.open:
            _draw_choices(thread_id, key)


def _draw_choices(thread_id: str, key: str) -> None:
    recording = desk().lab(visitor.name()).recording(thread_id)
    text.write(_("What this test will check"), "strong")
    checks = st.container()
    if any(event.record and event.inside_tool for event in recording.events):
        st.warning(
            _("A review from inside a tool is left out, so the test will not notice its loss.")
        )
    leeways, lookups = saving.suggestions(recording)
    label = _("“{action}” changes something, so it must come")
    writes = [
        name
        for name in lookups
        if st.checkbox(text.label(label.format(action=wording.title(name))), key=f"{key}-is-{name}")
    ]
    replies = st.selectbox(
        _("Replies"), list(_REPLIES), format_func=lambda k: _(_REPLIES[k]), key=f"{key}-replies"
    )
    labels = {_(words): kind for kind, words in LEEWAYS.items()}
    arguments = {}
    with st.expander(_("Values")):
        for (action, name), suggested in leeways.items():
            label = text.label(f"{wording.title(action)} · {wording.title(name)}")
            index = list(LEEWAYS).index(suggested)
            kind = labels[st.selectbox(label, list(labels), index, key=f"{key}-{action}-{name}")]
            if kind != suggested:
                arguments[action, name] = kind
    choices = saving.Choices(replies, arguments, writes)
    with checks:
        try:
            _draw_checks(reading.from_text(saving.as_yaml(recording, choices)))
        except LineError:
            text.write(_("This conversation has nothing to replay yet."), "problem")
            return
    address = f"export/conversation/{thread_id}.yaml?{urlencode({'choices': choices.to_json()})}"
    with st.container(horizontal=True):
        if visitor.view().person().has("requester"):
            keep = partial(_keep, thread_id, choices)
            st.button(_("Keep in the Lab"), f"{key}-keep", type="primary", on_click=keep)
        st.link_button(_("Download the file"), address, icon=":material/download:")


def _draw_checks(scenario: Scenario) -> None:
    text.steps([(said, "plain") for said in in_words(scenario, desk().view.settings.judge_model)])


@visitor.reporting_errors()
def _keep(thread_id: str, choices: saving.Choices) -> None:
    Collection(desk(), visitor.name()).keep(thread_id, choices)
    st.session_state.update({"lab-view": "scenarios", f"save-{thread_id}": False})


def draw() -> None:
    """Draw this person's scenarios, each with the results of its runs."""
    visitor.draw_message()
    kept = Collection(desk(), visitor.name())
    if not (names := kept.names()):
        st.info(_("There are no scenarios yet. Save a conversation or a correction as one."))
        polling.watch()
        return
    history = History(kept)
    running, batches = history.is_running(), history.batches()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.number_input(_("Times to run each"), 1, _MOST_REPEATS, key="repeat", width=160)
        st.button(_("Run all"), type="primary", disabled=running, on_click=partial(_run, names))
    _draw_comparing(names, running)
    text.write(_("A run calls the assistant's model, but no tool."), "quiet")
    with st.container():
        if batches:
            _draw_progress(batches[0], running, history)
    for name in names:
        with st.container(border=True, gap="xsmall"):
            _draw_scenario(kept, name, [one for one in batches if name in one.trials], running)

    def progress(latest: list[Batch]) -> object:
        return [(one.at, one.progress) for one in latest[:1]]

    polling.watch(
        lambda: (
            history.is_running() != running or progress(history.batches(1)) != progress(batches)
        ),
        1 if running else polling.SLOW_SECONDS,
    )


def _draw_comparing(names: list[str], running: bool) -> None:
    agents = visitor.view().agents
    titles = {n: visitor.agent_title(n) for n, agent in agents.items() if not agent.no_rehearsal}
    with st.expander(_("Compare two versions"), icon=":material/compare_arrows:"):
        headings = {"old": _("Old version"), "new": _("New version")}
        for column, (side, heading) in zip(st.columns(2), headings.items(), strict=True):
            with column:
                st.selectbox(
                    heading,
                    list(titles),
                    None,
                    format_func=titles.__getitem__,
                    placeholder=_("The scenario's own agent"),
                    key=f"version-{side}",
                )
                st.text_area(
                    _("Context of “{version}” (optional)", version=heading),
                    key=f"context-{side}",
                    placeholder=_("One “name: value” on each line"),
                    height="content",
                )
        label = _("Times to run each version")
        st.number_input(label, 1, _MOST_REPEATS, COMPARED_RUNS, key="compare-repeat", width=200)
        st.button(_("Compare"), disabled=running, on_click=partial(_compare, names))


def _draw_progress(batch: Batch, running: bool, history: History) -> None:
    done, total = batch.progress
    words = _("{done} of {total} runs done", done=done, total=total)
    if running:
        st.progress(done / total, words)
        st.button(_("Stop the runs"), on_click=history.stop, size="small")
    elif done < total:
        text.write(_("The last runs were stopped: {progress}.", progress=words), "quiet")
    else:
        results.draw_totals(batch)


def _draw_scenario(kept: Collection, name: str, batches: list[Batch], running: bool) -> None:
    scenario = kept.scenario(name)
    text.write((scenario and scenario.title) or name, "strong")
    if scenario and (agent := visitor.view().agents.get(scenario.agent)) and agent.has_own_nodes:
        warning = _("This agent also runs code outside tools, which a rehearsal cannot hold back.")
        text.write(warning, "quiet")
    if batches:
        results.draw(name, batches, kept, running)
    with st.container(horizontal=True, gap="xsmall"):
        run = partial(_run, [name])
        st.button(_("Run it"), f"run-{name}", on_click=run, size="small", disabled=running)
        if scenario:
            with st.popover(_("What it checks"), key=f"checks-{name}", size="small"):
                _draw_checks(scenario)
            with st.popover(_("Rename"), key=f"rename-{name}", size="small"):
                rename = partial(_rename, name)
                st.text_input(_("Title"), scenario.title, key=f"title-{name}", on_change=rename)
        st.link_button(_("Download the file"), f"export/scenarios/{quote(name)}.yaml", size="small")
        with st.popover(_("Delete"), key=f"ask-{name}", size="small"):
            st.button(_("Delete for good"), f"delete-{name}", on_click=partial(_remove, name))


@visitor.reporting_errors()
def _run(names: list[str]) -> None:
    History(_kept()).start(names, st.session_state.get("repeat", 1))


@visitor.reporting_errors()
def _compare(names: list[str]) -> None:
    state = st.session_state
    versions = [
        Version(state[f"version-{side}"], _context(state[f"context-{side}"]))
        for side in ("old", "new")
    ]
    if versions[0] == versions[1]:
        raise DeskError(_("Choose two different agents, or give two different contexts."))
    History(_kept()).start(names, state["compare-repeat"], versions)


def _context(typed: str) -> dict[str, Any]:
    try:
        return {**notation.value_of(notation.parse(typed))} if typed.strip() else {}
    except (LineError, TypeError):
        raise DeskError(_("Write a context as one “name: value” on each line.")) from None


@visitor.reporting_errors()
def _rename(name: str) -> None:
    _kept().rename(name, st.session_state[f"title-{name}"])


@visitor.reporting_errors()
def _remove(name: str) -> None:
    History(kept := _kept()).forget(name)
    kept.remove(name)


def _kept() -> Collection:
    return Collection(desk(), visitor.name())
