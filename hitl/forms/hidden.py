"""Points out characters that cannot be seen, or that change the direction of the text."""

import re
import unicodedata

from hitl.i18n import N_, _, ngettext

_DIRECTION = "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
_INVISIBLE = (
    "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    "\u200b-\u200d\u2028\u2029\u2060-\u2065\u206a-\u206f\u2800\u3164\ud800-\udfff\ufe00-\ufe0f"
    "\ufeff\uffa0\ufff9-\ufffb\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
_EMOJI = "[\xa9\xae\u203c\u2049\u2122\u2139\u2190-\u27bf\u2934-\u2b55\U0001f000-\U0001faff]"
# A selector or a joiner that only shapes an emoji hides nothing.
_IN_EMOJI = f"(?<={_EMOJI})(?:[\ufe0e\ufe0f]?\u200d(?={_EMOJI})|[\ufe0e\ufe0f])|\ufe0f(?=\u20e3)"
_FOUND = re.compile(f"{_IN_EMOJI}|(?P<hidden>[{_DIRECTION}{_INVISIBLE}])")
# The ones that turn up in pasted text. Any other keeps its Unicode name in every language.
_NAMES = {
    "\xad": N_("soft hyphen"),
    "\u200b": N_("zero width space"),
    "\u200c": N_("zero width non-joiner"),
    "\u200d": N_("zero width joiner"),
    "\u200e": N_("left-to-right mark"),
    "\u200f": N_("right-to-left mark"),
    "\u2028": N_("line separator"),
    "\u2029": N_("paragraph separator"),
    "\u202a": N_("left-to-right embedding"),
    "\u202b": N_("right-to-left embedding"),
    "\u202c": N_("pop directional formatting"),
    "\u202d": N_("left-to-right override"),
    "\u202e": N_("right-to-left override"),
    "\u2060": N_("word joiner"),
    "\ufeff": N_("zero width no-break space"),
}
_CONTEXT = 20
_MOST_EXCERPTS = 3


def reveal(text: str, english: bool = False) -> str:
    """Return the text with a visible name in the place of each hidden character."""
    return _FOUND.sub(lambda match: _name(match[0], english) if match["hidden"] else match[0], text)


def summary(text: str) -> str:
    """Return one sentence on the text's hidden characters, or "" if it has none."""
    found = [text[place] for place in _places(text)]
    if not found:
        return ""
    number = f"{len(found):,}"
    if re.search(f"[{_DIRECTION}]", "".join(found)):
        return ngettext(
            "Contains {number} invisible or direction-changing character.",
            "Contains {number} invisible or direction-changing characters.",
            len(found),
            number=number,
        )
    return ngettext(
        "Contains {number} invisible character.",
        "Contains {number} invisible characters.",
        len(found),
        number=number,
    )


def excerpts(text: str) -> list[str]:
    """Return the first few stretches that have hidden characters, revealed."""
    found: list[str] = []
    end = 0
    for place in _places(text):
        if place >= end and len(found) < _MOST_EXCERPTS:
            start, end = max(place - _CONTEXT, end), place + _CONTEXT
            stretch = " ".join(reveal(text[start:end]).split())
            found.append(("…" if start else "") + stretch + ("…" if end < len(text) else ""))
    return found


def without_hidden(text: str) -> str:
    return _FOUND.sub(lambda match: "" if match["hidden"] else match[0], text)


def _places(text: str) -> list[int]:
    return [match.start() for match in _FOUND.finditer(text) if match["hidden"]]


def _name(char: str, english: bool) -> str:
    if char in _NAMES and not english:
        return f"⟦{_(_NAMES[char])}⟧"
    return f"⟦{unicodedata.name(char, '').lower() or f'U+{ord(char):04X}'}⟧"
