"""Names, lists, and a whole sentence for each thing that a reviewer can have done."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime

import streamlit as st
from babel.lists import format_list

from hitl import i18n
from hitl.domain.review import Decision, verb, verb_for
from hitl.domain.values import title_of
from hitl.i18n import N_, _, stored
from hitl.store.records import Record
from hitl.ui.app import visitor

_DECISIONS = {
    "approve": N_("Approve"),
    "edit": N_("Edit"),
    "reject": N_("Reject"),
    "respond": N_("Respond"),
}


def decision(kind: str) -> str:
    """One of the four decisions, as its button names it."""
    return _(_DECISIONS[kind])


def tool(name: str) -> str:
    """What a page calls a tool."""
    return stored(title_of(name))


def reentry(name: str) -> str:
    """Return the notice on an action that a running tool paused for."""
    return _(
        "“{action}” has already started and starts again from its beginning to receive your "
        "decision, so what it did before asking may be repeated.",
        action=tool(name),
    )


def agent(name: str) -> str:
    """What a page calls an agent."""
    return stored(visitor.view().agent_title(name))


def role(name: str) -> str:
    """A built-in role is translated. A team's own keeps its name."""
    return {
        "requester": _("requester"),
        "reviewer": _("reviewer"),
        "auditor": _("auditor"),
        "admin": _("admin"),
    }.get(name, name)


def person(name: str) -> str:
    """A name as it was given, unless none was."""
    return _(visitor.NO_NAME) if name == visitor.NO_NAME else name


def deciders(record: Record) -> str:
    """The people or the rule that decided."""
    if record.identity == "rule":
        return stored(record.by)
    return all_of(map(person, record.approvers or [record.by]))


def all_of(names: Iterable[str]) -> str:
    """A list within a sentence: "Ann and Bo"."""
    return format_list(list(names), locale=i18n.language())


def listed(names: Iterable[str]) -> str:
    """A bare list: "Ann, Bo"."""
    return _(", ").join(names)


def counted(tools: Iterable[str]) -> str:
    """Each tool once, with how often it occurs."""
    counts = Counter(map(tool, tools)).items()
    return listed(
        name if n == 1 else _("{name} ({count} times)", name=name, count=n) for name, n in counts
    )


def keep_choice(key: str) -> None:
    """Call before a widget with translated options. The browser knows the choice by its label,
    so after a change of language it has to be told again.
    """
    state, now = st.session_state, i18n.language()
    if state.get(f"language-of-{key}", now) != now and key in state:
        state[key] = state[key]
    state[f"language-of-{key}"] = now


# The tables below are built on each call, since `N_` would have `stored` match their blanks.


def decided(record: Record) -> str:
    """Who decided what, and when, for a line that already names the action."""
    return {
        "approved": _("{name} approved this {when}"),
        "edited and approved": _("{name} edited and approved this {when}"),
        "rejected": _("{name} rejected this {when}"),
        "answered": _("{name} answered this {when}"),
        "asked for changes to": _("{name} asked for changes to this {when}"),
        "repeated": _("{name} repeated this {when}"),
        "confirmed": _("{name} confirmed this {when}"),
        "gave up on": _("{name} gave up on this {when}"),
    }[verb(record.kind, record.decision)].format(
        name=deciders(record), when=visitor.clock(record.at)
    )


def decided_on(record: Record) -> str:
    """The same, naming the action."""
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
        name=deciders(record), action=tool(record.name), when=visitor.clock(record.at)
    )


def stands(name: str, kind: str, chosen: str) -> str:
    """A decision that later reviewers cannot change."""
    return {
        "approved": _("{name} approved this, and that stands."),
        "edited and approved": _("{name} edited and approved this, and that stands."),
        "rejected": _("{name} rejected this, and that stands."),
        "answered": _("{name} answered this, and that stands."),
        "asked for changes to": _("{name} asked for changes to this, and that stands."),
        "repeated": _("{name} repeated this, and that stands."),
        "confirmed": _("{name} confirmed this, and that stands."),
        "gave up on": _("{name} gave up on this, and that stands."),
    }[verb(kind, chosen)].format(name=person(name))


def came_first(name: str, decisions: Sequence[Decision], at: datetime) -> str:
    """Someone else, or a rule, decided while the card was on screen."""
    return {
        "approved": _("{name} already approved this {when}."),
        "edited and approved": _("{name} already edited and approved this {when}."),
        "rejected": _("{name} already rejected this {when}."),
        "answered": _("{name} already answered this {when}."),
        "decided": _("{name} already decided this {when}."),
    }[verb_for(decisions)].format(name=stored(name), when=visitor.clock(at))
