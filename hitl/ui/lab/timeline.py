"""The timeline, with what a tester can do at each step."""

import json

import streamlit as st

from hitl import fields
from hitl.domain.review import Decision
from hitl.domain.values import title_of
from hitl.i18n import N_, _, stored
from hitl.lab.timeline import Event, Timeline
from hitl.store.records import Record
from hitl.store.turns import Turn
from hitl.ui import text
from hitl.ui.app import visitor
from hitl.ui.app.server import desk
from hitl.ui.chat import navigation as conversation_page
from hitl.ui.review.state import Choice

PAGE = 40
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


def draw(timeline: Timeline) -> None:
    """The latest events, each with its cost and its raw payload."""
    shown = st.session_state.get("lab_shown", PAGE)
    if len(timeline.events) > shown:
        more = {"lab_shown": shown + PAGE}
        st.button(
            _("Show earlier"), type="tertiary", on_click=st.session_state.update, args=(more,)
        )
    may_branch = visitor.view().person().has("requester")
    for number, event in list(enumerate(timeline.events, 1))[-shown:]:
        key = f"{timeline.thread.id}-{number}"
        with st.container(border=True, gap="xsmall", key=f"hitl-event-{key}"):
            summary(event, number)
            text.fold(
                [(_("Raw payload"), "quiet")], json.dumps(event.raw, indent=2, ensure_ascii=False)
            )
            if event.turn:
                _marks(timeline.thread.id, event.turn, key)
            elif event.record and may_branch:
                _other_decisions(event.record, key)
            elif event.kind == "message" and event.entry and may_branch:
                words = event.raw["sent"].get("messages", "") if "sent" in event.raw else event.text
                _other_message(timeline.thread.id, event.entry.id, words, key)


def summary(event: Event, number: int) -> None:
    """What happened at one step."""
    facts = [] if event.seconds is None else [_("{seconds} s", seconds=round(event.seconds, 2))]
    if event.tokens:
        facts.append(_("{sent} tokens in, {back} out", sent=event.tokens[0], back=event.tokens[1]))
    name = f" · {stored(title_of(event.name))}" if event.name else ""
    heading = f"{number}. {_(_KINDS[event.kind])}{name}"
    text.spans([(heading, "strong"), ("".join(f" · {fact}" for fact in facts), "quiet")])
    if event.text:
        said = stored(event.text) if event.kind in ("decision", "note") else event.text
        text.write(said if len(said) <= 600 else f"{said[:600]}…")
    for tool, args in event.proposals:
        text.fold(
            [(_("Proposes “{action}”", action=stored(title_of(tool))), "plain")],
            fields.readable(args),
        )
    for flag in event.flags:
        text.write(f"⚑ {_(_FLAGS[flag])}", "problem")


def _marks(thread_id: str, turn: Turn, key: str) -> None:
    def mark(good: bool) -> None:
        with visitor.told_of_refusals():
            desk().lab(visitor.name()).mark(
                thread_id, turn.key, good, st.session_state[f"note-{key}"]
            )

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
                st.button(
                    _("Good"),
                    f"good-{key}",
                    icon=":material/thumb_up:",
                    on_click=mark,
                    args=(True,),
                )
                st.button(
                    _("Bad"),
                    f"bad-{key}",
                    icon=":material/thumb_down:",
                    on_click=mark,
                    args=(False,),
                )


def _other_message(thread_id: str, entry_id: int, message: str, key: str) -> None:
    def reword() -> None:
        with visitor.told_of_refusals():
            typed = st.session_state[f"message-{key}"]
            conversation_page.show(desk().lab(visitor.name()).reword(thread_id, entry_id, typed))

    with st.popover(
        _("Try another message"), key=f"reword-{key}", size="small", on_change="rerun"
    ) as box:
        if box.open:
            st.text_area(_("Message"), message, key=f"message-{key}")
            st.button(_("Rehearse it"), f"send-{key}", type="primary", on_click=reword)


def _other_decisions(record: Record, key: str) -> None:
    def branch() -> None:
        with visitor.told_of_refusals():
            conversation_page.show(desk().lab(visitor.name()).branch(record.review_id).thread_id)

    with st.container(horizontal=True, gap="xsmall"):
        st.button(_("Try another decision"), f"branch-{key}", on_click=branch, size="small")
        if record.kind not in ("question", "uncertain"):
            with st.popover(
                _("Try all four"), key=f"all-{key}", size="small", on_change="rerun"
            ) as box:
                if box.open:
                    _all_four(record, key)


def _all_four(record: Record, key: str) -> None:
    action = visitor.view().review(record.review_id).actions[record.position]
    choice = Choice(f"lab-{key}", record.position, action)

    def start() -> None:
        given: dict[str, Decision] = {}
        choice.editing = True
        choice.pick("edit")
        if "edit" in action.allowed and choice.kind and (edit := choice.decision()):
            given["edit"] = edit
        if (answer := choice.message("respond")).strip():
            given["respond"] = {"type": "respond", "message": answer}
        with visitor.told_of_refusals():
            desk().lab(visitor.name()).try_each(record.review_id, record.position, given)
            st.session_state.update({"lab_wants": 1, f"all-{key}": False})

    text.write(
        _("This makes one rehearsal for each decision. What you leave as it is, you decide later.")
    )
    if "edit" in action.allowed:
        text.write(_("For Edit"), "strong")
        choice.form().draw()
    if "respond" in action.allowed:
        st.text_input(_("For Respond"), key=choice.key("respond-text"))
    st.button(_("Make the branches"), f"make-{key}", type="primary", on_click=start)
