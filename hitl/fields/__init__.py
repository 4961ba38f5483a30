"""Turns a JSON value and its schema into editable fields, problems and readable changes."""

from hitl.fields.checks import Problem, problems, summarize
from hitl.fields.diff import Change, changes
from hitl.fields.form_value import FormValue, Reading
from hitl.fields.shape import BLANK
from hitl.fields.wording import readable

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
