"""Reads amounts of money, units and dates, and writes them as a person would."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from babel import numbers

from hitl.explain.arguments import Argument, word_set, words_of
from hitl.forms.kinds.dates import spell_date
from hitl.i18n import _, language

_MONEY = word_set(
    "amount price total subtotal cost fee balance salary budget refund payment cents pence 金额"
)
_NUMBER = re.compile(r"-?\d{1,20}(\.\d{1,20})?")
_DATE = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::\d\d(?:\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?")
# These currency codes are also English words.
_WORDS = word_set("all top try cup pen gel mad mop bob rub sos ban")
_CENTS = word_set("cents pence")
# Any other word in an amount's name may be a scale, as in `minor_amount` or `percent_fee`.
_UNSCALED = _MONEY | word_set("in due paid unit net gross tax new order invoice shipping transfer")
# A field of such a name may give the amounts beside it another unit.
_SCALES = word_set("unit units scale exponent decimals")


@dataclass(frozen=True)
class Money:
    """An amount in whole units, such as dollars. `in_cents` says how the argument has it."""

    amount: Decimal
    currency: str | None
    in_cents: bool

    def __str__(self) -> str:
        options: dict[str, Any] = {"locale": language(), "decimal_quantization": False}
        if self.currency:
            return numbers.format_currency(self.amount, self.currency, **options)
        return numbers.format_decimal(self.amount, "#,##0.00", **options)


def number_of(value: Any) -> Decimal | None:
    """Return a number, or a text that is only a number, as a decimal."""
    return Decimal(str(value)) if _NUMBER.fullmatch(str(value)) else None


def names_money(key: str) -> bool:
    """Return whether a key such as `unit_price` or `amount_usd` names an amount of money."""
    words = [word for word in words_of(key) if word not in ("in", "due", "paid")]
    if len(words) > 1 and _is_currency(words[-1]):
        del words[-1]
    return bool(words) and words[-1] in _MONEY


def currencies_in(fields: Mapping[str, Any]) -> list[str]:
    """Return the values of an object's currency fields."""
    return [str(v).upper() for key, v in fields.items() if v and "currency" in words_of(key)]


def money_of(argument: Argument, units: Mapping[str, str]) -> Money | None:
    """Return the value as money, if its name or its declared unit says so.

    It has a currency only if all who name one agree. A description is never read, and may name
    any unit, so a described amount has a currency only if its scale is declared.
    """
    if (number := number_of(argument.value)) is None:
        return None
    unit = _declared_unit(argument, units)
    codes = {word for word in unit.split() if numbers.is_currency(word)}
    in_cents = bool(_CENTS.intersection(unit.lower().split() or argument.words))
    if unit and {*unit.split()} - codes - _CENTS:
        return None
    if not unit and (argument.role or not names_money(argument.key)):
        return None
    codes |= {word.upper() for word in argument.words if _is_currency(word)}
    beside = {key.lower(): value for key, value in argument.siblings.items() if value}
    codes |= {str(beside["currency"]).upper()} if "currency" in beside else set()
    currency = codes.pop() if len(codes) == 1 and numbers.is_currency(min(codes)) else None
    if in_cents:
        # Where a currency is not written with two decimals, services differ on what a cent is.
        if currency and numbers.get_currency_precision(currency) != 2:
            return Money(number, None, in_cents=False)
        return Money(number.scaleb(-2), currency, in_cents=True)
    scaled = any(_SCALES.intersection(words_of(key)[-1:]) for key in beside)
    scaled |= any(word not in _UNSCALED and not _is_currency(word) for word in argument.words)
    is_doubtful = not unit and (scaled or argument.shape.get("description", str))
    return Money(number, None if is_doubtful else currency, in_cents=False)


def in_words(argument: Argument, units: Mapping[str, str]) -> str:
    """Return a date with its weekday or a number with its unit, or "" for any other value."""
    if money := money_of(argument, units):
        if money.in_cents and not money.currency:
            return _("{amount} (given in cents)", amount=money)
        return str(money) if money.currency else ""
    unit = _declared_unit(argument, units)
    if unit and (number := number_of(argument.value)) is not None:
        written = numbers.format_decimal(number, locale=language(), decimal_quantization=False)
        return f"{written} {unit}"
    if isinstance(argument.value, str) and (found := _DATE.fullmatch(argument.value)):
        day, time, zone = found.groups()
        with suppress(ValueError):
            clock = f"{time} UTC{zone.strip('Z')}" if zone else time
            return ", ".join(filter(None, [spell_date(date.fromisoformat(day)), clock]))
    return ""


def _declared_unit(argument: Argument, units: Mapping[str, str]) -> str:
    """Return the unit that the operator gives, or else the schema."""
    return units.get(argument.key) or argument.shape.get("x-unit", str)


def _is_currency(word: str) -> bool:
    return word not in _WORDS and numbers.is_currency(word.upper())
