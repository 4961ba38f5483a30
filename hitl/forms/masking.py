"""Masks the values that a schema marks as secret, however a text spells them."""

import base64
import copy
import functools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from html.entities import html5
from typing import Any

from hitl.domain.values import Schema, canonical, structured
from hitl.forms.shape import Shape

Span = tuple[int, int]

# A shorter secret would be found in every text, and masking those would give it away.
SHORTEST = 4
# Anything shorter is common enough that a looser match would mask ordinary words.
_DISTINCTIVE = 8
_SHORTEST_END = 6
# Each layer of quoting doubles the backslashes. They are never given back, which keeps the search
# linear, so those of an escape may have been taken with the secret's own just before.
_SLASHES = r"\\{0,8}+(?<=\\)"
_PERCENT = "%(?:25){0,2}"
_SPACE = rf"(?:\s|\+|{_SLASHES}[nrt]|{_PERCENT}(?:20|0[9AaDd])|&#(?:9|1[03]|32);|<br ?/?>)"
_SECRET_NAME = re.compile(r"(password|passphrase|api_?key)$", re.IGNORECASE)
_ELLIPSIS = re.compile(r"\.\.\.|…")
_ENTITIES = {
    char: [name for name, meant in html5.items() if meant == char and name.endswith(";")]
    for char in "&<>\"'"
}


def find(text: str, secrets: Iterable[str]) -> list[Span]:
    """Return where the text spells any of the secrets, in order, with overlaps joined."""
    found: list[Span] = []
    for secret in secrets:
        found += (match.span() for pattern in _patterns(secret) for match in pattern.finditer(text))
        found += _cut_off(text, secret)
    joined: list[Span] = []
    for start, end in sorted(found):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        elif start < end:
            joined.append((start, end))
    return joined


@functools.lru_cache(maxsize=1024)
def _patterns(secret: str) -> list[re.Pattern[str]]:
    core = secret.strip()
    if len(core) < _DISTINCTIVE:
        loose = [_escaped(core)] if len(core) >= SHORTEST else []
        return [re.compile(source) for source in (re.escape(secret), *loose)]
    # An error may quote just one line of a key.
    lines = [line for line in map(str.strip, core.splitlines()) if len(line) >= _DISTINCTIVE]
    sources = [*map(_escaped, {core, *lines}), *_encoded(secret)]
    return [re.compile(source, re.IGNORECASE) for source in sources]


def _escaped(text: str) -> str:
    """Return a pattern for the text in which each character may be escaped in its own way."""
    parts = []
    for piece in re.findall(r"\s+|\\+|.", text, re.DOTALL):
        if piece.isspace():
            wide = [_character(char) for char in set(piece) if not char.isascii()]
            parts.append(f"(?:{'|'.join([_SPACE, *wide])}){{1,{8 * len(piece) + 80}}}")
        elif piece[0] == "\\":
            parts.append(rf"(?:\\|{_PERCENT}5[Cc]){{{len(piece)},{8 * len(piece) + 8}}}+")
        else:
            parts.append(piece if piece.isascii() and piece.isalnum() else _character(piece))
    return "".join(parts)


def _character(char: str) -> str:
    """Return a pattern for the character in JSON, Python, a URL, HTML, SQL, CSV and a shell."""
    code, data = ord(char), char.encode(errors="surrogatepass")
    units = char.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escapes = [
        "".join(f"{_PERCENT}{byte:02x}" for byte in data),
        "".join(f"{_SLASHES}x{byte:02x}" for byte in data),
        "".join(f"{_SLASHES}u{unit}" for unit in units),
        f"{_SLASHES}U{code:08x}",
        *([] if char.isascii() else [f"{_SLASHES}x{code:02x}"]),
        f"&(?:amp;)?#(?:0*{code}|x0*{code:x});",
        *(f"&(?:amp;)?{name}" for name in _ENTITIES.get(char, [])),
    ]
    quoted = {"'": ["'\"'\"'", r"'\\''", "''"], '"': ['""']}.get(char, [])
    plain = rf"\\{{0,8}}{re.escape(char)}"
    return "(?:{})".format("|".join([f"(?i:{'|'.join(escapes)})", *quoted, plain]))


def _encoded(secret: str) -> Iterator[str]:
    """Yield patterns for hexadecimal, and for Base64 at each offset, as after "user:"."""
    data = secret.encode(errors="surrogatepass")
    yield data.hex()
    for offset in range(3):
        text = base64.b64encode(bytes(offset) + data).decode()
        # The characters at each end also depend on the neighbouring bytes.
        own = text[(8 * offset + 5) // 6 : 8 * (offset + len(data)) // 6]
        pattern = re.sub("[+/]", lambda found: f"(?:[-_]|{_character(found[0])})", own)
        yield f"{pattern}(?:[A-Z0-9+/_-]={{1,2}})?"


def _cut_off(text: str, secret: str) -> Iterator[Span]:
    """Yield the ends of a secret that stand beside an ellipsis, and its start where a text ends."""
    if len(secret) < _DISTINCTIVE:
        return
    cuts = [(*found.span(), _SHORTEST_END) for found in _ELLIPSIS.finditer(text)]
    cuts.append((len(text), len(text), 2 * _SHORTEST_END))
    for spelling in {
        secret,
        " ".join(secret.split()),
        repr(secret)[1:-1],
        json.dumps(secret)[1:-1],
    }:
        for before, after, least in cuts if len(spelling) >= _DISTINCTIVE else []:
            start = text.find(spelling[:least], max(0, before - len(spelling)), before)
            if start >= 0 and spelling.startswith(text[start:before]):
                yield start, before
            end = text.rfind(spelling[-least:], after, after + len(spelling))
            if end >= 0 and spelling.endswith(text[after : end + least]):
                yield after, end + least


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
        return [text for text in texts if len(text) >= SHORTEST]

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


def with_secrets_marked(schema: Schema) -> Schema:
    """Return a tool's schema in which a text that is called a password is marked as one."""
    marked = copy.deepcopy(schema)
    for part in (marked, *marked.get("$defs", {}).values()):
        for name, about in part.get("properties", {}).items() if isinstance(part, dict) else ():
            is_named = _SECRET_NAME.search(name) and isinstance(about, dict) and "enum" not in about
            if is_named and any(one.get("type") == "string" for one in about.get("anyOf", [about])):
                about.setdefault("format", "password")
    return marked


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
    for start, end in find(text, secrets):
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
