"""Finds what is wrong with an edited value, and says so in plain words."""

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
from hitl.forms.shape import BLANK, Path, Shape, infer, matches, type_of
from hitl.forms.wording import either, label_at, readable
from hitl.i18n import N_, _, ngettext

REQUIRED = N_("This is required.")
UNKNOWN_KEY = N_("There is no such field. Remove it.")
NOT_ALLOWED = N_("This value is not allowed here.")
EMAIL = N_("Enter an email address like kim@example.com.")
NUMBER = N_("Enter a number, like 12 or 12.5.")
_WRONG_FORM = N_("This is not written in the way that is needed.")

_TYPES = {
    "string": N_("text"),
    "integer": N_("a whole number"),
    "number": N_("a number"),
    "boolean": N_("yes or no"),
    "array": N_("a list"),
    "object": N_("a group of fields"),
}
_FORMAT_MESSAGES = {
    "date": N_("Enter a date like 2030-12-31."),
    "time": N_("Enter a time like 14:30:00."),
    "date-time": N_("Enter it like 2030-12-31T14:30:00."),
}
_BY_PATTERN = {
    **_FORMAT_MESSAGES,
    "time": N_("Enter a time like 14:30."),
    "email": EMAIL,
    "decimal": NUMBER,
}
_OPTIONS_LISTED = 8


def pattern_message(shape: Shape, text: str) -> str:
    """Return what to enter in place of a text that breaks a pattern, which is never quoted."""
    if not text:
        return _("This cannot be empty.")
    if shape.format in _BY_PATTERN:
        return _(_BY_PATTERN[shape.format])
    given = [*shape.get("examples", list), shape.get("example", str), shape.get("default", str)]
    if example := next((each for each in given if each and isinstance(each, str)), None):
        return _("Enter it like {example}.", example=readable(example))
    advice = shape.get("description", str).strip()
    is_plain = len(advice) <= 100 and not set(advice) & set("\\^$[]{}|*\n")
    return f"{_(_WRONG_FORM)} {_(advice)}" if advice and is_plain else _(_WRONG_FORM)


def from_validator(message: str) -> str:
    """Return the refusal of a tool's own validator as a sentence for a reviewer."""
    if "should match pattern" in message:
        return _(_WRONG_FORM)
    if "valid decimal" in message:
        return _(NUMBER)
    message = message.removeprefix("Assertion failed, ").replace("Input should", "This should")
    return message[:1].upper() + message[1:]


def message_for(keyword: str, expected: Any) -> str:
    if keyword == "type":
        names = expected if isinstance(expected, list) else [expected]
        words = [_(word) for name, word in _TYPES.items() if name in names]
        return (
            _("Must be {expected}.", expected=either(words)) if words else _("Must be left empty.")
        )
    if keyword == "enum" and isinstance(expected, list):
        if len(expected) > _OPTIONS_LISTED:
            return _("Choose one of the listed options.")
        return _("Choose one of: {options}.", options=", ".join(map(readable, expected)))
    if keyword == "format":
        return _(_FORMAT_MESSAGES.get(expected, NOT_ALLOWED))
    if (keyword, expected) == ("minLength", 1):
        return _("This cannot be empty.")
    # A keyword such as `not` expects a schema, which no sentence quotes.
    is_schema = keyword != "const" and isinstance(expected, dict | list)
    return _limits(None if is_schema else expected).get(keyword) or _(NOT_ALLOWED)


def _limits(expected: Any) -> dict[str, str]:
    """Return the sentence for each keyword that sets a limit."""
    limit, count = readable(expected), 1 if expected == 1 else 2
    return {
        "minimum": _("Must be at least {limit}.", limit=limit),
        "maximum": _("Must be at most {limit}.", limit=limit),
        "exclusiveMinimum": _("Must be more than {limit}.", limit=limit),
        "exclusiveMaximum": _("Must be less than {limit}.", limit=limit),
        "multipleOf": _("Must be a multiple of {limit}.", limit=limit),
        "minLength": ngettext(
            "Use at least {limit} character.",
            "Use at least {limit} characters.",
            count,
            limit=limit,
        ),
        "maxLength": ngettext(
            "Use at most {limit} character.", "Use at most {limit} characters.", count, limit=limit
        ),
        "minItems": ngettext(
            "Needs at least {limit} item.", "Needs at least {limit} items.", count, limit=limit
        ),
        "maxItems": ngettext(
            "Takes at most {limit} item.", "Takes at most {limit} items.", count, limit=limit
        ),
        "minProperties": ngettext(
            "Fill in at least {limit} field.",
            "Fill in at least {limit} fields.",
            count,
            limit=limit,
        ),
        "maxProperties": ngettext(
            "Fill in at most {limit} field.", "Fill in at most {limit} fields.", count, limit=limit
        ),
        "uniqueItems": _("Each item must be different."),
        "contains": _("A required item is missing."),
        "const": _("Must be {expected}.", expected=limit),
    }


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
        if matches(pattern, key):
            yield from validator.descend(value[key], parts[pattern], path=key, schema_path=pattern)


def _pattern(validator: Any, pattern: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and matches(pattern, value) is False:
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
