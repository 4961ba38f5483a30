"""Puts someone else's text into a Markdown reply, so that it shows as written."""

import re

_INLINE = re.compile(r"[\\`*_\[\]<>&~|]")
_LINE_START = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[-+#=]))")


def escape(text: str) -> str:
    """Escape the text for use inside a sentence."""
    return "\n".join(_escape_line(line) for line in text.splitlines())


def quote(text: str) -> str:
    """Return the text as a block quotation."""
    return "\n".join(f"> {_escape_line(line)}".rstrip() for line in text.splitlines())


def _escape_line(line: str) -> str:
    words = line.lstrip()
    # Markdown drops a short indent, and reads a long one as code.
    indent = "&nbsp;" * (len(line) - len(words)) if words else ""
    return indent + _LINE_START.sub(r"\1\\", _INLINE.sub(r"\\\g<0>", words))
