"""Reads a file that lists MCP servers, in the forms that editors and other clients use."""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from hitl import textfiles
from hitl.errors import SetupError

_URL = ("url", "serverUrl", "httpUrl")
_TRANSPORT = ("type", "transport", "transportType")
_ONLY = ("allowedTools", "enabledTools", "includeTools", "tools")
_NEVER = ("disabledTools", "excludeTools")
_COMMON = ("disabled", "enabled", "envFile", *_TRANSPORT, *_ONLY, *_NEVER)
_LOCAL = ("command", "args", "env", "cwd")
_REMOTE = (*_URL, "headers")
_KEYS = (*_LOCAL, *_REMOTE, *_COMMON)
_NOTES = ("name", "description", "comment", "version", "gallery", "icon")
_APPROVALS = ("autoApprove", "alwaysAllow", "trust")
# One word with a control character inside, as when "tools\run.py" is written with one backslash.
_MANGLED = re.compile(r"[^ ]*\w[\a-\r]\w[^ ]*")
_VARIABLE = re.compile(
    r"\$\{(?:env:)?(?P<braced>\w+|/)(?::-(?P<default>[^}]*))?\}"
    r"|(?P<unknown>\$\{[^}]*\}+|\{file:[^}]*\})"
    r"|\{env:(?P<opened>\w+)\}"
    r"|(?<![\w$])\$(?:env:)?(?P<bare>[A-Za-z_]\w*)"
    r"|(?<![\w%])%(?P<windows>[A-Za-z_]\w{2,})%",
    re.ASCII,
)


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


Connection = Local | Remote


@dataclass(frozen=True)
class Server:
    """How to reach a server, and the names or patterns that choose among its tools."""

    connection: Connection
    only: list[str] | None
    never: list[str]

    def offers(self, tool: str) -> bool:
        """Return whether the file lets the assistant have this tool."""
        wanted = self.only is None or any(fnmatchcase(tool, pattern) for pattern in self.only)
        return wanted and not any(fnmatchcase(tool, pattern) for pattern in self.never)

    def unmatched(self, tools: list[str]) -> list[str]:
        """Return the names and patterns that fit none of these tools, and so may be mistyped."""
        patterns = [*(self.only or []), *self.never]
        return [p for p in patterns if not any(fnmatchcase(tool, p) for tool in tools)]


def read(path: Path) -> tuple[dict[str, Server], list[str]]:
    """Return the servers that are switched on, and a sentence for all that cannot be honoured."""
    config = textfiles.read_json(path)
    entries = config.get("mcpServers", config.get("servers"))
    if not isinstance(entries, dict):
        raise SetupError(f'{path} must list its servers in "mcpServers": {{ }}.')
    servers, warnings = {}, []
    if "mcpServers" in config and config.get("servers"):
        warnings.append(f"{path} has “mcpServers”, so its “servers” are left out.")
    for name, entry in entries.items():
        place = textfiles.place_of(path, name)
        try:
            if not isinstance(entry, dict):
                raise SetupError("it must be an object, in { }.")
            entry = {key: value for key, value in entry.items() if value is not None}
            if _get(entry, "enabled", True) and not _get(entry, "disabled", False):
                servers[name] = server = _server(entry, path.absolute().parent)
                ignored = _ignored(entry, server.connection)
                warnings += [f"The MCP server “{name}” ({place}): {note}" for note in ignored]
        except SetupError as error:
            warnings.append(f"The MCP server “{name}” is left out ({place}): {error}")
    return servers, warnings


def _server(entry: dict[str, Any], folder: Path) -> Server:
    known = {key.lower(): key for key in _KEYS}
    # Other programs keep keys of their own here, so only a near miss is a mistake.
    for key in sorted(entry.keys() - {*_KEYS, *_NOTES, *_APPROVALS}):
        if meant := difflib.get_close_matches(key.lower(), known, 1, 0.75):
            raise SetupError(f"“{key}” is not known. Did you mean “{known[meant[0]]}”?")
    url_key = next((key for key in _URL if entry.get(key)), None)
    if bool(url_key) == bool(entry.get("command")):
        raise SetupError("it needs either a “command” or a “url”.")

    variables = {**_editor_variables(folder), **os.environ}
    from_file = {}
    if written := _text(_get(entry, "envFile", ""), variables):
        from_file = textfiles.read_env(folder / textfiles.path_of(written))
    variables = {**from_file, **variables}
    connection: Connection
    if url_key:
        connection = _remote(entry, url_key, variables)
    else:
        connection = _local(entry, folder, variables, from_file)
    only = _names(entry, _ONLY) if entry.keys() & _ONLY else None
    return Server(connection, only, _names(entry, _NEVER))


def _remote(entry: dict[str, Any], key: str, variables: Mapping[str, str]) -> Remote:
    url = _text(_get(entry, key, ""), variables).strip()
    if not url.lower().startswith(("http://", "https://")):
        raise SetupError(f"its “{key}” must start with http or https.")
    kind = next((_get(entry, name, "") for name in _TRANSPORT if entry.get(name)), "")
    sse = kind.lower() == "sse" if kind else url.partition("?")[0].rstrip("/").endswith("/sse")
    return Remote(url, _texts(entry, "headers", variables), sse)


def _local(
    entry: dict[str, Any], folder: Path, variables: Mapping[str, str], from_file: dict[str, str]
) -> Local:
    command = _text(_get(entry, "command", ""), variables).strip()
    if re.search(r"[\\/\x00-\x1f]", command):
        command = str(folder / textfiles.path_of(command))
    cwd = folder / textfiles.path_of(_text(_get(entry, "cwd", ""), variables))
    if not cwd.is_dir():
        raise SetupError(f"there is no folder {cwd}.")
    env = {**from_file, **_texts(entry, "env", variables)}
    given = _get(entry, "args", [])
    args = [
        # In the script after `sh -c`, `$NAME` is the shell's own.
        _text(value, {**env, **variables}, script=before in ("-c", "-lc"))
        for before, value in zip([None, *given], given, strict=False)
    ]
    for argument in filter(_MANGLED.fullmatch, args):
        raise SetupError(
            f"the argument {argument!r} has a hidden character. Write / in place of \\."
        )
    return Local(command, args, env, str(cwd))


def _ignored(entry: dict[str, Any], connection: Connection) -> list[str]:
    """Return a sentence for each key that asks for something which the desk does not do."""
    used = {*_COMMON, *_NOTES, *(_LOCAL if isinstance(connection, Local) else _REMOTE)}
    return [
        f"“{key}” is not supported. Each tool is reviewed unless HITL_MCP_EXEMPT names it."
        if key in _APPROVALS
        else f"“{key}” is not supported for this server, and has no effect."
        for key, value in entry.items()
        if value and key not in used and not key.startswith(("_", "$", "//"))
    ]


def _editor_variables(folder: Path) -> dict[str, str]:
    """Return an editor's variables. It keeps the file in a hidden folder, such as `.vscode`."""
    project = folder.parent if folder.name.startswith(".") else folder
    return {
        "workspaceFolder": str(project),
        "workspaceFolderBasename": project.name,
        "userHome": os.path.expanduser("~"),  # noqa: PTH111 (`Path.home` raises without one)
        "pathSeparator": os.sep,
        "/": os.sep,
    }


def _get(entry: dict[str, Any], key: str, default: Any) -> Any:
    value = entry.get(key, default)
    if not isinstance(value, type(default)):
        wanted = {bool: "true or false", str: "text", list: "a list", dict: "an object"}
        raise SetupError(f"“{key}” must be {wanted[type(default)]}.")
    return value


def _names(entry: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    for key in keys:
        if not all(isinstance(name, str) for name in _get(entry, key, [])):
            raise SetupError(f"“{key}” must be a list of tools' names.")
    return [name.strip() for key in keys for name in entry.get(key, [])]


def _texts(entry: dict[str, Any], key: str, variables: Mapping[str, str]) -> dict[str, str]:
    return {name: _text(value, variables) for name, value in _get(entry, key, {}).items()}


def _text(value: Any, variables: Mapping[str, str], script: bool = False) -> str:
    """Return the value as text, with its variables filled in."""
    if value is None or isinstance(value, list | dict):
        raise SetupError("each argument, variable and header must be one text or number.")

    def filled(found: re.Match[str]) -> str:
        unbraced = found["bare"] or found["windows"]
        if script and (unbraced or found["unknown"]) and not found[0].startswith("${input:"):
            return found[0]
        if found["unknown"]:
            raise SetupError(
                f"{found[0]} is not supported. Set a variable, and write ${{NAME}} in its place."
            )
        name = found["braced"] or found["opened"] or unbraced
        if (given := variables.get(name, found["default"])) is not None:
            return given
        if unbraced and not name.isupper():  # such as `$filter` in an address
            return found[0]
        raise SetupError(f"the variable {name} is not set.")

    return _VARIABLE.sub(filled, str(value).lower() if isinstance(value, bool) else str(value))
