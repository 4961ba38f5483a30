"""Dates, read as people type them and sent as ISO 8601."""

import calendar
import re
from contextlib import suppress
from datetime import date
from typing import Any

from babel.dates import format_date

from hitl.fields.field import Entry, Slot, Unreadable
from hitl.fields.kinds.numbers import narrow
from hitl.fields.messages import message_for
from hitl.i18n import _, language

_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年 ] ?(\d\d?) ?[-/.月 ] ?(\d\d?) ?[日号]?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4})")
_DAY, _MONTH = r"(?P<day>\d\d?)(st|nd|rd|th|\.)?", r"(?P<month>[a-z]{3,9})\.?"
_NAMED = [re.compile(rf"{a} {b},? (?P<year>\d{{4}})") for a, b in [(_DAY, _MONTH), (_MONTH, _DAY)]]


class Date(Entry):
    @classmethod
    def fits(cls, slot: Slot) -> bool:
        if slot.shape.types:
            return slot.type == "string" and slot.shape.get("format", str) == "date"
        with suppress(TypeError, ValueError):
            return bool(_ISO.fullmatch(slot.original) and date.fromisoformat(slot.original))
        return False

    def parse(self, entry: str) -> Any:
        return read_date(entry).isoformat() if entry.strip() else self._emptied()

    @property
    def remark(self) -> str:
        with suppress(Unreadable):
            return spell_date(read_date(self.entry))
        return ""


def spell_date(day: date) -> str:
    pattern = "EEEE d MMMM y" if language() == "en" else "full"
    return format_date(day, pattern, locale=language())


def read_date(entry: str) -> date:
    """The one day that the entry can mean. Raises Unreadable."""
    days = set()
    for year, month, day in _readings(narrow(entry).lower()):
        with suppress(ValueError):
            days.add(date(year, month, day))
    if not days:
        raise Unreadable(_("There is no such date."))
    if len(days) > 1:
        raise Unreadable(_("Do you mean {first} or {second}?", first=min(days), second=max(days)))
    return days.pop()


def _readings(text: str) -> list[tuple[int, int, int]]:
    """Each year, month and day that the text could mean."""
    if match := _YEAR_FIRST.fullmatch(text):
        return [(int(match[1]), int(match[2]), int(match[3]))]
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, match.groups())
        return [(year, first, second), (year, second, first)]
    for pattern in _NAMED:
        if match := pattern.fullmatch(text):
            for month, name in enumerate(calendar.month_name):
                if name.lower().startswith(match["month"]):
                    return [(int(match["year"]), month, int(match["day"]))]
    raise Unreadable(message_for("format", "date"))
