"""Splits English and Chinese text into search terms, sentences and passages."""

import re
import unicodedata

from hitl.i18n import _

_HAN = "㐀-䶿一-鿿"
_RUN = re.compile(rf"[{_HAN}]+|[^\W_{_HAN}]+")
_IS_HAN = re.compile(rf"[{_HAN}]")
_SENTENCE_END = re.compile(r"(?<=[。！？；])|(?<=[.!?])\s+(?=[^a-z])|\n")
_MOST_TERMS = 40
# Grammar, and the words with which people ask for research: neither says what to find.
_STOP_WORDS = re.compile(
    "a|an|the|and|or|of|to|in|on|at|for|by|with|from|about|as|into|is|are|was|were|be|been|do|"
    "does|did|it|its|this|that|these|those|their|our|my|me|us|we|you|i|s|what|which|who|how|why|"
    "when|where|can|could|should|would|will|has|have|any|all|each|some|also|please|say|says|"
    "research|report|analysis|analy[sz]e|overview|summary|summari[sz]e|find|out|look|compare|"
    "identify|review|study|investigate|main|key|points|attached|attachments?|documents?|files?"
)
_CHINESE_STOP_WORDS = re.compile(
    "研究|调研|调查|分析|对比|比较|报告|总结|概况|概述|情况|附件|文档|文件|一下|一份|这份|这些|"
    "关于|有关|哪些|什么|如何|怎么样|多少|以及|[请的了和与及吗呢]"
)
_OPENING = re.compile(
    r"^(?:please\s+)?(?:research|investigate|study|look into|find out about|tell me about|"
    r"(?:write|make|prepare) (?:me )?a report (?:on|about)|report on)\s+"
    r"|^请?(?:帮我)?(?:研究|调研|调查|分析)(?:一下)?",
    re.IGNORECASE,
)


def opening_language(request: str) -> str | None:
    """Return the language of the request's opening, such as "Research", if it has one."""
    opening = _OPENING.match(request.strip())
    return ("en" if opening[0].strip().isascii() else "zh_Hans") if opening else None


def indexed(text: str) -> str:
    """Prepare text for the index. Chinese has no spaces, so it goes in as characters and pairs."""
    return " ".join(
        " ".join([*run, *_pairs(run)]) if _IS_HAN.match(run) else run for run in _runs(text)
    )


def terms(text: str) -> list[str]:
    """Return the search terms. A term has only letters and digits, so it is never query syntax."""
    found: list[str] = []
    for run in _runs(_CHINESE_STOP_WORDS.sub(" ", text)):
        if _IS_HAN.match(run):
            found += _pairs(run) or [run]
        elif not _STOP_WORDS.fullmatch(run):
            found.append(run)
    return list(dict.fromkeys(found))[:_MOST_TERMS]


def without_opening(request: str) -> str:
    """Return the request without an opening such as "Please research"."""
    return _OPENING.sub("", request.strip()) or request


def subject(goal: str) -> str:
    """Return what a goal is about, without its list of topics."""
    parts = map(one_line, re.split(r":\s|：", without_opening(goal)))
    text = next(filter(None, parts), _("Report"))
    return text[0].upper() + text[1:]


def sentences(text: str) -> list[str]:
    """Return the text's sentences and lines."""
    return [part.strip() for part in _SENTENCE_END.split(text) if part.strip()]


def one_line(text: str) -> str:
    """Return the text with single spaces between its words."""
    return " ".join(text.split())


def clip(text: str, size: int) -> str:
    """Shorten the text to about `size` bytes, which is also the most tokens that it can take."""
    return text if len(_bytes(text)) <= size else f"{_head(text, size)}…"


def passages(text: str, size: int) -> list[str]:
    """Split the text into pieces of at most `size` bytes, between sentences if possible."""
    pieces: list[str] = []
    for paragraph in map(one_line, re.split(r"\n\s*\n", text)):
        if pieces and len(_bytes(pieces[-1])) < size // 4:  # a heading belongs to what follows
            paragraph = f"{pieces.pop()} {paragraph}".strip()
        start = 0
        while start < len(paragraph):
            window = paragraph[start : start + size + 1]
            piece = window if len(_bytes(window)) <= size else _head(window, size)
            pieces.append(piece.strip())
            start += len(piece)
    return [piece for piece in pieces if _RUN.search(piece)]


def _head(text: str, size: int) -> str:
    head = _bytes(text)[:size].decode(errors="ignore")
    for boundary in (_SENTENCE_END, re.compile(" ")):
        ends = [end.start() for end in boundary.finditer(head)]
        if ends and ends[-1] > len(head) // 3:
            return head[: ends[-1]]
    return head


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _runs(text: str) -> list[str]:
    return _RUN.findall(unicodedata.normalize("NFKC", text).casefold())


def _pairs(run: str) -> list[str]:
    return [run[i : i + 2] for i in range(len(run) - 1)]
