"""The Lab's scenarios: saving a conversation as one, running them and accepting changes."""

from functools import partial
from itertools import count
from urllib.parse import quote, urlencode

import streamlit as st

from hitl.i18n import N_, _
from hitl.lab import saving
from hitl.lab.collection import Collection, Trial
from hitl.lab.following import Departure
from hitl.lab.scenario import Leeway
from hitl.ui import text, wording
from hitl.ui.app import visitor
from hitl.ui.server import desk

_REPLIES: dict[saving.Replies, str] = {
    "outcome": N_("Must tell the same outcome, in any words"),
    "exact": N_("Must stay the same, word for word"),
    "free": N_("May be anything"),
}
_LEEWAYS: dict[Leeway | None, str] = {
    None: N_("Must stay the same"),
    "wording": N_("May be reworded"),
    "date": N_("Moves with the day, like “tomorrow”"),
    "weekday": N_("Moves with the week, like “Friday”"),
    "anything": N_("May be anything"),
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
    text.write(_("A replay must make the same calls and ask for the same reviews."))
    replies = st.selectbox(
        _("Replies"), list(_REPLIES), format_func=lambda k: _(_REPLIES[k]), key=f"{key}-replies"
    )
    labels = {_(words): kind for kind, words in _LEEWAYS.items()}
    arguments = {}
    with st.expander(_("Values")):
        for (action, name), suggested in saving.suggestions(recording).items():
            label = text.label(f"{wording.title(action)} · {wording.title(name)}")
            index = list(_LEEWAYS).index(suggested)
            kind = labels[st.selectbox(label, list(labels), index, key=f"{key}-{action}-{name}")]
            if kind != suggested:
                arguments[action, name] = kind
    choices = saving.Choices(replies, arguments)
    address = f"export/conversation/{thread_id}.yaml?{urlencode({'choices': choices.to_json()})}"
    with st.container(horizontal=True):
        if visitor.view().person().has("requester"):
            keep = partial(_keep, thread_id, choices)
            st.button(_("Keep in the Lab"), f"{key}-keep", type="primary", on_click=keep)
        st.link_button(_("Download the file"), address, icon=":material/download:")


@visitor.reporting_errors()
def _keep(thread_id: str, choices: saving.Choices) -> None:
    Collection(desk(), visitor.name()).keep(thread_id, choices)
    st.session_state.update({"lab-view": "scenarios", f"save-{thread_id}": False})


_MOST_REPEATS = 50


def draw() -> None:
    """Draw this person's scenarios, each with the result of its latest run."""
    visitor.draw_message()
    kept = _kept()
    if not (names := kept.names()):
        st.info(_("There are no scenarios yet. Save a conversation or a correction as one."))
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        repeat = st.number_input(_("Times to run each"), 1, _MOST_REPEATS, key="repeat", width=160)
        wanted = names if st.button(_("Run all"), type="primary") else []
    text.write(_("A run calls the assistant's model, but no tool."), "quiet")
    if (one := st.session_state.pop("lab_run", None)) in names:
        wanted = [one]
    place = st.empty()
    done, total = count(), len(wanted) * repeat

    def tick() -> None:
        number = next(done)
        place.progress(number / total, _("{done} of {total} runs done", done=number, total=total))

    if wanted:
        tick()
    for name in wanted:
        _trials()[name] = kept.run(name, repeat, tick)
    place.empty()
    for name in names:
        with st.container(border=True, gap="xsmall"):
            _draw_scenario(kept, name)


def _draw_scenario(kept: Collection, name: str) -> None:
    scenario = kept.scenario(name)
    text.write((scenario and scenario.title) or name, "strong")
    if scenario and (agent := visitor.view().agents.get(scenario.agent)) and agent.has_own_nodes:
        warning = _("This agent also runs code outside tools, which a rehearsal cannot hold back.")
        text.write(warning, "quiet")
    if trial := _trials().get(name):
        _draw_trial(name, trial)
    with st.container(horizontal=True, gap="xsmall"):
        run = partial(st.session_state.update, lab_run=name)
        st.button(_("Run it"), f"run-{name}", on_click=run, size="small")
        st.link_button(_("Download the file"), f"export/scenarios/{quote(name)}.yaml", size="small")
        with st.popover(_("Delete"), key=f"ask-{name}", size="small"):
            st.button(_("Delete for good"), f"delete-{name}", on_click=partial(_remove, name))


def _draw_trial(name: str, trial: Trial) -> None:
    if trial.error:
        text.write(trial.error, "problem")
        return
    tries = trial.passed + len(trial.departures)
    rate = _("{passed} of {tries} passed", passed=trial.passed, tries=tries)
    (st.error if trial.departures else st.success)(f"{rate} ({trial.passed / tries:.0%})")
    for number, departure in enumerate({str(one): one for one in trial.departures}.values()):
        text.write(departure.cause[:1].upper() + departure.cause[1:], "problem")
        if departure.detail:
            text.code(departure.detail)
        if departure.fix is None:
            text.write(_("If this is right, have the conversation again and save that."), "quiet")
        else:
            accept = partial(_accept, name, trial, departure)
            st.button(_("Accept this change"), f"accept-{name}-{number}", on_click=accept)


@visitor.reporting_errors()
def _accept(name: str, trial: Trial, departure: Departure) -> None:
    _kept().accept(name, trial, departure)
    st.session_state["lab_run"] = name


@visitor.reporting_errors()
def _remove(name: str) -> None:
    _kept().remove(name)
    _trials().pop(name, None)


def _kept() -> Collection:
    return Collection(desk(), visitor.name())


def _trials() -> dict[str, Trial]:
    trials: dict[str, Trial] = st.session_state.setdefault("lab_trials", {})
    return trials
