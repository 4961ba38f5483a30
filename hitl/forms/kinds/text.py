"""Fields that are typed into one box: text, secrets, JSON and exact numbers."""

import json
import re
import unicodedata
from collections import Counter
from decimal import Decimal
from difflib import SequenceMatcher
from typing import Any

from hitl.domain.values import is_json
from hitl.forms.checks import EMAIL, NUMBER
from hitl.forms.field import Entry, InvalidEntry, Slot
from hitl.forms.masking import is_secret
from hitl.forms.shape import is_unset, options_of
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
        return slot.type == "string" and is_decimal(slot)

    def parse(self, entry: str) -> Any:
        if not (text := to_ascii(entry)):
            return self._emptied()
        number = _decimal(text)
        return text if _PLAIN.fullmatch(text) else format(number, "f")


def is_decimal(slot: Slot) -> bool:
    """Return whether the slot is for a `Decimal`, which Pydantic describes as a number or text."""
    branches = [(one.get("type"), options_of(one)) for one in slot.shape.branches]
    is_declared = branches == [("number", []), ("string", [])] or slot.shape.format == "decimal"
    is_number = is_unset(slot.original) or _PLAIN.fullmatch(str(slot.original).lstrip("+-"))
    return is_declared and bool(is_number)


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


_ENDING = re.compile(r"\r\n|\r|\n")
# About what a one-line box shows on a phone. More would be approved unseen.
_LINE_WIDTH = 40
_PROSE = ("body", "comment", "content", "description", "message", "notes")


class Text(Entry):
    @classmethod
    def fits(cls, slot: Slot) -> bool:
        return True

    def parse(self, entry: str) -> Any:
        if self.slot.shape.format != "email" or not entry.strip():
            return entry
        if not re.search(r"[^@\s]@[^@\s.]+\.[^@\s.]", entry):
            raise InvalidEntry(_(EMAIL))
        return entry.strip()


class Secret(Text):
    @classmethod
    def fits(cls, slot: Slot) -> bool:
        return slot.type == "string" and is_secret(slot.shape)


class LongText(Entry):
    @classmethod
    def fits(cls, slot: Slot) -> bool:
        text = slot.original if isinstance(slot.original, str) else ""
        if text and text.splitlines() != [text]:
            return True
        if slot.type != "string":
            return False
        form = slot.shape.get("format", str)
        if form in ("multiline", "textarea") or _is_long(text):
            return True
        if form or not is_unset(slot.original):
            return False
        # With nothing proposed, the other items and the name tell how much will be written.
        peers = [peer for peer in slot.peers if isinstance(peer, str)]
        return any(map(_is_long, peers)) or slot.label.lower() in _PROSE

    def show(self, value: Any) -> str:
        return _ENDING.sub("\n", super().show(value))

    def parse(self, entry: str) -> Any:
        """Restore each line's own ending, since a browser reports every one as LF."""
        original = self.slot.original if isinstance(self.slot.original, str) else ""
        endings, lines = _ENDING.findall(original), _ENDING.split(entry)
        usual = Counter(endings).most_common(1)[0][0] if endings else "\n"
        restored = [usual] * (len(lines) - 1)
        if len(set(endings)) > 1:
            matcher = SequenceMatcher(None, _ENDING.split(original)[:-1], lines[:-1])
            for _tag, i1, i2, j1, j2 in matcher.get_opcodes():
                for old, new in zip(range(i1, i2), range(j1, j2), strict=False):
                    restored[new] = endings[old]
        return "".join(line + end for line, end in zip(lines, [*restored, ""], strict=True))


def _is_long(text: str) -> bool:
    start = text[: _LINE_WIDTH + 1]
    width = sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in start)
    return width > _LINE_WIDTH or "\n" in start


_DEEPEST = 12


class Raw(Entry):
    """JSON text, for a part that is nested too deeply to lay out on a page."""

    is_typed = False

    @classmethod
    def fits(cls, slot: Slot) -> bool:
        return slot.depth > _DEEPEST and slot.type in ("object", "array")

    def show(self, value: Any) -> Any:
        return super().show(json.dumps(value, indent=2, ensure_ascii=False))

    def parse(self, entry: str) -> Any:
        if not entry.strip():
            return self._emptied()
        try:
            value = json.loads(entry)
        except json.JSONDecodeError as error:
            raise InvalidEntry(
                _("This is not valid JSON: see line {line}.", line=error.lineno)
            ) from None
        except (ValueError, RecursionError):
            raise InvalidEntry(_("This is too large to send.")) from None
        if not is_json(value):
            raise InvalidEntry(_("This is not valid JSON."))
        return value
