"""Names the files that the built-in tools save, on disk and as downloads."""

import re
import secrets
from datetime import UTC, datetime

_STAMP = re.compile(r" \d{8}-\d{6}-[0-9a-f]{12}(?=\.\w+$)")
_LONGEST_TITLE_BYTES = 150


def from_title(title: str) -> str:
    """Return the title without the characters that could make it a path or an invalid name."""
    words = " ".join(re.sub(r"[^\w,()-]+", " ", title).split())
    return words.encode()[:_LONGEST_TITLE_BYTES].decode(errors="ignore").strip()


def unique(title: str, suffix: str) -> str:
    """Return a name that no other file has had. It starts with the title, which may be empty."""
    stamp = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(6)}"
    return f"{from_title(title)} {stamp}{suffix}".lstrip()


def for_download(name: str) -> str:
    """Return the name without what `unique` put after its title."""
    return _STAMP.sub("", name)
