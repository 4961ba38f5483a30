"""The words that several pages share, in the reader's language: names, lists, times, decisions."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import streamlit as st
from babel.dates import format_date
from babel.lists import format_list

from hitl import i18n
from hitl.desk.rows import Record, Thread, View
from hitl.domain import events
from hitl.domain.decisions import verb
from hitl.domain.review import FinalDecision, StoredAction, StoredReview
from hitl.explain import explanation
from hitl.i18n import N_, _

GUEST = N_("Guest")  # the name on the record of someone who gave none

_DECISIONS = {
    "approve": N_("Approve"),
    "edit": N_("Edit"),
    "reject": N_("Reject"),
    "respond": N_("Respond"),
}


def decision(kind: str) -> str:
    """Return the label of a decision's button."""
    return _(_DECISIONS[kind])


def use_titles(view: View) -> None:
    """Make `title` follow this desk's settings, for the rest of the session."""
    st.session_state["hitl_displays"] = view.settings.tools


def title(name: str) -> str:
    """Return the operator's title for a tool, or else its name in words, as "Send email"."""
    return explanation.title(name, st.session_state.get("hitl_displays", {}))


def description(action: StoredAction) -> str:
    """Return an action's description, translated if the desk or a built-in agent wrote it."""
    return _(events.show(action.description_event or action.description))


def restart_warning(name: str) -> str:
    """Return the warning on an action that a running tool paused for."""
    return _(
        "“{action}” has already started and starts again from its beginning to receive your "
        "decision, so what it did before asking may be repeated.",
        action=title(name),
    )


def thread_title(thread: Thread) -> str:
    """Return a thread's title for a list, which marks a rehearsal as one."""
    return _("Rehearsal: {title}", title=thread.title) if thread.rehearsal else thread.title or ""


def role(name: str) -> str:
    """Return a built-in role translated, and a team's own role as it is."""
    return {
        "requester": _("requester"),
        "reviewer": _("reviewer"),
        "auditor": _("auditor"),
        "admin": _("admin"),
    }.get(name, name)


def person(name: str) -> str:
    """Return a person's name. Only "Guest" is translated."""
    return _(GUEST) if name == GUEST else name


def deciders(record: Record) -> str:
    """Return the people or the rule that decided."""
    if record.identity == "rule":
        return record.show("by")
    return all_of(map(person, record.deciders))


def all_of(names: Iterable[str]) -> str:
    """Return a list for use within a sentence: "Ann and Bo"."""
    return format_list(list(names), locale=i18n.language())


def listed(names: Iterable[str]) -> str:
    """Return a list with commas only: "Ann, Bo"."""
    return _(", ").join(names)


def counted(tools: Iterable[str]) -> str:
    """Return each tool once, with how often it occurs."""
    counts = Counter(map(title, tools)).items()
    return listed(
        name if n == 1 else _("{name} ({count} times)", name=name, count=n) for name, n in counts
    )


def when(moment: datetime) -> str:
    """Return a time in words: "at 14:02", or "on Mar 3, 2031 at 14:02"."""
    local = moment.astimezone(time_zone())
    time = f"{local:%H:%M}"
    if local.date() == datetime.now(time_zone()).date():
        return _("at {time}", time=time)
    day = format_date(local.date(), locale=i18n.language())
    return _("on {day} at {time}", day=day, time=time)


def time_zone() -> tzinfo:
    """Return the browser's time zone."""
    try:
        return ZoneInfo(st.context.timezone or "UTC")
    except (ZoneInfoNotFoundError, ValueError, TypeError):
        return UTC


def keep_choice(key: str) -> None:
    """Keep a widget's choice over a change of language. Call it before drawing the widget.

    The browser knows a choice by its label, so it must be sent the choice again.
    """
    state, now = st.session_state, i18n.language()
    if state.get(f"language-of-{key}", now) != now and key in state:
        state[key] = state[key]
    state[f"language-of-{key}"] = now


def decided(record: Record) -> str:
    """Return who decided and when, for a line that already names the action."""
    if name := _granted_by(record):
        sentence = _("Approved automatically {when}, as {name} allowed for this conversation")
        return sentence.format(name=name, when=when(record.at))
    if record.edited_by_another:
        return _(
            "{editor} edited this, and {name} approved it {when}",
            editor=all_of(map(person, record.editors)),
            name=deciders(record),
            when=when(record.at),
        )
    return {
        "approved": _("{name} approved this {when}"),
        "edited and approved": _("{name} edited and approved this {when}"),
        "rejected": _("{name} rejected this {when}"),
        "answered": _("{name} answered this {when}"),
        "asked for changes to": _("{name} asked for changes to this {when}"),
        "repeated": _("{name} repeated this {when}"),
        "confirmed": _("{name} confirmed this {when}"),
        "gave up on": _("{name} gave up on this {when}"),
    }[verb(record.kind, record.decision)].format(name=deciders(record), when=when(record.at))


def decided_on(record: Record) -> str:
    """Return who decided which action, and when."""
    if name := _granted_by(record):
        sentence = _("“{action}” was approved automatically {when}, as {name} allowed")
        return sentence.format(name=name, action=title(record.name), when=when(record.at))
    if record.edited_by_another:
        return _(
            "{editor} edited “{action}”, and {name} approved it {when}",
            editor=all_of(map(person, record.editors)),
            action=title(record.name),
            name=deciders(record),
            when=when(record.at),
        )
    return {
        "approved": _("{name} approved “{action}” {when}"),
        "edited and approved": _("{name} edited and approved “{action}” {when}"),
        "rejected": _("{name} rejected “{action}” {when}"),
        "answered": _("{name} answered “{action}” {when}"),
        "asked for changes to": _("{name} asked for changes to “{action}” {when}"),
        "repeated": _("{name} repeated “{action}” {when}"),
        "confirmed": _("{name} confirmed “{action}” {when}"),
        "gave up on": _("{name} gave up on “{action}” {when}"),
    }[verb(record.kind, record.decision)].format(
        name=deciders(record), action=title(record.name), when=when(record.at)
    )


def _granted_by(record: Record) -> str | None:
    """Return who approved the action in advance, if someone did."""
    by = record.stored("by")
    if isinstance(by, events.Event) and by.code in ("by_tool_grant", "by_plan_grant"):
        return person(by.params["name"])
    return None


def final_decision(final: FinalDecision, kind: str) -> str:
    """Return the sentence for a decision that later reviewers cannot change."""
    return {
        "approved": _("{name} approved this, and that stands."),
        "edited and approved": _("{name} edited and approved this, and that stands."),
        "rejected": _("{name} rejected this, and that stands."),
        "answered": _("{name} answered this, and that stands."),
        "asked for changes to": _("{name} asked for changes to this, and that stands."),
        "repeated": _("{name} repeated this, and that stands."),
        "confirmed": _("{name} confirmed this, and that stands."),
        "gave up on": _("{name} gave up on this, and that stands."),
    }[verb(kind, final.decision.type)].format(name=person(final.by))


def already_decided(review: StoredReview) -> str:
    """Return who decided a closed review, and when."""
    assert review.decided_at is not None
    return {
        "approved": _("{name} already approved this {when}."),
        "edited and approved": _("{name} already edited and approved this {when}."),
        "rejected": _("{name} already rejected this {when}."),
        "answered": _("{name} already answered this {when}."),
        "decided": _("{name} already decided this {when}."),
    }[review.verb].format(name=review.show_deciders(), when=when(review.decided_at))
