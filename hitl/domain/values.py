"""JSON values: making one from any Python value, comparing two exactly, naming a key."""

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


def plain(value: Any) -> Any:
    """The value as JSON can carry it. What has no JSON form becomes its text."""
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
    """Whether the value comes back unchanged from being stored as JSON."""
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False)
        return bool(json.loads(text.encode()) == value)
    except (TypeError, ValueError, RecursionError):
        return False


def canonical(value: Any) -> str:
    """One spelling for each JSON value."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def same(left: Any, right: Any) -> bool:
    """Equality that tells 1, 1.0 and True apart."""
    return canonical(left) == canonical(right)


def with_originals(edited: Any, original: Any) -> Any:
    """The edited value, with the original's own objects (dates, decimals) where untouched."""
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
    """The object or list that a text spells in JSON, if it does."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        found: dict[str, Any] | list[Any] = plain(json.loads(text))
    except (ValueError, RecursionError):
        return None
    return found


def title_of(name: str) -> str:
    """An identifier as an office worker would write it: `send_email` is "Send email"."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[_\-]+", " ", name).split()
    text = " ".join(word if word.isupper() else word.lower() for word in words)
    return text[:1].upper() + text[1:] or name
