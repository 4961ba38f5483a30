"""jsonschema, made safe for anyone's schema: it fetches nothing and skips what is broken."""

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from datetime import date, datetime, time
from fractions import Fraction
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

from hitl.domain.values import Schema
from hitl.fields.schemas import type_of

_Keyword = Callable[[Any, Any, Any, Any], Any]
# The checks in progress. A schema may refer to itself without ever reaching a value.
_active: ContextVar[set[tuple[str, int, int]]] = ContextVar("hitl_checks")

# The zone is optional, as it is for Pydantic.
_DATE, _TIME = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?"
_FORMATS: dict[str, tuple[str, Callable[[str], object]]] = {
    "date": (_DATE, date.fromisoformat),
    "time": (_TIME, time.fromisoformat),
    "date-time": (f"{_DATE}[T ]{_TIME}", datetime.fromisoformat),
}


def errors(schema: Schema, value: Any) -> list[ValidationError]:
    """Every way in which the value breaks the parts of the schema that make sense."""
    try:
        dialect = validators.validator_for(schema, default=Draft202012Validator)
    except (AttributeError, TypeError, ValueError):
        dialect = Draft202012Validator
    validator = _forgiving_dialect(dialect)
    # With `$schema` left in, a reference to the root would bring the stock validator back.
    schema = {k: v for k, v in schema.items() if k not in ("$schema", "$id")}
    _active.set(set())
    with suppress(Exception):
        return list(validator(schema, registry=Registry()).iter_errors(value))
    return []


@functools.cache
def _forgiving_dialect(dialect: Any) -> Any:
    ours = {"properties": _properties, "multipleOf": _multiple_of, "format": _format}
    keywords = {name: _forgiving(name, c) for name, c in {**dialect.VALIDATORS, **ours}.items()}
    return validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]


def _forgiving(name: str, check: _Keyword) -> _Keyword:
    def checked(validator: Any, expected: Any, value: Any, schema: Any) -> list[ValidationError]:
        visit, active = (name, id(schema), id(value)), _active.get()
        if visit in active or (value is None and schema.get("nullable") is True):
            return []
        active.add(visit)
        found: list[ValidationError] = []
        # A malformed keyword can raise anything, and must not switch off its neighbours.
        with suppress(Exception):
            found.extend(check(validator, expected, value, schema) or ())
        active.discard(visit)
        return found

    return checked


def _properties(validator: Any, parts: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    """One at a time, so that a property with a malformed schema spares the others."""
    if isinstance(value, dict):
        for key in (key for key in parts if key in value):
            with suppress(Exception):
                yield from validator.descend(value[key], parts[key], path=key, schema_path=key)


def _multiple_of(validator: Any, step: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    """In decimal arithmetic, where 19.99 is a multiple of 0.01."""
    if type_of(value) == "number" and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"not a multiple of {step}")


def _format(validator: Any, name: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    if name in _FORMATS and isinstance(value, str):
        pattern, parse = _FORMATS[name]
        with suppress(ValueError):
            if re.fullmatch(pattern, value.upper()) and parse(value.upper()):
                return
        yield ValidationError(f"not a {name}")
