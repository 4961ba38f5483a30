"""Lays out the editable fields: groups, lists, and the line under each field for its error."""

from collections.abc import Callable
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from hitl.fields.field import Entry, Field
from hitl.fields.kinds import Group, Items
from hitl.ui import text
from hitl.ui.form.summary import draw_row, empty_text, part
from hitl.ui.form.widgets import draw_widget

Messages = dict[str, str]


def draw_fields(root: Field, messages: Messages) -> None:
    if isinstance(root, Group) and not root.optional:
        for child in root.children:
            _field(child, messages)
        _note(root, messages)
    else:
        _field(root, messages)


def _field(field: Field, messages: Messages) -> None:
    if isinstance(field, Entry):
        with part("field", field):
            draw_widget(field, field.label)
            _note(field, messages)
    elif isinstance(field, Group | Items):
        _section(field, messages)
    else:
        draw_row(field)


def _section(field: Group | Items, messages: Messages, owner: Items | None = None) -> None:
    """A heading over indented fields. `owner` is the list that has this as an item."""
    with part("field" if isinstance(field, Items) else "group", field):
        with _bar("heading", field):
            text.write(field.label)
            if owner:
                _item_buttons(owner, field)
            if isinstance(field, Items):
                _button(field, "Add", f"to {field.label}", "add", field.add)
            elif not field.is_open:
                _button(field, "Fill in", field.label, "add", field.open)
            elif field.optional:
                _button(field, "Leave out", field.label, "close", field.close)
        if field.help and not owner:
            text.write(field.help, "quiet")
        with part("inside", field):
            for child in field.children:
                if isinstance(field, Items):
                    _item(field, child, messages)
                else:
                    _field(child, messages)
            if not field.children and not owner:
                text.write(empty_text(field), "quiet")
        _note(field, messages)


def _item(owner: Items, item: Field, messages: Messages) -> None:
    if isinstance(item, Group | Items):
        _section(item, messages, owner)
        return
    with part("field", item):
        with _bar("item", item):
            if isinstance(item, Entry):
                draw_widget(item, f"{owner.label} {item.label.lower()}", labelled=False)
            else:
                draw_row(item)
            _item_buttons(owner, item)
        _note(item, messages)


def _item_buttons(owner: Items, item: Field) -> None:
    name = f"{item.label.lower()} of {owner.label}"
    if len(owner.items) > 1:
        first, last = item is owner.items[0], item is owner.items[-1]
        _button(item, "Move up", name, "arrow_upward", partial(owner.move, item, -1), first)
        _button(item, "Move down", name, "arrow_downward", partial(owner.move, item, 1), last)
    _button(item, "Remove", name, "delete", partial(owner.remove, item))


def _button(
    field: Field, verb: str, name: str, icon: str, act: Callable[[], None], disabled: bool = False
) -> None:
    """The style sheet leaves the emphasised name to screen readers."""
    st.button(
        f"{verb} *{text.label(name)}*",
        key=f"hitl-button-{verb.lower().replace(' ', '-')}-{field.id}",
        icon=f":material/{icon}:",
        type="tertiary",
        on_click=act,
        disabled=disabled,
    )


def _note(field: Field, messages: Messages) -> None:
    """Always drawn, and out of the flow, so that an error never moves what is below it."""
    with part("note", field):
        if message := messages.get(field.id):
            text.write(message, "problem" if field.touched else "quiet")
        else:
            text.write(field.remark if isinstance(field, Entry) else "", "quiet")


def _bar(role: str, field: Field) -> DeltaGenerator:
    key = f"hitl-{role}-{field.id}"
    return st.container(key=key, horizontal=True, vertical_alignment="center", gap="xxsmall")
