"""Fields that hold other fields: objects and lists."""

from dataclasses import replace
from typing import Any

from hitl.fields.field import Field, Findings, Slot
from hitl.fields.messages import REQUIRED
from hitl.fields.shape import BLANK, Path, Shape, infer, is_unset

_DEEPEST = 12
# A schema may require itself, so empty groups open by themselves only this far down.
_DEEPEST_OPENED = 4


class Group(Field):
    """An object. One that was absent or null has no fields until it is opened."""

    def __init__(self, slot: Slot) -> None:
        super().__init__(slot)
        self.fields: dict[str, Field] = {}
        self.is_open = False
        needed = slot.new and slot.required and not slot.shape.nullable
        if isinstance(slot.original, dict) or (needed and slot.depth <= _DEEPEST_OPENED):
            self.open()
        self.optional = not self.is_open

    @classmethod
    def fits(cls, slot: Slot) -> bool:
        return slot.type == "object"

    def open(self) -> None:
        if self.is_open:
            return
        self.is_open = True
        shape, new = self.slot.shape, is_unset(self.slot.original)
        given = {} if new else self.slot.original
        keys = dict.fromkeys([*(key for key in shape.properties if key in given), *given])
        for key, label in shape.labels(keys | shape.properties).items():
            value = given.get(key, BLANK)
            # A key that the schema does not describe may well be needed.
            required = key in shape.get("required", list) or key not in shape.properties
            child = shape.child(key, value)
            slot = Slot(label, child, value, required, self.slot.build, self.slot.depth + 1, new)
            self.fields[key] = slot.build(slot)

    def close(self) -> None:
        self.fields, self.is_open = {}, False

    @property
    def children(self) -> list[Field]:
        return list(self.fields.values())

    @property
    def touched(self) -> bool:
        return (self.optional and self.is_open) or any(child.touched for child in self.children)

    def read(self, path: Path, findings: Findings) -> Any:
        findings.fields[path] = self
        if not self.is_open:
            return self._untouched()
        given = {} if is_unset(self.slot.original) else self.slot.original
        values = {key: child.read((*path, key), findings) for key, child in self.fields.items()}
        return {key: value for key, value in (given | values).items() if value is not BLANK}


class Items(Field):
    """A list, whose items can be added, removed and moved."""

    def __init__(self, slot: Slot) -> None:
        super().__init__(slot)
        self._given = [] if is_unset(slot.original) else slot.original
        self.items = [
            self._item(slot.shape.child(index, value), value)
            for index, value in enumerate(self._given)
        ]
        self._start = list(self.items)
        self._renumber()

    @classmethod
    def fits(cls, slot: Slot) -> bool:
        return slot.type == "array"

    def add(self) -> None:
        shape = self.slot.shape.child(len(self.items), BLANK)
        if not shape.types and self._given:
            shape = Shape.of(infer(self._given), BLANK)
        self.items.append(self._item(shape, BLANK))
        self._renumber()

    def remove(self, item: Field) -> None:
        self.items = [each for each in self.items if each is not item]
        self._renumber()

    def move(self, item: Field, by: int) -> None:
        if item in self.items:
            index = self.items.index(item)
            self.items.insert(max(index + by, 0), self.items.pop(index))
            self._renumber()

    @property
    def children(self) -> list[Field]:
        return self.items

    @property
    def touched(self) -> bool:
        return self.items != self._start or any(item.touched for item in self.items)

    def read(self, path: Path, findings: Findings) -> Any:
        findings.fields[path] = self
        if not self.items and is_unset(self.slot.original):
            untouched = self._untouched()
            return [] if untouched is BLANK and self.slot.new and self.slot.required else untouched
        values = [item.read((*path, index), findings) for index, item in enumerate(self.items)]
        for index, value in enumerate(values):
            if value is BLANK:
                findings.unreadable[(*path, index)] = REQUIRED
        return ["" if value is BLANK else value for value in values]

    def _item(self, shape: Shape, value: Any) -> Field:
        slot = replace(self.slot, shape=shape, original=value, required=True, new=value is BLANK)
        return slot.build(replace(slot, depth=slot.depth + 1))

    def _renumber(self) -> None:
        for index, item in enumerate(self.items):
            item.label = self.slot.shape.label(index)


class Fixed(Field):
    """A part nested too deeply to edit on a page. It is shown, and sent as it came."""

    @classmethod
    def fits(cls, slot: Slot) -> bool:
        return slot.depth > _DEEPEST and slot.type in ("object", "array")

    @property
    def touched(self) -> bool:
        return False

    def read(self, path: Path, findings: Findings) -> Any:
        findings.fields[path] = self
        return self.slot.original
