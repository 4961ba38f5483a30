"""Reads feedback on a numbered list, of steps or of sections, in English or Chinese."""

import re
from collections.abc import Sequence

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMBERS = {w: n for ws in (_ORDINALS, _COUNTS, "一二三四五六七八九十") for n, w in enumerate(ws)}
_FILLER = re.compile(
    r"\b(?:the|steps?|sections?|parts?|about|on)\b|#|^第|个?(?:步骤|部分|章节)|[步节]$|关于|的$",
    re.IGNORECASE,
)
_VERB = r"(?:add|include|remove|drop|delete|skip|change|replace|rename|move|make|shorten|call)\b"
_VERB_HAN = "增加|添加|加上|加入|补充|删|去掉|移除|把|将|缩短|标题"
_BETWEEN = re.compile(
    rf"[;；。\n]|[,.]?\s+(?:and |then |also )+(?={_VERB})|[,.]\s+(?={_VERB})"
    rf"|(?:[，,]|并且?|然后)+再?(?={_VERB_HAN})",
    re.IGNORECASE,
)
_POLITE = re.compile(r"^(?:(?:please|also|can you|could you)\s+|请|再)+|,? please$", re.IGNORECASE)
REMOVE = r"(?:remove|drop|delete|skip|leave out) (.+)|(?:删除|删掉|去掉|移除|不要)(.+)"


def wishes(feedback: str) -> list[str]:
    """Each thing that the feedback asks for."""
    parts = (_POLITE.sub("", part.strip(" .!?！？")) for part in _BETWEEN.split(feedback))
    return [part for part in parts if part]


def match(pattern: str, wish: str) -> list[str]:
    """What fills the pattern's groups, if the wish fits it."""
    found = re.fullmatch(pattern, wish, re.IGNORECASE)
    return [group.strip(" \"'“”:：") for group in found.groups() if group] if found else []


def positions(named: str, titles: Sequence[str]) -> list[int]:
    """Which items are meant, by number or by title. Empty unless every one is clear."""
    if (whole := _position(named, titles)) is not None:
        return [whole]
    found = [_position(part, titles) for part in re.split(r",? and |[,，、和]", named)]
    return [] if None in found else [position for position in found if position is not None]


def _position(named: str, titles: Sequence[str]) -> int | None:
    word = " ".join(_FILLER.sub("", named.strip()).casefold().split())
    if word in ("last", "last one", "最后", "最后一"):
        return len(titles) - 1
    number = int(word) - 1 if re.fullmatch(r"\d{1,4}", word) else _NUMBERS.get(word)
    if number is not None:
        return number if 0 <= number < len(titles) else None
    fitting = [n for n, title in enumerate(titles) if word and word in title.casefold()]
    return fitting[0] if len(fitting) == 1 else None
