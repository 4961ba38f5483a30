"""The small controls around fields, whose presses count once and in order."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import date, time
from functools import partial
from typing import Any

import streamlit as st

from hitl.forms.field import Actions, Field
from hitl.forms.kinds import Date, DateTime, Items, Time, Variant
from hitl.forms.kinds.containers import Container
from hitl.i18n import N_, _
from hitl.ui import text

Callback = Callable[[], None]


def in_order(key: str, act: Callback, *, last: bool = False) -> dict[str, Any]:
    """Return the key and the callback for a button that does `act`.

    Streamlit handles presses that arrive together newest first, so Submit would overtake the
    Reject before it. These are handled in the order of the page, with `last` after all others.
    """
    buttons: dict[str, tuple[bool, Callback]] = st.session_state.setdefault("hitl_buttons", {})
    buttons.pop(key, None)
    buttons[key] = last, act

    def handle_all() -> None:
        pressed = [each for each in buttons if each == key or st.session_state.get(each)]
        for each in sorted(pressed, key=lambda each: buttons[each][0]):
            buttons.pop(each)[1]()

    return {"key": key, "on_click": handle_all}


def once(key: str, drawn: Any, pick: Callable[[Any], None]) -> dict[str, Any]:
    """Return the key and the callback for a widget that is replaced when its value changes.

    A browser that lags still reports the old widget. Streamlit takes each such report for a change,
    which would undo what replaced the widget.
    """
    seen = drawn

    def handle() -> None:
        nonlocal seen
        if (value := st.session_state.get(key)) not in (None, seen):
            seen = value
            pick(value)

    return {"key": key, "on_change": handle}


def uninterrupted(name: str, draw: Callback) -> None:
    """Draw widgets whose callbacks always finish. `name` must be unique on the page.

    Outside a fragment, each press stops the handling of the one before it.
    """
    errors: list[Exception] = []

    def fragment() -> None:
        if not st.session_state.pop(f"hitl-whole-page-{name}", False):
            st.rerun()
        try:
            draw()
        except Exception as error:  # a fragment would report it, in place of the page
            errors.append(error)

    st.session_state[f"hitl-whole-page-{name}"] = True
    st.fragment(fragment)()
    if errors:
        raise errors[0]


_FIRST_DAY, _LAST_DAY = date(1900, 1, 1), date(2199, 12, 31)
_QUARTER_HOURS = [time(hour, minute) for hour in range(24) for minute in (0, 15, 30, 45)]


def part(role: str, field: Field) -> AbstractContextManager[object]:
    """Return a container that the style sheet finds by its role."""
    return st.container(key=f"hitl-{role}-{field.id}", gap=None)


def bar(role: str, field: Field) -> AbstractContextManager[object]:
    """Return such a container, with its contents side by side."""
    key = f"hitl-{role}-{field.id}"
    return st.container(key=key, horizontal=True, vertical_alignment="center", gap="xxsmall")


def button(
    field: Field, verb: str, name: str, icon: str, act: Callable[[], None], disabled: bool = False
) -> None:
    """Draw a small button. `verb` is untranslated, and only screen readers get `name`."""
    st.button(
        f"{_(verb)} *{text.label(name)}*",
        icon=f":material/{icon}:",
        type="tertiary",
        disabled=disabled,
        **in_order(f"hitl-button-{verb.lower().replace(' ', '-')}-{field.id}", act),
    )


def item_buttons(owner: Items, item: Field) -> None:
    name = _("{item} of {list}", item=item.label.lower(), list=owner.label)
    if len(owner.items) > 1:
        first, last = item is owner.items[0], item is owner.items[-1]
        button(item, N_("Move up"), name, "arrow_upward", partial(owner.move, item, -1), first)
        button(item, N_("Move down"), name, "arrow_downward", partial(owner.move, item, 1), last)
    button(item, N_("Remove"), name, "delete", partial(owner.remove, item))


def menu(field: Field, actions: Actions) -> None:
    """Draw a field's menu. That of a variant names the chosen form, and others show an arrow."""
    if not actions:
        return
    key = f"hitl-menu-{field.id}"
    form = text.label(field.captions[field.chosen]) if isinstance(field, Variant) else ""
    name = _("options for {field}", field=field.label)
    st.menu_button(
        f"{form} *{text.label(name)}*".strip(),
        list(actions),
        type="tertiary",
        format_func=text.label,
        **in_order(key, lambda: actions[st.session_state[key]]()),
    )


def picker(field: Date | Time) -> None:
    """Draw a button that opens a calendar or a list of times, which fill the field in."""

    def common(name: str, value: Any, pick: Callable[[Any], None]) -> dict[str, Any]:
        # The value is in the key, so that the picker follows what is typed.
        return once(f"hitl-picked-{name}-{field.id}-{value}", value, pick)

    has_day = isinstance(field, Date | DateTime)
    with st.popover(
        f"*{text.label(_('Pick {field}', field=field.label))}*",
        icon=":material/calendar_month:" if has_day else ":material/schedule:",
        type="tertiary",
        key=f"hitl-menu-picker-{field.id}",
    ):
        if has_day:
            day = field.day if field.day and _FIRST_DAY <= field.day <= _LAST_DAY else None
            limits: dict[str, Any] = {"min_value": _FIRST_DAY, "max_value": _LAST_DAY}
            st.date_input(
                _("Day"), day, format="YYYY-MM-DD", **limits, **common("day", day, field.pick_day)
            )
        if isinstance(field, Time):
            # st.time_input offers no list to pick from.
            st.selectbox(
                _("Time"),
                _QUARTER_HOURS,
                index=_QUARTER_HOURS.index(field.clock) if field.clock in _QUARTER_HOURS else None,
                format_func="{:%H:%M}".format,
                placeholder=_("Choose"),
                **common("clock", field.clock, field.pick_clock),
            )


def pages(holder: Container, messages: dict[str, str]) -> None:
    """Say how many rows are on other pages, and draw the buttons that lead to them."""
    if holder.pages == 1:
        return
    span, total = holder.span, len(holder.rows)
    # Adding or moving a row turns the page too, and a widget under its old key would not follow.
    key = f"hitl-page-{holder.id}-{holder.page}"
    with bar("pages", holder):
        shown = _(
            "Showing {first}–{last} of {total}.",
            first=format(span.start + 1, ","),
            last=format(span.stop, ","),
            total=format(total, ","),
        )
        others = _("{number} more on other pages.", number=format(total - len(span), ","))
        text.spans([(shown + " ", "plain"), (others, "strong")])
        turn = once(key, holder.page, holder.go_to_page)
        st.pagination(holder.pages, default=holder.page, **turn)
    if messages and (troubled := holder.invalid_on_other_pages(messages)):
        words = _(
            "{number} with a problem on other pages: go to {field}",
            number=len(troubled),
            field=troubled[0].label,
        )
        go = in_order(f"hitl-trouble-{holder.id}", partial(holder.go_to_row, troubled[0]))
        st.button(text.label(words), icon=":material/error:", **go)
