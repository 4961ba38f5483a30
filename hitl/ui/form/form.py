"""The form, which keeps its fields in the session."""

from functools import partial
from typing import Any

import streamlit as st

from hitl.domain.values import Schema
from hitl.fields import FormValue, Reading
from hitl.fields.field import Entry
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

    def draw(self) -> None:
        draft = self._draft()
        with st.container(key=f"hitl-form-{draft.root.id}", gap=None):
            if self._editable:
                draw_fields(draft.root, draft.messages())
            else:
                draw_read_only(draft.root)

    def read(self) -> Reading:
        """Return what the fields hold. In a callback, that includes what came with the click."""
        return self._draft().read()

    def reset(self) -> None:
        """Go back to the proposed value."""
        st.session_state[self._key] = FormValue(self._schema, self._value, self._label)

    def forget(self) -> None:
        """Drop what was typed. Streamlit drops the state of widgets that are no longer drawn."""
        st.session_state.pop(self._key, None)

    def _draft(self) -> FormValue:
        kept = st.session_state.get(self._key)
        if kept is None or not kept.is_of(self._schema, self._value):
            self.reset()
        draft: FormValue = st.session_state[self._key]
        draft.root.naming = partial(_, self._label)
        # A button's callback may run before those of the fields that changed with the click.
        for field in draft.root.walk():
            if isinstance(field, Entry):
                collect(field)
        return draft
