"""Masks the values that a schema marks as secret, and wherever else they are repeated."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from hitl.domain.values import Schema, canonical, structured
from hitl.forms import spellings
from hitl.forms.shape import Shape

MASK = "••••••••"
_NEW = f"{MASK} (new)"
_ANY_MASK = re.compile(rf"{MASK}(?: \(\d+\))?")

# The keys that lead to a value. It has no indices, since an edit may reorder a list.
_Place = tuple[str, ...]


class SecretMask:
    """One value's secrets, each behind a mask of its own, so that an edit can keep or move it.

    Its other texts are masked where they repeat one of these secrets, or one that is `known`.
    """

    def __init__(self, schema: Schema | None, value: Any, known: Iterable[str] = ()) -> None:
        self._schema = schema
        self._marked = _mentions_secrets(schema)
        self._masks: dict[str, str] = {}
        self._secrets: dict[str, Any] = {}
        # What each mask, and each whole masked text, stands for outside the secret fields.
        self._repeats: dict[tuple[_Place, str], str] = {}
        self._sought = list(known)
        self._map(
            value, self._learn, lambda text, shape, place: self._in_json(text, shape, self._learn)
        )
        self._sought += self.texts
        self.shown = self._map(value, self._learn, self._learn_repeats)

    def hide(self, other: Any) -> Any:
        """Return another version of the value, with its new secrets masked as new."""

        def mask(secret: Any) -> str:
            return self._masks.get(canonical(secret), _NEW)

        return self._map(other, mask, lambda text, shape, place: self._in_text(text, shape, mask))

    def restore(self, edited: Any) -> Any:
        """Return an edit of the masked value, with the secrets back wherever their masks were left.

        Outside the secret fields a mask counts only in the field that had it. Otherwise a reviewer
        could have a secret sent to them by copying its mask.
        """

        def unmasked(text: str, shape: Shape, place: _Place) -> str:
            if (place, text) in self._repeats:
                return self._repeats[place, text]
            return _ANY_MASK.sub(lambda mask: self._repeats.get((place, mask[0]), mask[0]), text)

        return self._map(edited, lambda it: self._secrets.get(canonical(it), it), unmasked)

    @property
    def texts(self) -> list[str]:
        """Return the secrets, as they would stand in a result or a reply."""
        texts = map(str, self._secrets.values())
        return [text for text in texts if len(text) >= spellings.SHORTEST]

    def _learn(self, secret: Any) -> str:
        self._secrets[canonical(mask := self._mask(secret))] = secret
        return mask

    def _mask(self, secret: Any) -> str:
        number = f" ({len(self._masks) + 1})" if self._masks else ""
        return self._masks.setdefault(canonical(secret), MASK + number)

    def _learn_repeats(self, text: str, shape: Shape, place: _Place) -> str:
        def mask(spelling: Any) -> str:
            self._repeats[place, (chosen := self._mask(spelling))] = str(spelling)
            return chosen

        if (shown := self._in_text(text, shape, mask)) != text:
            self._repeats[place, shown] = text
        return shown

    def _in_text(self, text: str, shape: Shape, mask: Callable[[Any], str]) -> str:
        # A masked option would fit no choice, and the schema shows all of them anyway.
        if text in shape.options:
            return text
        masked = _replace(text, self._sought, mask)
        # A secret that is too short to search for is still found by its place.
        return self._in_json(masked, shape, lambda it: it if MASK in str(it) else mask(it))

    def _in_json(self, text: str, shape: Shape, mask: Callable[[Any], Any]) -> str:
        """Mask the secret fields of an object or a list that a model has sent as JSON text."""
        if content := shape.get("contentSchema", dict):
            shape = Shape.of(content, None, shape.root)
        if not self._marked or not holds_secrets(shape):
            return text
        if (data := structured(text)) is None:
            # The secret cannot be told from the rest of a text that does not parse.
            return mask(text) if text.lstrip().startswith(("{", "[")) else text
        whole = {"anyOf": list(shape.branches)} if shape.branches else shape.keywords
        inner = Shape.of(whole, data, shape.root)
        masked = _walk(data, inner, mask, lambda it, at, place: self._in_json(it, at, mask))
        return text if masked == data else json.dumps(masked, ensure_ascii=False)

    def _map(
        self, value: Any, secret: Callable[[Any], Any], text: Callable[[str, Shape, _Place], str]
    ) -> Any:
        if not (self._marked or self._sought):
            return value
        return _walk(value, Shape.of(self._schema or {}, value), secret, text)


def is_secret(shape: Shape) -> bool:
    """Return whether the schema marks this value as secret, as Pydantic's `SecretStr` does."""
    return any(_marks(keywords) for keywords in (shape.keywords, *shape.branches))


def scrub(value: Any, secrets: Iterable[str]) -> Any:
    """Return a JSON value with these secrets masked in all of its texts, in any spelling."""
    secrets = list(secrets)
    if isinstance(value, str):
        return _replace(value, secrets, lambda spelling: MASK)
    if isinstance(value, dict):
        # A secret that is a plain word, such as "name", must not take a key from the structure.
        odd = [secret for secret in secrets if not re.fullmatch("[a-z_]+", secret, re.IGNORECASE)]
        return {scrub(key, odd): scrub(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [scrub(item, secrets) for item in value]
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return MASK if is_number and str(value) in secrets else value


def _replace(text: str, secrets: list[str], mask: Callable[[str], str]) -> str:
    parts, done = [], 0
    for start, end in spellings.find(text, secrets):
        parts += [text[done:start], mask(text[start:end])]
        done = end
    return "".join([*parts, text[done:]])


def _walk(
    value: Any,
    shape: Shape,
    secret: Callable[[Any], Any],
    text: Callable[[str, Shape, _Place], str],
) -> Any:
    """Return the value with each secret passed through `secret`, and each other text `text`."""

    def walk(item: Any, shape: Shape, place: _Place, inside: bool) -> Any:
        inside = inside or is_secret(shape)
        if isinstance(item, dict):
            return {k: walk(v, shape.child(k, v), (*place, k), inside) for k, v in item.items()}
        if isinstance(item, list):
            return [walk(v, shape.child(i, v), place, inside) for i, v in enumerate(item)]
        if inside and item not in (None, ""):
            return secret(item)
        return text(item, shape, place) if isinstance(item, str) else item

    return walk(value, shape, (), False)


def holds_secrets(shape: Shape) -> bool:
    """Return whether a secret may lie below this value. A reference may lead to one."""
    return any(
        _mentions_secrets(keywords) or '"$ref"' in json.dumps(keywords, default=str)
        for keywords in (shape.keywords, *shape.branches)
    )


def _marks(keywords: Schema) -> bool:
    flags = ("writeOnly", "secret", "x-secret")
    return keywords.get("format") == "password" or any(keywords.get(k) is True for k in flags)


def _mentions_secrets(node: Any) -> bool:
    if isinstance(node, dict):
        return _marks(node) or any(map(_mentions_secrets, node.values()))
    return isinstance(node, list) and any(map(_mentions_secrets, node))
