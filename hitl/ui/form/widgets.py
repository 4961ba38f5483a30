"""One widget for each kind of field that holds a single entry."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from hitl.forms.field import Entry
from hitl.forms.kinds import (
    Choice,
    Date,
    DateTime,
    DecimalText,
    LongText,
    MultiChoice,
    Number,
    Raw,
    Secret,
    Text,
    Time,
    YesNo,
)
from hitl.i18n import N_, _, language
from hitl.ui import text

# Text is sent after this pause in typing, so that a reload cannot lose it. See also `typing.js`.
TYPING_PAUSE = "300ms"


def draw_widget(field: Entry, label: str, *, labelled: bool = True) -> None:
    WIDGETS[type(field)](
        field,
        label=text.label(label),
        label_visibility="visible" if labelled else "collapsed",
        help=text.label(field.help) or None,
        key=_key(field),
        # Streamlit forgets a widget that a run does not draw, so the field keeps its own copy.
        on_change=collect,
        args=(field,),
    )


def collect(field: Entry) -> None:
    """Copy into the field what its widget holds, if it has one on the page."""
    if _key(field) in st.session_state:
        value = st.session_state[_key(field)]
        field.entry = "" if value is None else value


def _key(field: Entry) -> str:
    # A browser remembers a pick by its words, so in another language it is another widget.
    reworded = isinstance(field, Choice | MultiChoice) and language() != "en"
    return f"hitl-entry-{field.id}" + (f"-{language()}" if reworded else "")


def _text_input(field: Entry, **common: Any) -> None:
    common.setdefault("placeholder", field.placeholder)
    st.text_input(value=field.entry, autocomplete="off", live=TYPING_PAUSE, **common)


def _text_area(field: Entry, **common: Any) -> None:
    st.text_area(value=field.entry, placeholder=field.placeholder, height="content", **common)


def _date_or_time(example: str, field: Entry, **common: Any) -> None:
    # A half-typed date in st.date_input never reaches the server, which would read the old one,
    # and st.datetime_input has no zone. So those only fill this field in: see `controls.picker`.
    _text_input(field, placeholder=field.placeholder or _(example), **common)


def _multiselect(field: MultiChoice, **common: Any) -> None:
    placeholder = field.placeholder or _("Choose any")
    options = list(field.options)
    st.multiselect(
        options=options,
        format_func=_caption(field.captions),
        default=field.entry,
        placeholder=placeholder,
        wrap=True,
        **common,
    )


def _selectbox(field: Choice, **common: Any) -> None:
    # A menu's options are plain text, where an escape would show.
    st.selectbox(
        options=list(field.options),
        index=_selected_index(field),
        format_func=_caption(field.captions),
        placeholder=_("Choose"),
        **common,
    )


def _radio(field: Choice, **common: Any) -> None:
    labels = {name: text.label(caption) for name, caption in field.captions.items()}
    st.radio(
        options=list(labels),
        index=_selected_index(field),
        format_func=_caption(labels),
        horizontal=True,
        **common,
    )


def _caption(captions: dict[str, str]) -> Callable[[str], str]:
    return lambda name: captions.get(name, name)


def _selected_index(field: Choice) -> int | None:
    return list(field.options).index(field.entry) if field.entry in field.options else None


WIDGETS: dict[type[Entry], Callable[..., None]] = {
    Text: _text_input,
    Secret: partial(_text_input, type="password"),
    LongText: _text_area,
    # st.number_input rounds what it shows.
    Number: _text_input,
    DecimalText: _text_input,
    Date: partial(_date_or_time, N_("YYYY-MM-DD")),
    DateTime: partial(_date_or_time, N_("YYYY-MM-DD HH:MM")),
    Time: partial(_date_or_time, N_("HH:MM")),
    MultiChoice: _multiselect,
    Raw: _text_area,
    Choice: _selectbox,
    YesNo: _radio,
}
