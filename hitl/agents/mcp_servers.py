"""Reads the servers of an `mcpServers` file."""

import difflib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hitl import textfiles
from hitl.errors import SetupError

_KEYS = ("command", "args", "env", "cwd", "url", "headers", "type", "transport", "disabled")


@dataclass(frozen=True)
class Local:
    """A program that speaks MCP on its standard input and output."""

    command: str
    args: list[str]
    env: dict[str, str] = field(repr=False)
    cwd: str


@dataclass(frozen=True)
class Remote:
    """A server that is reached over HTTP."""

    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    sse: bool


Server = Local | Remote


def read(path: Path) -> tuple[dict[str, Server], list[str]]:
    """The servers that are switched on, and a sentence for each entry that cannot be used."""
    config = textfiles.read_json(path)
    entries = config.get("mcpServers", config.get("servers"))
    if not isinstance(entries, dict):
        raise SetupError(f'{path} must list its servers in "mcpServers": {{ }}.')
    servers, warnings = {}, []
    for name, entry in entries.items():
        try:
            if server := _server(entry, path.absolute().parent):
                servers[name] = server
        except SetupError as error:
            place = textfiles.place_of(path, name)
            warnings.append(f"The MCP server “{name}” is left out ({place}): {error}")
    return servers, warnings


def _server(entry: Any, folder: Path) -> Server | None:
    if not isinstance(entry, dict):
        raise SetupError("it must be an object, in { }.")
    entry = {key: value for key, value in entry.items() if value is not None}
    if _get(entry, "disabled", False) or not _get(entry, "enabled", True):
        return None
    # Other programs keep keys of their own here, so only a near miss is a mistake.
    for key in sorted(entry.keys() - {*_KEYS, "enabled", "disabledTools", "transportType"}):
        if meant := difflib.get_close_matches(key.lower(), _KEYS, 1, 0.75):
            raise SetupError(f"“{key}” is not known. Did you mean “{meant[0]}”?")
    if bool(entry.get("url")) == bool(entry.get("command")):
        raise SetupError("it needs either a “command” or a “url”.")
    if entry.get("url"):
        url = _text(_get(entry, "url", "")).strip()
        if not url.lower().startswith(("http://", "https://")):
            raise SetupError("its “url” must start with http or https.")
        kind = _get(entry, "type", "") or _get(entry, "transport", "")
        sse = kind.lower() == "sse" if kind else url.rstrip("/").endswith("/sse")
        return Remote(url, _texts(entry, "headers"), sse)

    command = _text(_get(entry, "command", "")).strip()
    if re.search(r"[\\/\x00-\x1f]", command):
        command = str(folder / textfiles.path_of(command))
    cwd = folder / textfiles.path_of(_text(_get(entry, "cwd", "")))
    if not cwd.is_dir():
        raise SetupError(f"there is no folder {cwd}.")
    args = [_argument(_text(value), cwd) for value in _get(entry, "args", [])]
    return Local(command, args, _texts(entry, "env"), str(cwd))


def _get(entry: dict[str, Any], key: str, default: Any) -> Any:
    value = entry.get(key, default)
    if not isinstance(value, type(default)):
        wanted = {bool: "true or false", str: "text", list: "a list", dict: "an object"}
        raise SetupError(f"“{key}” must be {wanted[type(default)]}.")
    return value


def _texts(entry: dict[str, Any], key: str) -> dict[str, str]:
    return {name: _text(value) for name, value in _get(entry, key, {}).items()}


def _text(value: Any) -> str:
    """The value as text, with each `${NAME}` taken from the environment."""
    if value is None or isinstance(value, list | dict):
        raise SetupError("each argument, variable and header must be one text or number.")

    def variable(found: re.Match[str]) -> str:
        if (given := os.environ.get(found[1], found[2])) is None:
            raise SetupError(f"the variable {found[1]} is not set.")
        return given

    text = str(value).lower() if isinstance(value, bool) else str(value)
    return re.sub(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}", variable, text)


def _argument(text: str, cwd: Path) -> str:
    """An argument is a path only if it names a file: elsewhere a backslash may be meant."""
    as_typed = text.translate({8: "\\b", 9: "\\t", 10: "\\n", 12: "\\f", 13: "\\r"})
    portable = as_typed.replace("\\", "/")
    is_path = portable != text and portable.strip("/") and os.path.exists(cwd / portable)  # noqa: PTH110
    return portable if is_path else text
