"""What an edit changed, field by field, in readable words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import groupby, zip_longest
from typing import Any, Literal, NamedTuple

from hitl.domain.values import Schema, canonical, same
from hitl.fields.hidden import reveal
from hitl.fields.shape import BLANK, Shape, type_of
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
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|\r\n|.", re.DOTALL)
# SequenceMatcher takes minutes on 100 KB, so it gets only stretches with this many pairs of words.
_MOST_PAIRS = 10_000
_ANCHOR_LENGTHS = (32, 8)
_ANCHOR_SIXTEENTHS = (8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14)
_CONTEXT = 60


class Piece(NamedTuple):
    """A stretch of the comparison. An elided one says how much it stands for."""

    kind: Literal["same", "removed", "added", "elided"]
    text: str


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


def compare_words(before: str, after: str) -> tuple[Piece, ...]:
    """Both texts in one, with long unchanged stretches elided and hidden characters revealed."""
    # With one character for each distinct word, searching runs at the speed of str.find.
    codes: dict[str, str] = {}
    old, new = (
        "".join([codes.setdefault(word, chr(len(codes))) for word in _WORD.findall(text)])
        for text in (before, after)
    )
    words = list(codes)
    pairs = [(a, b) for a, b in _align(old, new) if a or b]
    space = codes.get(" ")
    runs = [_joined(list(run)) for _key, run in groupby(pairs, lambda pair: pair[0] == pair[1])]
    # A lone space between two changed words belongs to the change.
    kept = [
        (a == b and (a != space or index in (0, len(runs) - 1)), (a, b))
        for index, (a, b) in enumerate(runs)
    ]
    stretches = [
        _joined([pair for _kept, pair in run]) for _key, run in groupby(kept, lambda k: k[0])
    ]
    pieces: list[Piece] = []
    for index, stretch in enumerate(stretches):
        was, now = ("".join(words[ord(code)] for code in side) for side in stretch)
        if was == now:
            pieces += _unchanged(was, first=index == 0, last=index == len(stretches) - 1)
        else:
            pieces += [Piece("removed", _marked(was)), Piece("added", _marked(now))]
    return tuple(Piece(kind, reveal(text)) for kind, text in pieces if text)


def _joined(pairs: list[tuple[str, str]]) -> tuple[str, str]:
    return "".join(old for old, _new in pairs), "".join(new for _old, new in pairs)


def _align(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Stretches of the two that stand in the same place, whether equal or not."""
    head = _common_start(old, new)
    old, new = old[len(head) :], new[len(head) :]
    tail = _common_start(old[::-1], new[::-1])[::-1]
    old, new = old[: len(old) - len(tail)], new[: len(new) - len(tail)]
    yield head, head
    if len(old) * len(new) <= _MOST_PAIRS:
        for _tag, i1, i2, j1, j2 in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            yield old[i1:i2], new[j1:j2]
    elif anchor := _anchor(old, new):
        i, j = anchor
        yield from _align(old[:i], new[:j])
        yield from _align(old[i:], new[j:])
    else:
        yield old, new
    yield tail, tail


def _common_start(old: str, new: str) -> str:
    unlike = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return old[: next(unlike, min(len(old), len(new)))]


def _anchor(old: str, new: str) -> tuple[int, int] | None:
    """Where a run of words from near the middle of the old text stands in each."""
    for length in _ANCHOR_LENGTHS:
        for i in (len(old) * part // 16 for part in _ANCHOR_SIXTEENTHS):
            run, expected = old[i : i + length], i * len(new) // len(old)
            places = {new.find(run, expected), new.rfind(run, 0, expected + length)} - {-1}
            if i and len(run) == length and places:
                return i, min((abs(j - expected), j) for j in places)[1]
    return None


def _unchanged(text: str, *, first: bool, last: bool) -> list[Piece]:
    start, end = 0 if first else _CONTEXT, len(text) - (0 if last else _CONTEXT)
    if end - start < 2 * _CONTEXT:
        return [Piece("same", text)]
    count = _("{number} characters unchanged", number=format(end - start, ","))
    gap = Piece("elided", f" [… {count} …] ")
    return [Piece("same", text[:start]), gap, Piece("same", text[end:])]


def _marked(text: str) -> str:
    """A line break has no width to colour, so it gets a sign."""
    return text.replace("\n", "↵\n") if text.isspace() else text
