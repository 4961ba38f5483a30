"""The small controls around fields: buttons, a field's menu, and a long list's pages."""

from collections.abc import Callable
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from hitl.fields.field import Actions, Field
from hitl.fields.kinds import Items, Variant
from hitl.fields.kinds.holder import Holder
from hitl.ui import text


def part(role: str, field: Field) -> DeltaGenerator:
    """A container that the style sheet finds by its role."""
    return st.container(key=f"hitl-{role}-{field.id}", gap=None)


def bar(role: str, field: Field) -> DeltaGenerator:
    """The same, with its contents side by side."""
    key = f"hitl-{role}-{field.id}"
    return st.container(key=key, horizontal=True, vertical_alignment="center", gap="xxsmall")


def button(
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


def item_buttons(owner: Items, item: Field) -> None:
    name = f"{item.label.lower()} of {owner.label}"
    if len(owner.items) > 1:
        first, last = item is owner.items[0], item is owner.items[-1]
        button(item, "Move up", name, "arrow_upward", partial(owner.move, item, -1), first)
        button(item, "Move down", name, "arrow_downward", partial(owner.move, item, 1), last)
    button(item, "Remove", name, "delete", partial(owner.remove, item))


def menu(field: Field, actions: Actions) -> None:
    """A variant's menu shows its present form. Any other is only its arrow."""
    if not actions:
        return
    key = f"hitl-menu-{field.id}"
    form = text.label(field.chosen) if isinstance(field, Variant) else ""
    st.menu_button(
        f"{form} *options for {text.label(field.label)}*".strip(),
        list(actions),
        key=key,
        type="tertiary",
        format_func=text.label,
        on_click=lambda: actions[st.session_state[key]](),
    )


def pages(holder: Holder, messages: dict[str, str]) -> None:
    """Say what is not shown, and lead to it."""
    if holder.pages == 1:
        return
    span, total = holder.span, len(holder.rows)
    # Adding or moving a row turns the page too, and a widget under its old key would not follow.
    key = f"hitl-page-{holder.id}-{holder.page}"
    with bar("pages", holder):
        shown = f"Showing {span.start + 1:,}–{span.stop:,} of {total:,}. "
        text.spans([(shown, "plain"), (f"{total - len(span):,} more on other pages.", "strong")])
        st.pagination(
            holder.pages,
            default=holder.page,
            key=key,
            on_change=lambda: holder.turn_to(st.session_state[key]),
        )
    if messages and (troubled := holder.troubled_elsewhere(messages)):
        count = f"{len(troubled)} with a problem on other pages"
        st.button(
            text.label(f"{count}: go to {troubled[0].label}"),
            key=f"hitl-trouble-{holder.id}",
            icon=":material/error:",
            on_click=holder.bring_up,
            args=(troubled[0],),
        )
