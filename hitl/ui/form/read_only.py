"""Draws values that cannot be edited: fields as exact text, and the changes of an edit."""

from hitl.forms import BLANK, Change, hidden
from hitl.forms.field import Entry, Field, ReadState
from hitl.forms.kinds import Group
from hitl.forms.wording import describe
from hitl.i18n import _
from hitl.ui import text
from hitl.ui.form.controls import part

# Past this, one block of text shows everything, and costs the browser almost nothing.
_MAX_ROWS = 60
_TONES: dict[str, text.Tone] = {
    "same": "plain",
    "removed": "removed",
    "added": "added",
    "elided": "quiet",
}


def draw_read_only(root: Field) -> None:
    """Draw the fields with whatever was typed. Disabled widgets would be too faint to read."""
    active = root.active
    laid_out = isinstance(active, Group) and len(active.children) <= _MAX_ROWS
    for field in active.children if laid_out else [root]:
        _field(field)


def draw_row(field: Field, with_note: bool = False) -> None:
    """Draw one field's label and value."""
    active = field.active
    typed = isinstance(active, Entry) and active.is_typed and not field.is_cleared and active.entry
    with part("value", field):
        text.write(field.label)
        spans: list[text.Span] = [(hidden.reveal(typed) if typed else value_text(field), "plain")]
        if typed and (warning := hidden.summary(typed)):
            spans.append((f"\n{warning}", "problem"))
        if with_note and active.note:
            spans.append((f"\n{active.note}", "quiet"))
        text.spans(spans)


def value_text(field: Field) -> str:
    """Return in words what the field would send."""
    return describe(field.read((), ReadState()), field.active.slot.shape)


def _field(field: Field) -> None:
    children = [] if field.is_cleared else field.active.children
    if children and sum(map(_is_shown, field.walk())) <= _MAX_ROWS:
        with part("title", field):
            text.write(field.label)
        if field.active.note:
            text.write(field.active.note, "quiet")
        with part("inside", field):
            for child in children:
                _field(child)
    elif _is_shown(field):
        draw_row(field, with_note=True)


def _is_shown(field: Field) -> bool:
    return field.slot.original is not BLANK or field.slot.required or field.touched


def draw_changes(changes: list[Change]) -> None:
    """Draw each change, marked by words and lines as well as by colour."""
    for change in changes:
        spans = _word_diff(change) if change.words else _before_and_after(change)
        text.spans([(f"{change.label}\n", "plain"), *spans])


def _before_and_after(change: Change) -> list[text.Span]:
    gap = "\n" if "\n" in change.before + change.after else " "
    return [
        (_("Before:") + gap, "quiet"),
        (change.before, "removed"),
        ("\n" + _("After:") + gap, "quiet"),
        (change.after, "added"),
    ]


def _word_diff(change: Change) -> list[text.Span]:
    legend: text.Span = (
        _("Removed words are struck out, and new ones underlined:") + "\n",
        "quiet",
    )
    return [legend, *((piece.text, _TONES[piece.kind]) for piece in change.words)]
