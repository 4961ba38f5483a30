"""Turns a graph, a factory or `"file.py:attr"` into an agent that the desk can run."""

import asyncio
import logging
import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from langchain_core.embeddings import Embeddings
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from hitl import settings
from hitl.connectors.langgraph import failures
from hitl.connectors.langgraph.connector import GraphAgent
from hitl.connectors.langgraph.loading import factories, imports, scripts
from hitl.connectors.langgraph.persistence.store import DatabaseStore, Index
from hitl.db.database import Database
from hitl.errors import SetupError
from hitl.textfiles import path_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reference:
    """A `"file.py:attr"` or `"module:attr"`, its base folder, and the folders it imports from."""

    spec: str
    base: Path = Path()
    dependencies: tuple[Path, ...] = ()
    store: Mapping[str, Any] = field(default_factory=dict)  # as its `langgraph.json` declares it
    description: str = ""
    # The stores that `store.path` has made. The graphs of a project share this, and so their store.
    own_stores: dict[str, BaseStore] = field(default_factory=dict, compare=False)


async def load(
    name: str,
    source: Any,
    database: Database | None,
    store: BaseStore | None = None,
    model_timeout: float = settings.MODEL_TIMEOUT,
) -> GraphAgent:
    """Return the agent, or raise a `SetupError`. The source may itself be that error.

    Without a database, the agent can be inspected but not run.
    """
    with _as_setup_error(name):
        if isinstance(source, SetupError):
            raise source
        if isinstance(source, str):
            source = Reference(source)
        if isinstance(source, Reference) and source.store.get("path"):
            store = await _own_store(source)
        if store is None:
            store = await asyncio.to_thread(_default_store, name, source, database)
        description = source.description if isinstance(source, Reference) else ""
        if isinstance(source, Reference):
            # In a thread, because a module may call `asyncio.run` itself.
            source = await asyncio.to_thread(_resolve, source)
        agent = await factories.agent_of(name, source, database, store, model_timeout)
        agent.description = agent.description or description
        return agent


def split(spec: str) -> tuple[str, str]:
    """Return the file or module, and the attribute. A Windows drive letter has a colon too."""
    where, colon, attribute = spec.rpartition(":")
    if colon and all(part.isidentifier() for part in attribute.split(".")):
        return where, attribute
    return spec, ""


@contextmanager
def _as_setup_error(name: str) -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise SetupError(f"Cannot load the agent “{name}”: {error}") from error
    # A client that fails to connect may cancel the task that it was opened in.
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        cause = f"{failures.detail(error)}{_user_line(error)}"
        raise SetupError(f"Cannot load the agent “{name}”: {cause}") from error


def _default_store(name: str, source: Any, database: Database | None) -> BaseStore:
    """Return the desk's store, with the index and expiry that the agent's project declares."""
    declared = source.store if isinstance(source, Reference) else {}
    index = _index(name, source) if declared.get("index") else None
    return DatabaseStore(database, index, declared.get("ttl")) if database else InMemoryStore()


def _index(name: str, project: Reference) -> Index | None:
    declared = project.store["index"]
    try:
        if not (spec := declared.get("embed")):
            raise SetupError("“store.index” has no “embed”.")
        in_file = split(spec)[0].endswith(".py")
        embed = _resolve(replace(project, spec=spec)) if in_file else spec
        if in_file and not (callable(embed) or isinstance(embed, Embeddings)):
            raise SetupError(f"{spec} is neither a function nor an Embeddings object.")
        return Index(embed, declared.get("fields"))
    except (Exception, SystemExit) as error:
        log.warning(
            "The store of the agent “%s” cannot search by meaning. Its embedder did not load: %s",
            name,
            error if isinstance(error, SetupError) else failures.detail(error),
        )
        return None


async def _own_store(project: Reference) -> BaseStore:
    """Return the store that `store.path` names, as "./file.py:name" or "module.name"."""
    path = project.store["path"]
    if path not in project.own_stores:
        spec = path if ":" in path else ":".join(path.rsplit(".", 1))
        source = await asyncio.to_thread(_resolve, replace(project, spec=spec))
        if not isinstance(source, BaseStore):
            source = await factories.make_once(source, InMemoryStore())
        if not isinstance(source, BaseStore):
            raise SetupError(f"“store.path” names a {type(source).__name__}, and not a store.")
        project.own_stores[path] = source
    return project.own_stores[path]


def _resolve(reference: Reference) -> Any:
    where, attribute = split(reference.spec)
    if all(part.isidentifier() for part in where.split(".")) and not where.endswith(".py"):
        scripts.refuse_script(reference.base / f"{where.replace('.', '/')}.py", attribute)
        module = imports.module(where, reference.dependencies)
    else:
        scripts.refuse_script(path := reference.base / path_of(where), attribute)
        module = imports.file(path, reference.dependencies)
    # `isinstance` would wake any lazy proxy among the module's variables.
    graphs = [k for k, v in vars(module).items() if issubclass(type(v), Pregel | StateGraph)]
    hint = f" It has {', '.join(graphs)}." if graphs else ""
    if not attribute:
        raise SetupError(f"name the graph too, as in {where}:{graphs[-1] if graphs else 'agent'}")
    found: Any = module
    for part in attribute.split("."):
        if not hasattr(found, part):
            raise SetupError(f"{where} has nothing named “{attribute}”.{hint}")
        found = getattr(found, part)
    return found


def _user_line(error: BaseException) -> str:
    """Return the last line of the user's own code that the error passed through."""
    package = Path(__file__).parents[__name__.count(".") - 1]
    libraries = (sys.prefix, sys.base_prefix, f"{package}{os.sep}", "<")
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
