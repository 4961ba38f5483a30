"""The value of a form: its tree of fields, and the JSON value that they add up to."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from hitl.domain.values import Schema, canonical, same
from hitl.forms.checks import REQUIRED, Problem, from_validator, problems
from hitl.forms.field import Field, ReadState, Slot
from hitl.forms.kinds import field_for
from hitl.forms.shape import BLANK, Path, Shape
from hitl.forms.wording import ROOT_LABEL, label_at
from hitl.i18n import _, language


@dataclass(frozen=True)
class Reading:
    """The value as entered, and its problems. With any problem, it must not be sent."""

    value: Any
    problems: list[Problem]


class FormValue:
    """The fields for one value. Change them, then `read`."""

    def __init__(self, schema: Schema | None, value: Any, label: str = ROOT_LABEL) -> None:
        self._schema, self._original = schema, deepcopy(value)
        shape = Shape.of(schema, value)
        slot = Slot(label, shape, self._original, True, field_for, new=value is BLANK)
        self.root = field_for(slot)
        self._checked: tuple[tuple[str, str] | None, list[Problem]] = (None, [])
        self._refused: tuple[Any, Mapping[Path, str]] = (None, {})
        # Until someone tries to send, an untouched field is not marked as a mistake.
        self.marks_untouched = False

    def is_of(self, schema: Schema | None, value: Any) -> bool:
        """Return whether the fields were made from this schema and value."""
        if value is BLANK or self._original is BLANK:
            return schema == self._schema and value is self._original
        return schema == self._schema and same(value, self._original)

    def read(self) -> Reading:
        return self._read(ReadState())

    def refuse(self, reasons: Mapping[Path, str]) -> None:
        """Add problems that only the tool could find. They last until the value changes.

        Any change ends them all, since a tool may refuse one field because of another.
        """
        state, beside = ReadState(), dict[Path, str]()
        value = self._read(state).value
        for path, reason in reasons.items():
            beside.setdefault(state.nearest(path), from_validator(reason))
        self._refused, self.marks_untouched = (value, beside), True

    def annotate(
        self, notes: Mapping[Path, str], below: Callable[[Path, Field], None] | None = None
    ) -> dict[str, str]:
        """Give each field what is drawn under it and its mark, and return `messages`."""
        state, messages = ReadState(), self.messages()
        self.root.read((), state)
        paths = {field: path for path, field in state.fields.items()}
        for field in self.root.walk():
            path = paths.get(field)
            field.note = "" if path is None else notes.get(path, "")
            field.draw_below = partial(below, path, field) if below and path else None
            field.is_marked = field.id in messages and (field.touched or self.marks_untouched)
        return messages

    def messages(self) -> dict[str, str]:
        """Return the message for each field that has a problem, by the field's id."""
        state = ReadState()
        messages: dict[str, str] = {}
        for problem in self._read(state).problems:
            path = state.nearest(problem.path)
            prefix = "" if path == problem.path else f"{problem.label}: "
            messages.setdefault(state.fields[path].id, prefix + problem.message)
        return messages

    def _read(self, state: ReadState) -> Reading:
        value = deepcopy(self.root.read((), state))
        if value is BLANK:
            return Reading(None, [Problem((), self.root.label, _(REQUIRED))])
        checked = self._check(value)
        refused_value, reasons = self._refused
        found = dict(reasons) if reasons and same(value, refused_value) else {}
        found |= {problem.path: problem.message for problem in checked} | state.invalid
        order = {path: index for index, path in enumerate(state.fields)}
        paths = sorted(found, key=lambda path: order.get(path, len(order)))
        return Reading(value, [Problem(p, self._label(p, value), found[p]) for p in paths])

    def _check(self, value: Any) -> list[Problem]:
        """Return the problems, cached because a page reads the same value several times."""
        if (asked := (language(), canonical(value))) != self._checked[0]:
            self._checked = asked, problems(self._schema, value, self._original)
        return self._checked[1]

    def _label(self, path: Path, value: Any) -> str:
        return label_at(path, value, self._schema) if path else self.root.label
