"""Reading text, JSON, TOML and `.env` files, with errors that name the file and the line."""

import io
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

# Allowed every encoding, chardet misreads more short files.
_USUAL = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "cp1252")

_USE_SLASHES = "a backslash is read as an escape. Write / in a path, or double each backslash"
# The start of a Windows path, and then a control character, as in "C:\new" or "--in=.\table".
_MANGLED_PATH = re.compile(r"([\w-]+=)?([A-Za-z]:|\.\.?|~)(\\.*)?[\a-\r]")
# python-dotenv drops the first backslash of a quoted "\\server\share".
_QUOTED_SHARE = re.compile(r"""=\s*["']\\\\\w[\w.-]+\\(?!\\)""")
_JSON_COMMENT_OR_STRING = re.compile(r"""//[^\n]*|/\*.*?\*/|(["'])(?:\\.|[^\\])*?\1""", re.DOTALL)
_JSON_ESCAPE = re.compile(r"""\\[\\/'"bfnrtu\n]""")


class NotText(SetupError):
    """The bytes are not text in an encoding that is read."""

    def __init__(self) -> None:
        super().__init__("it is not text in a known encoding. Save the file as UTF-8.")


class LineError(SetupError):
    """A line of a text cannot be read. `opened` adds the file's name to the message."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}.")


def decode(data: bytes, *, web_page: bool = False) -> str:
    """Return the text of UTF, GBK or Windows-1252 bytes, with `\\n` for every line ending.

    A web page may be in any encoding, since it names its own.
    """
    encoding = chardet.detect(
        data,
        include_encodings=None if web_page else _USUAL,
        prefer_superset=web_page,
        no_match_encoding="utf-8",
        max_bytes=len(data) + 1,
    )["encoding"]
    if encoding is None:
        raise NotText
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except UnicodeError:
        raise NotText from None


@contextmanager
def opened(path: Path) -> Iterator[str]:
    """Yield the file's text, and turn a failure to read or parse it into an error that names it."""
    try:
        yield decode(path.read_bytes())
    except LineError as error:
        raise SetupError(f"{path}, {error}") from None
    except NotText as error:
        raise SetupError(f"{path}: {error}") from None
    except FileNotFoundError:
        raise SetupError(f"there is no file {path}.") from None
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from None
    except RecursionError:
        raise SetupError(f"{path} is nested too deeply.") from None


def read_json(path: Path) -> dict[str, Any]:
    """Return the object in a JSON file, which may have comments and trailing commas."""
    with opened(path) as text:
        try:
            value = json5.loads(text, allow_duplicate_keys=False)
        except ValueError as error:
            if placed := re.fullmatch(r"<string>:(\d+) (.*)", str(error), re.DOTALL):
                raise LineError(int(placed[1]), f"it is not valid JSON ({placed[2]})") from None
            raise SetupError(f"{path}: it is not valid JSON ({error}).") from None
        if not isinstance(value, dict):
            raise LineError(1, "it must hold one object, in { }")
        # JSON5 would drop the backslash of "src\graph.py", which JSON refuses.
        for found in _JSON_COMMENT_OR_STRING.finditer(text):
            if found[1] and "\\" in _JSON_ESCAPE.sub("", found[0]):
                raise LineError(line_at(text, found.start()), _USE_SLASHES)
        _refuse_mangled_paths(path, value)
        return value


def read_toml(path: Path) -> dict[str, Any]:
    """Return the contents of a TOML file."""
    with opened(path) as text:
        try:
            value = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise SetupError(f"{path} is not valid TOML: {error}.") from None
        _refuse_mangled_paths(path, value)
        return value


def read_env(path: Path) -> dict[str, str]:
    """Return the variables of an env file. No error quotes a line, because it may hold a key."""
    with opened(path) as text:
        bindings = [b for b in parse_stream(io.StringIO(text)) if b.key or b.error]
        values = resolve_variables(map(_variable, bindings), override=False)
        _refuse_mangled_paths(path, dict(values))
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


def _refuse_mangled_paths(path: Path, value: Any, keys: tuple[str | int, ...] = ()) -> None:
    """Raise if an escape has changed a Windows path anywhere in the value."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value, 1):
            _refuse_mangled_paths(path, item, (*keys, key))
    elif isinstance(value, str) and _MANGLED_PATH.match(value):
        raise SetupError(f"{path}: in {'.'.join(map(str, keys))}, {_USE_SLASHES}.")


def _variable(binding: Binding) -> tuple[str, str]:
    """Return the name and value on a line of an env file. python-dotenv would skip a bad line."""
    source = binding.original.string
    line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
    if not binding.key or binding.value is None or not re.fullmatch(r"\w[\w.-]*", binding.key):
        raise LineError(line, 'it is not of the form NAME=value or NAME="value"')
    if source.partition("=")[2].lstrip().startswith(tuple("“”„‘’«»＂")):
        raise LineError(line, 'it has curly quotes. Type straight ones (")')
    if _QUOTED_SHARE.search(source):
        raise LineError(line, f"in {binding.key}, {_USE_SLASHES}")
    return binding.key, binding.value
