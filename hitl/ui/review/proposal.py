"""The upper part of a card: who wants what, its explanation, and its fields."""

from collections.abc import Iterable
from functools import partial

import streamlit as st

from hitl import forms
from hitl.desk.rows import ActionWarning, Explanation, Source
from hitl.domain import events
from hitl.domain.review import StoredAction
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
from hitl.i18n import N_, _
from hitl.reviews.draft import Card, delivery_text_key, is_read_first, is_shown_as_text, only_asks
from hitl.ui import text, wording
from hitl.ui.form import draw_changes
from hitl.ui.review import facts, gates
from hitl.ui.review.state import form, key

_TONES: dict[str, text.Tone] = {"same": "plain", "added": "added", "removed": "removed"}


def draw_warnings(warnings: Iterable[ActionWarning]) -> None:
    """Draw the warnings in one box, or nothing if there are none."""
    if sentences := list(dict.fromkeys(warning.text for warning in warnings)):
        text.warnings(sentences)


def _draw_previews(previews: Iterable[Preview]) -> None:
    """Draw each preview under its summary."""
    for preview in previews:
        if _only_repeats_a_warning(preview):
            continue
        with st.container(gap="xxsmall"):
            _draw_preview(preview)


def _draw_effect(explanation: Explanation) -> None:
    """Say what the action does, if it is grave or in doubt and no preview has said so."""
    told = {preview.effect for preview in explanation.previews} - {None}
    if explanation.effect in told or not explanation.summary:
        return
    if told or explanation.effect in ("deletes", "unknown"):
        text.write(explanation.summary, "strong" if told else "quiet")


def _notes(explanation: Explanation) -> dict[Path, str]:
    """Return what to show under each field: its value in plain words, and then its source."""
    lines: dict[Path, list[str]] = {}
    for note in explanation.notes:
        lines.setdefault(note.path, []).append(note.text)
    for source in explanation.sources:
        # The record of an id, or of the id in the same row of a table, says it all.
        row = source.path[:-1] if len(source.path) > 2 else source.path
        has_record = any(record.path[: len(row)] == row for record in explanation.records)
        if source.origin == "person" or not has_record:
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


_ANSWER_TYPES = {
    "options": N_("One of the options"),
    "text": N_("Text"),
    "yes_no": N_("Yes or no"),
    "number": N_("Number"),
    "structured": N_("Structured"),
}


def draw(card: Card, explanation: Explanation, editable: bool = True) -> None:
    """Draw an action's heading, its warnings, its previews and its fields."""
    action = card.action
    card.draft.editing |= is_read_first(action) and card.is_changed
    is_read = is_read_first(action) and not card.draft.editing
    has_fields = editable and "edit" in action.allowed and not is_read
    with st.container(gap=None):
        _draw_heading(card, explanation.title)
    with st.container(gap="xsmall", key=key(card, "hitl-explanation")):
        draw_warnings(explanation.warnings)
        if action.held and not card.review.rehearsal:
            text.write(events.show(action.held), "quiet")
        facts.draw_changes(explanation.changes, card.draft.value, action.schema)
        if not is_shown_as_text(action):  # a plan or a delivery is drawn whole below
            _draw_effect(explanation)
            # The summary has the same tables.
            tables = [p for p in explanation.previews if isinstance(p, TablePreview) and p.path]
            _draw_previews(p for p in explanation.previews if has_fields or p not in tables)
    if action.original_args is not None:
        text.write(_("A colleague has changed what the assistant proposed:"), "strong")
        before = card.mask.hide(action.original_args)
        draw_changes(forms.changes(before, card.mask.shown, action.schema))
    if action.over_limit:
        excess = events.show(action.over_limit)
        text.write(_("{excess} So it cannot be approved.", excess=excess), "problem")
    if card.is_question:
        if card.takes_answer and editable:
            _draw_answer(card)
        elif card.is_changed:
            text.write(forms.readable(card.readable_value, card.answer_schema))
        elif not card.takes_answer and "respond" in action.allowed:
            note = _("It takes no answer here. Approve lets it go on, and Reject does not.")
            text.write(note, "quiet")
    elif not action.over_limit:
        records = facts.by_path(explanation.records)
        if is_read and is_shown_as_text(action):
            gates.draw(action, card.mask.shown)
        elif not has_fields:
            facts.draw_summary(card.readable_value, action.schema, _notes(explanation), records)
        else:
            below = partial(facts.draw_records, records, [*records] == [(*action.args,)])
            form(card).draw(_notes(explanation), below)
    with st.container(gap=None, key=key(card, "hitl-explanation-guidance")):
        if explanation.guidance:
            text.write(_("Before you approve"), "strong")
            text.prose(explanation.guidance)


def _draw_heading(card: Card, title: str) -> None:
    action, count = card.action, len(card.review.actions)
    number = " · " + _("{number} of {count}", number=card.position + 1, count=count)
    number = number if count > 1 else ""
    description = card.without_secrets(wording.description(action))
    if card.is_question:
        one_line = "\n" not in description.strip() and not text.is_markdown(description)
        title, description = (description, "") if one_line else ("", description)
    if action.kind == "uncertain":
        text.write(_("This may already have happened") + number, "problem")
    with st.container(horizontal=True, gap=None, key=key(card, "hitl-name")):
        text.write(title or _("Your answer is needed"), "heading")
        if action.kind != "uncertain":
            text.write(_introduction(action) + number, "quiet")
    if description:
        _draw_description(card, description)
    details = {name: value for name, value in action.args.items() if value != action.description}
    if card.is_question and details and not action.over_limit:
        text.write(forms.readable(details))
    if action.reenters:
        text.write(wording.restart_warning(action.reenters), "quiet")
    if action.rejected_by:
        name = events.show(action.rejected_by)
        text.write(_("{name} rejected exactly this before.", name=name), "problem")


def _draw_description(card: Card, description: str) -> None:
    """Draw the agent's description. It is fixed text, so it cannot follow the reviewer's edits."""
    action = card.action
    proposed = card.mask.hide(action.original_args or action.args)
    now = card.draft.value if isinstance(card.draft.value, dict) else proposed
    but_text = {delivery_text_key(proposed): None}
    if action.kind == "delivery" and proposed | but_text != now | but_text:
        text.write(_("It is delivered as the fields below say."))
    elif action.kind != "tool" or action.description_event or only_asks(action):
        text.description(description)
    else:
        # The desk cannot vouch for it: a tool that says "sandbox" may run on the host.
        outdated = any(
            change.before in description for change in forms.changes(proposed, now, action.schema)
        )
        label = _("Before the changes, its author said:") if outdated else _("Its author says:")
        if "\n" in description or text.is_markdown(description):
            text.write(label, "quiet")
            text.description(description)
        else:
            text.write(f"{label} “{description}”", "quiet")


def _introduction(action: StoredAction) -> str:
    kind = "question" if only_asks(action) else action.kind
    if not action.subagent:
        return {
            "question": _("The assistant asks"),
            "plan": _("The assistant wants to follow this plan"),
            "delivery": _("The assistant wants to deliver this"),
        }.get(kind, _("The assistant wants to do this"))
    sentence = {
        "question": _("The “{name}” subagent asks"),
        "plan": _("The “{name}” subagent wants to follow this plan"),
        "delivery": _("The “{name}” subagent wants to deliver this"),
    }.get(kind, _("The “{name}” subagent wants to do this"))
    return sentence.format(name=wording.title(action.subagent))


def _draw_answer(card: Card) -> None:
    """Draw a question's form. Yes and No come above the choice of type, and other forms below."""
    yes_no_first = card.likeliest_answer_type == "yes_no"
    if yes_no_first:
        form(card).draw()
    if card.answer_types:
        _draw_answer_types(card)
    if not yes_no_first:
        form(card).draw()


def _draw_answer_types(card: Card) -> None:
    labels = {name: _(_ANSWER_TYPES[name]) for name in card.answer_types}
    wording.keep_choice(key(card, "type"))
    picked = st.radio(
        _("Answer with"),
        list(labels),
        key=key(card, "type"),
        format_func=labels.__getitem__,
        horizontal=True,
        persist_state="session",
    )
    if picked == "yes_no":
        warning = _(
            "The assistant did not say what kind of answer it expects, so it could misread "
            "yours. To be sure that it goes no further, press “Stop the assistant”."
        )
        text.write(warning, "quiet")
    elif picked == "text" and card.likeliest_answer_type == "yes_no":
        warning = _("An agent that expects yes or no may take any text, even “no”, as yes.")
        text.write(warning, "quiet")
