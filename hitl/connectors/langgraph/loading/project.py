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

# The keys that are applied. Those that say how to build an image mean nothing outside one.
_KNOWN = {
    *("graphs", "dependencies", "env", "store", "$schema", "python_version", "node_version"),
    *("api_version", "base_image", "image_distro", "dockerfile_lines", "pip_config_file"),
    *("pip_installer", "keep_pkg_tools", "source"),
}
_INSTEAD = {
    "auth": "The desk's own accounts say who may do what.",
    "checkpointer": "The desk keeps checkpoints in its own database.",
    "http": "The desk serves only its own pages and API.",
    "ui": "The chat shows UI messages as data.",
    "webhooks": "The desk sends only its own notices.",
}
_INDEX = {
    "type": ["object", "null"],
    "properties": {
        "embed": {"type": "string"},
        "dims": {"type": "integer"},
        "fields": {"type": ["array", "null"], "items": {"type": "string"}},
    },
}
_TTL = {
    "type": ["object", "null"],
    "properties": {
        "default_ttl": {"type": ["number", "null"], "exclusiveMinimum": 0},
        "refresh_on_read": {"type": "boolean"},
    },
}
_STORE_KEYS = {"index": _INDEX, "ttl": _TTL, "path": {"type": ["string", "null"]}}
_STORE = Draft202012Validator({"type": "object", "properties": _STORE_KEYS})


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
    _export(path, _env_file(path, env) if isinstance(env, str) else env)

    # Any entry that is no folder names a package, which the user installs.
    named = [path.parent / textfiles.path_of(item) for item in listed]
    folders = (*filter(Path.is_dir, named), path.parent)
    store = config.get("store") or {}
    if problem := best_match(_STORE.iter_errors(store)):
        where = ".".join(["store", *map(str, problem.path)])
        raise SetupError(f"{textfiles.place_of(path, 'store')}: in “{where}”, {problem.message}.")
    if config.get("encryption"):
        raise SetupError(
            f"{textfiles.place_of(path, 'encryption')}: “encryption” is not supported, so the "
            "data would be stored unencrypted. Remove the key to accept that."
        )
    applied = {"path"} if store.get("path") else _STORE_KEYS.keys()
    refused = [key for key in config if config[key] and key not in _KNOWN]
    for key in refused + [f"store.{key}" for key in store if store[key] and key not in applied]:
        place = textfiles.place_of(path, key.partition(".")[0])
        instead = _INSTEAD.get(key, "It has no effect here.")
        log.warning("%s: “%s” is not supported. %s", place, key, instead)

    found: dict[str, Any] = {}
    project = Reference("", path.parent, folders, store)
    for name, entry in graphs.items():
        spec = entry.get("path") if isinstance(entry, dict) else entry
        about = entry.get("description") if isinstance(entry, dict) else ""
        if isinstance(spec, str) and spec.strip():
            found[name] = replace(project, spec=spec.strip(), description=str(about or ""))
        else:
            found[name] = wrong(name, 'like "./agent.py:graph", or have such a "path"')
    return found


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
