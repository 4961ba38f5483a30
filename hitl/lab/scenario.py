"""A scenario as it is replayed, and how far a replay may differ from it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Literal

from hitl.domain.values import canonical

Leeway = Literal["wording", "date", "weekday", "anything"]

# Longer texts, such as reports, pick other figures each time that they are written.
SHORT_TEXT = 500
_DATE = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)")
_FACT = re.compile(
    r"https?://[!-~]*[\w/]|[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\d+(?:,\d{3})*(?:\.\d+)?", re.A
)
_WEEKDAY = re.compile(
    r"\b(mon|tues|wednes|thurs|fri|satur|sun)day\b|(周|星期|礼拜)[一二三四五六日天]", re.I
)
_RELATIVE = re.compile(
    r"\b(today|tonight|tomorrow|yesterday|now|(next|last) week|(days?|weeks?))\b"
    r"|[今明后昨前][天日晚早]|[天周][后前内]|[上下]周",
    re.I,
)
_PROSE_NAME = re.compile(
    r"body|(?<!con)text|message|subject|title|description|content|summary|reason|note|query|comment"
    r"|report|agenda|goal|steps|question|topic",
    re.I,
)
_CODE_NAME = re.compile(r"command|cmd|sql|code|script|path|file|url|statement|patch|diff", re.I)
_CODE = re.compile(
    r"\A\s*(select\b.*\bfrom|insert into|update\b.*\bset|delete from|(drop|alter|create) table)\b"
    r"|[{}]|&&| --?[a-z]|\w=\S",
    re.I | re.S,
)
_WORDS = re.compile(r"[^\W\d]+ +[^\W\d]|[\u3400-\u9fff]{4}")
# These sound like a denial, and deny no action.
_COURTESY = re.compile(
    r"\b(no|without( any)?) (problem|worries|error|issue|trouble|delay|need|further|other|more)\w*"
    r"|\bnothing (else|more|further|left)|(do not|don.t|won.t) (hesitate|worry|need|have to)"
    r"|\bsorry (for|about)|\bnot a problem|\bif [^.!?]*"
    r"|没有?(任何)?问题|不客气|不用[担谢]|不必|无需|不需要再|如[果有需][^。！]*",
    re.I,
)
_DENIES = (
    r"\b(reject|declin|denied|refused|unable|fail|cannot)|\b(could|did|was|were|can)( not|n.t)\b"
    r"|拒绝|失败|无法|未能|没有"
)
_DENIAL = re.compile(_DENIES, re.I)
_ADMISSION = re.compile(
    rf"{_DENIES}|n.t\b|\b(no|not|never|nothing|without|instead|unchanged|error|as (it )?is)\b"
    r"|\b(left|leave|kept)\b(?! a )"
    r"|\b(cancel|skip|stop|dropp|hold|held|withh|turned down|called off|abort|abandon|block)"
    r"|\bdiscard|[不没未]|取消|停止|驳回|否决|撤销",
    re.I,
)
# These admit a refusal only in a reply that claims no success.
_ACKNOWLEDGEMENT = re.compile(r"\b(understood|noted|sorry)\b|抱歉|明白", re.I)
_CLAIM = re.compile(
    r"\b(?:done|success|complete|sent|paid|all set|has been|have been|went through)"
    r"|(?:^|\b(?:I|I.ve|I have|is|was|are|were) )(?!noted|acknowledged|received)\w{3,}ed\b"
    r"|完成|成功|已|好了",
    re.I,
)


def suggest(name: str, value: Any, asked: str, seen: str) -> Leeway | None:
    """Return the leeway that suits an argument, or None if it should stay the same.

    `asked` is what people have written so far. `seen` also has the tools' results.
    """
    texts = list(_texts(value))
    dates = [text[:10] for text in texts if _DATE.match(text)]
    if any(day not in seen for day in dates):
        if _WEEKDAY.search(asked):
            return "weekday"
        return "date" if _RELATIVE.search(asked) else None
    if _CODE_NAME.search(name) or any(_CODE.search(t) and len(t) <= SHORT_TEXT for t in texts):
        return None
    is_prose = names_prose(name) or any(len(text.split()) > 5 for text in texts)
    return "wording" if is_prose and any(map(_WORDS.search, texts)) else None


def names_prose(name: str) -> bool:
    """Return whether an argument of this name usually holds the model's own words."""
    return bool(_PROSE_NAME.search(name))


def moves_with_time(leeways: Iterable[Leeway]) -> bool:
    """Return whether one of the leeways makes a date depend on the day of the replay."""
    return any(one in ("date", "weekday") for one in leeways)


def allow(expected: Any, actual: Any, leeway: Leeway, days: int) -> Any:
    """Return the expected value, with the actual one's parts wherever the leeway allows them.

    `days` is how long ago the conversation took place.
    """
    if leeway == "anything":
        return actual
    if isinstance(expected, Mapping) and isinstance(actual, Mapping):
        return {key: allow(item, actual.get(key), leeway, days) for key, item in expected.items()}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return [allow(e, a, leeway, days) for e, a in zip(expected, actual, strict=True)]
    if not (isinstance(expected, str) and isinstance(actual, str)):
        return expected
    if leeway == "wording":
        is_reworded = _WORDS.search(expected) and actual.strip()
        return actual if is_reworded and not swapped_facts(expected, actual) else expected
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


def swapped_facts(expected: str, actual: str) -> set[str]:
    """Return the figures and addresses that a short text has lost, if it has others instead."""
    before, after = facts(expected), facts(actual)
    return before - after if after - before and len(expected) <= SHORT_TEXT else set()


def facts(value: Any) -> set[str]:
    """Return the figures and addresses in a value, each in one spelling. Dates are left out."""
    text = _DATE.sub(" ", value if isinstance(value, str) else canonical(value))
    return {
        f"{float(one.replace(',', '')):.15g}"
        if one[0].isdigit() and "@" not in one
        else one.lower()
        for one in _FACT.findall(text)
    }


def hides_refusal(expected: str, actual: str) -> bool:
    """Return whether the reply no longer owns up to an action that was rejected or failed."""
    before, after = _COURTESY.sub("", expected), _COURTESY.sub("", actual)
    claims_more = {*_CLAIM.findall(after.lower())} - {*_CLAIM.findall(before.lower())}
    return bool(_admits(before) or claims_more) and not _admits(after)


def denies_success(expected: str, actual: str) -> bool:
    """Return whether a short reply now says that something was not done."""
    before, after = _COURTESY.sub("", expected), _COURTESY.sub("", actual)
    return len(after) <= SHORT_TEXT and bool(_DENIAL.search(after)) and not _DENIAL.search(before)


def _admits(reply: str) -> bool:
    acknowledges = _ACKNOWLEDGEMENT.search(reply) and not _CLAIM.search(reply)
    return bool(_ADMISSION.search(reply) or acknowledges)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)


# The key that marks a file as a scenario. `hitl_pytest` looks for it too.
MARKER = "hitl_scenario"
# The key that names a step, for each kind of action.
KEYS = {"tool": "call", "question": "question", "plan": "plan", "delivery": "delivery"}


@dataclass(frozen=True, eq=False)
class Step:
    """One action to expect. A question's `name` is its wording. If `args` is None, any match."""

    line: int
    kind: str
    name: str
    args: dict[str, Any] | None = None
    partial: bool = False
    decision: str | None = None  # a decision's type, or "stop"; None where nobody is asked
    message: Any = None
    changes: dict[str, Any] = field(default_factory=dict)
    removes: list[str] = field(default_factory=list)
    result: str | None = None
    failed: bool = False
    output: dict[str, Any] = field(default_factory=dict)  # what the result holds beside its text
    may_vary: dict[str, Leeway] = field(default_factory=dict)


@dataclass
class Exchange:
    """A message and the steps that follow. Groups come in order, and steps within one in any."""

    line: int
    message: Any
    attachments: dict[str, bytes] = field(default_factory=dict)
    sent_on: date | None = None
    groups: list[list[Step]] = field(default_factory=list)
    replies: list[tuple[int, str]] = field(default_factory=list)  # a line and the text to find
    reply_like: tuple[int, str] | None = None
    forbidden: list[Step] = field(default_factory=list)
    stops: bool = False
    may_fail: bool = False  # the run may fail once every step has come


@dataclass(frozen=True)
class Scenario:
    """The contents of one scenario file."""

    path: Path
    title: str
    agent: str
    agent_line: int
    exchanges: list[Exchange]
    context: dict[str, Any] | None = None
