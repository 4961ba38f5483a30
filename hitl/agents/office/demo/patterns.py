"""Finds quotations, email addresses and numbers in typed text."""

import re

from hitl.agents import mail

Args = dict[str, object]

COLON = r"(?:(?<!\d)[:：]|[:：](?!\d\d))(?!//)"
QUOTED = r""""[^"]*"|“[^”]*”|「[^」]*」|‘[^’]*’|(?<![A-Za-z0-9])'(?:[^']|'(?=[a-z]))*'(?![a-z])"""
# An address may hold an apostrophe, but one at its start opens a quotation.
ADDRESS = rf"(?<![A-Za-z0-9._%+-])(?!'){mail.ADDRESS}"
CHINESE_NUMBER = "[零一二两三四五六七八九十百千]+"

_DIGITS = {**{digit: value for value, digit in enumerate("零一二三四五六七八九")}, "两": 2}
_UNITS = {"十": 10, "百": 100, "千": 1000}


def pattern(source: str) -> re.Pattern[str]:
    """Compile a pattern whose word boundaries also fall between Chinese and a digit."""
    return re.compile(source, re.IGNORECASE | re.DOTALL | re.ASCII)


def has_chinese(text: str) -> bool:
    return re.search("[一-鿿]", text) is not None


def unquote(text: str) -> str:
    """Return the text without the quotation marks around it, if it is all one quotation."""
    match = re.fullmatch(rf"({QUOTED})[.。?？]?", text.strip())
    return match[1][1:-1] if match else text.strip()


def mask(text: str) -> str:
    """Blank out the inside of each quotation, keeping its length, so that no rule matches there."""
    return re.sub(QUOTED, lambda m: m[0][0] + "\0" * (len(m[0]) - 2) + m[0][-1], text)


def addresses(text: str) -> list[str]:
    """Return each email address, once."""
    return list(dict.fromkeys(match[0] for match in re.finditer(ADDRESS, text)))


def number(text: str) -> int:
    """Parse a whole number in digits, or in Chinese below ten thousand."""
    if text.isdecimal():
        return int(text)
    total = digit = 0
    for character in text:
        if character in _UNITS:
            total, digit = total + (digit or 1) * _UNITS[character], 0
        else:
            digit = digit * 10 + _DIGITS[character]
    # In speech, 一百二 is 120.
    if len(text) > 2 and text[-2] in _UNITS:
        digit *= _UNITS[text[-2]] // 10
    return total + digit


def given(**values: object) -> Args:
    """Return the values that are not empty."""
    return {name: value for name, value in values.items() if value not in (None, "", [])}


def without(text: str, match: re.Match[str]) -> str:
    """Return the text with a space in place of the match."""
    return f"{text[: match.start()]} {text[match.end() :]}"
