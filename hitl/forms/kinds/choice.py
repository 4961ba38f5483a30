"""One or several of a fixed set of values, and yes or no."""

from typing import Any

from hitl.domain.values import canonical, same
from hitl.forms.field import Entry, InvalidEntry, Slot
from hitl.forms.messages import message_for
from hitl.forms.shape import BLANK, Shape, is_unset
from hitl.forms.wording import describe
from hitl.i18n import N_, _

_NOT_SET = N_("(not set)")
_WIDEST_CHIP = 30


class Choice(Entry):
    """One of several options. `options` maps each name that a person can pick to its value."""

    is_typed = False

    def __init__(self, slot: Slot) -> None:
        proposed = [] if is_unset(slot.original) else [slot.original]
        self.options = _named([*self._values(slot), *proposed], slot.shape)
        super().__init__(slot)
        missing = slot.original is None or (slot.original is BLANK and not slot.new)
        if missing or slot.shape.nullable or not slot.required:
            self.options[_NOT_SET] = BLANK
            self.entry = self.start = self.start or _NOT_SET
        elif slot.new and len(self.options) == 1:
            self.entry = self.start = next(iter(self.options))

    @classmethod
    def fits(cls, slot: Slot) -> bool:
        return bool(slot.shape.options)

    @staticmethod
    def _values(slot: Slot) -> list[Any]:
        return slot.shape.options

    @property
    def captions(self) -> dict[str, str]:
        """Return each option's text in the current language, by its unchanging name."""
        values = [value for value in self.options.values() if value is not BLANK]
        names = [*_named(values, self.slot.shape), _(_NOT_SET)]
        return dict(zip(self.options, names, strict=False))

    def show(self, value: Any) -> str:
        return next(name for name, option in self.options.items() if same(option, value))

    def _to_stored(self, entry: str) -> int | None:
        return list(self.options).index(entry) if entry in self.options else None

    def _from_stored(self, stored: int | None) -> str:
        return "" if stored is None else list(self.options)[stored]

    def parse(self, entry: str) -> Any:
        if entry in ("", _NOT_SET):
            return self._emptied()
        if entry not in self.options:
            raise InvalidEntry(message_for("enum", list(self.options)))
        return self.options[entry]

    def _untouched(self) -> Any:
        if self.slot.new and self.start not in ("", _NOT_SET):
            return self.options[self.start]
        return super()._untouched()


class YesNo(Choice):
    @classmethod
    def fits(cls, slot: Slot) -> bool:
        return slot.type == "boolean" and not slot.shape.options

    @staticmethod
    def _values(slot: Slot) -> list[Any]:
        return [True, False]


class MultiChoice(Entry):
    """A list of distinct options. The entry is their names, in the list's order."""

    is_typed = False

    def __init__(self, slot: Slot) -> None:
        shape = slot.shape.child(0, BLANK)
        proposed = [] if is_unset(slot.original) else slot.original
        self.options = _named([*shape.options, *proposed], shape)
        super().__init__(slot)
        self.start, self.entry = self.show(proposed), self.show(proposed)

    @classmethod
    def fits(cls, slot: Slot) -> bool:
        if slot.type != "array" or slot.shape.get("prefixItems", list):
            return False
        shape = Shape.of(slot.shape.get("items", dict), BLANK, slot.shape.root)
        proposed = [] if is_unset(slot.original) else slot.original
        # The widget cannot hold an option twice, and cuts a long one short.
        distinct = len(set(map(canonical, proposed))) == len(proposed)
        short = all(len(describe(item, shape)) <= _WIDEST_CHIP for item in proposed)
        return bool(shape.options) and not shape.branches and distinct and short

    @property
    def captions(self) -> dict[str, str]:
        """Return each option's text in the current language, by its unchanging name."""
        names = _named(list(self.options.values()), self.slot.shape.child(0, BLANK))
        return dict(zip(self.options, names, strict=True))

    def show(self, value: Any) -> list[str]:
        names = {canonical(option): name for name, option in self.options.items()}
        return [names[canonical(item)] for item in value]

    def _to_stored(self, entry: list[str]) -> list[int]:
        return list(map(list(self.options).index, entry))

    def _from_stored(self, stored: list[int]) -> list[str]:
        return [list(self.options)[index] for index in stored]

    def parse(self, entry: list[str]) -> Any:
        return [self.options[name] for name in entry]

    def _untouched(self) -> Any:
        value = super()._untouched()
        return [] if value is BLANK and self.slot.new and self.slot.required else value


def _named(values: list[Any], shape: Shape) -> dict[str, Any]:
    """Return each distinct value, under a name of its own."""
    options: dict[str, Any] = {}
    for spelling, value in {canonical(value): value for value in values}.items():
        name = describe(value, shape)
        while name in options or name in (_NOT_SET, _(_NOT_SET)):
            name += f" ({spelling})"
        options[name] = value
    return options
