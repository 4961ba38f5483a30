"""Finds a secret in a text, however a program has escaped, encoded, reflowed or cut it."""

import base64
import functools
import json
import re
from collections.abc import Iterable, Iterator
from html.entities import html5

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
