"""Recognises which previews an action has."""

from collections.abc import Mapping, Sequence
from typing import Any

from hitl.explain.previews.model import EarlierCall, Kind, Preview


def previews(
    name: str,
    args: Mapping[str, Any],
    schema: Mapping[str, Any] | None = None,
    *,
    kind: Kind | None = None,
    earlier: Sequence[EarlierCall] = (),
    files: Mapping[str, str] | None = None,
) -> list[Preview]:
    """Return the action's previews. No kind is recognised yet."""
    return []
