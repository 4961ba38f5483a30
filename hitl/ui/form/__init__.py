"""The editable form for a JSON value. It only draws: `hitl.forms` holds the logic."""

from hitl.forms import BLANK
from hitl.ui.form.form import Form
from hitl.ui.form.read_only import draw_changes

__all__ = ["BLANK", "Form", "draw_changes"]
