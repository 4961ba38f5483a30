"""Finds what is wrong with an edited value, leaving out what was wrong before the edit."""

import functools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date, datetime, time
from fractions import Fraction
from itertools import product
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

from hitl.domain.values import Schema, canonical
from hitl.forms import patterns
from hitl.forms.messages import NOT_ALLOWED, REQUIRED, UNKNOWN_KEY, message_for, pattern_message
from hitl.forms.shape import BLANK, Path, Shape, infer, type_of
from hitl.forms.wording import label_at
from hitl.i18n import _


@dataclass(frozen=True)
class Problem:
    """What is wrong with one field."""

    path: Path
    label: str
    message: str


def summarize(found: list[Problem]) -> str:
    """Return the first few problems as text, each after the name of its field."""
    return " ".join(
        _("{subject}: {problem}", subject=p.label, problem=p.message) if p.label else p.message
        for p in found[:5]
    )


class _Violation(NamedTuple):
    path: Path
    message: str
    value: Any = None

    def identity(self) -> tuple[object, ...]:
        """Return a key without list positions, so that an item which only moved still matches."""
        keys = tuple(key if isinstance(key, str) else None for key in self.path)
        return keys, self.message, canonical(self.value)


def problems(schema: Schema | None, value: Any, original: Any = BLANK) -> list[Problem]:
    """Return at most one problem for each field. Without a schema, the original's types apply."""
    if not isinstance(schema, dict):
        schema = infer([original])
    earlier = [] if original is BLANK else list(_violations(schema, original))
    excused = Counter(violation.identity() for violation in earlier)
    unmoved = {(violation.path, violation.identity()) for violation in earlier}
    found: dict[Path, Problem] = {}
    # Of two violations that are alike, the one at the old path counts as the old one.
    for violation in sorted(
        _violations(schema, value), key=lambda f: (f.path, f.identity()) not in unmoved
    ):
        if excused[violation.identity()]:
            excused[violation.identity()] -= 1
        elif violation.path not in found:
            label = label_at(violation.path, value, schema)
            found[violation.path] = Problem(violation.path, label, violation.message)
    return list(found.values())


def _violations(schema: Schema, value: Any) -> Iterator[_Violation]:
    unique = {(f.path, f.message): f for f in _explain(errors(schema, value), schema)}
    yield from unique.values()
    yield from _implicit_rules(Shape.of(schema, value), value, ())


def _explain(found: Iterable[ValidationError], root: Schema) -> Iterator[_Violation]:
    for error in found:
        path, keyword, value = tuple(error.absolute_path), str(error.validator), error.instance
        expected: Any = error.validator_value
        if error.context:
            yield from _explain_alternatives(error, root)
        elif keyword == "required" and isinstance(value, dict):
            missing = (
                [key for key in expected if key not in value] if type(expected) is list else []
            )
            yield from (_Violation((*path, str(key)), _(REQUIRED)) for key in missing)
        elif keyword == "additionalProperties" and isinstance(value, dict):
            shape = Shape({"properties": {}, **dict(error.schema)}, root)  # type: ignore[arg-type]
            extra = [key for key in value if not shape.allows(key)]
            for key in extra:
                yield _Violation((*path, key), _(UNKNOWN_KEY), value[key])
            if not extra:
                yield _Violation(path, _(NOT_ALLOWED), value)
        elif keyword == "pattern":
            shape = Shape(dict(error.schema), root)  # type: ignore[arg-type]
            yield _Violation(path, pattern_message(shape, str(value)), value)
        else:
            yield _Violation(path, message_for(keyword, expected), value)


def _explain_alternatives(error: ValidationError, root: Schema) -> list[_Violation]:
    """Return the violations of the alternative that the value comes closest to."""
    path, value = tuple(error.absolute_path), error.instance
    if options := Shape.of(error.schema, value, root).options:
        return [_Violation(path, message_for("enum", options), value)]
    branches: dict[object, list[ValidationError]] = defaultdict(list)
    for each in error.context:
        branches[next(iter(each.relative_schema_path), None)].append(each)
    wrong_type = {
        index: each.validator_value
        for index, branch in branches.items()
        for each in branch
        if each.validator == "type" and not each.relative_path
    }
    if close := [branch for index, branch in branches.items() if index not in wrong_type]:
        closest = min(close, key=lambda b: (sum(e.validator == "const" for e in b), len(b)))
        return list(_explain(closest, root))
    types = [t for each in wrong_type.values() for t in (each if type(each) is list else [each])]
    return [_Violation(path, message_for("type", types), value)]


def _implicit_rules(shape: Shape, value: Any, path: Path) -> Iterator[_Violation]:
    """Find keys that a Pydantic tool would silently drop, and numbers that JSON cannot carry."""
    if isinstance(value, dict):
        for key, item in value.items():
            if shape.allows(key):
                yield from _implicit_rules(shape.child(key, item), item, (*path, key))
            else:
                yield _Violation((*path, key), _(UNKNOWN_KEY))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _implicit_rules(shape.child(index, item), item, (*path, index))
    elif isinstance(value, float) and not math.isfinite(value):
        yield _Violation(path, message_for("type", "number"), value)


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
    """Return the value's schema errors, fetching nothing and skipping malformed keywords."""
    try:
        dialect = validators.validator_for(schema, default=Draft202012Validator)
    except (AttributeError, TypeError, ValueError):
        dialect = Draft202012Validator
    validator = _tolerant_dialect(dialect)
    # With `$schema` left in, a reference to the root would bring the stock validator back.
    schema = {k: v for k, v in schema.items() if k not in ("$schema", "$id")}
    _active.set(set())
    with suppress(Exception):
        return list(validator(schema, registry=Registry()).iter_errors(value))
    return []


@functools.cache
def _tolerant_dialect(dialect: Any) -> Any:
    ours: dict[str, _Keyword] = {
        "properties": _properties,
        "patternProperties": _pattern_properties,
        "pattern": _pattern,
        "multipleOf": _multiple_of,
        "format": _format,
    }
    for name in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"):
        ours[name] = functools.partial(_bound, name)
    keywords = {name: _tolerant(name, c) for name, c in {**dialect.VALIDATORS, **ours}.items()}
    return validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]


def _tolerant(name: str, check: _Keyword) -> _Keyword:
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
    """Check one property at a time, so that a malformed one does not hide the others' errors."""
    if isinstance(value, dict):
        for key in (key for key in parts if key in value):
            with suppress(Exception):
                yield from validator.descend(value[key], parts[key], path=key, schema_path=key)


def _pattern_properties(
    validator: Any, parts: Any, value: Any, schema: Any
) -> Iterator[ValidationError]:
    for pattern, key in product(parts, value if isinstance(value, dict) else ()):
        if patterns.matches(pattern, key):
            yield from validator.descend(value[key], parts[pattern], path=key, schema_path=pattern)


def _pattern(validator: Any, pattern: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and patterns.matches(pattern, value) is False:
        yield ValidationError(f"does not match {pattern}")


def _bound(
    name: str, validator: Any, limit: Any, value: Any, schema: Any
) -> Iterator[ValidationError]:
    """Check a limit. In OpenAPI 3.0, `exclusiveMaximum` is a flag that changes `maximum`."""
    if type_of(value) != "number" or type_of(limit) != "number":
        return
    if schema.get(flag := f"exclusive{name.title()}") is True:
        name = flag
    beyond = value < limit if name.endswith("inimum") else value > limit
    if beyond or (value == limit and name.startswith("exclusive")):
        yield ValidationError(f"beyond {limit}", validator=name, validator_value=limit)


def _multiple_of(validator: Any, step: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    """Check in exact arithmetic, where 19.99 is a multiple of 0.01."""
    if type_of(value) == "number" and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"not a multiple of {step}")


def _format(validator: Any, name: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    if name in _FORMATS and isinstance(value, str):
        pattern, parse = _FORMATS[name]
        with suppress(ValueError):
            if re.fullmatch(pattern, value.upper()) and parse(value.upper()):
                return
        yield ValidationError(f"not a {name}")
