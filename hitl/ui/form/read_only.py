"""Draws fields read-only: exact text at full contrast, with whatever was typed."""

from hitl.fields import BLANK, hidden
from hitl.fields.field import Entry, Field, Findings
from hitl.fields.kinds import Group
from hitl.fields.wording import describe
from hitl.ui import text
from hitl.ui.form.controls import part

# Past this, one block of text shows everything, and costs the browser almost nothing.
_MOST_ROWS = 60


def draw_summary(root: Field) -> None:
    active = root.active
    laid_out = isinstance(active, Group) and len(active.children) <= _MOST_ROWS
    for field in active.children if laid_out else [root]:
        _field(field)


def draw_row(field: Field) -> None:
    active = field.active
    typed = isinstance(active, Entry) and active.is_typed and not field.is_cleared and active.entry
    with part("row", field):
        text.write(field.label)
        spans: list[text.Span] = [(hidden.reveal(typed) if typed else value_text(field), "plain")]
        if typed and (warning := hidden.summary(typed)):
            spans.append((f"\n{warning}", "problem"))
        text.spans(spans)


def value_text(field: Field) -> str:
    """What the field would send, in words."""
    return describe(field.read((), Findings()), field.active.slot.shape)


def _field(field: Field) -> None:
    children = [] if field.is_cleared else field.active.children
    if children and sum(map(_matters, field.walk())) <= _MOST_ROWS:
        with part("title", field):
            text.write(field.label)
        with part("inside", field):
            for child in children:
                _field(child)
    elif _matters(field):
        draw_row(field)


def _matters(field: Field) -> bool:
    return field.slot.original is not BLANK or field.slot.required or field.touched
