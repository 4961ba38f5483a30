"""A JSON value and its schema as fields to edit, problems to mend and changes to read."""

from hitl.fields.checks import Problem, problems
from hitl.fields.diff import Change, changes
from hitl.fields.form_value import Draft, Reading
from hitl.fields.shape import BLANK
from hitl.fields.wording import readable

__all__ = ["BLANK", "Change", "Draft", "Problem", "Reading", "changes", "problems", "readable"]
