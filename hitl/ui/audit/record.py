"""Draws one record on the Audit page, with everyone who had a part in it."""

from dataclasses import replace

import streamlit as st

from hitl import forms
from hitl.desk.inbox import telling_values
from hitl.desk.rows import Record
from hitl.domain import limits
from hitl.domain.findings import WARNINGS
from hitl.domain.records import Step
from hitl.domain.review import StoredAction
from hitl.domain.values import Schema
from hitl.i18n import N_, _
from hitl.ui import text, wording
from hitl.ui.chat import transcript
from hitl.ui.form import draw_changes

_STEPS = {
    "ask": N_("{name} asked {when}"),
    "approve": N_("{name} approved this {when}"),
    "edit": N_("{name} edited and approved this {when}"),
    "reject": N_("{name} rejected this {when}"),
    "respond": N_("{name} answered this {when}"),
}


def draw(record: Record, action: StoredAction | None) -> None:
    """Draw a record. Its action is None if the conversation has been deleted."""
    shown = replace(action or StoredAction(record.kind, record.name), name=record.name)
    with st.container(border=True, gap="xxsmall", key=f"hitl-record-{record.id}"):
        transcript.draw_decision(record, shown)
        if record.kind == "tool" and record.args and not limits.excess(record.args):
            text.write(telling_values(record.approved_args or record.args, shown.schema))
        _draw_steps(record, shown.schema)
        if record.warnings:
            names = wording.listed(
                _(WARNINGS.get(code, code.replace("_", " "))) for code in record.warnings
            )
            unseen = record.identity == "rule"
            label = _("Warnings: {names}") if unseen else _("Warnings shown: {names}")
            text.write(label.format(names=names), "quiet")
        if record.identity == "self-declared":
            text.write(_("The name is self-declared."), "quiet")
        if action:
            text.link(_("Open the conversation"), f"./?thread={record.thread_id}")
        else:
            text.write(_("The conversation has been deleted."), "quiet")


def _draw_steps(record: Record, schema: Schema | None) -> None:
    """Draw who did what, except a single decision or edit, which the heading already shows."""
    decisions = [step for step in record.steps if step.type != "ask"]
    told = len(decisions) == 1 and decisions[0].at == record.at
    before = record.args
    for step in record.steps:
        if step.type == "ask" or not told:
            text.write(_sentence(record, step), "quiet")
        if step.args is not None:
            if (before, step.args) != (record.args, record.edited_args):
                draw_changes(forms.changes(before, step.args, schema))
            before = step.args


def _sentence(record: Record, step: Step) -> str:
    by_rule = record.identity == "rule" and step is record.steps[-1]
    name = record.show("by") if by_rule else wording.person(step.by)
    return _(_STEPS[step.type], name=name, when=wording.when(step.at))
