"""Imports agents' code so that each gets the modules beside it, even where their names clash.

An agent's folders go at the end of `sys.path`, where they hide nothing from any library. Its
modules get their own `__import__`, which loads a neighbour under an alias when its name is taken.
Swapping `sys.modules` instead would hand a late import, inside a tool, another agent's module.
"""

import builtins
import functools
import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from hitl.errors import SetupError

# For each folder of agents' code, the folders in which its imports look first.
_search_folders: dict[Path, tuple[Path, ...]] = {}
# For each alias, its folder and the module that it stands for.
_aliases: dict[str, tuple[Path, ModuleSpec]] = {}


def module(name: str, folders: Sequence[Path]) -> ModuleType:
    """Import a module from `folders`, the working directory or an installed package."""
    home = _register([*folders, Path.cwd()])
    actual = _real_name(home, name)
    try:
        return importlib.import_module(actual)
    except ModuleNotFoundError as error:
        if error.name and f"{actual}.".startswith(f"{error.name}."):
            raise SetupError(f"there is no module named {name}.") from error
        raise


def file(path: Path, folders: Sequence[Path]) -> ModuleType:
    """Import the module in this file, as part of its package if it has one."""
    if not path.is_file():
        raise SetupError(f"there is no file {path}.")
    if path.suffix != ".py":
        raise SetupError(f"{path} is not a Python file.")
    path = path.resolve()
    root = path.parent
    while _is_package(root):
        root = root.parent
    project = [folder.parent for folder in path.parents[:3] if folder.name == "src"]
    home = _register([root, path.parent, *project, *folders])
    if Path.cwd() not in _search_folders:
        _register([Path.cwd()])
    if root != path.parent and "." not in path.stem:
        name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        return importlib.import_module(_real_name(home, name))

    # A lone file gets its folder as a package, so that relative imports work there too.
    folder = ModuleSpec("folder", None, is_package=True)
    folder.submodule_search_locations = [str(path.parent)]
    package = importlib.import_module(_alias(path.parent, folder))
    name = f"{package.__name__}.{path.stem.replace('.', '_')}"
    loader = _Loader(name, str(path), home)
    spec = ModuleSpec(name, loader, origin=str(path))
    spec.has_location = True
    loaded = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(loaded)
    return loaded


def _is_package(folder: Path) -> bool:
    return folder.name.isidentifier() and (folder / "__init__.py").is_file()


def _register(folders: Sequence[Path]) -> Path:
    """Make the folders importable, as neighbours of each other, and return the first."""
    found = []
    for folder in map(Path.resolve, folders):
        found += [folder, folder / "src", *([folder.parent] if _is_package(folder) else [])]
    group = tuple(dict.fromkeys(folder for folder in found if folder.is_dir()))
    for folder in group:
        _search_folders[folder] = group
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _FINDER)
    importlib.invalidate_caches()
    return group[0]


def _real_name(home: Path, name: str) -> str:
    """Return the name under which code in `home` gets the module that it calls `name`."""
    top, dot, rest = name.partition(".")
    return _real_top_name(_search_folders[home], top) + dot + rest


def _real_top_name(folders: tuple[Path, ...], name: str) -> str:
    own = PathFinder.find_spec(name, [str(folder) for folder in folders])
    if own is None or (folder := _folder_of(own)) is None:
        return name
    try:
        plain = importlib.util.find_spec(name)
    except ValueError:  # a module that was made by hand
        return name
    if plain is None or (taken_by := _folder_of(plain)) == folder:
        return name
    # As in Python, a bare folder or a package's inner module does not hide a library.
    if (own.origin is None or _is_package(folder)) and taken_by not in _search_folders:
        return name
    if own.origin is None:  # its own list of places would follow `sys.path`
        own.submodule_search_locations = [str(folder / name)]
    return _alias(folder, own)


def _folder_of(spec: ModuleSpec) -> Path | None:
    """Return the folder that holds the module's top-level package."""
    place = next(iter(spec.submodule_search_locations or []), spec.origin)
    parents = Path(place).resolve().parents if place else ()
    depth = spec.name.count(".")
    return parents[depth] if depth < len(parents) else None


def _alias(folder: Path, spec: ModuleSpec) -> str:
    # Checkpoints name the classes that they hold by module, so the name must be the same each time.
    alias = f"{spec.name}_{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"
    _aliases[alias] = folder, spec
    return alias


def _import(
    home: Path,
    name: str,
    globals: Any = None,
    locals: Any = None,
    fromlist: Sequence[str] = (),
    level: int = 0,
) -> ModuleType:
    actual = name if level else _real_name(home, name)
    return builtins.__import__(actual, globals, locals, fromlist, level)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, home: Path) -> None:
        super().__init__(name, path)
        self._home = home

    def exec_module(self, module: ModuleType) -> None:
        own_import = functools.partial(_import, self._home)
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": own_import}
        super().exec_module(module)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        home, aliased = _aliases.get(name.partition(".")[0], (None, None))
        if aliased and name in _aliases:
            spec = ModuleSpec(name, aliased.loader, origin=aliased.origin)
            spec.submodule_search_locations = aliased.submodule_search_locations
            spec.has_location = aliased.has_location
        elif found := PathFinder.find_spec(name, path):
            spec, home = found, home or (_folder_of(found) if found.origin else None)
        else:
            return None
        if home not in _search_folders:
            return None
        if home and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.origin, home)
        return spec


_FINDER = _Finder()
