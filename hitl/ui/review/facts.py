"""Draws the facts on a card: the records behind its ids, what differs from them, long calls."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from hitl.domain.values import Schema
from hitl.explain.explanation import Change, Record
from hitl.explain.records import is_part_of_another, line_of, narrowed
from hitl.forms.field import Entry, Field
from hitl.forms.shape import Path, Shape
from hitl.forms.wording import describe, label_at, readable
from hitl.i18n import _
from hitl.ui import text
from hitl.ui.form.controls import bar, once
from hitl.ui.text import escape

# A larger record is drawn as the start of its text, so that it cannot stall the browser.
_LARGEST_RECORD = 30_000
_MOST_COLUMNS = 12


def by_path(records: Sequence[Record]) -> dict[Path, list[Record]]:
    """Return the records of each argument. A parent that the card has is not repeated."""
    found: dict[Path, list[Record]] = {}
    for record in records:
        parent = None if is_part_of_another(record, records) else record.parent
        found.setdefault(record.path, []).append(replace(record, parent=parent))
    return found


def draw_changes(changes: Sequence[Change], args: Any, schema: Schema | None) -> None:
    """Draw each argument that differs from its record, as before → after."""
    rows = []
    for change in changes:
        before, after = _lines(narrowed(change.before, change.after)), _lines(change.after)
        gap = "\n" if "\n" in before + after else " "
        rows.append(
            f"<dt>{escape(label_at(change.path, args, schema))}</dt>"
            f'<dd><span class="hitl-before">{escape(before)}</span>{gap}→ '
            f'<span class="hitl-strong">{escape(after)}</span></dd>'
        )
    if rows:
        heading = f'<div class="hitl-quiet">{escape(_("In the record → in this action"))}</div>'
        st.html(f'<div class="hitl-facts hitl-changes">{heading}<dl>{"".join(rows)}</dl></div>')


def _lines(value: Any) -> str:
    """Return a value in words, with each item of a list on one line."""
    if value and isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return "\n".join(readable(item).replace("\n", " · ") for item in value)
    return readable(value)


def draw_records(records: Sequence[Record], field: Field) -> None:
    """Draw the records behind a field, and let the reviewer choose another of the same list."""
    with bar("record", field):
        st.html(_folds(records))
        if records[0].choices and isinstance(entry := field.active, Entry) and entry.is_typed:
            _draw_chooser(records[0], entry)


def _draw_chooser(record: Record, entry: Entry) -> None:
    def caption(identifier: str) -> str:
        fields = record.choices[identifier].items()
        others = record.choices.values()
        own = {key: value for key, value in fields if any(o.get(key) != value for o in others)}
        return text.label(f"{identifier} · {line_of(own, identifier, 200)}".rstrip(" ·"))

    label = f"{_('Choose another')} *{text.label(_('for {field}', field=entry.label))}*"
    with st.popover(label, type="tertiary", key=f"hitl-menu-choices-{entry.id}"):
        ids = list(record.choices)
        st.radio(
            text.label(entry.label),
            ids,
            index=ids.index(record.id) if record.id in ids else None,
            format_func=caption,
            **once(f"hitl-chosen-{entry.id}-{record.id}", record.id, entry.replace_entry),
        )


def draw_summary(
    args: dict[str, Any],
    schema: Schema | None,
    notes: Mapping[Path, str],
    records: Mapping[Path, Sequence[Record]],
) -> None:
    """Draw all of a call's values for reading, with its lists as tables."""
    drawn = _Drawing(notes, records).value(args, Shape.of(schema, args), ())
    st.html(f'<div class="hitl-facts hitl-summary">{drawn}</div>')


def _folds(records: Sequence[Record]) -> str:
    """Return a line for each record, which opens into all of it."""
    doubt = ""
    if unsure := [record for record in records if not record.is_certain]:
        doubt = (
            _("Several things have this ID, and nothing says which is meant:")
            if len(unsure) > 1
            else _("This has the same ID, but it may be something else:")
        )
        doubt = f'<div class="hitl-warning">{escape(doubt)}</div>'
    is_one = len(records) == 1 and not unsure
    return f'<div class="hitl-facts">{doubt}{"".join(map(partial(_fold, is_one), records))}</div>'


def _fold(is_only: bool, record: Record) -> str:
    line = escape(line_of(record.data, record.id))
    if not is_only:
        line = f"<b>{escape(record.id if record.is_certain else record.title)}</b> · {line}"
    origin = _("From “{action}”", action=record.title)
    origin += f" · {line_of(dict(record.asked))}" if record.asked else ""
    inside = f'<div class="hitl-quiet">{escape(origin)}</div>{_whole(record.data)}'
    if record.parent:
        part_of = _("Part of: {record}", record=line_of(record.parent, longest=70))
        line += f' <span class="hitl-parent">{escape(part_of)}</span>'
        inside += f'<div class="hitl-quiet">{escape(_("It is part of this:"))}</div>'
        inside += _whole(record.parent)
    return f'<details class="hitl-record"><summary>{line}</summary><div>{inside}</div></details>'


def _whole(data: Any) -> str:
    if len(str(data)) > _LARGEST_RECORD:
        return f"<div>{escape(text.truncated(readable(data)))}</div>"
    return _Drawing({}, {}).value(data, Shape.of(None, data), ())


class _Drawing:
    """Turns a JSON value into HTML, with the notes and records that belong to its paths."""

    def __init__(self, notes: Mapping[Path, str], records: Mapping[Path, Sequence[Record]]) -> None:
        self._notes, self._records = notes, records

    def value(self, value: Any, shape: Shape, path: Path) -> str:
        if not (value and isinstance(value, dict | list)):
            return self._plain(value, shape, path) + self._behind(path)
        items: dict[Any, Any] = dict(value.items() if isinstance(value, dict) else enumerate(value))
        if path and all(item and isinstance(item, dict) for item in items.values()):
            columns = list(dict.fromkeys(key for item in items.values() for key in item))
            if len(columns) <= _MOST_COLUMNS:
                return self._table(items, columns, shape, path) + self._below(path)
        parts = {k: self.value(v, shape.child(k, v), (*path, k)) for k, v in items.items()}
        if isinstance(value, list):
            rows = "".join(f"<li>{part}</li>" for part in parts.values())
            return f"<ul>{rows}</ul>{self._below(path)}"
        labels = shape.labels(value)
        rows = "".join(f"<dt>{escape(labels[k])}</dt><dd>{part}</dd>" for k, part in parts.items())
        return f"<dl>{rows}</dl>{self._below(path)}"

    def _table(self, items: dict[Any, Any], columns: list[str], shape: Shape, path: Path) -> str:
        first, sample = next(iter(items.items()))
        is_keyed = isinstance(first, str)
        labels = [""] * is_keyed + list(shape.child(first, sample).labels(columns).values())
        head = "".join(f'<th scope="col">{escape(label)}</th>' for label in labels)
        rows = [f"<tr>{head}</tr>"]
        for index, item in items.items():
            at, inner = (*path, index), shape.child(index, item)
            cells = [escape(readable(index))] * is_keyed
            behind = self._below(at)
            for key in columns:
                part = inner.child(key, item.get(key))
                if isinstance(item.get(key), dict | list):
                    cells.append(self.value(item[key], part, (*at, key)))
                else:
                    cells.append(self._plain(item[key], part, (*at, key)) if key in item else "")
                    behind += self._behind((*at, key))
            rows.append(f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>")
            if behind:
                cell = f'<td colspan="{len(labels)}">{behind}</td>'
                rows.append(f'<tr class="hitl-behind">{cell}</tr>')
        return f'<div class="hitl-rows"><table>{"".join(rows)}</table></div>'

    def _plain(self, value: Any, shape: Shape, path: Path) -> str:
        return f"{escape(describe(value, shape))} {self._note(path)}"

    def _below(self, path: Path) -> str:
        return self._note(path) + self._behind(path)

    def _note(self, path: Path) -> str:
        note = self._notes.get(path)
        return f'<span class="hitl-quiet hitl-aside">{escape(note)}</span>' if note else ""

    def _behind(self, path: Path) -> str:
        return _folds(self._records[path]) if path in self._records else ""
