"""Reading text, JSON, TOML and `.env` files as people save them, with errors that name the line."""

import io
import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import chardet
import json5
from dotenv.main import resolve_variables
from dotenv.parser import Binding, parse_stream

from hitl.errors import SetupError

_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "gb18030",
    "cp1252",
)
# chardet calls a text binary if it starts like a file signature ("BMW"), or has colour codes.
_HARMLESS = bytes.maketrans(b"BIMO\x1a\x1b", b"bimo  ")

_CURLY_QUOTES = "“”„‘’«»＂"
_USE_STRAIGHT_QUOTES = 'it has curly quotes. Type straight ones (")'
_USE_SLASHES = "a backslash hides the closing quote. Write / in place of \\"
_STRING = r'"(?:\\.|[^"\\\n])*"'
_JSON_STRING = rf"{_STRING}|'(?:\\.|[^'\\\n])*'"
_JSON_COMMENT = r"//[^\n]*|/\*[\s\S]*?\*/"
_TOML_VERBATIM = r'"""[\s\S]*?"""' + r"|'''[\s\S]*?'''|'[^'\n]*'|#[^\n]*"
_ESCAPE = r"""\\(?:[\\/'"bfnrt]|u[\da-fA-F]{4}|U[\da-fA-F]{8})"""
_SPECIAL_SPACE = "[\u00a0\u202f\u3000\u200b\ufeff]"


class LineError(SetupError):
    """A line of a text cannot be read. `opened` adds the file's name to the message."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}.")
        self.line = line


def decode(data: bytes, declared: str | None = None) -> str:
    """Return the text of UTF, GBK or Windows-1252 bytes, with `\\n` for every line ending.

    `declared` is one more encoding to consider: the one that the file names for itself.
    """
    encoding = chardet.detect(
        data.translate(_HARMLESS),
        include_encodings=(*_ENCODINGS, declared) if declared else _ENCODINGS,
        no_match_encoding="utf-8",
        max_bytes=len(data) + 1,
    )["encoding"]
    not_text = "it is not text, or it mixes encodings. Save the file as UTF-8"
    if encoding is None:
        raise LineError(data.count(b"\n", 0, max(data.find(0), 0)) + 1, not_text)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].partition(b"\0")[0].count(b"\n") + 1
        raise LineError(line, "its encoding is unclear. Save the file as UTF-8") from None
    if "\0" in text:
        raise LineError(line_at(text, text.index("\0")), not_text)
    return re.sub(r"\r+\n|\r", "\n", text).lstrip("\ufeff").removesuffix("\x1a")


@contextmanager
def opened(path: Path) -> Iterator[str]:
    """Yield the file's text, and turn a failure to read or parse it into an error that names it."""
    try:
        yield decode(path.read_bytes())
    except LineError as error:
        raise SetupError(f"{path}, {error}") from None
    except FileNotFoundError:
        raise SetupError(f"there is no file {path}.") from None
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from None
    except RecursionError:
        raise SetupError(f"{path} is nested too deeply.") from None


def read_json(path: Path) -> dict[str, Any]:
    """Return the object in a JSON file, which may have comments and trailing commas."""
    with opened(path) as text:
        if not text.strip():
            raise LineError(1, "the file is empty")
        text = _escape_paths(text, _JSON_STRING, _JSON_COMMENT)
        value, error, position = json5.parse(text, allow_duplicate_keys=False)
        if error and error.startswith("Duplicate key"):
            raise _repeated_key(text) or LineError(1, error)
        if error:
            cause = error.partition(" ")[2]
            raise _syntax_error(text, line_at(text.rstrip(), position), "JSON", cause)
        if not isinstance(value, dict):
            raise LineError(1, "it must hold one object, in { }")
        # json5 leaves an escaped emoji as two surrogates, which this joins.
        return dict(json.loads(json.dumps(value)))


def read_toml(path: Path) -> dict[str, Any]:
    """Return the contents of a TOML file."""
    with opened(path) as text:
        text = _escape_paths(text, _STRING, _TOML_VERBATIM)
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            cause, _, place = str(error).partition(" (at ")
            number = re.search(r"\d+", place)
            line = int(number[0]) if number else line_at(text, len(text.rstrip()))
            raise _syntax_error(text, line, "TOML", cause) from None


def read_env(path: Path) -> dict[str, str]:
    """Return the variables of an env file. No error quotes a line, because it may hold a key."""
    with opened(path) as text:
        bindings = [b for b in parse_stream(io.StringIO(text)) if b.key or b.error]
        values = resolve_variables(map(_variable, bindings), override=False)
        return {name: value or "" for name, value in values.items()}


def export(path: Path, name: str, value: str) -> bool:
    """Set a file's variable unless it is set already, and return whether it has this value."""
    try:
        return os.environ.setdefault(name, value) == value
    except UnicodeError:
        cause = "has a character that this system's locale cannot hold. Set PYTHONUTF8=1"
    except (ValueError, OSError):
        cause = "has a character that no variable can hold"
    raise SetupError(f"{place_of(path, name)}: {name} {cause}.")


def place_of(path: Path, name: str) -> str:
    """Return the file and the first line on which it sets this name, for use in a message."""
    with opened(path) as text:
        found = re.search(rf"(?m)^[^#\n]*?(?<!\w){re.escape(name)}(?!\w)", text)
        return f"{path}, line {line_at(text, found.end())}" if found else str(path)


def path_of(written: str) -> Path:
    """Return the path that a person wrote, with either kind of slash."""
    if not written.replace("\u3000", " ").replace("\u00a0", " ").isprintable():
        raise SetupError(f"the path {written!r} has a hidden character. Write / in place of \\.")
    if os.name != "nt" and re.match(r"[A-Za-z]:[\\/]|\\\\", written):
        raise SetupError(f"{written} is a Windows path, and this is not Windows.")
    return Path(os.path.expanduser(written.replace("\\", "/")))  # noqa: PTH111 (it never raises)


def line_at(text: str, index: int) -> int:
    """Return the number of the line that holds this position."""
    return text.count("\n", 0, index) + 1


def _has_lone_backslashes(string: str) -> bool:
    """Return whether a string's backslashes belong to a Windows path, and are not escapes."""
    starts_like_path = re.match(r"(?:[A-Za-z]:|\.\.?|~)\\(?!\\)", string)
    return bool(starts_like_path) or "\\" in re.sub(_ESCAPE, "", string)


def _escape_paths(text: str, string: str, verbatim: str) -> str:
    """Double the lone backslashes in strings, and make special spaces outside them plain."""

    def replace(found: re.Match[str]) -> str:
        if found["space"]:
            return " "
        if not found["string"] or not _has_lone_backslashes(found[0][1:-1]):
            return found[0]
        if found[0][0] in found[0][1:-1]:
            raise LineError(line_at(text, found.start()), _USE_SLASHES)
        return found[0].replace("\\", "\\\\")

    return re.sub(f"{verbatim}|(?P<string>{string})|(?P<space>{_SPECIAL_SPACE})", replace, text)


def _repeated_key(text: str) -> LineError | None:
    """Find the line of a repeated JSON key, which json5 does not report."""
    objects: list[set[str]] = []
    for found in re.finditer(rf"{_JSON_COMMENT}|({_JSON_STRING}|\w+)(\s*:)?|[{{}}]", text):
        if found[0] == "{":
            objects.append(set())
        elif found[0] == "}":
            objects.pop()
        elif found[2]:
            if (key := found[1].strip("\"'")) in objects[-1]:
                return LineError(line_at(text, found.start()), f"“{key}” is there twice")
            objects[-1].add(key)
    return None


def _syntax_error(text: str, line: int, language: str, cause: str) -> LineError:
    """Name the typing mistake on this line if it is a common one, or else the parser's cause."""
    written = text.split("\n")[line - 1]
    unquoted = re.sub(_STRING, "", written)
    if written.startswith("```"):
        return LineError(line, "it is a Markdown fence. Remove the lines with ```")
    if any(quote in unquoted for quote in _CURLY_QUOTES):
        return LineError(line, _USE_STRAIGHT_QUOTES)
    if re.search("[：，＝]", unquoted):
        return LineError(line, "it has full-width punctuation. Type : , and = in English mode")
    if '\\"' in written:
        return LineError(line, _USE_SLASHES)
    return LineError(line, f"it is not valid {language} ({cause})")


def _variable(binding: Binding) -> tuple[str, str]:
    """Return the name and value on a line of an env file. python-dotenv would skip a bad line."""
    source = binding.original.string
    line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
    written = source.partition("=")[2].strip()
    if written.startswith(tuple(_CURLY_QUOTES)):
        raise LineError(line, _USE_STRAIGHT_QUOTES)
    if binding.error and written.startswith(("'", '"')):
        raise LineError(line, "a quote is not closed, or text follows it")
    name = (binding.key or "").lstrip("\ufeff")
    if binding.value is None or not re.fullmatch(r"\w[\w.-]*", name):
        raise LineError(line, "it is not of the form NAME=value. Start a comment with #")
    quoted = re.match(r"""(["'])(.*?)\1""", written)
    if quoted and not quoted[2].endswith("\\") and _has_lone_backslashes(quoted[2]):
        return name, quoted[2]
    return name, binding.value
