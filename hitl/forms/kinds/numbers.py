"""Numbers, read as people type them and kept exact."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

from hitl.forms.field import Entry, InvalidEntry, Slot
from hitl.forms.messages import NUMBER
from hitl.forms.shape import is_unset
from hitl.i18n import _

_LONGEST = 400
_PLAIN = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"\d*,\d+")
# The form itself writes 1.125, but would never write 1.200, which many read as 1200.
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}(,\d{3}|\.\d\d0)")
_GROUPED = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[,. '’_])\d{3}((?P=mark)\d{3})*|[1-9]\d?(,\d\d)+,\d{3})"
    r"((?P<point>[.,])(?P<fraction>\d+))?"
)


class Number(Entry):
    @classmethod
    def fits(cls, slot: Slot) -> bool:
        return slot.type == "number"

    def parse(self, entry: str) -> Any:
        if not entry.strip():
            return self._emptied()
        number = _decimal(to_ascii(entry))
        original, types = self.slot.original, self.slot.shape.types
        integer_only = "integer" in types and "number" not in types
        if number != number.to_integral_value():
            if integer_only:
                raise InvalidEntry(_("Enter a whole number."))
        elif not isinstance(original, float) and (
            integer_only or isinstance(original, int) or number.as_tuple().exponent == 0
        ):
            return int(number)
        if Decimal(repr(float(number))) != number:
            raise InvalidEntry(_("Too many digits to keep exactly."))
        return float(number)


class DecimalText(Entry):
    """A number that is sent as text, as a `Decimal` is, with every digit that was typed."""

    @classmethod
    def fits(cls, slot: Slot) -> bool:
        is_number = is_unset(slot.original) or _PLAIN.fullmatch(str(slot.original).lstrip("+-"))
        return slot.type == "string" and bool(is_number) and slot.shape.format == "decimal"

    def parse(self, entry: str) -> Any:
        # The same schema also stands for "a number or any text", so words are the tool's to judge.
        if any(map(str.isalpha, entry)):
            return entry
        if not (text := to_ascii(entry)):
            return self._emptied()
        number = _decimal(text)
        return text if _PLAIN.fullmatch(text) else format(number, "f")


def to_ascii(entry: str) -> str:
    """Return the entry with ASCII digits, signs and spaces. NFKC would also turn 2² into 22."""
    return "".join(map(_ascii_character, entry)).strip()


def _ascii_character(char: str) -> str:
    if char.isdecimal():
        return str(int(char))
    if unicodedata.east_asian_width(char) == "F":
        return unicodedata.normalize("NFKC", char)
    return " " if char.isspace() else {"−": "-", "。": "."}.get(char, char)


def _decimal(text: str) -> Decimal:
    if len(text) > _LONGEST:
        raise InvalidEntry(_("Too many digits to keep exactly."))
    sign = "-" if text.startswith("-") else ""
    digits = text[1:].lstrip() if text.startswith(("-", "+")) else text
    if _AMBIGUOUS.fullmatch(digits):
        large = re.sub("[.,]", "", digits)
        small = digits.replace(",", ".").rstrip("0").rstrip(".")
        raise InvalidEntry(
            _("Do you mean {first} or {second}?", first=sign + large, second=sign + small)
        )
    if _PLAIN.fullmatch(digits):
        return Decimal(sign + digits)
    if _DECIMAL_COMMA.fullmatch(digits):
        return Decimal(sign + digits.replace(",", "."))
    if (grouped := _GROUPED.fullmatch(digits)) and grouped["point"] != (grouped["mark"] or ","):
        whole = re.sub(r"\D", "", grouped["whole"])
        return Decimal(f"{sign}{whole}.{grouped['fraction'] or ''}")
    raise InvalidEntry(_(NUMBER))
