"""The editable form for a JSON value. It only draws: `hitl.fields` holds the logic."""

from hitl.fields import BLANK, Reading
from hitl.ui.form.changes import draw_changes
from hitl.ui.form.form import Form

__all__ = ["BLANK", "Form", "Reading", "draw_changes"]
