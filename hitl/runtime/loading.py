"""Turns a graph, a factory or `"file.py:attr"` into a graph that uses our checkpointer."""

import asyncio
import hashlib
import importlib
import importlib.util
import inspect
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from hitl.errors import SetupError
from hitl.runtime import failures
from hitl.runtime.agent import Agent, Graph
from hitl.store.checkpoints import Checkpoints


async def load(name: str, source: Any, saver: Checkpoints) -> Agent:
    """The agent, or a `SetupError` of one line."""
    try:
        graph = await _graph(source)
        return Agent(name, graph.copy({"checkpointer": saver}))
    except SetupError as error:
        raise SetupError(f"Cannot load the agent “{name}”: {error}") from error
    except (Exception, SystemExit) as error:
        cause = f"{failures.detail(error)}{_place(error)}"
        raise SetupError(f"Cannot load the agent “{name}”: {cause}") from error


def split(spec: str) -> tuple[str, str]:
    """The file or module, and the attribute. A Windows drive letter has a colon too."""
    where, colon, attribute = spec.rpartition(":")
    if colon and all(part.isidentifier() for part in attribute.split(".")):
        return where, attribute
    return spec, ""


async def _graph(source: Any) -> Graph:
    # Sync code runs beside the loop, because it may call `asyncio.run` itself.
    if isinstance(source, str):
        source = await asyncio.to_thread(_resolve, source)
    if callable(source) and not isinstance(source, Pregel | StateGraph):
        source = await asyncio.to_thread(source)
    if inspect.isawaitable(source):
        source = await source
    if isinstance(source, StateGraph):
        source = source.compile()
    if not isinstance(source, Pregel):
        raise SetupError(
            f"it is a {type(source).__name__}, not a LangGraph graph or a function that makes one."
        )
    return source


def _resolve(spec: str) -> Any:
    where, attribute = split(spec)
    is_file = where.endswith(".py") or "/" in where or "\\" in where
    module = _import_file(Path(where).expanduser()) if is_file else _import_module(where)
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


def _import_module(name: str) -> ModuleType:
    _make_importable(Path.cwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name and f"{name}.".startswith(f"{error.name}."):
            raise SetupError(f"there is no module named {name}.") from error
        raise


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise SetupError(f"there is no file {path}.")
    path = path.resolve()
    _make_importable(path.parent)
    # Checkpoints name the classes that they hold by module, so the name must be the same each time.
    name = f"{path.stem}_{hashlib.sha256(str(path).encode()).hexdigest()[:8]}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise SetupError(f"{path} is not a Python file.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def _place(error: BaseException) -> str:
    """The last line of the user's own code that the error passed through."""
    libraries = (sys.prefix, sys.base_prefix, str(Path(__file__).parent), "<")
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
