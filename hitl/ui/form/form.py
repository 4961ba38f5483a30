"""The form, which keeps its fields in the session."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import streamlit as st

from hitl.domain.values import Schema
from hitl.forms import FormValue, Reading
from hitl.forms.field import Entries, Entry
from hitl.forms.shape import Path
from hitl.i18n import N_, _
from hitl.ui.form.layout import draw_fields
from hitl.ui.form.read_only import draw_read_only
from hitl.ui.form.widgets import collect


class Form:
    """A value as typed fields. Pass BLANK as the value for an empty form.

    `label` names a value that is not an object. Given another value or schema under the same
    key, the form starts afresh.
    """

    def __init__(
        self,
        key: str,
        schema: Schema | None,
        value: Any,
        *,
        editable: bool = True,
        label: str = N_("Answer"),
    ) -> None:
        self._key, self._schema, self._value = key, schema, value
        self._editable, self._label = editable, label

    def draw(self, notes: Mapping[Path, str] | None = None) -> None:
        """Draw the fields. `notes` go under the fields at those paths in the current value."""
        form = self._fields()
        messages = form.annotate(notes or {})
        with st.container(key=f"hitl-form-{form.root.id}", gap=None):
            if self._editable:
                draw_fields(form.root, messages)
            else:
                draw_read_only(form.root)

    def read(self) -> Reading:
        """Return what the fields hold. In a callback, that includes what came with the click."""
        return self._fields().read()

    def entries(self) -> Entries:
        """Return what was entered, mistakes included, as JSON without secrets."""
        return self._fields().root.dump()

    def refuse(self, reasons: Mapping[Path, str]) -> None:
        """Show the tool's own reasons beside the fields, until one of them changes."""
        self._fields().refuse(reasons)

    def mark_all(self) -> None:
        """Mark the problems in fields that nobody has touched too, after a try to send."""
        self._fields().marks_untouched = True

    def reset(self, entries: Entries | None = None) -> None:
        """Go back to the proposed value, and then enter these entries."""
        form = FormValue(self._schema, self._value, self._label)
        form.root.load(entries or {})
        st.session_state[self._key] = form

    def forget(self) -> None:
        """Drop what was typed. Streamlit drops the state of widgets that are no longer drawn."""
        st.session_state.pop(self._key, None)

    def _fields(self) -> FormValue:
        """Return the session's fields, with what their widgets hold now."""
        kept = st.session_state.get(self._key)
        if kept is None or not kept.is_of(self._schema, self._value):
            self.reset()
        form: FormValue = st.session_state[self._key]
        form.root.naming = partial(_, self._label)
        # A button's callback may run before those of the fields that changed with the click.
        for field in form.root.walk():
            if isinstance(field, Entry):
                collect(field)
        return form
