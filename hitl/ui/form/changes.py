"""Draws what an edit changed."""

from hitl.fields import Change
from hitl.ui import text


def draw_changes(changes: list[Change]) -> None:
    """Draw each change, marked by words and lines as well as by colour."""
    for change in changes:
        gap = "\n" if "\n" in change.before + change.after else " "
        text.spans(
            [
                (f"{change.label}\n", "plain"),
                (f"Before:{gap}", "quiet"),
                (change.before, "removed"),
                (f"\nAfter:{gap}", "quiet"),
                (change.after, "added"),
            ]
        )
