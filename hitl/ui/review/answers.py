"""The answer to a question. Where the payload does not tell its type, the reviewer picks one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import streamlit as st

from hitl.domain.review import Action
from hitl.domain.values import Schema
from hitl.formats import yes_no
from hitl.i18n import N_, _
from hitl.ui import text, wording

_OPTIONS, _TEXT, _YES_OR_NO = N_("One of the options"), N_("Text"), N_("Yes or no")
_TYPES: dict[str, Schema] = {
    _TEXT: {"type": "string", "minLength": 1},
    _YES_OR_NO: {"type": "boolean"},
    N_("Number"): {"type": "number"},
    N_("Structured"): {"type": "object"},
}


@dataclass(frozen=True)
class Answer:
    """How one question is answered. `key` is that of the widget that picks the type."""

    action: Action
    format: str
    key: str

    @property
    def schema(self) -> Schema:
        """The schema of the answer, as the graph gave it or as the reviewer picked."""
        return self.action.schema or self._types[self._picked]

    @property
    def yes_or_no_first(self) -> bool:
        """Whether the card leads with Yes and No although the graph named no type."""
        return not self.action.schema and next(iter(self._types)) == _YES_OR_NO

    def to_send(self, entered: Any) -> Any:
        """Return the value that the graph gets for what the reviewer entered."""
        if self.action.schema or not isinstance(entered, bool):
            return entered
        return yes_no.value(entered, self.action.description, as_text=self.format == "copilotkit")

    def may_be_misread(self, entered: Any) -> bool:
        """Return whether this is a refusal in words, which a graph may take for a yes."""
        free_text = not self.action.schema and self._picked == _TEXT
        return free_text and yes_no.reads_as_refusal(entered)

    def draw_picker(self) -> None:
        """Offer the types, if the graph named none, and say what cannot be known about them."""
        if self.action.schema:
            return
        labels = {name: _(name) for name in self._types}
        wording.keep_choice(self.key)
        picked = st.radio(
            _("Answer with"),
            list(labels),
            key=self.key,
            format_func=labels.__getitem__,
            horizontal=True,
            persist_state="session",
        )
        if picked == _YES_OR_NO:
            doubt = _(
                "The assistant did not say what kind of answer it expects, so it could misread "
                "yours. To be sure that it goes no further, press “Stop the assistant”."
            )
            text.write(doubt, "quiet")
        elif picked == _TEXT and self.yes_or_no_first:
            text.write(
                _("An agent that expects yes or no may take any text, even “no”, as yes."), "quiet"
            )

    @property
    def _picked(self) -> str:
        return str(st.session_state.get(self.key) or next(iter(self._types)))

    @cached_property
    def _types(self) -> dict[str, Schema]:
        """The types on offer, the likeliest first."""
        options = self.action.args.get("options") or self.action.args.get("choices")
        if isinstance(options, list) and options and all(isinstance(o, str) for o in options):
            return {_OPTIONS: {"type": "string", "enum": options}, **_TYPES}
        if yes_no.is_asked_for(self.action.description):
            return {_YES_OR_NO: _TYPES[_YES_OR_NO], **_TYPES}
        return _TYPES
