"""Values and their places, in words for an office worker."""

from decimal import Decimal
from typing import Any

from hitl.fields.hidden import reveal
from hitl.fields.schemas import BLANK
from hitl.fields.shape import Path, Shape
from hitl.values import Schema

ROOT_LABEL = "Value"


def readable(value: Any, schema: Schema | None = None) -> str:
    """Any JSON value as indented "Label: value" lines."""
    return describe(value, Shape.of(schema, value))


def describe(value: Any, shape: Shape) -> str:
    if value and isinstance(value, dict):
        labels = shape.labels(value)
        return "\n".join(_entry(labels[k], item, shape.child(k, item)) for k, item in value.items())
    if value and isinstance(value, list):
        items = (describe(item, shape.child(index, item)) for index, item in enumerate(value))
        return "\n".join("• " + item.replace("\n", "\n  ") for item in items)
    if value is BLANK:
        return "(not set)"
    if value is None:
        return "(none)"
    if value in ("", [], {}):
        return "(empty)"
    return reveal(shape.option_title(value) or spell(value))


def spell(value: Any) -> str:
    """Text, a number or a yes/no, exactly."""
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, float) and 1e-12 <= abs(value) < 1:
        return format(Decimal(repr(value)), "f")
    return str(value)


def place(labels: list[str]) -> str:
    """One label for a nested field, from the labels that lead to it."""
    return " › ".join(labels) or ROOT_LABEL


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
