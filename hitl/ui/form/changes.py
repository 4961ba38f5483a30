"""Draws the changes of an edit."""

from hitl.forms import Change
from hitl.i18n import _
from hitl.ui import text

_TONES: dict[str, text.Tone] = {
    "same": "plain",
    "removed": "removed",
    "added": "added",
    "elided": "quiet",
}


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
