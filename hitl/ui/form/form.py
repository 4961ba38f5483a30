"""The form, which keeps its fields in the session and lays them out."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from hitl.domain.values import Schema
from hitl.forms import FormValue, Reading, hidden
from hitl.forms.field import Actions, Entries, Entry, Field, ReadState
from hitl.forms.kinds import Date, Group, Items, Raw, Time
from hitl.forms.kinds.containers import Member
from hitl.forms.shape import Path
from hitl.forms.wording import describe
from hitl.i18n import N_, _
from hitl.ui import text
from hitl.ui.form.controls import bar, button, item_buttons, menu, pages, part, picker
from hitl.ui.form.widgets import collect, draw_widget

Messages = dict[str, str]


def _field(field: Field, messages: Messages, more: Actions, owner: Items | None = None) -> None:
    """Draw a field. `owner` is the list that it is in, and `more` holds more menu items."""
    active, actions = field.active, field.actions() | more
    if isinstance(active, Group | Items) and not field.is_cleared:
        _section(field, active, messages, actions, owner)
        return
    with part("field", field):
        with bar("item" if owner else "beside", field):
            if field.is_cleared or not isinstance(active, Entry):
                _as_text(field)
                name = _("clearing {field}", field=field.label)
                button(field, N_("Undo"), name, "undo", field.restore)
            else:
                _entry(field, active, owner)
                if isinstance(active, Date | Time):
                    picker(active)
                menu(field, actions)
            if owner:
                item_buttons(owner, field)
        if isinstance(active, Entry) and not field.is_cleared:
            _hidden_characters(field, active)
        with part("below", field):
            if active.draw_below and not field.is_cleared:
                active.draw_below()
        _note(active, messages)


def _as_text(field: Field) -> None:
    with part("value", field):
        text.write(field.label)
        text.write(_words(field))


def _words(field: Field) -> str:
    """Return in words what the field would send."""
    return describe(field.read((), ReadState()), field.active.slot.shape)


def _entry(field: Field, entry: Entry, owner: Items | None) -> None:
    label = f"{owner.label} {field.label.lower()}" if owner else field.label
    if not isinstance(entry, Raw):
        draw_widget(entry, label, labelled=not owner)
        return
    with part("raw", field):
        _as_text(field)
        with st.expander(_("Technical details"), type="compact"):
            draw_widget(entry, _("{field} as JSON", field=label), labelled=False)


def _hidden_characters(field: Field, entry: Entry) -> None:
    """Warn of hidden characters in the proposed text. The warning stays while a person types."""
    proposed = entry.slot.original
    if isinstance(proposed, str) and (summary := hidden.summary(proposed)):
        with part("warning", field):
            where = "\n".join(hidden.excerpts(proposed))
            warning = _("As proposed: {warning}", warning=summary.lower())
            text.spans([(warning + "\n", "problem"), (where, "quiet")])
            if entry.is_typed:
                name = _("of {field}", field=field.label)
                button(field, N_("Take them out"), name, "backspace", entry.drop_hidden)


def _section(
    field: Field, holder: Group | Items, messages: Messages, actions: Actions, owner: Items | None
) -> None:
    """Draw a group or a list as a heading over indented fields."""
    with part("field" if isinstance(holder, Items) else "group", field):
        with bar("heading", field):
            text.write(field.label)
            if isinstance(holder, Group) and not holder.is_open:
                button(field, N_("Fill in"), field.label, "add", holder.open)
            elif isinstance(holder, Group) and holder.optional and not owner:
                button(field, N_("Leave out"), field.label, "close", holder.close)
            menu(field, actions)
            if owner:
                item_buttons(owner, field)
        if holder.help and not owner:
            text.write(holder.help, "quiet")
        with part("inside", field):
            if not holder.children:
                text.write(_words(holder), "quiet")
            if isinstance(holder, Items):
                _items(holder, field.label, messages)
            elif holder.is_open:
                _members(holder, messages, field.label)
        _note(holder, messages)


def _items(items: Items, label: str, messages: Messages) -> None:
    pages(items, messages)
    for index in items.span:
        _field(items.items[index], messages, {}, items)
    with bar("foot", items):
        button(items, N_("Add"), _("to {field}", field=label), "add", items.add)
        if after := len(items.items) - items.span.stop:
            forward = partial(items.go_to_page, items.page + 1)
            button(items, N_("Next page"), _("of {field}", field=label), "arrow_forward", forward)
            text.write(_("{number} more after these", number=format(after, ",")), "quiet")


def _members(group: Group, messages: Messages, label: str = "") -> None:
    pages(group, messages)
    main = [member for member in group.members if not member.folded]
    for index in group.span:
        _member(group, main[index], messages)
    label = label or _("the form")
    if group.is_map or len(main) < len(group.members):
        with bar("foot", group):
            if group.is_map:
                button(group, N_("Add a field"), _("to {field}", field=label), "add", group.add)
            if len(main) < len(group.members):
                icon = "expand_less" if group.unfolded else "expand_more"
                button(
                    group, N_("More options"), _("of {field}", field=label), icon, group.toggle_more
                )
    for member in group.more(messages):
        _member(group, member, messages)


def _member(group: Group, member: Member, messages: Messages) -> None:
    if name := member.name:
        with part("field", name):
            with bar("beside", name):
                draw_widget(name, name.label)
                which = name.entry or _("this field")
                button(name, N_("Remove"), which, "delete", partial(group.remove, member))
            _note(name, messages)
    _field(member.field, messages, group.actions_on(member))


def _note(field: Field, messages: Messages) -> None:
    """Draw the line under a field. It is always there, so that a short error moves nothing."""
    if message := messages.get(field.id):
        span: text.Span = (message, "problem" if field.is_marked else "quiet")
    else:
        remark = field.remark if isinstance(field, Entry) and not field.is_cleared else ""
        # The note on a date would only repeat the remark, which already has the weekday.
        note = "" if remark and isinstance(field, Date | Time) else field.note
        span = ("\n".join(filter(None, (remark, note))), "quiet")
    with part("note", field):
        text.spans([span])


class Form:
    """A value as typed fields. Pass BLANK as the value for an empty form.

    `label` names a value that is not an object. Given another value or schema under the same
    key, the form starts afresh.
    """

    def __init__(
        self, key: str, schema: Schema | None, value: Any, *, label: str = N_("Answer")
    ) -> None:
        self._key, self._schema, self._value, self._label = key, schema, value, label

    def draw(
        self,
        notes: Mapping[Path, str] | None = None,
        below: Callable[[Path, Field], None] | None = None,
    ) -> None:
        """Draw the fields, each over the note at its path in the value and what `below` draws."""
        form = self._fields()
        messages = form.annotate(notes or {}, below)
        with st.container(key=f"hitl-form-{form.root.id}", gap=None):
            if isinstance(form.root, Group) and not form.root.optional:
                _members(form.root, messages)
                _note(form.root, messages)
            else:
                _field(form.root, messages, {})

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
