"""Compares two long texts word by word, and Chinese or Japanese character by character."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal, NamedTuple

from hitl.fields.hidden import reveal
from hitl.i18n import _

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
