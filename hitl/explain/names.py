"""Matches the names of tools and arguments, however their words are joined."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from hitl.domain.values import title_of


def word_set(text: str) -> frozenset[str]:
    """Return the words of a text that lists them between spaces."""
    return frozenset(text.split())


@functools.lru_cache(4096)
def words_of(name: str) -> tuple[str, ...]:
    """Return the words of a name in order, in lower case and without digits."""
    return tuple(re.findall(r"[^\W\d_]+", title_of(name[:200]).lower()))


def snake_case(name: str) -> str:
    """Return a name such as `oldText` or `old-text` as `old_text`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).lower()


def parts_of(name: str) -> set[str]:
    """Return the parts of a name in lower case. Unlike words, they keep their digits."""
    return set(snake_case(name).split("_")) - {""}


def first_text(args: Mapping[str, Any], names: str) -> str | None:
    """Return the key of the first of these arguments that holds a text."""
    keys = {snake_case(key): key for key, value in args.items() if isinstance(value, str)}
    return next((keys[name] for name in names.split() if name in keys), None)
