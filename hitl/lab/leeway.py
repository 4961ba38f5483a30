"""How far an argument may differ from the saved one, and which leeway to offer for it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from typing import Any, Literal

Leeway = Literal["wording", "shape", "date", "weekday", "anything"]
# These let the words differ, so a judge or a person compares their meaning.
REWORDED = ("wording", "shape")

# Longer texts, such as reports, pick other figures each time that they are written.
_SHORT_TEXT = 500
_DATE = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)")
_LINK = r"https?://[^\s<>()\[\]\"\x80-\U0010ffff]*[A-Za-z0-9/]"
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+", re.A)
_FACT = re.compile(rf"{_LINK}|{_ADDRESS.pattern}|\d+(?:,\d{{3}})*(?:\.\d+)?", re.A)
_SOURCE = re.compile(rf"{_LINK}|[\w-]{{1,80}}\.(?:md|txt|pdf|docx|html?|csv|xlsx|json)\b")
_WEEKDAY = re.compile(
    r"\b(mon|tues|wednes|thurs|fri|satur|sun)day\b|(周|星期|礼拜)[一二三四五六日天]", re.I
)
_RELATIVE = re.compile(
    r"\b(today|tonight|tomorrow|yesterday|now|(next|last) week|(days?|weeks?))\b"
    r"|[今明后昨前][天日晚早]|[天周][后前内]|[上下]周",
    re.I,
)
_WORDS = re.compile(r"[^\W\d] +[^\W\d]|[\u3400-\u9fff]{4}")
_NO_NAME = re.compile(r"\s[a-z]|\n|[\u3400-\u9fff]{4}")
_SENTENCE = re.compile(r"\A(?=[A-Z][a-z ,'’])(?=.*\s[a-z])\S+\s+\S+\s+\S|[，。！？]", re.S)
_CODE_SIGN = re.compile(r"[{}=|<>`\\]|&&|\s--?[a-z]|\s\*\s")


def suggest(kind: str, value: Any, asked: str, seen: str) -> Leeway | None:
    """Return the leeway to offer for an argument, or None if it should stay the same.

    `kind` is its action's. `asked` is what people have written, and `seen` adds the tools' results.
    """
    texts = list(_texts(value))
    dates = [text[:10] for text in texts if _DATE.match(text)]
    if any(day not in seen for day in dates):
        if _WEEKDAY.search(asked):
            return "weekday"
        return "date" if _RELATIVE.search(asked) else None
    if kind == "plan" and (value == "" or isinstance(value, list)):
        return "shape"
    if kind in ("plan", "delivery"):
        return "shape" if any(map(_NO_NAME.search, texts)) else None
    is_sentence = isinstance(value, str) and _SENTENCE.search(value)
    return "wording" if is_sentence and not _CODE_SIGN.search(value) else None


def moves_with_time(leeways: Iterable[Leeway]) -> bool:
    """Return whether one of the leeways makes a date depend on the day of the replay."""
    return any(one in ("date", "weekday") for one in leeways)


def allow(expected: Any, actual: Any, leeway: Leeway, days: int) -> Any:
    """Return the expected value, with the actual one's parts wherever the leeway allows them.

    `days` is how long ago the conversation took place.
    """
    if leeway == "anything":
        return actual
    if leeway == "shape":
        keeps_sources = set(sources(expected)) <= set(sources(actual))
        same_people = _found(_ADDRESS, expected) == _found(_ADDRESS, actual)
        is_alike = keeps_sources and same_people and _outline(expected) == _outline(actual)
        return actual if is_alike else expected
    if isinstance(expected, Mapping) and isinstance(actual, Mapping):
        return {key: allow(item, actual.get(key), leeway, days) for key, item in expected.items()}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return [allow(e, a, leeway, days) for e, a in zip(expected, actual, strict=True)]
    if not (isinstance(expected, str) and isinstance(actual, str)):
        return expected
    if leeway == "wording":
        is_reworded = _WORDS.search(expected) and actual.strip()
        return actual if is_reworded and not _swaps_a_fact(expected, actual) else expected
    try:
        then = date.fromisoformat(expected[:10])
        moved = then + timedelta(days)
        if leeway == "weekday":
            # "Friday" moves by whole weeks, and either neighbour may be meant.
            later = (then.weekday() - moved.weekday()) % 7
            earlier = moved + timedelta(later - 7)
            is_earlier = later and actual.startswith(earlier.isoformat())
            moved = earlier if is_earlier else moved + timedelta(later)
    except (ValueError, OverflowError):
        return expected
    return moved.isoformat() + expected[10:]


def sources(value: Any) -> list[str]:
    """Return the links and the names of documents in a value."""
    return _found(_SOURCE, value)


def _found(pattern: re.Pattern[str], value: Any) -> list[str]:
    # Markdown puts a backslash before the punctuation in a name.
    return sorted({one for t in _texts(value) for one in pattern.findall(t.replace("\\", ""))})


def _outline(value: Any) -> Any:
    """Return the value without its words, and with each list as its length."""
    if isinstance(value, Mapping):
        return {key: _outline(item) for key, item in value.items()}
    return [len(value)] if isinstance(value, list) else "" if isinstance(value, str) else value


def _swaps_a_fact(expected: str, actual: str) -> bool:
    """Return whether a short text has lost a figure or an address, and has another instead."""
    before, after = _facts(expected), _facts(actual)
    return bool(before - after and after - before) and len(expected) <= _SHORT_TEXT


def _facts(text: str) -> set[str]:
    """Return the figures and addresses in a text, each in one spelling. Dates are left out."""
    return {
        f"{float(one.replace(',', '')):.15g}"
        if one[0].isdigit() and "@" not in one
        else one.lower()
        for one in _FACT.findall(_DATE.sub(" ", text))
    }


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
