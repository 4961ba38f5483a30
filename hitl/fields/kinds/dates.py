"""Dates and times, read as people type them and sent as ISO 8601."""

import calendar
import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from babel.dates import format_date

from hitl.fields.field import Entry, InvalidEntry, Slot
from hitl.fields.kinds.numbers import to_ascii
from hitl.fields.messages import message_for
from hitl.i18n import N_, _, language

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
        with suppress(InvalidEntry):
            return spell_date(read_date(self.entry))
        return ""


def spell_date(day: date) -> str:
    pattern = "EEEE d MMMM y" if language() == "en" else "full"
    return format_date(day, pattern, locale=language())


def read_date(entry: str) -> date:
    """Return the one day that the entry can mean, or raise InvalidEntry."""
    days = set()
    for year, month, day in _readings(to_ascii(entry).lower()):
        with suppress(ValueError):
            days.add(date(year, month, day))
    if not days:
        raise InvalidEntry(_("There is no such date."))
    if len(days) > 1:
        raise InvalidEntry(_("Do you mean {first} or {second}?", first=min(days), second=max(days)))
    return days.pop()


def _readings(text: str) -> list[tuple[int, int, int]]:
    """Return each year, month and day that the text could mean."""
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
    raise InvalidEntry(message_for("format", "date"))


_ISO_DATE_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?")
_CLOCK = (
    r"(?P<before>上午|下午)? ?(?P<hour>\d\d?)"
    r"(?:[:点时](?P<minute>\d\d)分?(?::(?P<second>\d\d(?:\.\d+)?))?|[点时]|(?= ?[ap]\.?m))"
    r" ?(?P<after>[ap]\.?m\b\.?)? ?(?P<zone>[a-z+-].*)?"
)
_TIME = re.compile(_CLOCK, re.IGNORECASE)
_DATE_TIME = re.compile(rf"(?P<day>.+?)(?:,? at |,? |T|(?<=[日号])){_CLOCK}", re.IGNORECASE)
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
        return slot.type == "string" and slot.shape.get("format", str) == "time"

    def parse(self, entry: str) -> Any:
        if not entry.strip():
            return self._emptied()
        parsed, proposed = self._parse_time(entry), self._proposed()
        second = parsed.second or ("" if proposed and not proposed.second else "00")
        separator = " " if str(self.slot.original)[10:11] == " " else "T"
        day = f"{parsed.day}{separator}" if parsed.day else ""
        zone = parsed.zone or (proposed.zone if proposed else "")
        return f"{day}{parsed.clock:%H:%M}{second and ':'}{second}{zone}"

    @property
    def remark(self) -> str:
        try:
            parsed, proposed = self._parse_time(self.entry), self._proposed()
        except InvalidEntry:
            return ""
        was = _zone_name(proposed.zone if proposed else "")
        zone = _zone_name(parsed.zone) if parsed.zone else was
        if proposed and zone != was:
            zone = _("{zone} (was {was})", zone=zone, was=was)
        if parsed.day:
            return _(
                "{day}, {time}, {zone}",
                day=spell_date(parsed.day),
                time=format(parsed.clock, "%H:%M"),
                zone=zone,
            )
        return _("{time}, {zone}", time=format(parsed.clock, "%H:%M"), zone=zone)

    def _proposed(self) -> _ParsedTime | None:
        with suppress(InvalidEntry):
            return self._parse_time(self.start)
        return None

    def _parse_time(self, entry: str) -> _ParsedTime:
        match = self._pattern.fullmatch(to_ascii(entry)) if len(entry) <= _LONGEST else None
        if not match:
            raise InvalidEntry(_(self._advice))
        day = read_date(match["day"]) if "day" in match.groupdict() else None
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
