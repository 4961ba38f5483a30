"""One of a fixed set of values, and yes or no."""

from typing import Any

from hitl.fields.field import Entry, Slot, Unreadable
from hitl.fields.messages import message_for
from hitl.fields.shape import BLANK, is_unset
from hitl.fields.wording import describe
from hitl.values import canonical, same

_NOT_SET = "(not set)"


class Choice(Entry):
    """`options` maps what a person picks, which is the entry, to the value that it stands for."""

    def __init__(self, slot: Slot) -> None:
        values = {canonical(value): value for value in self._values(slot)}
        if not is_unset(slot.original):
            values.setdefault(canonical(slot.original), slot.original)
        self.options: dict[str, Any] = {}
        for spelling, value in values.items():
            name = describe(value, slot.shape).encode("utf-8", "backslashreplace").decode()
            while name in self.options or name == _NOT_SET:
                name += f" ({spelling})"
            self.options[name] = value
        super().__init__(slot)
        missing = slot.original is None or (slot.original is BLANK and not slot.new)
        if missing or slot.shape.nullable or not slot.required:
            self.options[_NOT_SET] = BLANK
            self.entry = self.start = self.start or _NOT_SET

    @classmethod
    def fits(cls, slot: Slot) -> bool:
        return bool(slot.shape.options)

    @staticmethod
    def _values(slot: Slot) -> list[Any]:
        return slot.shape.options

    def show(self, value: Any) -> str:
        return next(name for name, option in self.options.items() if same(option, value))

    def parse(self, entry: str) -> Any:
        if entry in ("", _NOT_SET):
            return self._emptied()
        if entry not in self.options:
            raise Unreadable(message_for("enum", list(self.options)))
        return self.options[entry]


class YesNo(Choice):
    @classmethod
    def fits(cls, slot: Slot) -> bool:
        return slot.type == "boolean" and not slot.shape.options

    @staticmethod
    def _values(slot: Slot) -> list[Any]:
        return [True, False]
