"""Turns a JSON value and its schema into editable fields, problems and readable changes."""

from hitl.forms.checks import Problem, problems, summarize
from hitl.forms.diff import Change, changes
from hitl.forms.form_value import FormValue, Reading
from hitl.forms.shape import BLANK
from hitl.forms.wording import readable

__all__ = [
    "BLANK",
    "Change",
    "FormValue",
    "Problem",
    "Reading",
    "changes",
    "problems",
    "readable",
    "summarize",
]
