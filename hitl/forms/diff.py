"""Describes what an edit changed in a value or a plan: field by field, and word by word."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import groupby, zip_longest
from typing import Any, Literal, NamedTuple

from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from hitl.domain.values import Schema, canonical, same, title_of
from hitl.forms.hidden import reveal
from hitl.forms.shape import BLANK, Shape, type_of
from hitl.forms.wording import describe, place, readable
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
# The time grows with the words times the edits. This many take about a second.
_MOST_WORK = 4_000_000_000
_CONTEXT = 60


class Piece(NamedTuple):
    """A stretch of a compared text. The text of an elided one says how much was left out."""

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
    """Return every difference between two values, including differences of type."""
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
        if old == new and type_of(before) == type_of(after) == "number":
            old, new = str(before), str(after)
        elif old == new:
            old, new = f"{old} ({_type_name(before)})", f"{new} ({_type_name(after)})"
        yield Change(place(at), old, new)


def _compare_items(
    before: list[Any], after: list[Any], was: Shape, now: Shape, at: list[str]
) -> Iterator[Change]:
    """Match items by content, so that removing one does not change all those after it."""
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
    """Return whether both lists are easier to read whole than item by item."""
    types = {type_of(item) for item in before + after}
    plain = len(types) == 1 and not types & {"array", "object"}
    return plain and max(len(before), len(after)) <= _SHORT_LIST


def _long(before: str, after: str) -> bool:
    return bool(before and after) and max(len(before), len(after)) > _SHORT_TEXT


def _type_name(value: Any) -> str:
    name = type_of(value) or N_("nothing")
    return _(_TYPE_NAMES.get(name, name))


def compare_words(before: str, after: str) -> tuple[Piece, ...]:
    """Compare word by word, and Chinese or Japanese character by character.

    Long unchanged stretches are elided, and hidden characters are revealed.
    """
    # Each distinct word becomes one character, so that the library compares words.
    codes: dict[str, str] = {}
    old, new = (
        "".join([codes.setdefault(word, chr(len(codes))) for word in _WORD.findall(text)])
        for text in (before, after)
    )
    words, stretches = list(codes), _stretches(_align(old, new), codes.get(" "))
    pieces: list[Piece] = []
    for index, stretch in enumerate(stretches):
        was, now = ("".join(words[ord(code)] for code in side) for side in stretch)
        if was == now:
            pieces += _unchanged(was, first=index == 0, last=index == len(stretches) - 1)
        else:
            pieces += [Piece("removed", _marked(was)), Piece("added", _marked(now))]
    return tuple(Piece(kind, reveal(text)) for kind, text in pieces if text)


def _align(old: str, new: str) -> list[tuple[str, str]]:
    """Return pairs of stretches that stand in the same place, whether equal or not."""
    start = Prefix.similarity(old, new)
    head, old, new = old[:start], old[start:], new[start:]
    end = Postfix.similarity(old, new)
    old, new, tail = old[: len(old) - end], new[: len(new) - end], old[len(old) - end :]
    most = _MOST_WORK // max(len(old), len(new), 1)
    middle = [(old, new)]
    if (edits := Levenshtein.distance(old, new, score_cutoff=most, score_hint=1)) <= most:
        steps = Levenshtein.opcodes(old, new, score_hint=edits).as_list()
        middle = [(old[i1:i2], new[j1:j2]) for _tag, i1, i2, j1, j2 in steps]
    return [pair for pair in [(head, head), *middle, (tail, tail)] if any(pair)]


def _stretches(pairs: list[tuple[str, str]], space: str | None) -> list[tuple[str, str]]:
    """Join neighbouring changes into one, together with any lone space between them."""

    def is_unchanged(index: int) -> bool:
        old, new = pairs[index]
        return old == new and (old != space or index in (0, len(pairs) - 1))

    runs = ([pairs[i] for i in run] for _key, run in groupby(range(len(pairs)), is_unchanged))
    return [("".join(old for old, _new in run), "".join(new for _old, new in run)) for run in runs]


def _unchanged(text: str, *, first: bool, last: bool) -> list[Piece]:
    start, end = 0 if first else _CONTEXT, len(text) - (0 if last else _CONTEXT)
    if end - start < 2 * _CONTEXT:
        return [Piece("same", text)]
    count = _("{number} characters unchanged", number=format(end - start, ","))
    gap = Piece("elided", f" [… {count} …] ")
    return [Piece("same", text[:start]), gap, Piece("same", text[end:])]


def _marked(text: str) -> str:
    """Add a sign to a changed line break, which has no width to colour."""
    return text.replace("\n", "↵\n") if text.isspace() else text


Mark = Literal["", "New", "Changed", "Moved"]
MARKS = (N_("New"), N_("Changed"), N_("Moved"))
"""These put the marks into the catalog. A mark stays in English until a page draws it."""

# A planner's notes to its own code, which say nothing about what will be done.
_BOOKKEEPING = ("locale", "has_enough_context")


@dataclass(frozen=True)
class Part:
    """The goal, the reasoning or one step."""

    title: str
    details: str = ""
    mark: Mark = ""


@dataclass(frozen=True)
class Plan:
    """A plan to display. Only empty values and the planner's internal keys are left out."""

    about: list[Part]
    steps: list[Part]
    removed: list[str]  # the titles of the steps that are gone


def plan_of(args: dict[str, Any], previous: dict[str, Any] | None = None) -> Plan | None:
    """Return the plan, if the arguments have a list of `steps`."""
    if not isinstance(args.get("steps"), list):
        return None
    about = [
        Part(
            _(title_of(key)),
            readable(value),
            "Changed" if _differs(key, args, previous) else "",
        )
        for key, value in sorted(args.items(), key=lambda item: item[0] != "title")
        if key not in ("steps", *_BOOKKEEPING) and value not in (None, "")
    ]
    steps = [_step(step) for step in args["steps"]]
    if previous is None or not isinstance(previous.get("steps"), list):
        return Plan(about, steps, [])
    before = [_step(step) for step in previous["steps"]]
    titles = {step.title for step in steps}
    kept = [step.title for step in before if step.title in titles]
    order = [step.title for step in steps if step.title in kept]
    marked = []
    for step in steps:
        mark: Mark = "New" if step.title not in kept else "Changed" if step not in before else ""
        if not mark and kept.index(step.title) != order.index(step.title):
            mark = "Moved"
        marked.append(Part(step.title, step.details, mark))
    return Plan(about, marked, [step.title for step in before if step.title not in titles])


def _differs(key: str, args: dict[str, Any], previous: dict[str, Any] | None) -> bool:
    return previous is not None and not same(args[key], previous.get(key))


def _step(step: Any) -> Part:
    if not isinstance(step, dict):
        return Part(readable(step))
    name = next((key for key in ("title", "name", "description") if step.get(key)), None)
    rest = {key: value for key, value in step.items() if key != name and value is not None}
    lines = [readable(text)] if (text := rest.pop("description", None)) else []
    flat = not any(isinstance(value, dict | list) for value in rest.values())
    notes = [readable({key: value}) for key, value in rest.items()]
    lines += [(" · " if flat else "\n").join(notes)] if notes else []
    return Part(readable(step[name]) if name else _("Step"), "\n".join(lines))
