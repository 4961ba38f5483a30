"""Fields that hold other fields: objects and lists."""

from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any

from hitl.forms.checks import REQUIRED
from hitl.forms.field import Actions, Entries, Field, ReadState, Slot
from hitl.forms.kinds.text import Text
from hitl.forms.shape import BLANK, Path, Shape, infer, is_unset
from hitl.i18n import N_, _


class Container(Field):
    """A group or a list, which shows its fields a page at a time."""

    def __init__(self, slot: Slot) -> None:
        super().__init__(slot)
        self._page, self.page_size = 1, 40

    @property
    def rows(self) -> list[Field]:
        """Return the fields that are spread over the pages."""
        return self.children

    @property
    def pages(self) -> int:
        return max(ceil(len(self.rows) / self.page_size), 1)

    @property
    def page(self) -> int:
        """Return the current page, counted from 1."""
        return min(self._page, self.pages)

    @property
    def span(self) -> range:
        """Return the positions of the rows on this page."""
        start = (self.page - 1) * self.page_size
        return range(start, min(start + self.page_size, len(self.rows)))

    def go_to_page(self, page: int) -> None:
        self._page = page

    def go_to_row(self, row: Field) -> None:
        """Go to the page that has the row."""
        if row in self.rows:
            self._page = self.rows.index(row) // self.page_size + 1

    def load(self, entries: Entries) -> None:
        super().load(entries)
        if entries and (edited := next((row for row in self.rows if row.touched), None)):
            self.go_to_row(edited)

    def invalid_on_other_pages(self, messages: dict[str, str]) -> list[Field]:
        """Return the rows on other pages that have a problem."""
        span = self.span
        others = (row for index, row in enumerate(self.rows) if index not in span)
        return [row for row in others if any(each.id in messages for each in row.walk())]


# A schema may require itself, so empty groups open by themselves only this far down.
_DEEPEST_OPENED = 4


@dataclass(eq=False)
class Member:
    """A field under its key. One that was added, or is being renamed, has a field for its name."""

    key: str | None
    field: Field
    name: Text | None = None
    folded: bool = False


class Group(Container):
    """An object. One that was absent or null has no fields until it is opened."""

    def __init__(self, slot: Slot) -> None:
        super().__init__(slot)
        self._given: dict[str, Any] = {} if is_unset(slot.original) else slot.original
        self.members: list[Member] = []
        self.is_open = self.unfolded = self._reshaped = False
        # With no schema, a tool's parameters and a list's columns are still not a person's to name.
        self.is_map = slot.shape.is_map and bool(
            slot.shape.types or (slot.depth and not slot.peers)
        )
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
        slot, shape, given = self.slot, self.slot.shape, self._given
        new, english = is_unset(slot.original), replace(shape, english=True)
        needed = [*shape.get("required", list), *(shape.tags if new else ())]
        keys = dict.fromkeys([*(key for key in shape.properties if key in given), *given])
        keys |= shape.properties | {key: None for key in needed if isinstance(key, str)}
        for key, label in english.labels(keys).items():
            value = given.get(key, BLANK)
            # A key that the schema does not describe may well be needed.
            required = key in needed or key not in shape.properties
            peers = tuple(p[key] for p in slot.peers if isinstance(p, dict) and key in p)
            part, depth = shape.child(key, value), slot.depth + 1
            child = Slot(label, part, value, required, slot.build, depth, new, peers)
            folded = value is BLANK and not required and not (new and peers)
            field = slot.build(child)
            is_spelled_out = label != english.label(key)
            field.naming = partial(str, label) if is_spelled_out else partial(shape.label, key)
            self.members.append(Member(key, field, folded=folded))
        if new and all(member.folded for member in self.members):
            for member in self.members:
                member.folded = False

    def close(self) -> None:
        self.members, self.is_open, self._reshaped = [], False, False

    def toggle_more(self) -> None:
        self.unfolded = not self.unfolded

    def add(self) -> None:
        """Add a field to a map, for the person to name."""
        shape = self.slot.shape
        patterned: Any = next(iter(shape.get("patternProperties", dict).values()), {})
        schema = shape.keywords.get("additionalProperties") or patterned
        slot = Slot(N_("Value"), Shape.of(schema, BLANK, shape.root), BLANK, True, self.slot.build)
        field = slot.build(replace(slot, depth=self.slot.depth + 1, new=True))
        field.open()
        self.members.append(Member(None, field, self._name(BLANK)))
        self._reshaped = True
        self.go_to_row(field)

    def rename(self, member: Member) -> None:
        member.name, member.field.naming = self._name(member.key), partial(_, N_("Value"))

    def remove(self, member: Member) -> None:
        self.members = [each for each in self.members if each is not member]
        self._reshaped = True

    def actions_on(self, member: Member) -> Actions:
        """Return what a map lets a person do to a key that is not one of the schema's own."""
        shape = self.slot.shape
        if (
            not self.is_map
            or member.name
            or member.key in [*shape.properties, *shape.get("required", list)]
        ):
            return {}
        return {
            _("Rename"): partial(self.rename, member),
            _("Remove"): partial(self.remove, member),
        }

    def more(self, messages: dict[str, str]) -> list[Member]:
        """Return the optional fields to show. One with an entry or a problem is always shown."""
        return [
            member
            for member in self.members
            if member.folded
            and (self.unfolded or member.field.touched or member.field.active.id in messages)
        ]

    @property
    def fields(self) -> dict[str, Field]:
        """Return the fields by the key that each had at first."""
        return {member.key: member.field for member in self.members if member.key is not None}

    @property
    def children(self) -> list[Field]:
        return [field for each in self.members for field in (each.name, each.field) if field]

    @property
    def rows(self) -> list[Field]:
        return [member.field for member in self.members if not member.folded]

    @property
    def _edited(self) -> bool:
        opened = self.optional and self.is_open
        return opened or self._reshaped or any(child.touched for child in self.children)

    def _dump(self, secret: bool) -> Entries:
        members = [[m.key, m.name and m.name.dump(), m.field.dump(secret)] for m in self.members]
        return {"members": members, "reshaped": self._reshaped}

    def _load(self, entries: Entries) -> None:
        self.open()
        proposed, self.members = {member.key: member for member in self.members}, []
        for key, name, inside in entries["members"]:
            if key is None:
                self.add()
            else:
                self.members.append(proposed[key])
                if name is not None:
                    self.rename(proposed[key])
            member = self.members[-1]
            member.field.load(inside)
            if member.name:
                member.name.load(name)
        self._reshaped = entries["reshaped"]

    def _value(self, path: Path, state: ReadState) -> Any:
        if not self.is_open:
            return self._untouched()
        order: dict[str | None, int] = {key: index for index, key in enumerate(self._given)}
        taken = {each.key for each in self.members if not (each.name and each.name.touched)}
        values = {}
        for index, member in enumerate(self.members):
            key = member.name.entry if member.name and member.name.touched else member.key
            if member.name and (key is None or key != member.key):
                if not (key or "").strip() or key in taken:
                    state.fields[(*path, index)] = member.name
                    twice = key and key in taken
                    message = _("This name is used twice.") if twice else _("Give it a name.")
                    state.invalid[(*path, index)] = message
                    continue
                taken.add(key)
            value = member.field.read((*path, str(key)), state)
            if value is not BLANK:
                values[order.get(member.key, len(order) + index)] = key, value
            elif member.name:
                state.invalid[(*path, str(key))] = _(REQUIRED)
        return dict(values[position] for position in sorted(values))

    def _name(self, key: Any) -> Text:
        return Text(Slot(N_("Name"), Shape({}, {}), key, True, self.slot.build))


_PEERS = 20
# A page holds about this many fields, since each costs the browser time to draw.
_FIELDS_PER_PAGE = 24
_FEWEST_ROWS, _MOST_ROWS = 5, 20


class Items(Container):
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
        sizes = [len(item) for item in self._given[:_PEERS] if isinstance(item, dict | list)]
        fitting = _FIELDS_PER_PAGE // max([1, *sizes])
        self.page_size = min(max(fitting // 5 * 5, _FEWEST_ROWS), _MOST_ROWS)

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
        self.go_to_row(item)

    def remove(self, item: Field) -> None:
        self.items = [each for each in self.items if each is not item]
        self._renumber()

    def move(self, item: Field, by: int) -> None:
        if item in self.items:
            index = self.items.index(item)
            self.items.insert(max(index + by, 0), self.items.pop(index))
            self._renumber()
            self.go_to_row(item)

    @property
    def children(self) -> list[Field]:
        return self.items

    @property
    def _edited(self) -> bool:
        return self.items != self._start or any(item.touched for item in self.items)

    def _dump(self, secret: bool) -> Entries:
        origins = {item: index for index, item in enumerate(self._start)}
        return {"items": [[origins.get(item), item.dump(secret)] for item in self.items]}

    def _load(self, entries: Entries) -> None:
        self.items = []
        for origin, inside in entries["items"]:
            if origin is None:
                self.add()
            else:
                self.items.append(self._start[origin])
            self.items[-1].load(inside)
        self._renumber()

    def _value(self, path: Path, state: ReadState) -> Any:
        if not self.items and is_unset(self.slot.original):
            untouched = self._untouched()
            return [] if untouched is BLANK and self.slot.new and self.slot.required else untouched
        values = [item.read((*path, index), state) for index, item in enumerate(self.items)]
        for index, value in enumerate(values):
            if value is BLANK:
                state.invalid[(*path, index)] = _("Fill this in, or remove it.")
        return ["" if value is BLANK else value for value in values]

    def _item(self, shape: Shape, value: Any) -> Field:
        slot = replace(
            self.slot, label="Item", shape=shape, original=value, required=True, new=value is BLANK
        )
        return slot.build(replace(slot, depth=slot.depth + 1, peers=tuple(self._given[:_PEERS])))

    def _renumber(self) -> None:
        for index, item in enumerate(self.items):
            item.naming = partial(self.slot.shape.label, index)
