"""Draws what an edit changed."""

from hitl.fields import Change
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
        text.spans([(f"{change.label}\n", "plain"), *(_words if change.words else _whole)(change)])


def _whole(change: Change) -> list[text.Span]:
    gap = "\n" if "\n" in change.before + change.after else " "
    return [
        (_("Before:") + gap, "quiet"),
        (change.before, "removed"),
        ("\n" + _("After:") + gap, "quiet"),
        (change.after, "added"),
    ]


def _words(change: Change) -> list[text.Span]:
    legend: text.Span = (
        _("Removed words are struck out, and new ones underlined:") + "\n",
        "quiet",
    )
    return [legend, *((piece.text, _TONES[piece.kind]) for piece in change.words)]
