"""The Timeline tab: each step of a conversation, and what a tester can do at it."""

import json
from dataclasses import replace
from functools import cache, partial

import streamlit as st

from hitl import forms
from hitl.desk.rows import ModelTurn, Record
from hitl.desk.timeline import Event, Timeline
from hitl.domain.decisions import Decision, Respond
from hitl.domain.values import Schema
from hitl.forms.diff import changes
from hitl.i18n import N_, _
from hitl.reviews.draft import Card
from hitl.ui import text, wording
from hitl.ui.app import paging, visitor
from hitl.ui.chat import sidebar
from hitl.ui.review import state
from hitl.ui.server import desk

PAGE_SIZE = 40
_KINDS = {
    "message": N_("Message"),
    "model": N_("Model"),
    "call": N_("Tool"),
    "decision": N_("Review"),
    "note": N_("Note"),
}
_FLAGS = {
    "repeats a rejected call": N_("It proposes again what was rejected."),
    "undoes an edit": N_("It undoes an edit."),
}


def draw_timeline(timeline: Timeline) -> None:
    """Draw the latest events, each with its cost and its raw payload."""
    shown = st.session_state.get("lab_shown", PAGE_SIZE)
    if len(timeline.events) > shown:
        paging.draw_show_more(_("Show earlier"), "lab_shown", shown + PAGE_SIZE)
    may_branch = visitor.view().person().has("requester")
    agent = visitor.view().agents.get(timeline.thread.agent)
    if agent and agent.no_rehearsal:
        may_branch = False
        text.write(agent.no_rehearsal.translated(), "quiet")
    for number, event in list(enumerate(timeline.events, 1))[-shown:]:
        key = f"{timeline.thread.id}-{number}"
        with st.container(border=True, gap="xsmall", key=f"hitl-event-{key}"):
            draw_summary(event, number, timeline)
            text.fold(
                [(_("Raw payload"), "quiet")], json.dumps(event.raw, indent=2, ensure_ascii=False)
            )
            if event.turn:
                _draw_marking(timeline.thread.id, event.turn, key)
            elif event.record and may_branch:
                _draw_other_decisions(event.record, key)
            elif event.kind == "message" and event.entry and may_branch:
                words = event.raw["sent"].get("messages", "") if "sent" in event.raw else event.text
                _draw_other_message(timeline.thread.id, event.entry.id, words, key)


def draw_summary(event: Event, number: int, timeline: Timeline) -> None:
    """Draw what happened at one step."""
    facts = [] if event.seconds is None else [_("{seconds} s", seconds=round(event.seconds, 2))]
    if event.tokens:
        facts.append(_("{sent} tokens in, {back} out", sent=event.tokens[0], back=event.tokens[1]))
    name = f" · {wording.title(event.name)}" if event.name else ""
    heading = f"{number}. {_(_KINDS[event.kind])}{name}"
    text.spans([(heading, "strong"), ("".join(f" · {fact}" for fact in facts), "quiet")])
    if words := _event_text(event):
        text.write(words if len(words) <= 600 else f"{words[:600]}…")
    if event.record:
        draw_decision(event.record, timeline.schemas.get(event.name))
    for tool, args in event.proposals:
        proposes = _("Proposes “{action}”", action=wording.title(tool))
        text.fold([(proposes, "plain")], forms.readable(args, timeline.schemas.get(tool)))
    for flag in event.flags:
        text.write(f"⚑ {_(_FLAGS[flag])}", "problem")


def _event_text(event: Event) -> str:
    """Return a step's text, in the reader's language if the desk wrote it."""
    if event.record:
        return wording.decided(event.record)
    if event.kind == "call" and event.entry:
        return event.entry.show()
    return event.entry.show() if event.entry and not event.turn else event.text


def draw_decision(record: Record, schema: Schema | None) -> None:
    """Draw what a reviewer changed, and their reason or answer."""
    if record.edited_args is not None:
        rows = [
            (c.label, c.before, c.after) for c in changes(record.args, record.edited_args, schema)
        ]
        text.table([_("Field"), _("Before"), _("After")], rows)
    if isinstance(record.message, str) and record.message:
        text.write(f"“{record.show('message')}”")


def _draw_marking(thread_id: str, turn: ModelTurn, key: str) -> None:
    @visitor.reporting_errors()
    def mark(good: bool) -> None:
        desk().lab(visitor.name()).mark(thread_id, turn.key, good, st.session_state[f"note-{key}"])

    if turn.marked_by:
        verdict = (
            _("Marked good by {name}.", name=turn.marked_by)
            if turn.good
            else _("Marked bad by {name}.", name=turn.marked_by)
        )
        text.spans([(verdict, "strong"), (f" {turn.note}", "plain")])
    with st.popover(_("Mark this turn"), key=f"mark-{key}", size="small", on_change="rerun") as box:
        if box.open:
            st.text_input(_("Note"), turn.note or "", key=f"note-{key}")
            with st.container(horizontal=True):
                good, bad = partial(mark, True), partial(mark, False)
                st.button(_("Good"), f"good-{key}", icon=":material/thumb_up:", on_click=good)
                st.button(_("Bad"), f"bad-{key}", icon=":material/thumb_down:", on_click=bad)


def _draw_other_message(thread_id: str, entry_id: int, message: str, key: str) -> None:
    make = cache(lambda typed: desk().lab(visitor.name()).reword(thread_id, entry_id, typed))

    @visitor.reporting_errors()
    def reword() -> None:
        sidebar.show_thread(make(st.session_state[f"message-{key}"]))

    with st.popover(
        _("Try another message"), key=f"reword-{key}", size="small", on_change="rerun"
    ) as box:
        if box.open:
            st.text_area(_("Message"), message, key=f"message-{key}")
            st.button(_("Rehearse it"), f"send-{key}", type="primary", on_click=reword)


def _draw_other_decisions(record: Record, key: str) -> None:
    # A double click calls back twice, and must make one branch.
    make = cache(lambda: desk().lab(visitor.name()).branch(record.review_id))

    @visitor.reporting_errors()
    def branch() -> None:
        sidebar.put_in_address(make().thread_id)  # a second click brings the old address

    with st.container(horizontal=True, gap="xsmall"):
        st.button(_("Try another decision"), f"branch-{key}", on_click=branch, size="small")
        if record.kind not in ("question", "uncertain"):
            with st.popover(
                _("Try all four"), key=f"all-{key}", size="small", on_change="rerun"
            ) as box:
                if box.open:
                    _draw_all_four(record, key)


def _draw_all_four(record: Record, key: str) -> None:
    view = visitor.view()
    # Another id keeps these widgets apart from those of the review's own card.
    review = replace(view.review(record.review_id), id=f"lab-{key}")
    card = Card(review, record.position, view.secrets(record.thread_id))
    action = card.action

    given: dict[str, Decision] = {}
    make = cache(
        lambda: desk().lab(visitor.name()).try_each(record.review_id, record.position, given)
    )

    def start() -> None:
        state.read_widgets(card)
        card.draft.editing = True
        card.choose("edit")
        st.session_state[f"refused-{key}"] = "edit" in action.allowed and not card.draft.valid
        if st.session_state[f"refused-{key}"]:
            return
        if "edit" in action.allowed and card.draft.choice and (edit := card.decision()):
            given["edit"] = edit
        if card.draft.response.strip():
            given["respond"] = Respond(card.draft.response)
        with visitor.reporting_errors():
            make()
            st.session_state.update({"lab_next_tab": 1, f"all-{key}": False})

    text.write(
        _("This makes one rehearsal for each decision. What you leave as it is, you decide later.")
    )
    if "edit" in action.allowed:
        text.write(_("For Edit"), "strong")
        state.form(card).draw()
    if "respond" in action.allowed:
        st.text_input(_("For Respond"), key=state.key(card, "respond-text"))
    if st.session_state.get(f"refused-{key}"):
        st.error(_("No branches were made. Correct the marked field first."))
    st.button(_("Make the branches"), f"make-{key}", type="primary", on_click=start)
