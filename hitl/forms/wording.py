"""Describes values and their paths in words for an office worker."""

from dataclasses import replace
from decimal import Decimal
from functools import reduce
from typing import Any

from hitl.domain.values import Schema
from hitl.forms.hidden import reveal
from hitl.forms.shape import BLANK, Path, Shape
from hitl.i18n import N_, _

ROOT_LABEL = N_("Value")


def readable(value: Any, schema: Schema | None = None, *, english: bool = False) -> str:
    """Return any JSON value as indented "Label: value" lines. Pass `english` to store them."""
    return describe(value, replace(Shape.of(schema, value), english=english))


def either(words: list[str]) -> str:
    """Join the words with "or"."""
    return reduce(lambda first, second: _("{first} or {second}", first=first, second=second), words)


def all_of(words: list[str]) -> str:
    """Join the words with "and"."""
    return reduce(
        lambda first, second: _("{first} and {second}", first=first, second=second), words
    )


def describe(value: Any, shape: Shape) -> str:
    if value and isinstance(value, dict):
        labels = shape.labels(value)
        return "\n".join(_entry(labels[k], item, shape.child(k, item)) for k, item in value.items())
    if value and isinstance(value, list):
        items = (describe(item, shape.child(index, item)) for index, item in enumerate(value))
        return "\n".join("• " + item.replace("\n", "\n  ") for item in items)
    if value is BLANK:
        return shape.translate(N_("(not set)"))
    if value is None:
        return shape.translate(N_("(none)"))
    if value in ("", [], {}):
        return shape.translate(N_("(empty)"))
    words = shape.translate(exact_text(value)) if isinstance(value, bool) else exact_text(value)
    if shape.english and isinstance(value, float) and value.is_integer():
        words = str(value)  # what is stored tells 80.0 from 80
    return reveal(shape.option_title(value) or words, shape.english)


def exact_text(value: Any) -> str:
    """Return a text, number or boolean as text, without rounding."""
    if isinstance(value, bool):
        return N_("Yes") if value else N_("No")
    if isinstance(value, float) and 1e-12 <= abs(value) < 1:
        return format(Decimal(repr(value)), "f")
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value)


def place(labels: list[str]) -> str:
    """Join the labels that lead to a nested field into one."""
    return " › ".join(labels) or _(ROOT_LABEL)


def label_at(path: Path, value: Any, schema: Schema | None) -> str:
    shape, labels = Shape.of(schema, value), []
    for key in path:
        labels.append(shape.label(key))
        try:
            value = value[key]
        except (LookupError, TypeError):
            value = BLANK
        shape = shape.child(key, value)
    return place(labels)


def _entry(label: str, value: Any, shape: Shape) -> str:
    text = describe(value, shape)
    if "\n" in text or (value and isinstance(value, dict | list)):
        return f"{label}:\n  " + text.replace("\n", "\n  ")
    return f"{label}: {text}"
