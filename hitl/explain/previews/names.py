"""Matches the names of tools and arguments, however their words are joined."""

import re
from collections.abc import Mapping
from typing import Any


def snake_case(name: str) -> str:
    """Return a name such as `oldText` or `old-text` as `old_text`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).lower()


def words_of(name: str) -> set[str]:
    """Return the words of a name, in lower case."""
    return set(snake_case(name).split("_")) - {""}


def first_text(args: Mapping[str, Any], names: str) -> str | None:
    """Return the key of the first of these arguments that holds a text."""
    keys = {snake_case(key): key for key, value in args.items() if isinstance(value, str)}
    return next((keys[name] for name in names.split() if name in keys), None)
