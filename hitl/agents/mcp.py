"""Reads the MCP servers of the settings, and turns them into tools."""

import asyncio
import difflib
import logging
import os
import re
import sys
import warnings
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool

from hitl import textfiles
from hitl.errors import SetupError
from hitl.settings import Settings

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


log = logging.getLogger(__name__)

_Client = Callable[[Connection], Awaitable[list[BaseTool]]]
_CLOSING_SECONDS = 5
# Version 1 of `mcp` would wait for ever on an HTTP server that died during a call.
_LONGEST_CALL = timedelta(minutes=10)


async def load(settings: Settings, taken: Collection[str] = ()) -> tuple[list[BaseTool], list[str]]:
    """Return the tools of every server that answers, and a warning for each thing left out.

    `taken` holds the names of the agent's own tools. Call this on the loop that runs the agent.
    """
    if settings.mcp is None:
        return [], []
    tools: list[BaseTool] = []
    try:
        servers, warnings = read(settings.mcp)
        answers = await _list_tools(servers, settings.mcp_timeout)
    except SetupError as error:
        servers, answers, warnings = {}, {}, [f"No MCP tools are available: {error}"]

    owners = dict.fromkeys(taken, "the assistant")
    for name, answer in answers.items():
        if isinstance(answer, str):
            warnings.append(f"The MCP server “{name}” is left out: {answer}.")
            continue
        if unmatched := servers[name].unmatched([tool.name for tool in answer]):
            warnings.append(f"The MCP server “{name}” has no tool called {', '.join(unmatched)}.")
        for tool in (tool for tool in answer if servers[name].offers(tool.name)):
            if owner := owners.get(tool.name):
                warnings.append(
                    f"The tool {tool.name} of the MCP server “{name}” is left out: "
                    f"{owner} has a tool of that name."
                )
            else:
                owners[tool.name] = f"the server “{name}”"
                tools.append(tool)
    if unknown := sorted({*settings.mcp_exempt} - {tool.name for tool in tools}):
        warnings.append(f"HITL_MCP_EXEMPT names no available MCP tool: {', '.join(unknown)}.")
    for warning in warnings:
        log.warning("%s", warning)
    return tools, warnings


async def _list_tools(servers: dict[str, Server], seconds: int) -> dict[str, list[BaseTool] | str]:
    """Return each server's tools, or the reason why there are none."""
    if not servers:
        return {}
    client = await asyncio.to_thread(_client)
    tasks = {
        name: asyncio.ensure_future(client(server.connection)) for name, server in servers.items()
    }
    # Not `wait_for`, which would hang with a client that hangs while it is being cancelled.
    _, late = await asyncio.wait(tasks.values(), timeout=seconds)
    for task in late:
        task.cancel()
    if late:
        await asyncio.wait(late, timeout=_CLOSING_SECONDS)

    answers: dict[str, list[BaseTool] | str] = {}
    for name, task in tasks.items():
        error = task.exception() if task.done() and not task.cancelled() else None
        if task in late:
            answers[name] = f"it did not answer within {seconds} seconds"
        elif error or task.cancelled():
            answers[name] = _fault(servers[name].connection, error)
        else:
            answers[name] = task.result()
    return answers


def _fault(server: Connection, error: BaseException | None) -> str:
    """Describe the failure without the error's own text, in which an address may hold a key."""
    while error:
        if isinstance(error, FileNotFoundError | PermissionError) and isinstance(server, Local):
            return f"its command {server.command} was not found or cannot be run"
        if status := getattr(getattr(error, "response", None), "status_code", None):
            return f"it answered with HTTP status {status}"
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
    return "it stopped before it answered" if isinstance(server, Local) else "it cannot be reached"


def _client() -> _Client:
    # They need different major versions of `mcp`, so at most one of them imports.
    for make in (_langchain_client, _adapters_client):
        with suppress(ImportError):
            return make()
    raise SetupError(
        "no MCP client is installed. Install the extra hitl-desk[mcp], or run: "
        f'{sys.executable} -m pip install "langchain[mcp]"'
    )


def _langchain_client() -> _Client:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        from langchain.mcp import MCPAdapter
    from fastmcp.client import transports

    async def tools(server: Connection) -> list[BaseTool]:
        if isinstance(server, Local):
            transport = transports.StdioTransport(**asdict(server))
        else:
            kind = transports.SSETransport if server.sse else transports.StreamableHttpTransport
            transport = kind(server.url, headers=server.headers)
        try:
            return await MCPAdapter(transport).list_tools()
        except BaseException:
            await transport.close()  # or a hanging program would be kept alive
            raise

    return tools


def _adapters_client() -> _Client:
    from langchain_mcp_adapters.tools import load_mcp_tools

    async def tools(server: Connection) -> list[BaseTool]:
        connection: Any
        if isinstance(server, Local):
            connection = {"transport": "stdio", **asdict(server)}
        else:
            transport = "sse" if server.sse else "streamable_http"
            connection = {"transport": transport, "url": server.url, "headers": server.headers}
            connection["session_kwargs"] = {"read_timeout_seconds": _LONGEST_CALL}
        return await load_mcp_tools(None, connection=connection)

    return tools
