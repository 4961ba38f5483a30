"""Fields that offer a choice: of values, of yes or no, or of the form that a value takes."""

from dataclasses import replace
from functools import partial
from typing import Any

from hitl.domain.values import canonical, same, title_of
from hitl.forms.checks import REQUIRED, message_for
from hitl.forms.field import Actions, Entries, Entry, Field, InvalidEntry, ReadState, Slot
from hitl.forms.kinds.text import is_decimal
from hitl.forms.shape import BLANK, BRANCH_TITLE, Path, Shape, is_unset, match_score
from hitl.forms.wording import describe, readable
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

    def actions(self) -> Actions:
        """Return no menu where its one item would do what picking "(not set)" does."""
        actions = super().actions()
        return {} if len(actions) == 1 and not is_unset(self.slot.original) else actions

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


_NAMES = {
    "string": N_("Text"),
    "number": N_("Number"),
    "boolean": N_("Yes/no"),
    "array": N_("List"),
    "object": N_("Group"),
}
_FORMATS = {"date": N_("Date"), "time": N_("Time"), "date-time": N_("Date and time")}


class Variant(Field):
    """A field with several forms. Each keeps what was typed, so switching back loses nothing."""

    def __init__(self, slot: Slot) -> None:
        super().__init__(slot)
        self.forms = _forms(slot)
        self.chosen = self._first = max(
            self.forms, key=lambda name: match_score(self.forms[name].keywords, slot.original)
        )
        self._fields = {self.chosen: slot.build(replace(slot, shape=self.forms[self.chosen]))}

    @classmethod
    def fits(cls, slot: Slot) -> bool:
        return len(_forms(slot)) > 1 and not is_decimal(slot)

    def choose(self, name: str) -> None:
        if name not in self._fields:
            shape = Shape(self.forms[name].keywords | {"nullable": False}, self.slot.shape.root)
            slot = replace(self.slot, shape=shape, original=BLANK, required=True, new=True)
            self._fields[name] = slot.build(slot)
            self._fields[name].open()
        self.chosen = name

    def open(self) -> None:
        self.active.open()

    @property
    def captions(self) -> dict[str, str]:
        """Return each form's text in the current language, by its unchanging name."""
        return dict(zip(self.forms, _forms(self.slot), strict=True))

    def actions(self) -> Actions:
        actions: Actions = {words: partial(self.choose, n) for n, words in self.captions.items()}
        if not self.slot.shape.types:
            actions[_("Set to empty text")] = partial(self.clear, "")
            actions[_("Set to nothing")] = partial(self.clear, None)
        return actions | super().actions()

    @property
    def active(self) -> Field:
        return self if self.is_cleared else self._fields[self.chosen]

    @property
    def children(self) -> list[Field]:
        return [self._fields[self.chosen]]

    @property
    def _edited(self) -> bool:
        return self.chosen != self._first or self.active.touched

    def _dump(self, secret: bool) -> Entries:
        # A form's name depends on the page's language, and its position does not.
        names = list(self.forms)
        forms = [[names.index(name), each.dump(secret)] for name, each in self._fields.items()]
        return {"chosen": names.index(self.chosen), "forms": forms}

    def _load(self, entries: Entries) -> None:
        names = list(self.forms)
        for index, inside in entries["forms"]:
            self.choose(names[index])
            self.active.load(inside)
        self.choose(names[entries["chosen"]])

    def _value(self, path: Path, state: ReadState) -> Any:
        value = self.active.read(path, state)
        if value is BLANK and self.chosen != self._first:
            state.invalid[path] = _(REQUIRED)
        return value


def _forms(slot: Slot) -> dict[str, Shape]:
    """Return the shapes that would be drawn differently, each of one type, by name."""
    shape = slot.shape
    looks: list[Any] = []
    alike: list[list[Shape]] = []
    for keywords in shape.branches or [shape.keywords]:
        for form in _by_type(Shape(keywords, shape.root), slot):
            look = [
                _type(form),
                form.options,
                form.properties,
                form.get("items", dict),
                _format(form),
            ]
            if look not in looks:
                looks.append(look)
                alike.append([])
            alike[looks.index(look)].append(form)
    if len(alike) < 2:
        return {}
    forms: dict[str, Shape] = {}
    for number, group in enumerate(alike, 1):
        form = max(group, key=lambda each: match_score(each.keywords, slot.original))
        name = _name(form)
        forms[f"{name} ({number})" if name in forms else name] = form
    return forms


def _by_type(shape: Shape, slot: Slot) -> list[Shape]:
    types = shape.types or (list(_NAMES) if is_unset(slot.original) or slot.shape.branches else [])
    if shape.options or len(types) < 2:
        return [shape]
    null = {"nullable": shape.nullable}
    return [Shape(shape.keywords | null | {"type": name}, shape.root) for name in types]


def _type(shape: Shape) -> str:
    name = next(iter(shape.types), "string")
    return "number" if name == "integer" else name


def _format(shape: Shape) -> str:
    return _FORMATS.get(shape.get("format", str), "")


def _name(shape: Shape) -> str:
    if title := shape.get(BRANCH_TITLE, str):
        return _(title_of(title))
    if tags := shape.tags:
        return title_of(readable(next(iter(tags.values()))))
    if shape.options:
        return _("Choice")
    if _type(shape) == "object" and shape.properties:
        return ", ".join(map(shape.label, list(shape.properties)[:2]))
    return _(_format(shape) or _NAMES[_type(shape)])
