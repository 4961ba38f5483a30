"""Draws fields read-only: exact text at full contrast, with whatever was typed."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from hitl.fields import BLANK
from hitl.fields.field import Entry, Field, Findings
from hitl.fields.kinds import Group
from hitl.fields.wording import describe
from hitl.ui import text


def draw_summary(root: Field) -> None:
    for field in root.children if isinstance(root, Group) else [root]:
        _field(field)


def draw_row(field: Field) -> None:
    with part("row", field):
        text.write(field.label)
        text.write(field.entry if isinstance(field, Entry) and field.entry else empty_text(field))


def empty_text(field: Field) -> str:
    """The value of a field that has no entry and no fields of its own to show."""
    return describe(field.read((), Findings()), field.slot.shape)


def part(role: str, field: Field) -> DeltaGenerator:
    """A container that the style sheet finds by its role."""
    return st.container(key=f"hitl-{role}-{field.id}", gap=None)


def _field(field: Field) -> None:
    if field.children:
        with part("title", field):
            text.write(field.label)
        with part("inside", field):
            for child in field.children:
                _field(child)
    elif field.touched or field.slot.original is not BLANK or field.slot.required:
        draw_row(field)
