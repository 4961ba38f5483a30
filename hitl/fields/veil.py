"""Masks the values that a schema marks as secret."""

from collections.abc import Callable, Iterable
from typing import Any

from hitl.fields.shape import Shape
from hitl.values import Schema, canonical

MASK = "••••••••"
# A shorter secret would be found in every text, and masking those would give it away.
_SHORTEST = 4


class Veil:
    """One value's secrets, each behind a mask of its own, so that an edit can keep or move it."""

    def __init__(self, schema: Schema | None, value: Any) -> None:
        self._schema = schema if schema and _mentions_secrets(schema) else None
        self._masks: dict[str, str] = {}
        self._secrets: dict[str, Any] = {}
        self.shown = self._map(value, self._learn)

    def hide(self, other: Any) -> Any:
        """Another version of the value, with its new secrets masked as new."""
        return self._map(other, lambda it: self._masks.get(canonical(it), f"{MASK} (new)"))

    def restore(self, edited: Any) -> Any:
        """An edit of the masked value, with the secrets back wherever their masks were left."""
        return self._map(edited, lambda it: self._secrets.get(canonical(it), it))

    @property
    def texts(self) -> list[str]:
        """The secrets, as they would stand in a result or a reply."""
        return [text for secret in self._secrets.values() if len(text := str(secret)) >= _SHORTEST]

    def _learn(self, secret: Any) -> str:
        number = f" ({len(self._masks) + 1})" if self._masks else ""
        mask = self._masks.setdefault(canonical(secret), MASK + number)
        self._secrets[canonical(mask)] = secret
        return mask

    def _map(self, value: Any, change: Callable[[Any], Any]) -> Any:
        def walk(item: Any, shape: Shape, secret: bool) -> Any:
            secret = secret or is_secret(shape)
            if isinstance(item, dict):
                return {k: walk(v, shape.child(k, v), secret) for k, v in item.items()}
            if isinstance(item, list):
                return [walk(v, shape.child(i, v), secret) for i, v in enumerate(item)]
            return change(item) if secret and item not in (None, "") else item

        return walk(value, Shape.of(self._schema, value), False) if self._schema else value


def is_secret(shape: Shape) -> bool:
    """Pydantic's `SecretStr` sets the first two of these marks."""
    return any(_marks(keywords) for keywords in (shape.keywords, *shape.branches))


def scrub(value: Any, secrets: Iterable[str]) -> Any:
    """A JSON value with these secrets masked in all of its texts."""
    if isinstance(value, str):
        for secret in sorted(secrets, key=len, reverse=True):
            # Also as JSON and as Python spell it, which is how errors and results quote it.
            for spelling in (secret, canonical(secret)[1:-1], repr(secret)[1:-1]):
                value = value.replace(spelling, MASK)
        return value
    if isinstance(value, dict):
        return {key: scrub(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [scrub(item, secrets) for item in value]
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return MASK if is_number and str(value) in secrets else value


def _marks(keywords: Schema) -> bool:
    flags = ("writeOnly", "secret", "x-secret")
    return keywords.get("format") == "password" or any(keywords.get(k) is True for k in flags)


def _mentions_secrets(node: Any) -> bool:
    if isinstance(node, dict):
        return _marks(node) or any(map(_mentions_secrets, node.values()))
    return isinstance(node, list) and any(map(_mentions_secrets, node))
