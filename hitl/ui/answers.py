"""The answer to a question whose payload does not tell its type: the reviewer picks one."""

import re

import streamlit as st

from hitl.i18n import N_, _
from hitl.review import Action
from hitl.ui import text, wording
from hitl.values import Schema

_TYPES: dict[str, Schema] = {
    N_("Text"): {"type": "string", "minLength": 1},
    N_("Yes or no"): {"type": "boolean"},
    N_("Number"): {"type": "number"},
    N_("Structured"): {"type": "object"},
}
_OPEN_QUESTION = re.compile(
    r"\b(who|whom|whose|what|which|when|where|why|how|or)\b|[谁哪几]|什么|多少|怎|还是", re.I
)


def schema(action: Action, key: str) -> Schema:
    """The schema of the answer, as the graph gave it or as the reviewer picked."""
    if action.schema:
        return action.schema
    types = _types(action)
    return types[st.session_state.get(key) or _likeliest(action)]


def draw_picker(action: Action, key: str) -> None:
    """Offer the types, if the graph named none."""
    if action.schema:
        return
    names = list(_types(action))
    labels = {name: _(name) for name in names}
    wording.keep_choice(key)
    picked = st.radio(
        _("Answer with"),
        names,
        index=names.index(_likeliest(action)),
        key=key,
        format_func=labels.__getitem__,
        horizontal=True,
        persist_state="session",
    )
    if picked == "Text" and _likeliest(action) == "Yes or no":
        text.write(
            _("An agent that expects yes or no may take any text, even “no”, as yes."), "quiet"
        )


def _types(action: Action) -> dict[str, Schema]:
    options = action.args.get("options") or action.args.get("choices")
    if isinstance(options, list) and all(isinstance(option, str) for option in options):
        return {N_("One of the options"): {"type": "string", "enum": options}, **_TYPES}
    return _TYPES


def _likeliest(action: Action) -> str:
    first = next(iter(_types(action)))
    question = action.description.strip()
    closed = question.endswith(("?", "？", "吗")) and not _OPEN_QUESTION.search(question)
    return "Yes or no" if closed and first == "Text" else first
