"""A list, whose items can be added, removed and moved."""

from dataclasses import replace
from functools import partial
from typing import Any

from hitl.fields.field import Field, Findings, Slot
from hitl.fields.kinds.holder import Holder
from hitl.fields.messages import REQUIRED
from hitl.fields.schemas import BLANK, is_unset
from hitl.fields.shape import Path, Shape, infer
from hitl.i18n import _

_PEERS = 20
# A page holds about this many fields, since each costs the browser time to draw.
_FIELDS_PER_PAGE = 24
_FEWEST_ROWS, _MOST_ROWS = 5, 20


class Items(Holder):
    def __init__(self, slot: Slot) -> None:
        super().__init__(slot)
        self._given = [] if is_unset(slot.original) else slot.original
        self.items = [
            self._item(slot.shape.child(index, value), value)
            for index, value in enumerate(self._given)
        ]
        self._start = list(self.items)
        self._renumber()
        sizes = [len(item) for item in self._given[:_PEERS] if isinstance(item, dict | list)]
        fitting = _FIELDS_PER_PAGE // max([1, *sizes])
        self._page_size = min(max(fitting // 5 * 5, _FEWEST_ROWS), _MOST_ROWS)

    @classmethod
    def fits(cls, slot: Slot) -> bool:
        return slot.type == "array"

    def add(self) -> None:
        shape = self.slot.shape.child(len(self.items), BLANK)
        if not shape.types and self._given:
            shape = Shape.of(infer(self._given), BLANK)
        item = self._item(shape, BLANK)
        item.open()
        self.items.append(item)
        self._renumber()
        self.bring_up(item)

    def remove(self, item: Field) -> None:
        self.items = [each for each in self.items if each is not item]
        self._renumber()

    def move(self, item: Field, by: int) -> None:
        if item in self.items:
            index = self.items.index(item)
            self.items.insert(max(index + by, 0), self.items.pop(index))
            self._renumber()
            self.bring_up(item)

    @property
    def children(self) -> list[Field]:
        return self.items

    @property
    def rows(self) -> list[Field]:
        return self.items

    @property
    def page_size(self) -> int:
        return self._page_size

    @property
    def _edited(self) -> bool:
        return self.items != self._start or any(item.touched for item in self.items)

    def _value(self, path: Path, findings: Findings) -> Any:
        if not self.items and is_unset(self.slot.original):
            untouched = self._untouched()
            return [] if untouched is BLANK and self.slot.new and self.slot.required else untouched
        values = [item.read((*path, index), findings) for index, item in enumerate(self.items)]
        for index, value in enumerate(values):
            if value is BLANK:
                findings.unreadable[(*path, index)] = _(REQUIRED)
        return ["" if value is BLANK else value for value in values]

    def _item(self, shape: Shape, value: Any) -> Field:
        slot = replace(
            self.slot, label="Item", shape=shape, original=value, required=True, new=value is BLANK
        )
        return slot.build(replace(slot, depth=slot.depth + 1, peers=tuple(self._given[:_PEERS])))

    def _renumber(self) -> None:
        for index, item in enumerate(self.items):
            item.naming = partial(self.slot.shape.label, index)
