"""Which agents a desk serves, under which names, and which connector loads each of them."""

import logging
from collections.abc import Collection, Container, Iterable, Mapping
from functools import partial
from pathlib import Path, PureWindowsPath
from pkgutil import resolve_name
from typing import Any

from langgraph.store.base import BaseStore

from hitl import textfiles
from hitl.connectors import ag_ui
from hitl.connectors.agent_server import agent as agent_server
from hitl.connectors.langgraph import connector, failures
from hitl.connectors.langgraph.loading import imports, loader
from hitl.connectors.langgraph.loading.loader import Reference, split
from hitl.connectors.langgraph.loading.project import read_project
from hitl.connectors.remote.server import LOOP, ServerError
from hitl.db import remote
from hitl.db.database import Database
from hitl.errors import SetupError
from hitl.runs import loop
from hitl.runs.connector import ServedAgent
from hitl.settings import Settings

log = logging.getLogger(__name__)

# Each is a function that takes the settings and returns the graph.
_BUILT_IN = {
    "office": "hitl.agents.office.agent:connect",
    "research": "hitl.agents.research.agent:connect",
}
# An attribute with one of these names says nothing, so the agent is named after its file.
_GENERIC_NAMES = ("agent", "graph", "app", "builder", "make_agent", "make_graph", "")


class _GraphsUnknown(SetupError):
    """A server could not list its graphs. The address of each would start with `prefix`."""

    def __init__(self, prefix: str, cause: ServerError) -> None:
        super().__init__(f"Cannot list the graphs of {prefix.rstrip('#')}. {cause}")
        self.prefix = prefix


def sources(specs: Iterable[str], settings: Settings) -> dict[str, Any]:
    """Return the agents that `specs` names, or else the built-in ones, ready for the loader.

    An agent that is wrongly specified maps to a `SetupError`, so that the others still load.
    """
    found: dict[str, Any] = {}
    projects: set[Path] = set()
    for spec in dict.fromkeys(list(specs) or _BUILT_IN):
        project = textfiles.path_of(spec).resolve() if _is_project(spec) else None
        if project in projects:
            continue
        if project:
            projects.add(project)
        for name, source in _sources_of(spec, settings).items():
            if name not in found:
                found[name] = source
            elif project:
                found[_other_name(name, project, found)] = source
            else:
                clash = SetupError(f"another agent is already called “{name}”. Rename one of them.")
                found[f"{name} ({spec})"] = clash
    return found


def load_all(
    sources: Mapping[str, Any], database: Database, store: BaseStore | None, settings: Settings
) -> tuple[dict[str, ServedAgent], dict[str, str]]:
    """Return the agents that load, and the reason why each other one did not."""
    connector.prepare()
    agents, broken = {}, {}
    # The graphs that have threads here are served all the same, so that their reviews still wait.
    for unlisted in [source for source in sources.values() if isinstance(source, _GraphsUnknown)]:
        with database.read() as tx:
            sources = {**remote.agents_at(tx, unlisted.prefix), **sources}
    for name, source in sources.items():
        try:
            agents[name] = load(name, source, settings, database, store)
        except SetupError as error:
            broken[name] = str(error)
    if broken and not agents:
        raise SetupError("\n".join(broken.values()))
    for reason in broken.values():
        log.warning("%s", reason)
    add_reviews(agents.values(), settings.review)
    return agents, broken


def add_reviews(agents: Collection[ServedAgent], tools: Collection[str]) -> None:
    """Make these tools pause in every agent, or raise `SetupError` if none has one of them."""
    for agent in agents if tools else ():
        agent.add_reviews(tools)
    for name in tools:
        if name != "*" and not any(agent.has_tool(name) for agent in agents):
            known = sorted({tool.name for agent in agents for tool in agent.list_tools()})
            raise SetupError(
                f"There is no tool “{name}” to review. The tools are: {', '.join(known) or 'none'}."
            )


def load(
    name: str,
    source: Any,
    settings: Settings,
    database: Database | None = None,
    store: BaseStore | None = None,
) -> ServedAgent:
    """Return one agent, or raise `SetupError`. Without a database it can only describe itself.

    The form of the source decides which connector loads it.
    """
    if isinstance(source, ServedAgent):
        return source
    if agent_server.is_source(source):
        return loop.call(agent_server.load(name, source, settings), LOOP)
    if isinstance(source, str) and source.startswith(ag_ui.PREFIX):
        from hitl.connectors.ag_ui.connector import AgUiAgent  # few desks need its libraries

        return AgUiAgent(name, source, settings)
    # The graphs of one project or file may share any client, so they share a loop.
    own = f"agent {name}"
    if isinstance(source, Reference | str):
        own = str(source.base.resolve()) if isinstance(source, Reference) else split(source)[0]
    agent = loop.call(loader.load(name, source, database, store, settings.model_timeout), own)
    agent.loop_name = agent.tools.loop_of_clients(own)
    return agent


def with_checks(settings: Settings) -> Settings:
    """Return the settings with each tool's check function imported, or raise `SetupError`."""
    tools, modules = dict(settings.tools), {}
    for name, display in settings.tools.items():
        if not (display.check and isinstance(display.check, str)):
            continue
        where, attribute = split(display.check)
        try:
            if not attribute:
                raise SetupError('write it like "checks.py:function".')
            if where not in modules:
                is_file = where.endswith(".py")
                modules[where] = (
                    imports.file(textfiles.path_of(where), ())
                    if is_file
                    else imports.module(where, ())
                )
            if not callable(function := getattr(modules[where], attribute, None)):
                raise SetupError(f"{where} has no function named “{attribute}”.")
        except (Exception, SystemExit) as error:
            cause = error if isinstance(error, SetupError) else failures.detail(error)
            raise SetupError(f"hitl.toml: tools.{name}.check cannot be loaded: {cause}") from error
        tools[name] = display.model_copy(update={"check": function})
    return settings.model_copy(update={"tools": tools})


def _is_project(spec: str) -> bool:
    return spec.lower().endswith(".json") and "://" not in spec


def _other_name(name: str, project: Path, taken: Container[str]) -> str:
    """Return a name for a graph whose own is taken, from the place of its `langgraph.json`.

    Threads are stored under it, so it does not depend on how the path was written.
    """
    endings = (project.parts[-depth:-1] for depth in range(2, len(project.parts)))
    names = (f"{name} ({'-'.join(folders)})" for folders in (*endings, project.parts[1:]))
    other = next(other for other in names if other not in taken)
    log.warning("%s: the name “%s” is taken, so its graph is served as “%s”.", project, name, other)
    return other


def _sources_of(spec: str, settings: Settings) -> dict[str, Any]:
    if spec in _BUILT_IN:
        return {spec: partial(_build, spec, settings)}
    if agent_server.is_source(spec) or spec.startswith(ag_ui.PREFIX):
        return _remote_sources(spec, settings)
    if not _is_project(spec):
        return {_name(spec): spec}
    try:
        return read_project(textfiles.path_of(spec))
    except SetupError as error:
        return {spec: error}


def _remote_sources(spec: str, settings: Settings) -> dict[str, Any]:
    try:
        if spec.startswith(ag_ui.PREFIX):
            from hitl.connectors.ag_ui.connector import name_of

            return {name_of(spec): spec}
        return loop.call(agent_server.graphs(spec, settings), LOOP)
    except ServerError as error:
        return {spec: _GraphsUnknown(agent_server.address_prefix(spec), error)}
    except SetupError as error:  # the address may hold a password, so it is not used as the name
        return {spec.partition("+")[0]: error}


def _build(built_in: str, settings: Settings) -> Any:
    return resolve_name(_BUILT_IN[built_in])(settings)


def _name(spec: str) -> str:
    """Return the agent's name. Threads are stored under it, so it depends on the spec alone."""
    where, attribute = split(spec)
    if attribute not in _GENERIC_NAMES:
        return attribute
    return PureWindowsPath(where).name.removesuffix(".py")
