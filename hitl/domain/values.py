"""Converts, compares and names JSON values."""

import base64
import dataclasses
import enum
import json
import math
import re
from collections.abc import Mapping
from datetime import date, time
from typing import Any

from pydantic import BaseModel

Schema = dict[str, Any]

# Abbreviations that people write in capitals. None of them is also an ordinary word.
_ABBREVIATIONS = re.compile(
    "(api|aws|crm|css|csv|db|dns|eur|faq|gbp|gps|html|https?|iban|id|ip|isbn|iso|json|mcp|pdf"
    "|sha|sku|sms|smtp|sql|ssh|ssn|ui|uri|url|usd|utc|uuid|xml|yaml)(s?)"
)


def plain(value: Any) -> Any:
    """Return any value as a JSON value. What has no JSON form becomes text."""
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((plain(item) for item in value), key=canonical)
    if isinstance(value, BaseModel):
        return plain(value.model_dump())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return str(value)


def is_json(value: Any) -> bool:
    """Return whether the value would come back unchanged from being stored as JSON."""
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False)
        return bool(json.loads(text.encode()) == value)
    except (TypeError, ValueError, RecursionError):
        return False


def canonical(value: Any) -> str:
    """Return JSON text that is the same for equal values, whatever the order of their keys."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def same(left: Any, right: Any) -> bool:
    """Return whether two JSON values are equal, where 1, 1.0 and True all differ."""
    return canonical(left) == canonical(right)


def with_originals(edited: Any, original: Any) -> Any:
    """Return the edited value, with the original's objects (dates, decimals) where unchanged."""
    if same(edited, plain(original)):
        return original
    if isinstance(edited, dict) and isinstance(original, Mapping):
        return {
            k: with_originals(v, original[k]) if k in original else v for k, v in edited.items()
        }
    if isinstance(edited, list) and isinstance(original, list | tuple):
        kept = {canonical(plain(item)): item for item in original}
        beside = [*original, *[None] * len(edited)]
        return [
            kept[key] if (key := canonical(item)) in kept else with_originals(item, beside[i])
            for i, item in enumerate(edited)
        ]
    return edited


def structured(text: str) -> dict[str, Any] | list[Any] | None:
    """Return the object or list in a JSON text, or None if the text is neither."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        found: dict[str, Any] | list[Any] = plain(json.loads(text))
    except (ValueError, RecursionError):
        return None
    return found


def title_of(name: str) -> str:
    """Return an identifier in plain words: `send_email` becomes "Send email"."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[_\-]+", " ", name).split()
    text = " ".join(word if word.isupper() else _spelled(word.lower()) for word in words)
    return text[:1].upper() + text[1:] or name


def _spelled(word: str) -> str:
    found = _ABBREVIATIONS.fullmatch(word)
    return found[1].upper() + found[2] if found else word
