"""What every kind of field has: its place, the proposed value and what was entered since."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from hitl.fields.messages import REQUIRED
from hitl.fields.shape import BLANK, Path, Shape, is_unset, type_of
from hitl.fields.wording import describe, spell


class Unreadable(ValueError):
    """What was entered cannot be turned into a value. The text says what to enter."""


@dataclass(frozen=True)
class Slot:
    """A place in the value, and what the schema and the proposal put there."""

    label: str
    shape: Shape
    original: Any
    required: bool
    build: Callable[["Slot"], "Field"]
    depth: int = 0
    new: bool = False
    """Nothing was proposed for what holds this slot, so there is no absence to preserve."""

    @property
    def type(self) -> str:
        """The JSON type to edit the slot as: the schema's, unless that would hide the value."""
        declared = ["number" if name == "integer" else name for name in self.shape.types]
        if is_unset(self.original):
            return declared[0] if declared else "string"
        actual = type_of(self.original) or "string"
        if not declared or actual in declared or {actual, declared[0]} & {"array", "object"}:
            return actual
        return declared[0]


@dataclass
class Findings:
    """What one reading of the fields learns besides the value."""

    fields: dict[Path, "Field"] = field(default_factory=dict)
    unreadable: dict[Path, str] = field(default_factory=dict)


class Field(ABC):
    """One editable part of a value. Untouched, it gives back exactly what it was given."""

    def __init__(self, slot: Slot) -> None:
        self.slot = slot
        self.label = slot.label
        self.help: str = slot.shape.get("description", str).strip()
        # Never reused, so a widget that a browser remembers cannot feed another field.
        self.id = uuid4().hex[:12]

    @classmethod
    @abstractmethod
    def fits(cls, slot: Slot) -> bool:
        """Whether this kind can show and edit the slot faithfully."""

    @property
    @abstractmethod
    def touched(self) -> bool: ...

    @abstractmethod
    def read(self, path: Path, findings: Findings) -> Any:
        """The value as it now stands, or BLANK to leave it out."""

    @property
    def children(self) -> list["Field"]:
        return []

    def walk(self) -> Iterator["Field"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def _untouched(self) -> Any:
        slot = self.slot
        return None if slot.new and slot.required and slot.shape.nullable else slot.original


class Entry(Field):
    """A field with one widget, whose content is `entry`."""

    def __init__(self, slot: Slot) -> None:
        super().__init__(slot)
        self.start = "" if is_unset(slot.original) else self.show(slot.original)
        self.entry = self.start

    def show(self, value: Any) -> str:
        """The value as the widget holds it. Half a surrogate pair cannot reach a browser."""
        return spell(value).encode("utf-8", "backslashreplace").decode()

    @abstractmethod
    def parse(self, entry: str) -> Any:
        """The value that a changed entry stands for. Raises Unreadable."""

    @property
    def touched(self) -> bool:
        return self.entry != self.start

    @property
    def remark(self) -> str:
        """A few words that confirm how the entry is understood."""
        return ""

    @property
    def placeholder(self) -> str:
        """What an empty widget stands for."""
        value = self.read((), Findings())
        default = self.slot.shape.keywords.get("default")
        if value is BLANK and default is not None:
            return f"Not set (default: {describe(default, self.slot.shape)})"
        if value is BLANK and self.slot.required:
            return ""
        return "Not set" if is_unset(value) else ""

    def read(self, path: Path, findings: Findings) -> Any:
        findings.fields[path] = self
        if not self.touched:
            return self._untouched()
        try:
            return self.parse(self.entry)
        except Unreadable as error:
            findings.unreadable[path] = str(error)
            # Not the original, or a field with a typing mistake would pass for unchanged.
            return self.entry

    def _emptied(self) -> Any:
        """What it means to clear a field whose type has no empty value."""
        if is_unset(self.slot.original):
            return self._untouched()
        if self.slot.shape.nullable:
            return None
        if self.slot.required:
            raise Unreadable(REQUIRED)
        return BLANK
