"""Reads text files as people and Windows save them, or says where and why it cannot."""

import codecs
import io
import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dotenv.main import resolve_variables
from dotenv.parser import Binding, parse_stream

from hitl.errors import SetupError

# UTF-32's mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_CURLY = "“”„‘’«»＂"
_USE_STRAIGHT = 'it has curly quotes. Type straight ones (")'
_STRING = r'"(?:\\.|[^"\\\n])*"'
_JSON_COMMENT = r"//[^\n]*|/\*[\s\S]*?\*/"
_TOML_VERBATIM = r'"""[\s\S]*?"""' + r"|'''[\s\S]*?'''|'[^'\n]*'|#[^\n]*"
_ODD_SPACE = "[\u00a0\u202f\u3000\u200b\ufeff]"


class Unreadable(SetupError):
    """A line of a text cannot be read with certainty."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}.")


def decode(data: bytes) -> str:
    """The text of UTF-8, -16, -32, GBK or Windows-1252 bytes, with its own line endings."""
    marked = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    encoding = marked or _wide(data) or "utf-8"
    try:
        text = data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        if marked or encoding != "utf-8" or (legacy := _legacy(data)) is None:
            line = data[: error.start].count(b"\n") + 1
            raise Unreadable(line, "its encoding is unclear. Save the file as UTF-8") from None
        text = legacy
    if "\0" in text:
        cause = "it is not text, or it mixes encodings. Save the file as UTF-8"
        raise Unreadable(_line_at(text, text.index("\0")), cause)
    return text


def read_json(path: Path) -> dict[str, Any]:
    """A JSON object, which may have comments, trailing commas and Windows paths."""
    with _reading(path) as text:
        text = re.sub(f"{_STRING}|{_JSON_COMMENT}|{_ODD_SPACE}", _json_token, text)
        text = re.sub(rf"({_STRING})|,(?=\s*[\]}}])", lambda found: found[1] or " ", text)
        try:
            value = json.loads(text)
        except json.JSONDecodeError as error:
            raise _syntax(text, error.lineno, "JSON", error.msg.removesuffix(" at")) from None
        if not isinstance(value, dict):
            raise Unreadable(1, "it must hold one object, in { }")
        _refuse_repeated_keys(text)
        return value


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML document, which may have Windows paths in double quotes."""
    with _reading(path) as text:
        text = re.sub(f"{_TOML_VERBATIM}|{_STRING}|{_ODD_SPACE}", _token, text)
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            cause, _, place = str(error).partition(" (at ")
            at = re.search(r"\d+", place)
            line = int(at[0]) if at else _line_at(text, len(text.rstrip()))
            raise _syntax(text, line, "TOML", cause) from None


def read_env(path: Path) -> dict[str, str]:
    """The variables of an env file. No message quotes a line, because it may hold a key."""
    with _reading(path) as text:
        bindings = [b for b in parse_stream(io.StringIO(text)) if b.key or b.error]
        values = resolve_variables(map(_variable, bindings), override=False)
        return {name: value or "" for name, value in values.items()}


def export(path: Path, name: str, value: str) -> bool:
    """Set a file's variable unless it is set already, and say whether it now has this value."""
    try:
        return os.environ.setdefault(name, value) == value
    except UnicodeError:
        cause = "has a character that this system's locale cannot hold. Set PYTHONUTF8=1"
    except (ValueError, OSError):
        cause = "has a character that no variable can hold"
    raise SetupError(f"{place_of(path, name)}: {name} {cause}.")


def place_of(path: Path, name: str) -> str:
    """The file, and the first line on which it sets this name."""
    with _reading(path) as text:
        found = re.search(rf"(?m)^[^#\n]*?(?<!\w){re.escape(name)}(?!\w)", text)
        return f"{path}, line {_line_at(text, found.end())}" if found else str(path)


def path_of(written: str) -> Path:
    """A path that was written on any system."""
    if not written.replace("\u3000", " ").replace("\u00a0", " ").isprintable():
        raise SetupError(f"the path {written!r} has a hidden character. Write / in place of \\.")
    if os.name != "nt" and re.match(r"[A-Za-z]:[\\/]|\\\\", written):
        raise SetupError(f"{written} is a Windows path, and this is not Windows.")
    return Path(os.path.expanduser(written.replace("\\", "/")))  # noqa: PTH111 (it never raises)


@contextmanager
def _reading(path: Path) -> Iterator[str]:
    try:
        yield re.sub(r"\r+\n|\r", "\n", decode(path.read_bytes())).removesuffix("\x1a")
    except Unreadable as error:
        raise SetupError(f"{path}, {error}") from None
    except FileNotFoundError:
        raise SetupError(f"there is no file {path}.") from None
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from None
    except RecursionError:
        raise SetupError(f"{path} is nested too deeply.") from None


def _line_at(text: str, index: int) -> int:
    return text.count("\n", 0, index) + 1


def _wide(data: bytes) -> str | None:
    """UTF-16 with no mark shows in the zero half of each ASCII character."""
    even, odd = data[::2].count(0), data[1::2].count(0)
    if max(even, odd) <= max(len(data) / 8, 4 * min(even, odd)):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _legacy(data: bytes) -> str | None:
    """Most bytes are valid in both code pages, so one must read as its language and one not."""
    for line in data.splitlines():
        with suppress(UnicodeDecodeError):
            # Two bytes of GBK can be some other letter of UTF-8 by chance.
            if re.search("[\u0800-\U0010ffff]|[À-ÿ]", line.decode()):
                return None  # part of the file is UTF-8
    readings = []
    for encoding, plausible in (("gb18030", _is_chinese), ("cp1252", _is_western)):
        with suppress(UnicodeDecodeError):
            if plausible(text := data.decode(encoding)):
                readings.append(text)
    return readings[0] if len(readings) == 1 else None


def _is_chinese(text: str) -> bool:
    codes = [char.encode("gb18030") for char in text if not char.isascii()]
    # These rows hold punctuation and the 3,755 everyday characters.
    common = sum((0xA1 <= c[0] <= 0xA3 or 0xB0 <= c[0] <= 0xD7) and c[1] >= 0xA1 for c in codes)
    return common >= 0.7 * len(codes)


def _is_western(text: str) -> bool:
    for run in re.finditer(r"[^\x00-\x7f]+", text):
        letters = re.sub(f"[{_CURLY}\u00a0–—…•€£°©®™§¿¡]", "", run[0])
        around = text[max(run.start() - 1, 0) : run.end() + 1]
        in_word = letters.isalpha() and len(letters) <= 3 and re.search("[A-Za-z]", around)
        if len(run[0]) > 4 or (len(letters) > 1 and not in_word):
            return False
    return True


def _is_windows_path(inner: str) -> bool:
    """Whether the backslashes of a quoted text were typed as they are meant, not as escapes."""
    if "\\" not in inner.replace("\\\\", "") or '\\"' in inner:
        return False
    unknown_escape = "\\" in re.sub(r"\\(?:[\\/'bfnrt]|u[\da-fA-F]{4}|U[\da-fA-F]{8})", "", inner)
    return unknown_escape or bool(re.match(r"(?:[A-Za-z]:|\.\.?|~)\\(?!\\)", inner))


def _token(found: re.Match[str]) -> str:
    token = found[0]
    if re.fullmatch(_ODD_SPACE, token):
        return " "
    if re.fullmatch(_STRING, token) and _is_windows_path(token[1:-1]):
        return token.replace("\\", "\\\\")
    return token


def _json_token(found: re.Match[str]) -> str:
    # A comment leaves its line breaks, so that messages name the right line.
    return " " + "\n" * found[0].count("\n") if found[0][0] == "/" else _token(found)


def _refuse_repeated_keys(text: str) -> None:
    objects: list[set[str]] = []
    for found in re.finditer(rf"({_STRING})(\s*:)?|[{{}}]", text):
        if found[0] == "{":
            objects.append(set())
        elif found[0] == "}":
            objects.pop()
        elif found[2]:
            if (key := json.loads(found[1])) in objects[-1]:
                raise Unreadable(_line_at(text, found.start()), f"“{key}” is there twice")
            objects[-1].add(key)


def _syntax(text: str, line: int, language: str, cause: str) -> Unreadable:
    written = text.split("\n")[line - 1]
    if not text.strip():
        return Unreadable(1, "the file is empty")
    if written.startswith("```"):
        return Unreadable(line, "it is a Markdown fence. Remove the lines with ```")
    unquoted = re.sub(_STRING, "", written)
    if any(quote in unquoted for quote in _CURLY):
        return Unreadable(line, _USE_STRAIGHT)
    if re.search("[：，＝]", unquoted):
        return Unreadable(line, "it has full-width punctuation. Type : , and = in English mode")
    if '\\"' in written:
        return Unreadable(line, "a backslash hides the closing quote. Write / in place of \\")
    return Unreadable(line, f"it is not valid {language} ({cause})")


def _variable(binding: Binding) -> tuple[str, str]:
    source = binding.original.string
    line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
    written = source.partition("=")[2].strip()
    if written.startswith(tuple(_CURLY)):
        raise Unreadable(line, _USE_STRAIGHT)
    if binding.error and written.startswith(("'", '"')):
        raise Unreadable(line, "a quote is not closed, or text follows it")
    name = (binding.key or "").lstrip("\ufeff")
    if binding.value is None or not re.fullmatch(r"\w[\w.-]*", name):
        raise Unreadable(line, "it is not of the form NAME=value. Start a comment with #")
    quoted = re.match(r"""(["'])(.*?)\1""", written)
    if quoted and not quoted[2].endswith("\\") and _is_windows_path(quoted[2]):
        return name, quoted[2]
    return name, binding.value
