"""The editable form for a JSON value. It only draws: `hitl.forms` holds the logic."""

from hitl.forms import BLANK
from hitl.ui.form.changes import draw_changes
from hitl.ui.form.form import Form

__all__ = ["BLANK", "Form", "draw_changes"]
