"""What an edit changed, field by field, in readable words."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from hitl.domain.values import Schema, canonical, same
from hitl.fields.hidden import reveal
from hitl.fields.schemas import BLANK, type_of
from hitl.fields.shape import Shape
from hitl.fields.text_diff import Piece, compare_words
from hitl.fields.wording import describe, place
from hitl.i18n import N_, _

_SHORT_LIST = 8
_SHORT_TEXT = 80
_SPACING = str.maketrans({" ": "·", "\t": "→", "\n": "↵\n"})  # where nothing else differs
_TYPE_NAMES = {
    "string": N_("text"),
    "boolean": N_("yes/no"),
    "array": N_("list"),
    "object": N_("group"),
    "number": N_("number"),
}


@dataclass(frozen=True)
class Change:
    """One field that differs."""

    label: str
    before: str
    after: str
    words: tuple[Piece, ...] = field(default=(), repr=False)
    """For a long text, both versions in one, word by word."""


def changes(before: Any, after: Any, schema: Schema | None = None) -> list[Change]:
    """Every difference between two values. Empty only if they are the same, types included."""
    return list(_compare(before, after, Shape.of(schema, before), Shape.of(schema, after), []))


def _compare(before: Any, after: Any, was: Shape, now: Shape, at: list[str]) -> Iterator[Change]:
    if before is after or (BLANK not in (before, after) and same(before, after)):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key, label in now.labels(before | after).items():
            old, new = before.get(key, BLANK), after.get(key, BLANK)
            yield from _compare(old, new, was.child(key, old), now.child(key, new), [*at, label])
    elif isinstance(before, list) and isinstance(after, list) and not _short(before, after):
        yield from _compare_items(before, after, was, now, at)
    elif isinstance(before, str) and isinstance(after, str) and _long(before, after):
        yield Change(place(at), reveal(before), reveal(after), compare_words(before, after))
    else:
        old, new = describe(before, was), describe(after, now)
        if isinstance(before, str) and isinstance(after, str) and old.split() == new.split():
            old, new = old.translate(_SPACING), new.translate(_SPACING)
        if old == new:
            old, new = f"{old} ({_nature(before)})", f"{new} ({_nature(after)})"
        yield Change(place(at), old, new)


def _compare_items(
    before: list[Any], after: list[Any], was: Shape, now: Shape, at: list[str]
) -> Iterator[Change]:
    """Items are matched by content, so removing one does not change all those after it."""
    old_items, new_items = [canonical(item) for item in before], [canonical(item) for item in after]
    pairs = [
        pair
        for tag, i1, i2, j1, j2 in SequenceMatcher(None, old_items, new_items).get_opcodes()
        if tag != "equal"
        for pair in zip_longest(range(i1, i2), range(j1, j2))
    ]
    gone = [i for i, j in pairs if j is None]
    moved_from = {}
    for j in (j for i, j in pairs if i is None):
        if (origin := next((i for i in gone if old_items[i] == new_items[j]), None)) is not None:
            gone.remove(origin)
            moved_from[j] = origin
    for i, j in pairs:
        label = [*at, now.label(i if j is None else j)]
        if j is None:
            if i in gone:
                yield Change(
                    place(label), describe(before[i], was.child(i, before[i])), _("(removed)")
                )
            continue
        shape = now.child(j, after[j])
        if i is not None:
            yield from _compare(before[i], after[j], was.child(i, before[i]), shape, label)
        elif j in moved_from:
            item = describe(after[j], shape)
            origin_label, moved = (
                was.label(moved_from[j]),
                _("Moved to item {number}", number=j + 1),
            )
            yield Change(place(at), f"{origin_label}:\n{item}", f"{moved}:\n{item}")
        else:
            yield Change(place(label), _("(not in the list)"), describe(after[j], shape))


def _short(before: list[Any], after: list[Any]) -> bool:
    """Whether both lists are easier to read whole than item by item."""
    types = {type_of(item) for item in before + after}
    plain = len(types) == 1 and not types & {"array", "object"}
    return plain and max(len(before), len(after)) <= _SHORT_LIST


def _long(before: str, after: str) -> bool:
    return bool(before and after) and max(len(before), len(after)) > _SHORT_TEXT


def _nature(value: Any) -> str:
    name = type_of(value) or N_("nothing")
    return _(_TYPE_NAMES.get(name, name))
