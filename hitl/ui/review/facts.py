"""Draws the facts on a card: the records behind its ids, what differs from them, long calls."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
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

Choices = Mapping[str, Any]  # the records of one list, by their ids

# A larger record is drawn as the start of its text, so that it cannot stall the browser.
_LARGEST_RECORD = 30_000
_LARGEST_OPEN = 1200
_MOST_COLUMNS = 12
_LONGEST_LINE, _LONGEST_ASIDE = 600, 110
_SHORT_RECORD = 70  # it fits beside its row of a table


def by_path(records: Sequence[Record]) -> dict[Path, list[Record]]:
    """Return the records of each argument. A parent that the card has is not repeated."""
    found: dict[Path, list[Record]] = {}
    for record in records:
        parent = None if is_part_of_another(record, records) else record.parent
        found.setdefault(record.path, []).append(replace(record, parent=parent))
    return found


def draw_changes(changes: Sequence[Change], args: Any, schema: Schema | None) -> None:
    """Draw each argument that differs from its record, as before → after."""
    rows = "".join(
        f"<dt>{escape(label_at(change.path, args, schema))}</dt>"
        f"<dd><span>{escape(_lines(narrowed(change.before, change.after)))}</span> → "
        f'<span class="hitl-strong">{escape(_lines(change.after))}</span></dd>'
        for change in changes
    )
    if rows:
        heading = _quiet(_("In the record → in this action"))
        st.html(f'<div class="hitl-facts hitl-changes">{heading}<dl>{rows}</dl></div>')


def _lines(value: Any) -> str:
    """Return a value in words, with each item of a list on one line."""
    if value and isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return "\n".join(readable(item).replace("\n", " · ") for item in value)
    return readable(value)


def draw_records(
    records: Mapping[Path, Sequence[Record]], is_alone: bool, path: Path, field: Field
) -> None:
    """Draw the records behind a field, and let the reviewer choose another of the same list.

    If the field `is_alone`, its record is all there is to decide from, so a short one is open.
    """
    own = records.get(path, ())
    choices = own[0].choices if own else _choices_of_other_items(records, path)
    if not (own or choices):
        return
    with bar("behind", field):
        if own:
            st.html(_folds(own, is_alone and len(str(own[0].data)) <= _LARGEST_OPEN))
        if choices and isinstance(entry := field.active, Entry) and entry.is_typed:
            _draw_chooser(choices, entry)


def _choices_of_other_items(records: Mapping[Path, Sequence[Record]], path: Path) -> Choices:
    """Return the one list, if there is one, that the other items' ids in this place are from."""

    def place(at: Path) -> list[str | None]:
        return [key if isinstance(key, str) else None for key in at]

    lists = [some[0].choices for at, some in records.items() if place(at) == place(path)]
    return lists[0] if lists and all(one == lists[0] for one in lists) else {}


def _draw_chooser(choices: Choices, entry: Entry) -> None:
    def caption(identifier: str) -> str:
        fields, others = choices[identifier].items(), choices.values()
        own = {key: value for key, value in fields if any(o.get(key) != value for o in others)}
        return text.label(f"{identifier} · {line_of(own, identifier, 200)}".rstrip(" ·"))

    label = f"{_('Choose another')} *{text.label(_('for {field}', field=entry.label))}*"
    with st.popover(label, type="tertiary", key=f"hitl-menu-choices-{entry.id}"):
        ids, now = list(choices), entry.entry
        st.radio(
            text.label(entry.label),
            ids,
            index=ids.index(now) if now in ids else None,
            format_func=caption,
            **once(f"hitl-chosen-{entry.id}-{now}", now, entry.replace_entry),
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


def _folds(records: Sequence[Record], is_open: bool = False, note: str = "") -> str:
    """Return a line for each record, which opens into all of it and the `note`."""
    if len(records) == 1 and records[0].is_certain:
        return f'<div class="hitl-facts">{_fold(records[0], "", note, is_open)}</div>'
    doubt = ""
    if unsure := [record for record in records if not record.is_certain]:
        doubt = (
            _("Several things have this ID, and nothing says which is meant:")
            if len(unsure) > 1
            else _("This has the same ID, but it may be something else:")
        )
    folds = (_fold(one, one.id if one.is_certain else one.title, note) for one in records)
    doubt = f'<div class="hitl-warning">{escape(doubt)}</div>'
    return f'<div class="hitl-facts">{doubt}{"".join(folds)}</div>'


def _fold(record: Record, name: str, note: str, is_open: bool = False) -> str:
    line = (f"<b>{escape(name)}</b> · " if name else "") + _line(record)
    origin = _("From “{action}”", action=record.title)
    origin += f" · {line_of(dict(record.asked), longest=_LONGEST_ASIDE)}" if record.asked else ""
    inside = f"{note}{_quiet(origin)}{_whole(record.data)}"
    if record.parent:
        plain = {key: v for key, v in record.parent.items() if not isinstance(v, dict | list)}
        whole = line_of(plain or record.parent, longest=_LONGEST_ASIDE)
        part_of = _("Part of: {record}", record=whole)
        line += f' <span class="hitl-aside">{escape(part_of)}</span>'
        inside += _quiet(_("It is part of this:")) + _whole(record.parent)
    return (
        f'<details class="hitl-record"{" open" * is_open}>'
        f"<summary>{line}</summary><div>{inside}</div></details>"
    )


def _line(record: Record) -> str:
    """Return the record on one line, with its labels fainter than its values."""
    line = line_of(record.data, record.id, _LONGEST_LINE)
    if not isinstance(record.data, dict):
        return escape(line)
    pairs = (part.partition(": ") for part in line.split(" · "))
    return " · ".join(
        f"<i>{escape(label)}{colon}</i>{escape(value)}" if colon else escape(label)
        for label, colon, value in pairs
    )


def _quiet(words: str) -> str:
    return f'<div class="hitl-quiet">{escape(words)}</div>'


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
        rows = "".join(
            f"<div><dt>{escape(label)}</dt><dd>{parts[key]}</dd></div>"
            for key, label in shape.labels(value).items()
        )
        return f"<dl>{rows}</dl>{self._below(path)}"

    def _table(self, items: dict[Any, Any], columns: list[str], shape: Shape, path: Path) -> str:
        first, sample = next(iter(items.items()))
        is_keyed = isinstance(first, str)
        labels = [""] * is_keyed + list(shape.child(first, sample).labels(columns).values())
        rows = ["".join(f'<th scope="col">{escape(label)}</th>' for label in labels)]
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
            row = "".join(f"<td>{cell}</td>" for cell in cells)
            is_long = any(
                len(line_of(record.data, record.id)) > _SHORT_RECORD or record.parent
                for key in item
                for record in self._records.get((*at, key), ())
            )
            width = " hitl-wide" * is_long
            rows.append(row + (behind and f'<td class="hitl-behind{width}">{behind}</td>'))
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return (
            f'<div class="hitl-rows"><table style="--columns: {len(labels)}">{body}</table></div>'
        )

    def _plain(self, value: Any, shape: Shape, path: Path) -> str:
        return escape(describe(value, shape)) + ("" if path in self._records else self._note(path))

    def _below(self, path: Path) -> str:
        return self._behind(path) or self._note(path)

    def _note(self, path: Path) -> str:
        note = self._notes.get(path)
        return f' <span class="hitl-aside">{escape(note)}</span>' if note else ""

    def _behind(self, path: Path) -> str:
        return _folds(self._records[path], note=self._note(path)) if path in self._records else ""
