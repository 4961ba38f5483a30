"""A rule's conditions on arguments. A condition is data, and never runs as code.

A rule that approves reads a value exactly. Every other rule restricts, so it sees through spellings
such as case, spaces and display names, and reports a value that it cannot read.
"""

import operator
import re
import unicodedata
from contextlib import suppress
from email.utils import getaddresses
from functools import lru_cache
from typing import Any, Literal, Self

import regex  # type: ignore[import-untyped]
from pydantic import (
    BaseModel,
    ConfigDict,
    StrictBool,
    StrictFloat,
    StrictInt,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from hitl.domain.values import title_of
from hitl.forms.shape import BLANK, is_unset, type_of
from hitl.i18n import _

Scalar = StrictBool | StrictInt | StrictFloat | str
Number = StrictInt | StrictFloat
# "converted" is "loose", and also reads "9001" as a number, as a tool's own validation would.
# "cautious" is "loose", but only a single plain address can fail a test of its domain.
Reading = Literal["exact", "loose", "converted", "cautious"]

COMPARISONS = {
    "below": operator.lt,
    "at_most": operator.le,
    "above": operator.gt,
    "at_least": operator.ge,
}
DOMAIN = re.compile(r"[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+")
_ADDRESS = re.compile(rf"[A-Za-z0-9._+'-]+@({DOMAIN.pattern})")
_INVISIBLE = regex.compile(r"(?!\s)[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]")
_CONVERTERS: dict[str | None, TypeAdapter[Any]] = {
    "number": TypeAdapter(int | float),
    "boolean": TypeAdapter(bool),
}


class Condition(BaseModel):
    """Tests on one argument, all of which must pass."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    equals: Scalar | None = None
    one_of: list[Scalar] | None = None
    below: Number | None = None
    at_most: Number | None = None
    above: Number | None = None
    at_least: Number | None = None
    contains: str | None = None
    domain: str | None = None
    outside_domain: str | None = None
    # The condition is skipped where the argument is left out or empty.
    optional: StrictBool = False

    @model_validator(mode="after")
    def _check_has_test(self) -> Self:
        if not self.tests:
            raise ValueError(_("a condition needs a test, such as below or equals"))
        return self

    @property
    def tests(self) -> dict[str, Any]:
        """The tests that are set, each with the value that it compares to."""
        return {k: v for k, v in vars(self).items() if v is not None and k != "optional"}

    def results(self, args: dict[str, Any], path: str, reading: Reading) -> list[bool | None]:
        """Return whether the argument passes, or for a list whether each item does.

        The list is empty if the condition is skipped.
        """
        found = [self.holds(value, reading) for value in self._values(args, path, reading)]
        return found if found or self.optional else [None]

    def unreadable(self, args: dict[str, Any], path: str) -> list[Any]:
        """Return the argument's values that a restricting rule cannot test."""
        return [v for v in self._values(args, path, "loose") if self.holds(v, "loose") is None]

    def holds(self, value: Any, reading: Reading) -> bool | None:
        """Return whether one value passes, or None if it is missing or cannot be read."""
        found = [_run_test(name, wanted, value, reading) for name, wanted in self.tests.items()]
        return None if None in found else all(found)

    def _values(self, args: dict[str, Any], path: str, reading: Reading) -> list[Any]:
        values = _values_at(args, path.split("."), by_label=reading != "exact")
        return [value for value in values if not (self.optional and is_unset(value))]


@lru_cache(4096)
def bare_name(name: str) -> str:
    """Return a name without case and separators, so "Refund order" equals `refund_order`."""
    return re.sub(r"[\s_-]", "", name).casefold()


def _values_at(value: Any, path: list[str], by_label: bool) -> list[Any]:
    if isinstance(value, list):
        return [found for item in value for found in _values_at(item, path, by_label)]
    if not path:
        return [value]
    if not isinstance(value, dict):
        return [BLANK]
    parts = [v for k, v in value.items() if k == path[0] or (by_label and title_of(k) == path[0])]
    return _values_at(parts or [BLANK], path[1:], by_label)


def _run_test(name: str, wanted: Any, value: Any, reading: Reading) -> bool | None:
    if name == "one_of":
        found = [_run_test("equals", option, value, reading) for option in wanted]
        return None if all(result is None for result in found) else True in found
    if reading == "converted" and (converter := _CONVERTERS.get(type_of(wanted))):
        with suppress(ValidationError):
            value = converter.validate_python(value)
    if type_of(value) != type_of(wanted):
        return None
    if name in COMPARISONS:
        return bool(COMPARISONS[name](value, wanted))
    if name in ("domain", "outside_domain"):
        return _test_addresses(value, wanted, name == "domain", reading)
    if isinstance(value, str) and reading != "exact":
        if name == "contains":  # a space at either end of the wanted text is meant
            return wanted.casefold() in value.casefold() or _fold(wanted) in _fold(value)
        return _fold(value).strip() == _fold(wanted).strip()
    return wanted.casefold() in value.casefold() if name == "contains" else bool(value == wanted)


def _test_addresses(text: str, domain: str, inside: bool, reading: Reading) -> bool | None:
    """Return whether the text has an address inside the domain, or outside it if not `inside`."""
    written = [text]
    if reading != "exact":
        listed = getaddresses([_fold(text).replace(";", ",").strip(" ,")])
        written = [address.removesuffix(".") for _name, address in listed if address]
    found = [_ADDRESS.fullmatch(address) for address in written]
    domain = domain.lower().removeprefix("@")
    if any(match and (match[1].lower() == domain) == inside for match in found):
        return True
    if reading == "cautious" and not _ADDRESS.fullmatch(text):
        return None
    # Mail programs disagree about odd addresses, so each @ must be in one that stands as written.
    plain = all(match and match[0].lower() in text.lower() for match in found)
    return False if plain and len(found) == text.count("@") and (found or not text) else None


def _fold(text: str) -> str:
    """Return the text without case, letter variants, invisible characters and runs of spaces."""
    letters = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"\s+", " ", _INVISIBLE.sub("", letters))
