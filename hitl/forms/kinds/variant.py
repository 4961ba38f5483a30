"""A value that may take several forms: a union's branches, or any type where no schema says."""

from dataclasses import replace
from functools import partial
from typing import Any

from hitl.domain.values import title_of
from hitl.forms.field import Actions, Entries, Field, ReadState, Slot
from hitl.forms.messages import REQUIRED
from hitl.forms.shape import BLANK, BRANCH_TITLE, Path, Shape, is_unset, match_score
from hitl.forms.wording import readable
from hitl.i18n import N_, _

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
        return len(_forms(slot)) > 1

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
    # This is how Pydantic describes a `Decimal`.
    is_decimal = [branch.get("type") for branch in shape.branches] == ["number", "string"]
    for number, group in enumerate(alike, 1):
        form = max(group, key=lambda each: match_score(each.keywords, slot.original))
        if is_decimal and form.types == ["string"] and not (form.format or form.options):
            form = replace(form, keywords=form.keywords | {"format": "decimal"})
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
