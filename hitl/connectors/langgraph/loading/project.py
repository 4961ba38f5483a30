"""Reads a `langgraph.json`: its graphs, their folders, their store and their environment."""

import json
import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from hitl import textfiles
from hitl.connectors.langgraph.loading.loader import Reference
from hitl.errors import SetupError

log = logging.getLogger(__name__)

_APPLIED = {"graphs", "dependencies", "env", "store", "$schema"}
# These say how to build an image. The agent runs in the environment that the desk was started in.
_OF_AN_IMAGE = {
    *("python_version", "node_version", "api_version", "base_image", "image_distro", "source"),
    *("dockerfile_lines", "pip_config_file", "pip_installer", "keep_pkg_tools"),
    "_INTERNAL_docker_tag",
}
# These shape parts of LangGraph's server that the desk does not have. No graph can tell.
_OF_THE_SERVER = {
    "http": "the desk serves none of that server's routes",
    "ui": "the chat shows UI messages as data",
    "ui_config": "the chat shows UI messages as data",
    "webhooks": "the desk calls no run's webhook",
}
# Without these, the project would do something other than it says.
_REFUSED = {
    "auth": "the desk's own accounts say who may do what",
    "checkpointer": "the desk keeps checkpoints in its own database, and lets none expire",
    "encryption": "the data would be stored unencrypted",
    "priority": "the desk gives no run a priority",
    "http.app": "its routes, middleware and start-up code would not run",
    "http.configurable_headers": "no request's headers reach a graph",
}


def _only(**keys: Any) -> dict[str, Any]:
    return {"type": ["object", "null"], "properties": keys, "additionalProperties": False}


_STORE = Draft202012Validator(
    _only(
        path={"type": ["string", "null"]},
        index=_only(
            embed={"type": "string"},
            dims={"type": "integer"},
            fields={"type": ["array", "null"], "items": {"type": "string"}},
        ),
        ttl=_only(
            default_ttl={"type": ["number", "null"], "exclusiveMinimum": 0},
            refresh_on_read={"type": "boolean"},
            sweep_interval_minutes={"type": ["number", "null"]},
        ),
    )
)


def read_project(path: Path) -> dict[str, Any]:
    """Return the graphs of a `langgraph.json`, and export its environment variables."""
    config = textfiles.read_json(path)

    def wrong(key: str, wanted: str) -> SetupError:
        return SetupError(f"{textfiles.place_of(path, key)}: “{key}” must be {wanted}.")

    graphs, listed = config.get("graphs"), config.get("dependencies") or []
    if not isinstance(graphs, dict) or not graphs:
        raise wrong("graphs", 'like {"support": "./agent.py:graph"}')
    if not isinstance(listed, list) or not all(isinstance(item, str) for item in listed):
        raise wrong("dependencies", 'a list, like ["."]')
    env = config.get("env") or {}
    if not isinstance(env, str | dict):
        raise wrong("env", "a file's path, or names with their values")
    store = config.get("store") or {}
    if problem := best_match(_STORE.iter_errors(store)):
        where = ".".join(["store", *map(str, problem.path)])
        raise SetupError(f"{textfiles.place_of(path, 'store')}: in “{where}”, {problem.message}.")
    _check_keys(path, config)
    _export(path, _env_file(path, env) if isinstance(env, str) else env)

    # Any entry that is no folder names a package, which the user installs.
    named = [path.parent / textfiles.path_of(item) for item in listed]
    folders = (*filter(Path.is_dir, named), path.parent)

    found: dict[str, Any] = {}
    project = Reference("", path.parent, folders, store)
    for name, entry in graphs.items():
        spec = entry.get("path") if isinstance(entry, dict) else entry
        about = entry.get("description") if isinstance(entry, dict) else ""
        if isinstance(entry, dict) and entry.keys() - {"path", "description"}:
            found[name] = wrong(name, 'given only a "path" and a "description"')
        elif isinstance(spec, str) and spec.strip():
            found[name] = replace(project, spec=spec.strip(), description=str(about or ""))
        else:
            found[name] = wrong(name, 'like "./agent.py:graph", or have such a "path"')
    return found


def _check_keys(path: Path, config: Mapping[str, Any]) -> None:
    """Raise `SetupError` if the desk cannot apply a key that has a bearing on the graphs."""
    given = [key for key, value in config.items() if value]
    for key in [key for key in given if key in ("http", "store") and isinstance(config[key], dict)]:
        given += [f"{key}.{part}" for part, value in config[key].items() if value]
    known = {*_APPLIED, *_OF_AN_IMAGE, *_OF_THE_SERVER}
    reasons = {key: "the desk does not know it" for key in config if key not in known} | _REFUSED
    if "store.path" in given:
        reasons |= dict.fromkeys(["store.index", "store.ttl"], "“store.path” names its own store")
    if refused := [key for key in given if key in reasons]:
        said = " ".join(f"“{key}” cannot be applied: {reasons[key]}." for key in refused)
        raise SetupError(
            f"{textfiles.place_of(path, refused[0].partition('.')[0])}: {said} To serve the graphs "
            "all the same, name a copy of this file, in the same folder, that leaves this out. Or "
            "name one graph directly, as in agent.py:graph."
        )
    for key in [key for key in given if key in _OF_THE_SERVER]:
        place = textfiles.place_of(path, key)
        log.warning("%s: “%s” has nothing to apply to: %s.", place, key, _OF_THE_SERVER[key])


def _env_file(project: Path, written: str) -> dict[str, str]:
    path = project.parent / textfiles.path_of(written)
    if path.exists():
        return textfiles.read_env(path)
    # Templates name a `.env` that a project may never need.
    log.warning("%s: there is no file %s.", textfiles.place_of(project, "env"), path)
    return {}


def _export(project: Path, variables: Mapping[str, Any]) -> None:
    for name, given in variables.items():
        if given is None:
            continue
        value = given if isinstance(given, str) else json.dumps(given)
        if name.startswith("HITL_") and name not in os.environ:
            log.warning("%s: the desk does not take its setting %s from here.", project, name)
        if not textfiles.export(project, name, value):
            log.warning("%s: %s is already set, and keeps its other value.", project, name)
