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
    "amount price total subtotal cost fee balance salary budget refund payment cents 金额"
)
_CENTS = re.compile(r"\b(cents|pence|minor units?|smallest (currency )?unit)\b", re.IGNORECASE)
_NOT_CENTS = re.compile(r"\b(not|never|than|and|with|whole|dollars|euros|pounds)\b", re.IGNORECASE)
_NUMBER = re.compile(r"-?\d{1,20}(\.\d{1,20})?")
_DATE = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::\d\d(?:\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?")
# These currency codes are also English words.
_WORDS = word_set("ALL TOP TRY CUP PEN GEL MAD MOP BOB RUB SOS BAN")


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
    return bool(words) and (words[-1] in _MONEY or _currency(words[-1].upper()) is not None)


def currencies_in(fields: Mapping[str, Any]) -> list[str]:
    """Return the values of an object's currency fields."""
    return [str(v).upper() for key, v in fields.items() if v and "currency" in words_of(key)]


def money_of(argument: Argument, units: Mapping[str, str]) -> Money | None:
    """Return the value as money, if its name, its schema or the operator's `units` say so."""
    if (number := number_of(argument.value)) is None:
        return None
    unit = units.get(argument.key, "")
    # An example may name any currency or unit.
    about = re.split(r"e\.g|for example|such as", argument.shape.get("description", str))[0]
    chosen = next(filter(numbers.is_currency, unit.split()), None)
    if unit:
        in_cents = bool(_CENTS.search(unit))
        if not (in_cents or chosen):
            return None
    else:
        # "In dollars, not cents" mentions cents too.
        said = _CENTS.search(about) and not _NOT_CENTS.search(about)
        in_cents = bool(said or _CENTS.search(" ".join(argument.words)))
        if argument.role or not (in_cents or names_money(argument.key)):
            return None
    beside = currencies_in(argument.siblings)
    named = _currency(" ".join(argument.words).upper()) or _currency(about)
    if len(beside) == 1 and numbers.is_currency(beside[0]):
        currency: str | None = beside[0]
    else:  # in an exchange, either of two currencies could be this amount's
        currency = None if beside else chosen or named
    if in_cents:
        number = number.scaleb(-numbers.get_currency_precision(currency or "USD"))
    return Money(number, currency, in_cents)


def in_words(argument: Argument, units: Mapping[str, str]) -> str:
    """Return a date with its weekday or a number with its unit, or "" for any other value."""
    if money := money_of(argument, units):
        if money.in_cents and not money.currency:
            return _("{amount} (given in cents)", amount=money)
        return str(money) if money.currency else ""
    if argument.key in units and (number := number_of(argument.value)) is not None:
        written = numbers.format_decimal(number, locale=language(), decimal_quantization=False)
        return f"{written} {units[argument.key]}"
    if isinstance(argument.value, str) and (found := _DATE.fullmatch(argument.value)):
        day, time, zone = found.groups()
        with suppress(ValueError):
            clock = f"{time} UTC{zone.strip('Z')}" if zone else time
            return ", ".join(filter(None, [spell_date(date.fromisoformat(day)), clock]))
    return ""


def _currency(text: str) -> str | None:
    """Return the one currency code that the text names."""
    codes = {code for code in re.findall(r"\b[A-Z]{3}\b", text) if numbers.is_currency(code)}
    codes -= _WORDS
    return codes.pop() if len(codes) == 1 else None
