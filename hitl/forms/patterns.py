"""Matches a schema's regular expressions, and finds out what they ask for."""

from collections.abc import Iterable

import regex  # type: ignore[import-untyped]  # unlike `re`, it knows classes such as \p{L}

# A pattern comes from a tool, and may take for ever on some text.
_SECONDS = 1.0
# For each format: texts of which a pattern for it accepts one, and texts that it refuses.
_PROBES = {
    "date": (["2030-12-31"], ["20301231", "2030-1231", "abcd-ef-gh"]),
    "time": (["14:30", "14:30:00"], ["1430", "14:30:00:00", "ab:cd"]),
    "email": (["kim@example.com"], ["kim", "kim.example.com"]),
    "decimal": (["1300.75"], ["1,300.75", "1.3.0", "abc"]),
}


def matches(pattern: str, text: str) -> bool | None:
    """Return whether the pattern is found in the text, or None if it is malformed."""
    try:
        return regex.search(pattern, text, timeout=_SECONDS) is not None
    except TimeoutError:
        return False
    except (regex.error, OverflowError, RecursionError):
        return None


def format_of(pattern: str) -> str:
    """Return the format that a pattern stands for, such as "time", or "" if it is none of ours."""

    def accepts_any(texts: Iterable[str]) -> bool:
        return any(matches(pattern, text) for text in texts)

    for name, (good, bad) in _PROBES.items() if pattern else ():
        if accepts_any(good) and not accepts_any(bad):
            return name
    return ""
