"""Conditions on a call's arguments: data that is compared, and never code that is run."""

import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, StrictBool, StrictFloat, StrictInt, model_validator

from hitl.i18n import _

Scalar = StrictBool | StrictInt | StrictFloat | str
Number = StrictInt | StrictFloat

_ADDRESS = re.compile(r"[A-Za-z0-9._+'-]+@([A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+)")
_MISSING = object()


class Condition(BaseModel):
    """All the tests that are given must hold."""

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
    # The condition is passed over where the argument is left out or empty.
    optional: StrictBool = False

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if not self.tests:
            raise ValueError(_("a condition needs a test, such as below or equals"))
        return self

    @property
    def tests(self) -> dict[str, Any]:
        """Each test that is given, with what it compares to."""
        return self.model_dump(exclude_none=True, exclude={"optional"})

    def results(self, args: dict[str, Any], path: str) -> list[bool | None]:
        """Whether it holds for the argument, or for each item of a list.

        None stands for a value that is missing or of the wrong type.
        """
        values = _at(args, path.split("."))
        if self.optional:
            return [self._holds(v) for v in values if v is not _MISSING and v is not None]
        return [self._holds(value) for value in values] or [None]

    def _holds(self, value: Any) -> bool | None:
        found = [_test(name, wanted, value) for name, wanted in self.tests.items()]
        return None if None in found else all(found)


def _at(value: Any, path: list[str]) -> list[Any]:
    if isinstance(value, list):
        return [found for item in value for found in _at(item, path)]
    if not path:
        return [value]
    return _at(value.get(path[0], _MISSING), path[1:]) if isinstance(value, dict) else [_MISSING]


def _test(name: str, wanted: Any, value: Any) -> bool | None:
    if name in ("equals", "one_of"):
        alike = [o for o in (wanted if name == "one_of" else [wanted]) if _type(o) is _type(value)]
        return value in alike if alike else None
    if name == "contains":
        return wanted.casefold() in value.casefold() if isinstance(value, str) else None
    if name in ("domain", "outside_domain"):
        address = _ADDRESS.fullmatch(value) if isinstance(value, str) else None
        inside = address and address[1].lower() == wanted.lower().removeprefix("@")
        return None if address is None else inside == (name == "domain")
    if _type(value) is not float:
        return None
    sides = {"below": value < wanted, "at_most": value <= wanted, "above": value > wanted}
    return bool(sides.get(name, value >= wanted))


def _type(value: Any) -> type:
    return float if type(value) is int else type(value)
