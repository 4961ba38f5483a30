"""Turns a graph, a factory or `"file.py:attr"` into a graph that uses our checkpointer."""

import asyncio
import logging
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableBinding
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore

from hitl.errors import SetupError
from hitl.runtime import factories, failures, imports, loop
from hitl.runtime.agent import Agent, Graph
from hitl.store.checkpoints import Checkpoints
from hitl.store.database import Database
from hitl.textfiles import path_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reference:
    """A `"file.py:attr"` or `"module:attr"`, the folder it counts from, and others it imports."""

    spec: str
    base: Path = Path()
    dependencies: tuple[Path, ...] = ()


@contextmanager
def load_all(
    sources: Mapping[str, Any], database: Database, store: BaseStore | None
) -> Iterator[tuple[dict[str, Agent], dict[str, str]]]:
    """Yield the agents that load, and the reason why each other one did not."""
    with closing(Checkpoints.of(database)) as saver:
        agents, broken = {}, {}
        for name, source in sources.items():
            try:
                agents[name] = loop.call(load(name, source, saver))
            except SetupError as error:
                broken[name] = str(error)
        if broken and not agents:
            raise SetupError("\n".join(broken.values()))
        for reason in broken.values():
            log.warning("%s", reason)
        yield agents, broken


async def load(name: str, source: Any, saver: Checkpoints | None) -> Agent:
    """The agent, or a `SetupError` of one line. A source that is such an error is raised."""
    with _explained(name):
        graph = await _graph(source)
        return Agent(name, graph.copy({"checkpointer": saver}))


def split(spec: str) -> tuple[str, str]:
    """The file or module, and the attribute. A Windows drive letter has a colon too."""
    where, colon, attribute = spec.rpartition(":")
    if colon and all(part.isidentifier() for part in attribute.split(".")):
        return where, attribute
    return spec, ""


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise SetupError(f"Cannot load the agent “{name}”: {error}") from error
    # A client that fails to connect may cancel the task that it was opened in.
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        cause = f"{failures.detail(error)}{_place(error)}"
        raise SetupError(f"Cannot load the agent “{name}”: {cause}") from error


async def _graph(source: Any) -> Graph:
    if isinstance(source, SetupError):
        raise source
    if isinstance(source, str):
        source = Reference(source)
    if isinstance(source, Reference):
        # Beside the loop, because a module may call `asyncio.run` itself.
        source = await asyncio.to_thread(_resolve, source)
    source = await factories.product(source)
    if isinstance(source, RunnableBinding) and isinstance(source.bound, Pregel):
        if source.kwargs or source.config_factories:
            raise SetupError("it is wrapped with bound arguments or listeners. Name the graph.")
        source = source.bound.with_config(source.config)
    if isinstance(source, StateGraph):
        source = source.compile()
    if not isinstance(source, Pregel):
        raise SetupError(
            f"it is a {type(source).__name__}, not a LangGraph graph or a function that makes one."
        )
    return source


def _resolve(reference: Reference) -> Any:
    where, attribute = split(reference.spec)
    if all(part.isidentifier() for part in where.split(".")) and not where.endswith(".py"):
        module = imports.module(where, reference.dependencies)
    else:
        module = imports.file(reference.base / path_of(where), reference.dependencies)
    graphs = [k for k, v in vars(module).items() if isinstance(v, Pregel | StateGraph)]
    hint = f" It has {', '.join(graphs)}." if graphs else ""
    if not attribute:
        raise SetupError(f"name the graph too, as in {where}:{graphs[-1] if graphs else 'agent'}")
    found: Any = module
    for part in attribute.split("."):
        if not hasattr(found, part):
            raise SetupError(f"{where} has nothing named “{attribute}”.{hint}")
        found = getattr(found, part)
    return found


def _place(error: BaseException) -> str:
    """The last line of the user's own code that the error passed through."""
    libraries = (sys.prefix, sys.base_prefix, str(Path(__file__).parent), "<")
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
