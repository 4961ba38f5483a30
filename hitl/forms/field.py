"""The base classes of all fields, which hold the proposed value and what was entered since."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from uuid import uuid4

from hitl.forms.checks import REQUIRED
from hitl.forms.hidden import summary, without_hidden
from hitl.forms.masking import holds_secrets, is_secret
from hitl.forms.shape import BLANK, Path, Shape, is_unset, type_of
from hitl.forms.wording import describe, exact_text
from hitl.i18n import _

Actions = dict[str, Callable[[], None]]
"""Things that a person can do to a field, by what they are called on the page."""

Entries = dict[str, Any]
"""What a person has entered in a field and in those inside it, as JSON. Empty if untouched."""


class InvalidEntry(ValueError):
    """What was entered cannot be turned into a value. The text says what to enter."""


@dataclass(frozen=True)
class Slot:
    """A place in the value, with its schema and its proposed content."""

    label: str
    shape: Shape
    original: Any
    required: bool
    build: Callable[["Slot"], "Field"]
    depth: int = 0
    new: bool = False
    """Whether a person added the row or the group that this slot is in."""
    peers: tuple[Any, ...] = ()
    """What other items of the same list hold in this place."""

    @property
    def type(self) -> str:
        """Return the JSON type to edit: the schema's, unless that would hide the value."""
        declared = ["number" if name == "integer" else name for name in self.shape.types]
        if is_unset(self.original):
            return declared[0] if declared else "string"
        actual = type_of(self.original) or "string"
        if not declared or actual in declared or {actual, declared[0]} & {"array", "object"}:
            return actual
        return declared[0]


@dataclass
class ReadState:
    """The field at each path and the invalid entries, collected while the value is read."""

    fields: dict[Path, "Field"] = field(default_factory=dict)
    invalid: dict[Path, str] = field(default_factory=dict)

    def nearest(self, path: Path) -> Path:
        """Return the path of the field that holds this part of the value."""
        while path not in self.fields:
            path = path[:-1]
        return path


class Field(ABC):
    """One editable part of a value. Untouched, it gives back exactly what it was given."""

    def __init__(self, slot: Slot) -> None:
        self.slot = slot
        # The language may change while a form is open, so a label is translated when shown.
        self.naming: Callable[[], str] = partial(_, slot.label)
        self.note = ""  # shown under the field, such as where its value came from
        self.draw_below: Callable[[], None] | None = None  # such as the record behind it
        self.is_marked = False  # whether it is drawn as a mistake
        self.is_cleared = False
        self._cleared_to: Any = BLANK
        self.id = _new_id()

    @classmethod
    @abstractmethod
    def fits(cls, slot: Slot) -> bool:
        """Return whether this kind can show and edit the slot faithfully."""

    @property
    @abstractmethod
    def _edited(self) -> bool: ...

    @abstractmethod
    def _value(self, path: Path, state: ReadState) -> Any: ...

    @abstractmethod
    def _dump(self, secret: bool) -> Entries: ...

    @abstractmethod
    def _load(self, entries: Entries) -> None: ...

    def dump(self, secret: bool = False) -> Entries:
        """Return what was entered, without any secret. `secret` says that the field is in one."""
        cleared = {"cleared": [] if self._cleared_to is BLANK else [self._cleared_to]}
        edits = self._dump(secret or is_secret(self.slot.shape)) if self._edited else {}
        return edits | (cleared if self.is_cleared else {})

    def load(self, entries: Entries) -> None:
        """Enter again, in a new field, what `dump` returned for the same schema and value."""
        if entries.keys() - {"cleared"}:
            self._load(entries)
        if "cleared" in entries:
            self.clear(next(iter(entries["cleared"]), BLANK))

    @property
    def label(self) -> str:
        return self.naming()

    @property
    def help(self) -> str:
        return _(self.slot.shape.get("description", str).strip())

    @property
    def touched(self) -> bool:
        return self.is_cleared or self._edited

    @property
    def active(self) -> "Field":
        """Return the field to draw in this one's place."""
        return self

    def read(self, path: Path, state: ReadState) -> Any:
        """Return the current value, or BLANK to leave it out."""
        state.fields[path] = self
        return self._cleared_to if self.is_cleared else self._value(path, state)

    def actions(self) -> Actions:
        """Return what can be done besides typing. It stays the same as a person types."""
        slot, actions = self.slot, Actions()
        if slot.shape.nullable and self._untouched() is not None:
            actions[_("Set to nothing")] = partial(self.clear, None)
        if not slot.required and slot.original is not BLANK:
            actions[_("Leave out")] = partial(self.clear, BLANK)
        return actions

    def clear(self, to: Any) -> None:
        """Send `to` instead. What was entered is kept for `restore`."""
        self.is_cleared, self._cleared_to = True, to

    def open(self) -> None:  # noqa: B027
        """Prepare to be filled in. Only a group has anything to do."""

    def restore(self) -> None:
        """Undo `clear`."""
        self.is_cleared = False

    @property
    def children(self) -> list["Field"]:
        return []

    def walk(self) -> Iterator["Field"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def _untouched(self) -> Any:
        """Return the value to send while nothing has been entered."""
        slot = self.slot
        return None if slot.new and slot.required and slot.shape.nullable else slot.original


class Entry(Field):
    """A field with one widget, whose content is `entry`: text, or a list for a multi-choice."""

    is_typed = True
    """Whether the entry is the value's own text, not a pick or a notation."""

    def __init__(self, slot: Slot) -> None:
        super().__init__(slot)
        self.start: Any = "" if is_unset(slot.original) else self.show(slot.original)
        self.entry = self.start
        self._secret_lost = False

    def show(self, value: Any) -> Any:
        """Return the value as the widget holds it, with lone surrogates escaped for the browser."""
        return exact_text(value).encode("utf-8", "backslashreplace").decode()

    @abstractmethod
    def parse(self, entry: Any) -> Any:
        """Return the value that a changed entry stands for, or raise InvalidEntry."""

    @property
    def _edited(self) -> bool:
        return bool(self.entry != self.start) or self._awaits_secret

    @property
    def _awaits_secret(self) -> bool:
        return self._secret_lost and not self.entry

    def _dump(self, secret: bool) -> Entries:
        is_json = isinstance(self.entry, str) and self.entry.lstrip().startswith(("{", "["))
        hidden = secret or (is_json and holds_secrets(self.slot.shape))
        if self._awaits_secret or (hidden and self.entry):
            return {"secret": True}
        return {"entry": self._to_stored(self.entry)}

    def _load(self, entries: Entries) -> None:
        self._secret_lost = "secret" in entries
        self.entry = self.start[:0] if self._secret_lost else self._from_stored(entries["entry"])

    def _to_stored(self, entry: Any) -> Any:
        """Return the entry in a form that does not depend on the page's language."""
        return entry

    def _from_stored(self, stored: Any) -> Any:
        return stored

    @property
    def remark(self) -> str:
        """Return a few words that confirm how the entry is understood."""
        return summary(self.entry) if self._edited and self.is_typed else ""

    @property
    def placeholder(self) -> str:
        """Return what an empty widget stands for."""
        value = self.read((), ReadState())
        default = self.slot.shape.keywords.get("default")
        if value is BLANK and default not in (None, "", [], {}):
            return _("Not set (default: {default})", default=describe(default, self.slot.shape))
        if value is BLANK and self.slot.required:
            return ""
        return _("Not set") if is_unset(value) else ""

    def drop_hidden(self) -> None:
        """Take out the characters that cannot be seen, and so cannot be selected either."""
        self.replace_entry(without_hidden(self.entry))

    def replace_entry(self, entry: str) -> None:
        """Change the entry from outside its widget."""
        self.entry = entry
        # The old widget would put its text back.
        self.id = _new_id()

    def _value(self, path: Path, state: ReadState) -> Any:
        if not self._edited:
            return self._untouched()
        try:
            if self._awaits_secret:
                raise InvalidEntry(_("Secrets are not kept in drafts. Type it again."))
            return self.parse(self.entry)
        except InvalidEntry as error:
            state.invalid[path] = str(error)
            # Not the original, or a field with a typing mistake would pass for unchanged.
            return self.entry

    def _emptied(self) -> Any:
        """Return the value of a cleared field whose type has no empty value."""
        if is_unset(self.slot.original):
            return self._untouched()
        if self.slot.shape.nullable:
            return None
        if self.slot.required:
            raise InvalidEntry(_(REQUIRED))
        return BLANK


def _new_id() -> str:
    """Return an id that is never reused, so that a remembered widget cannot feed another field."""
    return uuid4().hex[:12]
