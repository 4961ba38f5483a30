"""Draws what the desk can tell about an action: its warnings, its previews and its sources."""

from collections.abc import Iterable

import streamlit as st

from hitl.desk.rows import ActionWarning, Explanation, Source
from hitl.explain.explanation import (
    CodePreview,
    DiffLine,
    FilePreview,
    MarkdownPreview,
    MessagePreview,
    Preview,
    StepsPreview,
    TablePreview,
)
from hitl.forms.shape import Path
from hitl.i18n import _
from hitl.ui import text, wording

_TONES: dict[str, text.Tone] = {"same": "plain", "added": "added", "removed": "removed"}


def draw_warnings(warnings: Iterable[ActionWarning]) -> None:
    """Draw the warnings in one box, or nothing if there are none."""
    if sentences := list(dict.fromkeys(warning.text for warning in warnings)):
        text.warnings(sentences)


def draw_previews(previews: Iterable[Preview]) -> None:
    """Draw each preview under its summary."""
    for preview in previews:
        if _only_repeats_a_warning(preview):
            continue
        with st.container(gap="xxsmall"):
            _draw_preview(preview)


def draw_effect(explanation: Explanation) -> None:
    """Say what the action does, if it is grave or in doubt and no preview has said so."""
    told = {preview.effect for preview in explanation.previews} - {None}
    if explanation.effect in told or not explanation.summary:
        return
    if told or explanation.effect in ("deletes", "unknown"):
        text.write(explanation.summary, "strong" if told else "quiet")


def notes(explanation: Explanation) -> dict[Path, str]:
    """Return what to show under each field: its value in plain words, and then its source."""
    lines: dict[Path, list[str]] = {}
    for note in explanation.notes:
        lines.setdefault(note.path, []).append(note.text)
    for source in explanation.sources:
        lines.setdefault(source.path, []).append(_describe(source))
    return {path: "\n".join(found) for path, found in lines.items()}


def _describe(source: Source) -> str:
    if source.origin == "person" and source.name not in ("", wording.GUEST):
        return _("{name} wrote: “{words}”", name=source.name, words=source.text)
    if source.origin == "person":
        return _("From the conversation: “{words}”", words=source.text)
    if not source.name:
        return source.text
    return _("{record} (from “{action}”)", record=source.text, action=source.name)


def _only_repeats_a_warning(preview: Preview) -> bool:
    warned = [warning.text for warning in preview.warnings]
    if isinstance(preview, StepsPreview):
        return len(preview.steps) == 1 and preview.steps[0].text in warned
    return type(preview) is Preview and preview.summary in warned


def _draw_preview(preview: Preview) -> None:
    if isinstance(preview, StepsPreview) and preview.steps:
        text.steps(
            [(step.text, "plain" if step.effect == "reads" else "strong") for step in preview.steps]
        )
        return
    if isinstance(preview, MessagePreview) and not preview.is_plain:
        text.document(preview.html, preview.headers)
        return
    if preview.summary:
        is_grave = isinstance(preview, FilePreview | CodePreview)
        text.write(preview.summary, "strong" if is_grave else "quiet")
    # A plain message, code, or a diff that only adds lines would repeat the field that holds it.
    match preview:
        case FilePreview(diff=diff) if any(line.mark in ("same", "removed") for line in diff):
            text.diff([(line.mark, _spans(line)) for line in diff])
        case MarkdownPreview():
            text.document(preview.html)
        case CodePreview():
            st.html('<span class="hitl-has-code"></span>')  # see style.css
        case TablePreview():
            text.table(preview.columns, preview.rows)


def _spans(line: DiffLine) -> list[text.Span]:
    return [(words, _TONES[mark]) for words, mark in line.pieces]
