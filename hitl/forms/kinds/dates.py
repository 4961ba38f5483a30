"""Dates and times, read as people type them and sent as ISO 8601."""

import calendar
import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from babel.dates import format_date

from hitl.forms import shape
from hitl.forms.checks import message_for
from hitl.forms.field import Entry, InvalidEntry, Slot
from hitl.forms.kinds.text import to_ascii
from hitl.forms.shape import is_unset
from hitl.i18n import N_, _, language

_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年 ] ?(\d\d?) ?[-/.月 ] ?(\d\d?) ?[日号]?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4})")
_DAY, _MONTH = r"(?P<day>\d\d?)(st|nd|rd|th|\.)?", r"(?P<month>[a-z]{3,9})\.?"
_NAMED = [
    re.compile(rf"{first} (of )?{second}(,? (?P<year>\d{{4}}))?")
    for first, second in [(_DAY, _MONTH), (_MONTH, _DAY)]
]
_NO_YEAR = re.compile(r"(\d\d?) ?([/.月]) ?(\d\d?) ?[日号.]?")
_WEEKDAY = re.compile(
    "|".join(
        rf"(^(?:{name}|{name[:4]}|{name[:3]})\b\.?,? *(?:the )?| ?(?:星期|周)[{number}]$)"
        for name, number in zip(
            map(str.lower, calendar.day_name), [*"一二三四五六", "日天"], strict=True
        )
    )
)
# A date without a year is read only if it lies this close to the proposed one.
_NEAR = timedelta(days=92)


class Date(Entry):
    @classmethod
    def fits(cls, slot: Slot) -> bool:
        is_date = _ISO.fullmatch(str(slot.original)) and _proposed_day(slot)
        if not slot.shape.types:
            return bool(is_date)
        is_declared = slot.shape.get("format", str) == "date"
        could_be = is_declared or is_date or is_unset(slot.original)
        return slot.type == "string" and bool(could_be) and slot.shape.format == "date"

    def parse(self, entry: str) -> Any:
        if not entry.strip():
            return self._emptied()
        return read_date(entry, _proposed_day(self.slot)).isoformat()

    @property
    def day(self) -> date | None:
        """Return the day that the entry stands for, if it can be read."""
        with suppress(InvalidEntry):
            return read_date(self.entry, _proposed_day(self.slot))
        return None

    def pick_day(self, day: date) -> None:
        self.replace_entry(day.isoformat())

    @property
    def remark(self) -> str:
        return spell_date(day) if (day := self.day) else ""


def _proposed_day(slot: Slot) -> date | None:
    with suppress(TypeError, ValueError):
        return date.fromisoformat(str(slot.original)[:10])
    return None


def spell_date(day: date) -> str:
    pattern = "EEEE d MMMM y" if language() == "en" else "full"
    return format_date(day, pattern, locale=language())


def read_date(entry: str, near: date | None = None) -> date:
    """Return the one day that the entry can mean, or raise InvalidEntry.

    An entry without a year can only mean a day close to `near`.
    """
    text = to_ascii(entry).lower()
    weekday = _WEEKDAY.search(text)
    day = _read_day(_WEEKDAY.sub("", text, count=1), near)
    if weekday and weekday.lastindex != day.isoweekday():
        raise InvalidEntry(_("That date is {day}.", day=spell_date(day)))
    return day


def _read_day(text: str, near: date | None) -> date:
    readings, days = _readings(text), set()
    years = [2000, *([near.year - 1, near.year, near.year + 1] if near else [])]  # 2000 has 29 Feb
    for year, month, day in readings:
        for each in years if year is None else [year]:
            with suppress(ValueError):
                days.add(date(each, month, day))
    if not days:
        raise InvalidEntry(_("There is no such date."))
    if readings[0][0] is None:
        is_one_day = len({(day.month, day.day) for day in days}) == 1
        days = {day for day in days if near and is_one_day and abs(day - near) <= _NEAR}
        if not days:
            raise InvalidEntry(_("Add the year, like 2030-12-31."))
    if len(days) > 1:
        raise InvalidEntry(_("Do you mean {first} or {second}?", first=min(days), second=max(days)))
    return days.pop()


def _readings(text: str) -> list[tuple[int | None, int, int]]:
    """Return each year, month and day that the text could mean."""
    if match := _YEAR_FIRST.fullmatch(text):
        return [(int(match[1]), int(match[2]), int(match[3]))]
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, match.groups())
        return [(year, first, second), (year, second, first)]
    if match := _NO_YEAR.fullmatch(text):
        first, second = int(match[1]), int(match[3])
        return [
            (None, first, second),
            (None, *((first, second) if "月" in text else (second, first))),
        ]
    for pattern in _NAMED:
        if match := pattern.fullmatch(text):
            for month, name in enumerate(calendar.month_name):
                if name.lower().startswith(match["month"]):
                    return [
                        (int(match["year"]) if match["year"] else None, month, int(match["day"]))
                    ]
    raise InvalidEntry(message_for("format", "date"))


_ISO_DATE_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?")
_CLOCK = (
    r"(?P<before>上午|下午)? ?(?P<hour>\d\d?)"
    r"(?:[:.h点时](?P<minute>\d\d)分?(?::(?P<second>\d\d(?:\.\d+)?))?|[点时]|(?= ?[ap]\.?m))"
    r" ?(?P<after>[ap]\.?m\b\.?)?,? ?(?P<zone>[a-z+-].*)?"
)
_TIME = re.compile(_CLOCK, re.IGNORECASE)
_DATE_TIME = re.compile(rf"(?P<day>.+?)(?:,? at |, ?| |T|(?<=[日号])){_CLOCK}", re.IGNORECASE)
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?", re.IGNORECASE)
_LONGEST = 100


class _ParsedTime(NamedTuple):
    day: date | None
    clock: time
    second: str
    """As typed, since a fraction may be finer than `time` keeps."""
    zone: str


class Time(Entry):
    """A time of day. The proposed zone stays unless a person types another."""

    _pattern = _TIME
    _advice = N_("Enter a time like 14:30.")

    @classmethod
    def fits(cls, slot: Slot) -> bool:
        return slot.type == "string" and slot.shape.format == "time"

    def parse(self, entry: str) -> Any:
        if not entry.strip():
            return self._emptied()
        pattern = self.slot.shape.get("pattern", str)
        # A pattern for a time may also be one for a length, such as 45:10.
        if pattern and shape.matches(pattern, entry):
            return entry
        parsed, proposed = self._parse_time(entry), self._parsed(self.start)
        is_short = not proposed.second if proposed else pattern and shape.matches(pattern, "14:30")
        second = parsed.second or ("" if is_short else "00")
        separator = " " if str(self.slot.original)[10:11] == " " else "T"
        day = f"{parsed.day}{separator}" if parsed.day else ""
        zone = parsed.zone or (proposed.zone if proposed else "")
        return f"{day}{parsed.clock:%H:%M}{second and ':'}{second}{zone}"

    @property
    def day(self) -> date | None:
        """Return the entry's day, also while its time is still missing."""
        if current := self._parsed(self.entry):
            return current.day
        with suppress(InvalidEntry):
            return read_date(self.entry)
        return None

    @property
    def clock(self) -> time | None:
        """Return the entry's time, also while its day is still missing."""
        if current := self._parsed(self.entry):
            return current.clock
        with suppress(ValueError):
            return time.fromisoformat(self.entry)
        return None

    def pick_day(self, day: date) -> None:
        """Change the day, and keep the time and the zone."""
        self._pick(day, self.clock)

    def pick_clock(self, clock: time) -> None:
        """Change the time, and keep the day and the zone."""
        self._pick(self.day, clock)

    def _pick(self, day: date | None, clock: time | None) -> None:
        current = self._parsed(self.entry) or self._parsed(self.start)
        zone = current.zone if current else ""
        if current:
            day, clock = day or current.day, clock or current.clock
        precision = "seconds" if clock and clock.second else "minutes"
        parts = (day.isoformat() if day else "", clock.isoformat(precision) + zone if clock else "")
        self.replace_entry(" ".join(filter(None, parts)))

    @property
    def remark(self) -> str:
        parsed, proposed = self._parsed(self.entry), self._parsed(self.start)
        if not parsed:
            return ""
        was = _zone_name(proposed.zone if proposed else "")
        zone = _zone_name(parsed.zone) if parsed.zone else was
        clock = format(parsed.clock, "%H:%M")
        if not (parsed.day or parsed.zone or (proposed and proposed.zone)):
            return clock if self._edited else ""
        if proposed and zone != was:
            zone = _("{zone} (was {was})", zone=zone, was=was)
        if parsed.day:
            return _("{day}, {time}, {zone}", day=spell_date(parsed.day), time=clock, zone=zone)
        return _("{time}, {zone}", time=clock, zone=zone)

    def _parsed(self, entry: str) -> _ParsedTime | None:
        with suppress(InvalidEntry):
            return self._parse_time(entry)
        return None

    def _parse_time(self, entry: str) -> _ParsedTime:
        text = to_ascii(entry)
        if not re.search(r"(Z|[+-]\d\d:?\d\d)$", str(self.start)):
            text = text.removesuffix(_zone_name("")).rstrip(", ")  # as the remark has it
        match = self._pattern.fullmatch(text) if len(text) <= _LONGEST else None
        if not match:
            raise InvalidEntry(_(self._advice))
        day = (
            read_date(match["day"], _proposed_day(self.slot))
            if "day" in match.groupdict()
            else None
        )
        clock = _clock(match)
        return _ParsedTime(
            day, clock, match["second"] or "", _zone(match["zone"] or "", day, clock)
        )


class DateTime(Time):
    _pattern = _DATE_TIME
    _advice = N_("Enter it like 2030-12-31 14:30.")

    @classmethod
    def fits(cls, slot: Slot) -> bool:
        if slot.shape.types:
            return slot.type == "string" and slot.shape.get("format", str) == "date-time"
        return isinstance(slot.original, str) and bool(_ISO_DATE_TIME.fullmatch(slot.original))


def _clock(match: re.Match[str]) -> time:
    hour, half = int(match["hour"]), (match["before"] or match["after"] or "").lower()
    if half and 1 <= hour <= 12:
        hour = hour % 12 + (12 if half.startswith(("p", "下")) else 0)
    elif half:
        raise InvalidEntry(_("There is no such time."))
    try:
        return time(hour, int(match["minute"] or 0), int((match["second"] or "0")[:2]))
    except ValueError:
        raise InvalidEntry(_("There is no such time.")) from None


def _zone(text: str, day: date | None, clock: time) -> str:
    """Return the zone in ISO 8601. Names like CST mean several zones, so they are refused."""
    if text.upper() in ("", "Z", "UTC", "GMT"):
        return text and "Z"
    if offset := _OFFSET.fullmatch(text):
        return f"{offset[1]}{int(offset[2]):02}:{offset[3] or '00'}"
    place = None
    if day and "/" in text:
        with suppress(KeyError, ValueError, OSError):
            place = datetime.combine(day, clock, ZoneInfo(text))
    if place is None:
        raise InvalidEntry(_("Give the time zone like +02:00 or UTC."))
    first, second = (_offset(place.replace(fold=fold).utcoffset()) for fold in (0, 1))
    if first != second:
        raise InvalidEntry(
            _(
                "The clocks change then. Do you mean {first} or {second}?",
                first=first,
                second=second,
            )
        )
    return first


def _offset(offset: timedelta | None) -> str:
    minutes = round(offset.total_seconds() / 60) if offset else 0
    return "{}{:02}:{:02}".format("-" if minutes < 0 else "+", *divmod(abs(minutes), 60))


def _zone_name(zone: str) -> str:
    return {"": _("no time zone"), "Z": "UTC", "+00:00": "UTC"}.get(zone, f"UTC{zone}")
