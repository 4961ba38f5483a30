"""Finds the record that an id stands for in a tool's result, and describes it in one line."""

import ast
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from hitl.domain.values import plain, structured, title_of
from hitl.explain.names import word_set
from hitl.forms.wording import exact_text
from hitl.i18n import _

_LONGEST_LITERAL = 100_000
_MOST_FIELDS = 4
_FIELD_LENGTH = 60
_NAMES = word_set("name title subject summary description item")
_ID_KEYS = word_set("id uuid key number")


@dataclass(frozen=True)
class Mention:
    """A place where a result holds a value: an object, a table's row, or a list of ids."""

    holder: Any
    key: str  # the value's own key
    heading: str  # the key above the holder
    is_own: bool  # whether the value is the holder's own id, and not one that it refers to


def parse(text: str) -> Any:
    """Return the data in a result that is JSON or a Python literal, or None."""
    if (data := structured(text)) is not None:
        return data
    if text.lstrip().startswith(("{", "[", "(")) and len(text) <= _LONGEST_LITERAL:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return plain(ast.literal_eval(text.strip()))
    return None


def mentions(data: Any, matches: Callable[[Any], bool], key: str = "") -> Iterator[Mention]:
    """Yield each place in the data whose key or whole value `matches`."""
    if isinstance(data, dict):
        for position, (name, item) in enumerate(data.items()):
            if matches(name):
                yield Mention(item if isinstance(item, dict) else {key: item}, "id", key, True)
            if isinstance(item, dict | list):
                yield from mentions(item, matches, name)
            elif matches(item):
                # A record begins with its id. A mere pair is rather an entry about that id.
                is_first = position == 0 and (len(data) > 2 or not key)
                is_named = name.lower() in _ID_KEYS or f"{name.rpartition('_')[0]}s" == key
                yield Mention(data, name, key, is_first or is_named)
    elif isinstance(data, list):
        for item in data:
            if isinstance(item, dict | list):
                yield from mentions(item, matches, key if isinstance(item, dict) else "")
            elif matches(item):
                yield Mention(data, key, key, False)


def describe(mention: Mention, matches: Callable[[Any], bool], chosen: Collection[str]) -> str:
    """Return the holder's most telling fields. `chosen` has the action's own values.

    Of a nested object, such as prices by class, only the part that the action chose is shown.
    """
    if isinstance(mention.holder, list):
        if mention.heading:
            return _("Listed under “{heading}”", heading=title_of(mention.heading))
        return ", ".join(_short(cell) for cell in mention.holder[:6] if _is_scalar(cell))
    fields = {
        title_of(name).lower(): item
        for name, item in mention.holder.items()
        if item not in (None, "", [], {}) and not matches(item)
    }
    parts = list(_phrases(fields))
    nested = [
        f"{title_of(name)}, {title_of(part).lower()}: {_short(item[part])}"
        for name, item in fields.items()
        if isinstance(item, dict)
        for part in item
        if part.lower() in chosen and _is_scalar(item[part])
    ]
    flat = [(name, item) for name, item in fields.items() if _is_scalar(item)]
    flat.sort(key=lambda field: field[0].rpartition(" ")[2] in _ID_KEYS)
    parts += [f"{title_of(name)}: {_short(item)}".removeprefix(": ") for name, item in flat]
    parts = parts[: _MOST_FIELDS - len(nested[-1:])] + nested[-1:]
    text = " · ".join(parts)
    if mention.is_own or not text or mention.key.lower() == "email":
        return text
    # These fields are another thing's, and must not pass for a description of the value.
    if mention.heading:
        return _("Listed under “{heading}”", heading=title_of(mention.heading)) + f" ({text})"
    return _("Named in this record: {fields}", fields=text)


def _phrases(fields: dict[str, Any]) -> Iterator[str]:
    """Yield the fields that read well without a label, and take them out of `fields`."""
    card = fields["card"] if isinstance(fields.get("card"), dict) else fields
    if "brand" in card and (last := card.get("last four") or card.get("last4")):
        yield _("{brand} ending {digits}", brand=_short(card["brand"]).title(), digits=_short(last))
        fields.clear()
    if {"first name", "last name"} <= fields.keys():
        yield f"{_short(fields.pop('first name'))} {_short(fields.pop('last name'))}"
    for name in [name for name in fields if name in _NAMES]:
        item = fields.pop(name)
        parts = item.values() if isinstance(item, dict) else [item]
        if text := " ".join(_short(part) for part in parts if _is_scalar(part)):
            yield _short(text)
    if _is_scalar(fields.get("origin")) and _is_scalar(fields.get("destination")):
        start, end = _short(fields.pop("origin")), _short(fields.pop("destination"))
        yield _("{origin} to {destination}", origin=start, destination=end)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _short(value: Any) -> str:
    text = _(exact_text(value)) if isinstance(value, bool) else " ".join(str(value)[:200].split())
    text = re.sub(r"^(\d\d:\d\d):00\b", r"\1", text)
    text = text.replace("_", " ") if re.fullmatch(r"[a-z_]+", text) else text
    return text if len(text) <= _FIELD_LENGTH else text[: _FIELD_LENGTH - 1] + "…"
